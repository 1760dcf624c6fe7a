"""Tables that Dask holds in partitions. Dask is imported only by whoever has such a table."""
