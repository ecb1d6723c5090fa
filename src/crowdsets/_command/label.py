"""``crowdsets label``: read, fit or load, and write."""

from __future__ import annotations

import re
import sys
from argparse import Namespace
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import numpy as np

import crowdsets
from crowdsets._annotations import Annotations
from crowdsets._command.paths import check_paths, inputs, outputs
from crowdsets._command.reading import GOLD, READING, read
from crowdsets.io import read_annotations, read_gold, write_table
from crowdsets.io._writing import atomic_path, table_writer

# From these sizes on, a step may take more than a moment.
_MANY_BYTES = 10**6
_MANY_BOXES = 10**6

_CHOICE = """Say what can be true of an item:
  --one-class   exactly one class; someone who ticks several is unsure between them
  --multilabel  any number of labels, or none; each tick says that its label applies"""

_GOLD_RULES = """Correct that file:
  Its items must be among those that were answered, with the same ids.
  Its labels must be among the classes. Declare any that nobody ticked with --classes.
  Without --multilabel, each item needs exactly one."""


def label(args: Namespace) -> None:
    """Write all the files that were asked for, or none."""
    paths = outputs(args)
    table_writer(paths["labels"])
    model: Any = _load(args) if args.model else None
    large = sum(path.stat().st_size for path in inputs(args)) >= _MANY_BYTES
    _announce("Reading", large)
    answers = read(read_annotations, args.files, args, READING)
    _say(f"Read {repr(answers).removeprefix('Annotations: ')}")
    large |= answers.n_answers * len(answers.classes) >= _MANY_BOXES
    if args.model:
        answers = _in_classes_of(model, answers, args)
    else:
        model = crowdsets.BMMB() if _is_multilabel(args, answers) else crowdsets.CandidateEM()
    gold = _gold(args, model, answers) if args.gold else None
    if not args.model:
        model.set_params(verbose=int(large)).fit(answers, gold).set_params(verbose=0)
    origin = f"from {args.model}, unchanged" if args.model else "fitted to these answers"
    meaning = "any number of labels" if model._target.multilabel else "one class"
    _say(f"Labelling with {type(model).__name__} ({meaning} an item), {origin}")

    title = ", ".join(path.name for path in args.files[:3]) + ", …" * (len(args.files) > 3)
    writers: dict[str, Callable] = {
        "labels": lambda to: write_table(model.to_frame(answers, gold), to),
        "report": lambda to: crowdsets.write_report(model, answers, to, gold, title=title),
        "model": lambda to: model.save(to),
    }
    with ExitStack() as drafts:
        for what, path in paths.items():
            _announce(f"Writing the {what}", large)
            writers[what](drafts.enter_context(atomic_path(path)))
        check_paths(args)  # a file may have appeared since the start
    for what, path in paths.items():
        _say(f"Wrote the {what} to {path}")


def _say(text: str) -> None:
    """Print, also on a console that lacks some of the user's characters."""
    encoding = sys.stdout.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding), flush=True)


def _announce(step: str, large: bool) -> None:
    if large:
        print(f"{step} ...", file=sys.stderr, flush=True)


def _gold(args: Namespace, model: Any, answers: Annotations) -> Any:
    """The gold, checked against the answers before any long work."""
    gold = read(read_gold, args.gold, args, GOLD, "gold_")
    try:
        model._gold(answers, gold, answers)
    except ValueError as error:
        # The library's first sentence names the culprit. The rest is advice for programmers.
        culprit = re.split(r"(?<=\.) (?=[A-Z])", str(error))[0].removeprefix("y ")
        raise ValueError(
            f"{args.gold} {culprit.replace(' X ', ' the file of answers ', 1)} {_GOLD_RULES}"
        ) from error
    _say(f"Read gold for {len(gold):,} item{'s' * (len(gold) != 1)}")
    return gold


def _in_classes_of(model: Any, answers: Annotations, args: Namespace) -> Annotations:
    try:
        return model._in_memory(answers)
    except ValueError as error:
        raise ValueError(
            f"{args.model} knows only the classes that it was fitted on. {error}\n"
            "For new classes, fit again without --model."
        ) from error


def _load(args: Namespace) -> Any:
    model = crowdsets.load(args.model)
    if model._target.multilabel and args.one_class:
        raise ValueError(f"{args.model} is a model of several labels. Leave out --one-class.")
    if not model._target.multilabel and args.multilabel:
        raise ValueError(f"{args.model} is a model of one class. Leave out --multilabel.")
    return model


def _is_multilabel(args: Namespace, source: Annotations) -> bool:
    """The user's choice. Only answers that plainly pick one class each need none."""
    if args.one_class or args.multilabel:
        return args.multilabel
    answers = source._answers
    unticked = np.diff(answers.tick_ptr[answers.item_ptr]) == 0
    if n := np.count_nonzero(answers.sizes() > 1):
        raise ValueError(f"There are several ticks in {n:,} of the answers. {_CHOICE}")
    if answers.offers and not answers.offers.closed.all():
        raise ValueError(f"The answers say yes or no to each label on its own. {_CHOICE}")
    if n := np.count_nonzero(unticked & (answers.per_item() > 1)):
        raise ValueError(f"On {n:,} of the items, everyone ticked nothing. {_CHOICE}")
    return False
