"""The scikit-learn estimators: each validates its input and calls a driver."""
