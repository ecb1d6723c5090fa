"""``crowdsets label``: read, fit or load, and write."""

from argparse import Namespace
from typing import Any

import numpy as np
import pandas as pd

import crowdsets
from crowdsets._annotations import Annotations
from crowdsets._annotations.ids import shown
from crowdsets._annotations.options import warn
from crowdsets._command import steps
from crowdsets._estimators import parameters as rules
from crowdsets._estimators.inputs import fitted_input
from crowdsets.io import write_table

_MANY_BOXES = 10**6  # from this size on, a fit may take more than a moment
_ACCURACY = 0.95  # of --review alone

_CHOICE = """Say what can be true of an item:
  --one-class   exactly one class; someone who ticks several is unsure between them
  --multilabel  any number of labels, or none; each tick says that its label applies"""


def label(args: Namespace) -> None:
    """Write all the files that were asked for, or none."""
    accuracy = _accuracy(args)
    model: Any = _load(args) if args.model else None
    answers = steps.answers_of(args)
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
    gold, content = steps.gold_of(args, answers, multilabel), steps.content_of(args)
    if not args.model:
        large = steps.is_large(args) or answers.n_answers * len(answers.classes) >= _MANY_BOXES
        model.set_params(verbose=int(large)).fit(answers, gold).set_params(verbose=0)
    origin = f"from {args.model}, unchanged" if args.model else "fitted to these answers"
    meaning = "any number of labels" if multilabel else "one class"
    print(f"Labelling with {type(model).__name__} ({meaning} an item), {origin}")

    doubtful = None if accuracy is None else model.to_review(answers, gold, accuracy)
    title = ", ".join(path.name for path in args.files[:3]) + ", …" * (len(args.files) > 3)

    def sheet() -> pd.DataFrame:
        return crowdsets.review_sheet(answers, 1, doubtful, content, multilabel=multilabel)

    writers = {
        "labels": lambda to: write_table(model.to_frame(answers, gold), to),
        "sheet": lambda to: write_table(sheet(), to),
        "report": lambda to: crowdsets.write_report(
            model, answers, to, gold, title=title, ordered=args.ordered
        ),
        "model": model.save,
    }
    steps.write(args, writers)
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
        f"Check {steps.counted(n_open)} more, and {promise}.\n"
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
