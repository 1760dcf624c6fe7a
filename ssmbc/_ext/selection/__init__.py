"""The classifiers that a wrapper search refits."""
