"""Wide tables of reads, and sparse ones: the depth of a row, the columns to model, and their principal axes."""
