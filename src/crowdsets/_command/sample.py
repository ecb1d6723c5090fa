"""``crowdsets sample``: a sheet of random items for an expert."""

from argparse import Namespace
from functools import partial

from crowdsets._command import steps
from crowdsets._sheet import review_sheet
from crowdsets.io import write_table


def sample(args: Namespace) -> None:
    """Draw the items, and write their sheet."""
    answers = steps.answers_of(args)
    gold, content = steps.gold_of(args, answers, not args.one_class), steps.content_of(args)
    several = args.multilabel if args.one_class or args.multilabel else None
    sheet = review_sheet(answers, args.n, None, content, gold, args.seed, multilabel=several)
    known = sheet["labels"].notna().sum()
    filled = f", of which {known:,} came filled in from the gold" * bool(known)
    print(f"Drew {steps.counted(len(sheet))} at random{filled}")
    steps.write(args, {"sheet": partial(write_table, sheet)})
    print("Have its column 'labels' filled in, and give it to crowdsets label as --gold.")
