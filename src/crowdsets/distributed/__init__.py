"""Fitting and predicting on a Dask cluster, with the ordinary estimators.

`read_parquet` and `from_long` put answers on the workers. Estimators take the result as ``X``
and return Dask collections indexed by item id.
"""

try:
    import dask.dataframe  # noqa: F401
    import distributed  # noqa: F401
except ImportError as error:
    raise ImportError(
        "crowdsets.distributed needs Dask. Install it with: pip install 'crowdsets[dask]'"
    ) from error

from crowdsets.distributed._loading import DistributedAnnotations, from_long, read_parquet

__all__ = ["DistributedAnnotations", "from_long", "read_parquet"]
