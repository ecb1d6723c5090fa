"""``crowdsets inspect``: show the ways to read files of answers."""

from __future__ import annotations

from argparse import Namespace

from crowdsets import io
from crowdsets._command.reading import READING, read

_SHOWN = 5


def inspect(args: Namespace) -> None:
    """Print the readings that work, or else the reader's own refusal."""
    found = read(io.inspect, args.files, args, READING)
    if not found:
        read(io.read_annotations, args.files, args, READING)
    n_more = 0 if args.all else max(len(found) - _SHOWN, 0)
    print(type(found)(found[: len(found) - n_more]))
    if n_more:
        print(f"\n--all shows {n_more} more.")
