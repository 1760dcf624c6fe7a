"""Study designs: covariates, batches and a reference, all served by one adjustment of the columns."""
