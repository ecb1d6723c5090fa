"""What a fit counts in its answers before any model."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from crowdsets._engine.answers import Array
from crowdsets._engine.blocks import Block
from crowdsets._engine.data import Data, Sums, add_batch

MAX_TABLE_CELLS = 50_000_000


@dataclass(frozen=True, eq=False)
class Summary:
    n_items: int
    confidence: Array  # the number of confidences, their sum and the sum of their squares
    by_annotator: Array  # answers given
    by_class: Array  # ticks received
    shown_by_class: Array  # answers that were shown its box
    by_size: Array  # answers with 0, 1, ... ticks

    @classmethod
    def of(cls, data: Data) -> Self:
        return cls(**data.sum(_count))

    def plus(self, batch: Self) -> Self:
        return type(self)(**add_batch(vars(self), vars(batch)))

    @property
    def n_answers(self) -> int:
        return int(self.by_size.sum())

    @property
    def confidence_varies(self) -> bool:
        n, total, squares = self.confidence
        return bool(n * squares > total**2 * (1 + 1e-10))

    @property
    def boxes_per_answer(self) -> float:
        return float(self.shown_by_class.sum() / max(self.n_answers, 1))

    @property
    def tick_rate(self) -> float:
        """The share of the boxes shown that got a tick."""
        rate = self.by_class.sum() / max(self.n_answers * self.boxes_per_answer, 1)
        return float(np.clip(rate, 1e-3, 1 - 1e-3))

    @property
    def n_classes(self) -> int:
        return len(self.by_class)

    @property
    def mean_size(self) -> float:
        """The mean number of ticks in the answers that have any."""
        return max(self.by_class.sum() / max(self.by_size[1:].sum(), 1), 1.0)

    def require(self, cells_per_annotator: int, what: str) -> None:
        """Refuse a table of this width if it would not fit in memory."""
        cells = len(self.by_annotator) * cells_per_annotator
        if cells > MAX_TABLE_CELLS:
            raise ValueError(
                f"Fitting {what} for {len(self.by_annotator):,} annotators and "
                f"{self.n_classes:,} classes needs {cells:,} parameters ({cells * 8e-9:,.1f} GB "
                f"for each of a dozen copies); the limit is {MAX_TABLE_CELLS:,}. Use CandidateEM() "
                "or BMMB() at the defaults, which pool what the answers cannot support."
            )


def _count(block: Block) -> Sums:
    answers, offers = block.answers, block.answers.offers
    n, c = answers.n_answers, answers.n_classes
    sizes = block.layout.distinct_sizes
    stated = np.empty(0) if answers.confidence is None else answers.confidence
    stated = stated[np.isfinite(stated)]
    return {
        "n_items": answers.n_items,
        "confidence": np.array([len(stated), stated.sum(), stated @ stated]),
        "by_annotator": np.bincount(answers.annotator, minlength=answers.n_annotators),
        "by_class": np.bincount(answers.tick, minlength=c),
        "shown_by_class": np.bincount(offers.box, minlength=c) if offers else np.full(c, n),
        "by_size": np.bincount(block.layout.sizes, minlength=c + 1)
        if len(sizes) > 1
        else n * (np.arange(c + 1) == sizes.sum()),
    }
