"""One traced cell, from its file to its measures. Its modules need the extra ``neurons``."""

SUFFIXES = (".swc", ".asc", ".h5")
