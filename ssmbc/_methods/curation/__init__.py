"""What a user decides of a fit: names, merges, splits, further labels and a hierarchy. It serves every method."""
