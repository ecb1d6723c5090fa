"""The command's options, and the keywords of the readers that they stand for."""

from __future__ import annotations

import re
from argparse import SUPPRESS, ArgumentParser, Namespace
from pathlib import Path
from typing import Any

import crowdsets


def _or_none(text: str) -> str | None:
    return None if text.lower() in ("", "none") else text


def _delimiter(text: str) -> str:
    return "\t" if text in ("tab", r"\t") else text


def _name_or_position(text: str) -> str | int:
    return int(text[1:]) - 1 if re.fullmatch(r"#[1-9]\d*", text) else text


_COLUMNS: dict[str, Any] = {"metavar": "COLUMN", "action": "append"}
_OPTIONAL_COLUMN: dict[str, Any] = {"metavar": "COLUMN", "type": _or_none}
_LIST: dict[str, Any] = {"metavar": "NAME", "nargs": "+", "action": "extend"}

# The keywords of `read_annotations`, each with its help and its settings for argparse.
READING: dict[str, tuple[str, dict[str, Any]]] = {
    "layout": (
        "a row per answer, or a column per annotator or per box",
        {"choices": ["long", "wide", "indicators"]},
    ),
    "item": ("the item's id; repeat it if several columns make the id", _COLUMNS),
    "annotator": ("who answered", _COLUMNS),
    "labels": ("what they ticked; repeat it for a column per box", _COLUMNS),
    "offered": ("the classes that they could choose from, or None", _OPTIONAL_COLUMN),
    "confidence": ("how sure they were, or None", _OPTIONAL_COLUMN),
    "answer": ("yes or no, where a row asks about one label", _OPTIONAL_COLUMN),
    "time": ("when they answered, for --repeats", {"metavar": "COLUMN"}),
    "annotators": ("the annotators' columns in a wide table", _LIST),
    "items": ("the items' columns in a form", _LIST),
    "annotator_from_file": ("each file is one annotator's", {"action": "store_true"}),
    "question": ("which question of a platform's export", {"metavar": "NAME"}),
    "taxonomy": ("whole paths of nested labels, or their ends", {"choices": ["path", "leaf"]}),
    "workflow": ("which workflow of a Zooniverse export", {"metavar": "NAME"}),
    "version": ("and which of its versions", {"metavar": "NUMBER"}),
    "classes": ("all the classes, in their order", _LIST),
    "sep": ("what joins the labels in a cell, or None", {"metavar": "TEXT", "type": _or_none}),
    "none": ("a label that means 'none of these'", {"metavar": "LABEL", "action": "append"}),
    "blank": ("a blank cell ticks nothing, or is no answer", {"choices": ["empty", "skip"]}),
    "repeats": ("if someone answered an item twice", {"choices": ["first", "last", "union"]}),
    "spellings": ("if names differ only in case or spaces", {"choices": ["merge", "keep"]}),
    "encoding": ("such as cp1252 or utf-16; utf-8 by default", {"metavar": "NAME"}),
    "delimiter": (
        "what separates the columns, such as ';' or tab",
        {"metavar": "TEXT", "type": _delimiter},
    ),
    "sheet": (
        "a workbook's sheet, by its name or as '#1'",
        {"metavar": "NAME", "type": _name_or_position},
    ),
}
# Those of `read_gold`, whose options begin with --gold-.
GOLD = {
    name: READING[name] for name in ("item", "sep", "none", "encoding", "delimiter", "sheet")
} | {
    "labels": ("the true labels", {"metavar": "COLUMN"}),
    "checked": ("marks the rows that count; None counts them all", _OPTIONAL_COLUMN),
}


def option(keyword: str) -> str:
    """The option that stands for a keyword."""
    return "--" + keyword.replace("_", "-")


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
    for title, prefix, table in [("the answers", "", READING), ("the gold", "gold_", GOLD)]:
        group = label.add_argument_group(f"reading {title}, where a message asks for it")
        for name, (meaning, settings) in table.items():
            group.add_argument(option(prefix + name), help=meaning, default=SUPPRESS, **settings)
    return top


def keywords(args: Namespace, table: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """The keywords of `table` that were given as options."""
    given = {name: vars(args)[prefix + name] for name in table if prefix + name in args}
    for name, value in given.items():
        if isinstance(value, list) and len(value) == 1:
            joined = table[name][1] is _LIST  # as in --classes cat,dog
            given[name] = value[0].split("|" if "|" in value[0] else ",") if joined else value[0]
    return given


def as_options(message: str, table: dict[str, Any], prefix: str = "") -> str:
    """A message of the library, followed by the options for the keywords that it advises."""
    named = dict.fromkeys(name for name in re.findall(r"(\w+)=", message) if name in table)
    pairs = ", ".join(f"{name}= is {option(prefix + name)}" for name in named)
    return f"{message}\nOn the command line, {pairs}." if named else message
