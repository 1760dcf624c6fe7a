"""Loops over a cloud of points: small Gaussian mixtures, the odds of labels, and what rounding hides."""
