"""A batch without labels, read by a reference that stays as it is."""
