"""What every method shares once it has classes."""
