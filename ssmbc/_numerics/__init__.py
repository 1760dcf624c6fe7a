"""Numeric routines on arrays, one of each. They hold no policy, and know nothing of tables or methods."""
