"""One traced cell, from its file to its measures. ``cell`` and ``branching`` need the extra ``neurons``."""

SUFFIXES = (".swc", ".asc", ".h5")
