"""EM for normal components with whole covariances (Dempster, Laird and Rubin 1977; Celeux and Govaert 1995)."""
