"""The arrays of format 2, group by group, and the check of each against its type and shape.

An entry is a type and a letter for each axis, and ends in "?" if the array may be absent. The axes
are m annotators, M = m + 1, c classes, C = c + 1, u used classes and s states. Any other letter
takes the length that it first has in its group; "u|1" allows two lengths.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from scipy import sparse

from crowdsets._engine.answers import Array
from crowdsets._engine.statistics import WEIGHTINGS, Statistic

Group = Mapping[str, str]

FITTED = {"prior": "share c", "single_share": "share"}
RATES = {"hit": "share M c|1", "false_tick": "share M c|1"}
ITEMS = {"seen": "key i", "trained_on": "key j"}
BOXES = (
    dict.fromkeys(["n_answers", "n_ticks", "n_single"], "whole m")
    | dict.fromkeys(["checked", "on_gold", "doubt", "unproven"], "real m")
    | dict.fromkeys(["shown", "ticks", "true", "hits", "false_ticks", "blanks"], "real m k")
)
VOTE = {"size": "positive", "rates": "share c ?", "unshown": "share", "smoothing": "positive"}
MODEL = {"bounds": "real b", "converged": "flag", "matrices": "share m u u ?"}
MAIN_MIXTURE = {"weights": "share k", "rates": "share k u"}
STATES = {"log_prior": "real s", "state_prior": "share s", "variational": "flag"}
SETS = {"members": "sparse s u", "scope": "whole l"}
MIXTURE = MAIN_MIXTURE | {
    "log_weights": "real k",
    "log_rates": "real 2 k u",
    "mean_field": "flag",
    "sweeps": "whole",
}
COLUMNS = {"annotator": "whole n", "ticks": "sparse n l"}
SET_MATRIX = {"variational": "flag", "strength": "positive"}
SET_RATES = {"hit": "share M l", "false_tick": "share M l"}
DIAGONAL = {"right": "positive", "wrong": "positive"}
WEIGHTS = {
    "by_size": "positive z ?",
    "by_annotator": "real M ?",
    "likeness": "sparse M M ?",
    "copy_power": "real",
}
CONFIDENCE = {"knots": "real q", "ranks": "real a Q", "slopes": "real a"}
SHIFT = {"summed": "real M u", "averaged": "real M u"}
DOUBT = {"softening": "share", "vote_share": "share"}
DOUBT_VOTE = VOTE | {"rates": "share u ?", "heard": "share M u ?"}
CLASS_BLEND = {"vote_share": "share", "growth": "real", "tick_rate": "share", "size": "positive"}
LABEL_BLEND = {
    "vote_share": "share",
    "dependence": "real",
    "of_sets": "flag",
    "lenience": "positive",
    "sharpness": "positive",
    "shares": "share u",
}
GOLD = {"share": "share c", "threshold": "share"}
LINEAR = {"log_odds": "real", "bias": "real c", "confusions": "real c|0 c", "ticks": "real a"}

SUMMARY = {
    "n_items": "whole",
    "confidence": "real 3",
    "by_annotator": "whole m",
    "by_class": "real u",
    "shown_by_class": "real u",
    "by_size": "whole U",
}
TRUTH_COUNTS = {"states": "real s ?", "labels": "real k u ?", "components": "real k ?"}
SUMS = (
    dict.fromkeys(["ticks", "shown", "voted"], "real m k ?")
    | dict.fromkeys(["all_voted", "all_shown"], "real u ?")
    | dict.fromkeys(["sizes", "errors", "beyond_own", "beyond_crowd"], "real 4 ?")
    | {"freedom": "real 2 ?", "n_mixed": "real ?"}
)
COPIES = dict.fromkeys(["met", "correlated", "alike"], "sparse m m")
CORRECTION = {"confused": "flag", "n_used": "whole", "class_sums": "real C", "f1_sums": "real 2 t"}
PICKING = {
    "everything": "whole C b",
    "gold": "whole C b",
    "proba": "real c",
    "n_true": "whole c",
    "n_right": "whole",
    "log_doubt": "real",
}
REGRESSION = dict.fromkeys(["best", "slope", "curvature"], "real w") | {
    "factor": "real w r",
    "gain": "real",
    "log_evidence": "real",
}

_TYPES: dict[str, Callable[[Array], Any]] = {
    "real": lambda x: x.dtype.kind in "fiu" and np.isfinite(x).all(),
    "positive": lambda x: _TYPES["real"](x) and (x > 0).all(),
    "share": lambda x: _TYPES["real"](x) and ((x >= 0) & (x <= 1 + 1e-9)).all(),
    "whole": lambda x: x.dtype.kind in "iu" and (x >= 0).all(),
    "key": lambda x: x.dtype == np.uint64 and (x[:-1] <= x[1:]).all(),
    "flag": lambda x: x.dtype == bool,
}
_CSR = {"data": "real", "indices": "whole", "indptr": "whole"}


def statistic_name(statistic: Statistic) -> str:
    parts = statistic.kind, statistic.weighting, "each" if statistic.per_class else "all"
    return ".".join(parts) + ".total" * statistic.total


def named_statistic(name: str, rows: str) -> tuple[Statistic, str]:
    """The statistic, and the entry of its table with so many `rows`."""
    kind, weighting, width, *total = name.split(".")
    axes = {"pair": f"{rows} u s", "shown_pair": f"{rows} u s", "crowd_pair": "1 u s"}
    axes |= dict.fromkeys(["answer", "shown", "tick"], f"{rows} {'s' if width == 'each' else 1}")
    if weighting not in WEIGHTINGS:
        raise ValueError(f"{name} is no statistic")
    return Statistic(kind, weighting, width == "each", bool(total)), f"real {axes[kind]}"  # type: ignore[arg-type]


def put(arrays: dict[str, Array], prefix: str, group: Group, value: Any) -> None:
    """Add the fields or entries of `value`, unless it is None."""
    for name in group if value is not None else ():
        field = value.get(name) if isinstance(value, Mapping) else getattr(value, name)
        if sparse.issparse(field):
            put(arrays, f"{prefix}/{name}", _CSR, sparse.csr_array(field))
        elif field is not None:
            arrays[f"{prefix}/{name}"] = np.asarray(field)


class Reader:
    """Gives arrays only once they are checked."""

    def __init__(self, arrays: Mapping[str, Array], lengths: dict[str, int]) -> None:
        self.arrays, self.lengths = arrays, lengths

    def names(self, prefix: str) -> list[str]:
        """What follows the prefix in the names of arrays."""
        return [name[len(prefix) + 1 :] for name in self.arrays if name.startswith(f"{prefix}/")]

    def array(self, name: str, entry: str, lengths: dict[str, int] | None = None) -> Any:
        """A number if it has no axes, and None if it may be absent and is."""
        kind, *axes = entry.removesuffix("?").split()
        lengths = dict(self.lengths) if lengths is None else lengths
        if name + "/data" * (kind == "sparse") not in self.arrays:
            if entry.endswith("?"):
                return None
            raise ValueError(f"it lacks {name}")
        if kind == "sparse":
            parts = tuple(self.array(f"{name}/{part}", f"{of} _") for part, of in _CSR.items())
            matrix = sparse.csr_array(parts, tuple(lengths[axis] for axis in axes))
            matrix.check_format()
            return matrix
        array = self.arrays[name]
        fits = array.ndim == len(axes) and all(
            length
            in [int(a) if a.isdigit() else lengths.setdefault(a, length) for a in axis.split("|")]
            for axis, length in zip(axes, array.shape, strict=True)
        )
        if not (fits and _TYPES[kind](array)):
            raise ValueError(f"{name} has the wrong shape, or values that it cannot have")
        return array if axes else array.item()

    def group(self, prefix: str, group: Group) -> dict[str, Any]:
        lengths = dict(self.lengths)
        return {name: self.array(f"{prefix}/{name}", of, lengths) for name, of in group.items()}

    def optional(self, prefix: str, group: Group, make: Callable[..., Any], *first: Any) -> Any:
        """What `make` gives for the arrays of a group, or None if the file has none of them."""
        return make(*first, **self.group(prefix, group)) if self.names(prefix) else None
