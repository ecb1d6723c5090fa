"""The command's options."""

from __future__ import annotations

from argparse import ArgumentParser
from pathlib import Path

import crowdsets
from crowdsets._command.reading import GOLD, READING, add_options


def parser() -> ArgumentParser:
    """The parser of the whole command line."""
    top = ArgumentParser("crowdsets", description=crowdsets.__doc__)
    top.add_argument("--version", action="version", version=f"crowdsets {crowdsets.__version__}")
    label = top.add_subparsers(required=True, metavar="COMMAND").add_parser(
        "label",
        prog="crowdsets label",
        usage="%(prog)s FILE... [--one-class | --multilabel | --model PATH] [options]",
        help="turn files of answers into labels; see crowdsets label --help",
        description="Turn answers into a table with each item's labels and their probabilities.",
        epilog="Example: crowdsets label export.json --multilabel --gold checked.csv "
        "--report report.html --save model.npz",
        allow_abbrev=False,
    )
    add = label.add_argument
    add("files", metavar="FILE", nargs="+", type=Path, help="a table, or a platform's export")
    kind = label.add_mutually_exclusive_group().add_argument
    kind("--one-class", action="store_true", help="exactly one class is true of each item")
    kind("--multilabel", action="store_true", help="several labels can be true, or none")
    for *names, meaning in [
        ("-o", "--output", "the labels, as .csv, .tsv, .xlsx or .parquet (FILE_labels.csv)"),
        ("--gold", "a table of checked items: item and labels"),
        ("--report", "write a report as one HTML file"),
        ("--save", "save the model"),
        ("--model", "label with a saved model, and fit nothing"),
    ]:
        add(*names, metavar="PATH", type=Path, help=meaning)
    add("--force", action="store_true", help="replace output files that exist")
    add_options(label, "the answers", READING)
    add_options(label, "the gold", GOLD, "gold_")
    return top
