"""Covariates and batches: their effects on the features are estimated, and taken out."""
