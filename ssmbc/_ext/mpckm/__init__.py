"""Assignment under constraints."""
