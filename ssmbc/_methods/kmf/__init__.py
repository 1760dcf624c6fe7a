"""KMF, the knowledge mapping framework of chapter 4 of the thesis."""
