"""What the numbers of a matrix look like: families, scales, transforms and copies."""
