"""Starts, searches and convergence on NumPy arrays. Nothing here knows pandas or patsy."""
