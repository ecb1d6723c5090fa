"""What a fit counts in its answers before any model."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from crowdsets._engine.answers import Array
from crowdsets._engine.blocks import Block
from crowdsets._engine.data import Data, Sums

MAX_TABLE_CELLS = 50_000_000


@dataclass(frozen=True, eq=False)
class Summary:
    n_items: int
    n_gold: int
    n_outside: int  # items with evidence that is not the answers'
    n_hidden: int  # boxes that an answer was not shown
    confidence: Array  # the number of confidences, their sum and the sum of their squares
    by_annotator: Array  # answers given
    by_class: Array  # ticks received
    by_size: Array  # answers with 0, 1, ... ticks

    @classmethod
    def of(cls, data: Data) -> Summary:
        return cls(**data.sum(_count))

    @property
    def n_answers(self) -> int:
        return int(self.by_size.sum())

    @property
    def confidence_varies(self) -> bool:
        n, total, squares = self.confidence
        return bool(n * squares > total**2 * (1 + 1e-10))

    @property
    def boxes_per_answer(self) -> float:
        return self.n_classes - self.n_hidden / max(self.n_answers, 1)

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

    def affords(self, cells_per_annotator: int, answers_per_cell: int = 1) -> bool:
        """Whether a table of this width is small, outright or beside the answers."""
        cells = len(self.by_annotator) * cells_per_annotator
        return cells <= max(2**19, self.n_answers / answers_per_cell)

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
    stated = np.empty(0) if answers.confidence is None else answers.confidence
    stated = stated[np.isfinite(stated)]
    return {
        "n_items": answers.n_items,
        "n_gold": len(block.gold.rows) if block.gold else 0,
        "n_outside": 0 if block.outside is None else answers.n_items,
        "n_hidden": answers.n_answers * answers.n_classes - len(offers.box) if offers else 0,
        "confidence": np.array([len(stated), stated.sum(), stated @ stated]),
        "by_annotator": np.bincount(answers.annotator, minlength=answers.n_annotators),
        "by_class": np.bincount(answers.tick, minlength=answers.n_classes),
        "by_size": np.bincount(block.layout.sizes, minlength=answers.n_classes + 1),
    }
