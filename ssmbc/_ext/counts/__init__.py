"""Passes over sparse tables, and counts at a common depth."""
