"""Estimators that release 0.2.0 pickled name this path first."""

from crowdsets._storage.pickles import name_of_0_2_0 as __getattr__  # noqa: F401
