"""The steps that `sample` and `label` share: reading the inputs, and writing all files or none."""

import re
import sys
from argparse import Namespace
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Any

from crowdsets._annotations import Annotations
from crowdsets._command.main import ignore_endings
from crowdsets._command.paths import check_paths, inputs, outputs
from crowdsets._command.reading import CONTENT, GOLD, READING, read
from crowdsets._gold.forms import as_gold
from crowdsets.io import read_annotations, read_content, read_gold
from crowdsets.io._writing import atomic_path, table_writer

_MANY_BYTES = 10**6  # from this size on, a step may take more than a moment

_GOLD_RULES = """Correct the gold:
  Its items must be among those that were answered, with the same ids.
  Its labels must be among the classes. Declare any that nobody ticked with --classes.
  Without --multilabel, each item needs exactly one."""


def counted(n: int) -> str:
    return f"{n:,} item{'s' * (n != 1)}"


def is_large(args: Namespace) -> bool:
    return sum(path.stat().st_size for path in inputs(args)) >= _MANY_BYTES


def _announce(step: str, args: Namespace) -> None:
    if is_large(args):
        print(f"{step} ...", file=sys.stderr)


def answers_of(args: Namespace) -> Annotations:
    """The answers, once it is clear that the tables can be written."""
    for what, path in outputs(args).items():
        if what in ("labels", "sheet"):
            table_writer(path)
    _announce("Reading", args)
    answers = read(read_annotations, args.files, args, READING)
    print(f"Read {repr(answers).removeprefix('Annotations: ')}")
    return answers


def gold_of(args: Namespace, answers: Annotations, multilabel: bool) -> Any:
    """The gold, if any, checked against the answers before any long work."""
    if not args.gold:
        return None
    gold = read(read_gold, args.gold, args, GOLD, "gold_")
    try:
        known = as_gold(gold, answers.item_ids, answers.classes, multilabel)
    except ValueError as error:
        # The library's first sentence names the culprit. The rest is advice for programmers.
        culprit = re.split(r"(?<=\.) (?=[A-Z])", str(error))[0].removeprefix("y ")
        culprit = culprit.replace(" X ", " the file of answers ", 1)
        raise ValueError(f"{' or '.join(map(str, args.gold))} {culprit} {_GOLD_RULES}") from error
    drawn = ""
    if known and known.drawn is not None:
        drawn = f": {known.drawn.sum():,} drawn at random, {(~known.drawn).sum():,} picked"
        drawn += f"; {known.n_blank:,} more were drawn and left blank" * bool(known.n_blank)
    print(f"Read gold for {counted(len(known.rows) if known else 0)}{drawn}")
    return gold


def content_of(args: Namespace) -> Any:
    """The content, if any. Its ids are in the column that --item names, if it has that one."""
    if not args.content:
        return None
    if "item" in args and "content_item" not in args:
        with suppress(ValueError):
            by_item = partial(read_content, item=args.item)
            return read(by_item, args.content, args, CONTENT, "content_")
    return read(read_content, args.content, args, CONTENT, "content_")


def write(args: Namespace, writers: dict[str, Callable[[Path], None]]) -> None:
    """The files get their names once all are whole, and then nothing interrupts."""
    with ExitStack() as drafts:
        for what, path in outputs(args).items():
            _announce(f"Writing the {what}", args)
            try:
                writers[what](drafts.enter_context(atomic_path(path)))
            except OSError as error:
                message = f"Cannot write {path}: {error.strerror}." if error.strerror else error
                raise OSError(message) from error
        check_paths(args)  # a file may have appeared since the start
        ignore_endings()
    for what, path in outputs(args).items():
        print(f"Wrote the {what} to {path}")
