"""3SMBC, the subspace mixture. ``fit.py`` is the place to start reading."""
