"""The command's options."""

import os
from argparse import ArgumentParser
from functools import partial
from pathlib import Path
from typing import Any

import crowdsets
from crowdsets._command.reading import CONTENT, GOLD, READING, add_options


def _path(text: str) -> Path:
    """A name that starts with ~ is a file of this folder, unless it names someone's home."""
    path = os.path.expanduser(text)
    return Path(os.path.abspath(path) if path.startswith("~") else path)


def parser() -> ArgumentParser:
    """The parser of the whole command line."""
    top = ArgumentParser("crowdsets", description=crowdsets.__doc__)
    top.add_argument("--version", action="version", version=f"crowdsets {crowdsets.__version__}")
    commands = top.add_subparsers(required=True, metavar="COMMAND", dest="command")
    command = partial(commands.add_parser, allow_abbrev=False)

    inspect = command(
        "inspect",
        usage="%(prog)s FILE... [--all] [options]",
        help="show the ways to read a file, each with its command",
        description="Try the likely ways to read files of answers, and show those that work.",
    )
    add = inspect.add_argument
    add("files", metavar="FILE", nargs="+", type=_path, help="a table or an export")
    add("--all", action="store_true", help="show more than the first five")
    add_options(inspect, "the answers", READING)

    sample = command(
        "sample",
        usage="%(prog)s FILE... [-n 100] [--content PATH] [-o PATH] [options]",
        help="draw items at random for an expert to label",
        description="Write a sheet of random items. Once filled in, it is --gold for labelling.",
        epilog="Example: crowdsets sample export.json --content export.json -o sample.xlsx",
    )
    sample.add_argument("-n", type=int, default=100, help="how many items to draw (100)")
    sample.add_argument("--seed", type=int, help="a number that makes the draw repeatable")
    _add_shared(sample, "the sheet, as .xlsx, .csv or .tsv (FILE_sample.csv)")

    label = command(
        "label",
        usage="%(prog)s FILE... [--one-class | --multilabel | --model PATH] [options]",
        help="turn files of answers into labels; see crowdsets label --help",
        description="Turn answers into a table with each item's labels and their probabilities.",
        epilog="Example: crowdsets label export.json --multilabel --gold sample.xlsx "
        "--accuracy 0.95 --review review.xlsx --report report.html",
    )
    add = label.add_argument
    promise = "promise that this share of labels is right"
    add("--accuracy", type=float, metavar="SHARE", help=promise)
    for name, meaning in [
        ("--review", "write a sheet of the items to check for --accuracy (0.95)"),
        ("--report", "write a report as one HTML file"),
        ("--save", "save the model"),
        ("--model", "label with a saved model, and fit nothing"),
    ]:
        add(name, metavar="PATH", type=_path, help=meaning)
    add("--ordered", action="store_true", help="for the report: the classes are grades on a scale")
    _add_shared(label, "the labels, as .csv, .tsv, .xlsx or .parquet (FILE_labels.csv)")
    return top


def _add_shared(command: ArgumentParser, output: str) -> None:
    add, several = command.add_argument, dict[str, Any](action="append", default=[])
    add("files", metavar="FILE", nargs="+", type=_path, help="a table, or a platform's export")
    kind = command.add_mutually_exclusive_group().add_argument
    kind("--one-class", action="store_true", help="exactly one class is true of each item")
    kind("--multilabel", action="store_true", help="several labels can be true, or none")
    add("-o", "--output", metavar="PATH", type=_path, help=output)
    for name, meaning in [
        ("--gold", "a filled sheet, or a table of item and labels; repeat it for several"),
        ("--content", "a table or an export with the items' text or address, for the sheet"),
    ]:
        add(name, metavar="PATH", type=_path, help=meaning, **several)
    add("--force", action="store_true", help="replace output files that exist")
    add_options(command, "the answers", READING)
    add_options(command, "the gold", GOLD, "gold_")
    add_options(command, "the content", CONTENT, "content_")
