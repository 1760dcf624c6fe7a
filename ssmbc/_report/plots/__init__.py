"""Figures of fits and studies. Nothing here imports matplotlib until a figure is drawn."""
