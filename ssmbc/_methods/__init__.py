"""One folder for each value of ``method=``."""
