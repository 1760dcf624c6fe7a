"""Kernels of the Gaussian mixtures: EM for the 14 covariance models, and the tree that starts it."""
