"""Loops over a cloud of points: small Gaussian mixtures, and what rounding hides."""
