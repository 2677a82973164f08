"""Rows on the workers of a Dask cluster. Only this package imports Dask, and only once it meets Dask's rows."""
