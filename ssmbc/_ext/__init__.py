"""Compiled loops. They hold no policy and release the GIL."""
