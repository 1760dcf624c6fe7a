"""Kernels that work on a table one column at a time."""
