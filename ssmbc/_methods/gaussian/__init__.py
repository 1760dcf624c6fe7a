"""Gaussian mixtures whose components share volume, shape or orientation, as in R's mclust."""
