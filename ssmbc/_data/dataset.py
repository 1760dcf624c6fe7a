"""The rows that a method is fitted to."""

FEWEST_ROWS = 5  # of a class
