"""K-means with must-links, cannot-links and learned metrics: MPCKM, CLWC, and what the two share."""
