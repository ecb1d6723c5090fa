"""``crowdsets sample`` and ``crowdsets label``, which write all their files or none."""

import re
import sys
from argparse import Namespace
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import crowdsets
from crowdsets._annotations import Annotations
from crowdsets._annotations.ids import shown
from crowdsets._annotations.options import warn
from crowdsets._command.main import ignore_endings
from crowdsets._command.paths import check_paths, inputs, outputs
from crowdsets._command.reading import CONTENT, GOLD, READING, read
from crowdsets._estimators import parameters as rules
from crowdsets._estimators.inputs import fitted_input
from crowdsets._gold.forms import as_gold
from crowdsets._sheet import review_sheet
from crowdsets.io import read_annotations, read_content, read_gold, write_table
from crowdsets.io._writing import atomic_path, table_writer

_MANY_BYTES = _MANY_BOXES = 10**6  # from these sizes on, a step may take more than a moment
_ACCURACY = 0.95  # of --review alone

_GOLD_RULES = """Correct the gold:
  Its items must be among those that were answered, with the same ids.
  Its labels must be among the classes. Declare any that nobody ticked with --classes.
  Without --multilabel, each item needs exactly one."""

_CHOICE = """Say what can be true of an item:
  --one-class   exactly one class; someone who ticks several is unsure between them
  --multilabel  any number of labels, or none; each tick says that its label applies"""


def sample(args: Namespace) -> None:
    """Draw items at random, and write their sheet for an expert."""
    answers = _answers_of(args)
    gold, content = _gold_of(args, answers, not args.one_class), _content_of(args)
    several = args.multilabel if args.one_class or args.multilabel else None
    sheet = review_sheet(answers, args.n, None, content, gold, args.seed, multilabel=several)
    known = sheet["labels"].notna().sum()
    filled = f", of which {known:,} came filled in from the gold" * bool(known)
    print(f"Drew {_counted(len(sheet))} at random{filled}")
    _write(args, {"sheet": partial(write_table, sheet)})
    print("Have its column 'labels' filled in, and give it to crowdsets label as --gold.")


def label(args: Namespace) -> None:
    """Read, fit or load, and write."""
    accuracy = _accuracy(args)
    model: Any = _load(args) if args.model else None
    answers = _answers_of(args)
    if args.model:
        answers = _in_classes_of(model, answers, args)
    else:
        model = crowdsets.BMMB() if _is_multilabel(args, answers) else crowdsets.CandidateEM()
    if len(answers.annotator_ids) == 1:
        warn(
            f"All answers are by one annotator, {shown(answers.annotator_ids)}, so there is "
            "nothing to aggregate. Several people may have shared an account, or the export may "
            "have merged them. If each has a file, give them all, with --annotator-from-file."
        )
    multilabel = model.multilabel
    gold, content = _gold_of(args, answers, multilabel), _content_of(args)
    if not args.model:
        large = _is_large(args) or answers.n_answers * len(answers.classes) >= _MANY_BOXES
        model.set_params(verbose=int(large)).fit(answers, gold).set_params(verbose=0)
    origin = f"from {args.model}, unchanged" if args.model else "fitted to these answers"
    meaning = "any number of labels" if multilabel else "one class"
    print(f"Labelling with {type(model).__name__} ({meaning} an item), {origin}")

    doubtful = None if accuracy is None else model.to_review(answers, gold, accuracy)
    title = ", ".join(path.name for path in args.files[:3]) + ", …" * (len(args.files) > 3)

    def sheet() -> pd.DataFrame:
        return review_sheet(answers, 1, doubtful, content, multilabel=multilabel)

    writers = {
        "labels": lambda to: write_table(model.to_frame(answers, gold), to),
        "sheet": lambda to: write_table(sheet(), to),
        "report": lambda to: crowdsets.write_report(
            model, answers, to, gold, title=title, ordered=args.ordered
        ),
        "model": model.save,
    }
    _write(args, writers)
    if doubtful is not None:
        print(_verdict(len(doubtful), accuracy, args))


def _accuracy(args: Namespace) -> Any:
    """The share to promise, if any. Options that lack their partner are refused."""
    if args.content and not args.review:
        raise ValueError("--content is for the sheet of --review. Give that too, or leave it out.")
    if args.ordered and not args.report:
        raise ValueError("--ordered changes only the agreement in --report. Give that too.")
    if args.accuracy is None and not args.review:
        return None
    if not args.gold:
        raise ValueError(
            "A promise rests on checked items. Draw some with crowdsets sample, have the sheet "
            "filled in, and give it as --gold."
        )
    rules.SHARE.check("--accuracy", share := _ACCURACY if args.accuracy is None else args.accuracy)
    return share


def _verdict(n_open: int, accuracy: float, args: Namespace) -> str:
    promise = f"at least {100 * accuracy:g}% of the labels are right, with 95% confidence"
    if not n_open:
        return f"The promise is kept: {promise}. No item needs a check."
    sheet = args.review or "the sheet that --review writes"
    return (
        f"Check {_counted(n_open)} more, and {promise}.\n"
        f"Have {sheet} filled in, and run this again with it as a further --gold."
    )


def _in_classes_of(model: Any, answers: Annotations, args: Namespace) -> Annotations:
    try:
        return fitted_input(model, answers).answers
    except ValueError as error:
        raise ValueError(
            f"{args.model} knows only the classes that it was fitted on. {error}\n"
            "For new classes, fit again without --model."
        ) from error


def _load(args: Namespace) -> Any:
    model = crowdsets.load(args.model)
    if model.multilabel and args.one_class:
        raise ValueError(f"{args.model} is a model of several labels. Leave out --one-class.")
    if not model.multilabel and args.multilabel:
        raise ValueError(f"{args.model} is a model of one class. Leave out --multilabel.")
    return model


def _is_multilabel(args: Namespace, source: Annotations) -> bool:
    """The user's choice. Only answers that plainly pick one class each need none."""
    if len(source.classes) == 1 and not args.multilabel:
        raise ValueError(
            f"The only class is {shown(source.classes)}, so there is no choice among classes. If "
            "the question is whether it applies, use --multilabel. If others were offered, list "
            "all with --classes."
        )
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


def _counted(n: int) -> str:
    return f"{n:,} item{'s' * (n != 1)}"


def _is_large(args: Namespace) -> bool:
    return sum(path.stat().st_size for path in inputs(args)) >= _MANY_BYTES


def _announce(step: str, args: Namespace) -> None:
    if _is_large(args):
        print(f"{step} ...", file=sys.stderr)


def _answers_of(args: Namespace) -> Annotations:
    """The answers, once it is clear that the tables can be written."""
    for what, path in outputs(args).items():
        if what in ("labels", "sheet"):
            table_writer(path)
    _announce("Reading", args)
    answers = read(read_annotations, args.files, args, READING)
    print(f"Read {repr(answers).removeprefix('Annotations: ')}")
    return answers


def _gold_of(args: Namespace, answers: Annotations, multilabel: bool) -> Any:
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
    print(f"Read gold for {_counted(len(known.rows) if known else 0)}{drawn}")
    return gold


def _content_of(args: Namespace) -> Any:
    """The content, if any. Its ids are in the column that --item names, if it has that one."""
    if not args.content:
        return None
    if "item" in args and "content_item" not in args:
        with suppress(ValueError):
            by_item = partial(read_content, item=args.item)
            return read(by_item, args.content, args, CONTENT, "content_")
    return read(read_content, args.content, args, CONTENT, "content_")


def _write(args: Namespace, writers: dict[str, Callable[[Path], None]]) -> None:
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
