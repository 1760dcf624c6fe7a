"""EM for the subspace mixture."""
