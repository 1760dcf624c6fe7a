"""Latent class and latent profile analysis: ``model="latent"``. ``fit.py`` is the recipe."""
