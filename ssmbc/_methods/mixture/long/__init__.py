"""Tables too long to search whole."""
