"""Neighbors, cuts and distances among points."""
