"""Which groups of rows are classes, for any method."""
