"""What the estimators and the results of all methods share."""
