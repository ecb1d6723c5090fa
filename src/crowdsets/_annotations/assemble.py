"""Sorting rows into one answer for each item and annotator, and settling their repeats."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from crowdsets._annotations.ids import Coded, shown
from crowdsets._annotations.options import Refusal
from crowdsets._annotations.responses import Responses, set_matrix
from crowdsets._annotations.times import instants
from crowdsets._engine.answers import Answers, Array, gather, owners, pointers


@dataclass(frozen=True)
class RowIds:
    """Whose each row is and when it was given, with the final codes of the ids."""

    item: Coded
    annotator: Coded
    time: Coded | None = None


def assemble(
    ids: RowIds, responses: Responses, classes: Array, repeats: str, merged: Counter[str]
) -> Answers:
    """One answer for each item and annotator, counting what is merged in `merged`."""
    n_annotators = len(ids.annotator.values)
    bits = n_annotators.bit_length()
    pair = np.left_shift(ids.item.codes, bits, dtype=np.int64)
    pair |= ids.annotator.codes
    order, pair = _sort(pair)
    opens = _opens(pair)
    responses = responses.spelled_out().take(order)
    if not opens.all():
        responses = _Repeats(ids, classes, repeats, merged).settle(responses, opens, order)
        pair = pair[opens]
    del order
    item_ptr = pointers(np.bincount(pair >> bits, minlength=len(ids.item.values)))
    return responses.answers(item_ptr, pair.astype(np.int32) & ((1 << bits) - 1), n_annotators)


def _sort(keys: Array) -> tuple[Array, Array]:
    """The stable order of non-negative integers, and those (overwritten) in that order."""
    bits = len(keys).bit_length()
    if int(keys.max(initial=0)).bit_length() + bits > 63:
        order = np.argsort(keys, kind="stable")
        return order, keys[order]
    # Sorting keys that carry their own position is several times faster than argsort.
    order = np.arange(len(keys))
    keys <<= bits
    keys |= order
    keys.sort()
    np.bitwise_and(keys, (1 << bits) - 1, out=order)
    keys >>= bits
    return order, keys


def _opens(keys: Array) -> Array:
    """Which of the sorted keys is the first of its run."""
    opens = np.ones(len(keys), dtype=bool)
    np.not_equal(keys[1:], keys[:-1], out=opens[1:])
    return opens


@dataclass(frozen=True)
class _Repeats:
    """Makes one row of each run of rows. `opens` marks the runs' starts; `origin` indexes `ids`."""

    ids: RowIds
    classes: Array
    rule: str
    merged: Counter[str]

    def settle(self, rows: Responses, opens: Array, origin: Array) -> Responses:
        """Open offers are questions per label: only those on the same label are repeats."""
        if rows.closed is None or rows.closed.all():
            return self._by_rule(rows, opens, origin)
        run = np.cumsum(opens) - 1
        by_label = (np.bincount(run) > 1) & (np.bincount(run, rows.closed) == 0)
        questions, source, label = _row_per_box(rows, by_label[run])
        stride = len(self.classes) + 1
        order, keys = _sort(run[source] * stride + label + 1)
        first = _opens(keys)
        questions = self._by_rule(questions.take(order), first, origin[source[order]])
        return self._united(questions, _opens(keys[first] // stride))

    def _by_rule(self, rows: Responses, opens: Array, origin: Array) -> Responses:
        again = np.flatnonzero(~opens)
        columns = [rows.ticks] if rows.offer is None else [rows.ticks, rows.offer]
        changes = (rows.sets[sets[again]] != rows.sets[sets[again - 1]] for sets in columns)
        differs = again[sum(np.diff(change.indptr) for change in changes) > 0]
        self.merged["identical repeats"] += len(again) - len(differs)
        if len(differs) and self.rule == "error":
            raise self._disagreement(rows.take(differs[0] - np.array([1, 0])), origin[differs[0]])
        if self.rule in ("error", "union"):
            self.merged["repeats united"] += len(differs)
            return self._united(rows, opens)
        self.merged[f"differing repeats (the {self.rule} kept)"] += len(differs)
        order, starts = np.arange(len(rows)), np.flatnonzero(opens)
        differs = np.union1d(differs, _other_confidence(rows, opens))
        if self.ids.time is not None and len(differs):
            run = np.cumsum(opens) - 1
            disputed = np.flatnonzero(np.isin(run, run[differs]))
            times = instants(self.ids.time.take(origin[disputed]))
            order[disputed] = disputed[np.lexsort((times, run[disputed]))]
        ends = np.append(starts[1:], len(rows)) - 1
        return rows.take(order[ends if self.rule == "last" else starts])

    def _united(self, rows: Responses, opens: Array) -> Responses:
        """Each run's ticks and boxes together, with the mean of its confidences."""
        starts = np.flatnonzero(opens)
        offsets, runs = np.append(starts, len(rows)), np.arange(len(starts))
        sets = [
            (set_matrix(offsets, column, rows.sets.shape[0]) @ rows.sets).sorted_indices()
            for column in (rows.ticks, rows.offer)
            if column is not None
        ]
        united = Responses(sparse.vstack(sets, format="csr"), runs)
        if rows.closed is not None:
            closed = np.logical_and.reduceat(rows.closed, starts)
            united = replace(united, offer=runs + len(runs), closed=closed)
        if rows.confidence is None:
            return united
        low, high = (pick.reduceat(rows.confidence, starts) for pick in (np.fmin, np.fmax))
        given = ~np.isnan(rows.confidence)
        total = np.add.reduceat(np.where(given, rows.confidence, 0), starts)
        mean = total / np.maximum(np.add.reduceat(given, starts, dtype=int), 1)
        self.merged["answers whose confidences were averaged"] += int((low < high).sum())
        return replace(united, confidence=np.where(low < high, mean, low))

    def _disagreement(self, both: Responses, row: int) -> ValueError:
        def labels(column: Array) -> list[str]:
            return [f"[{shown(self.classes[both.sets[[at]].indices], 4)}]" for at in column]

        texts = labels(both.ticks)
        if both.offer is not None:
            texts = [f"{a} out of {b}" for a, b in zip(texts, labels(both.offer), strict=True)]
        ticks = both.closed is None or bool(both.closed.any())
        union = "If each row is one tick, pass repeats='union'. " if ticks else ""
        return Refusal(
            f"Annotator {shown([self.ids.annotator.at(row)])} answered item "
            f"{shown([self.ids.item.at(row)])} more than once and differently: {texts[0]} and "
            f"{texts[1]}. {union}If the answer was given again, pass repeats='last' or "
            "repeats='first'.",
            *({"repeats": rule} for rule in ("last", "union")[: 1 + ticks]),
        )


def _other_confidence(rows: Responses, opens: Array) -> Array:
    """The rows whose confidence is not that of the row before them in their run."""
    if rows.confidence is None:
        return np.zeros(0, dtype=np.intp)
    again, known = np.flatnonzero(~opens), np.nan_to_num(rows.confidence, nan=np.inf)
    return again[known[again] != known[again - 1]]


def _row_per_box(rows: Responses, chosen: Array) -> tuple[Responses, Array, Array]:
    """Replace the chosen rows by one for each box. Also gives each row's source, and box or -1."""
    assert rows.offer is not None
    whole, split = np.flatnonzero(~chosen), np.flatnonzero(chosen)
    offsets, at = gather(rows.sets.indptr, rows.offer[split])
    box, source = rows.sets.indices[at], split[owners(offsets)]
    ticked = rows.sets[rows.ticks[source], box] if len(box) else np.zeros(0, dtype=bool)
    n_classes = rows.sets.shape[1]
    singles = sparse.eye_array(n_classes + 1, n_classes, dtype=bool, format="csr")  # then no class
    boxes = replace(
        rows.take(source), sets=singles, ticks=np.where(ticked, box, n_classes), offer=box
    )
    return (
        Responses.concat([rows.take(whole), boxes]),
        np.concatenate([whole, source]),
        np.concatenate([np.full(len(whole), -1), box]),
    )
