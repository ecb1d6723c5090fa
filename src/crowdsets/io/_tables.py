"""Tables on disk."""

from __future__ import annotations

from typing import Any

import pandas as pd

from crowdsets._annotations import Annotations


def read_annotations(path: Any, **options: Any) -> Annotations:
    """Read a CSV file with the keywords of `Annotations.from_long`."""
    return Annotations.from_long(pd.read_csv(path, dtype=object, na_filter=False), **options)
