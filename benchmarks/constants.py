"""Other values for the constants of the default fit, to see how much rests on their choice."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from unittest.mock import patch

import numpy as np

from crowdsets._models import defaults

FACTORS = (2 / 3, 1.0, 3 / 2)
SHIPPED = {name: value for name, value in vars(defaults).items() if name.isupper()}


def _scaled(value: float, factor: float) -> float:
    """A share has its odds scaled, so that it stays one."""
    if value < 1:
        return value * factor / (value * factor + 1 - value)
    return round(value * factor) if isinstance(value, int) else value * factor


def draw(seed: int) -> dict[str, float]:
    """A random point of the grid on which each constant is scaled by one of `FACTORS`."""
    rng = np.random.default_rng(seed)
    return {name: _scaled(value, float(rng.choice(FACTORS))) for name, value in SHIPPED.items()}


@contextmanager
def using(constants: dict[str, float]) -> Iterator[None]:
    """Meanwhile, the modules that have imported these constants see the new values."""
    modules = [module for name, module in sys.modules.items() if name.startswith("crowdsets.")]
    with ExitStack() as stack:
        for module in modules:
            for name, value in constants.items():
                if vars(module).get(name) is SHIPPED[name]:
                    stack.enter_context(patch.object(module, name, value))
        yield
