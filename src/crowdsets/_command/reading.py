"""The readers' keywords as options of the command, and ``crowdsets inspect``, which tries them."""

import re
from argparse import SUPPRESS, ArgumentParser, Namespace
from collections.abc import Callable
from typing import Any

import crowdsets

Options = dict[str, tuple[str, dict[str, Any]]]  # each keyword's help, and settings for argparse
_SHOWN, _INSPECTED = 3, 5  # readings: after a refusal, and of the command inspect


def _or_none(text: str) -> str | None:
    return None if text.lower() in ("", "none") else text


def _delimiter(text: str) -> str:
    return "\t" if text in ("tab", r"\t") else text


def _name_or_position(text: str) -> str | int:
    return int(text[1:]) - 1 if re.fullmatch(r"#[1-9]\d*", text) else text


def _row(text: str) -> int | None:
    return None if text.lower() == "none" else int(text)


_COLUMNS: dict[str, Any] = {"metavar": "COLUMN", "action": "append"}
_IDS: dict[str, Any] = {**_COLUMNS, "type": lambda text: None if text == "None" else text}
_OPTIONAL_COLUMN: dict[str, Any] = {"metavar": "COLUMN", "type": _or_none}
_LIST: dict[str, Any] = {"metavar": "NAME", "nargs": "+", "action": "extend"}

# The keywords of `read_annotations`.
READING: Options = {
    "layout": (
        "a row per answer, or a column per annotator or per box",
        {"choices": ["long", "wide", "indicators"]},
    ),
    "item": ("the item's id; repeat it for several columns; None numbers the rows", _IDS),
    "annotator": ("who answered; None numbers the rows of a form", _IDS),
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
        "a workbook's sheet, by its name or as '#1'; repeat it for several",
        {"metavar": "NAME", "type": _name_or_position, "action": "append"},
    ),
    "header": ("the header's row, from 1, or None", {"metavar": "ROW", "type": _row}),
}
# Those of `read_gold`, whose options begin with --gold-.
GOLD = {name: READING[name] for name in ("item", "sep", "none", "encoding", "delimiter", "sheet")}
GOLD["labels"] = ("the true labels", {"metavar": "COLUMN"})
GOLD["checked"] = ("marks the rows that count; None counts them all", _OPTIONAL_COLUMN)
# Those of `read_content`, whose options begin with --content-.
CONTENT = {name: READING[name] for name in ("item", "encoding", "delimiter", "sheet")}


def option(keyword: str) -> str:
    """The option that stands for a keyword."""
    return "--" + keyword.replace("_", "-")


def add_options(parser: ArgumentParser, title: str, table: Options, prefix: str = "") -> None:
    """Give a command the options of `table`."""
    group = parser.add_argument_group(f"reading {title}, where a message asks for it")
    for name, (meaning, settings) in table.items():
        group.add_argument(option(prefix + name), help=meaning, default=SUPPRESS, **settings)


def keywords(args: Namespace, table: Options, prefix: str = "") -> dict[str, Any]:
    """The keywords of `table` that were given as options."""
    given = {name: vars(args)[prefix + name] for name in table if prefix + name in args}
    for name, value in given.items():
        if isinstance(value, list) and len(value) == 1:
            joined = table[name][1] is _LIST  # as in --classes cat,dog
            given[name] = value[0].split("|" if "|" in value[0] else ",") if joined else value[0]
    return given


def as_options(message: str, table: Options, prefix: str = "") -> str:
    """A message of the library, followed by the options for the keywords that it advises."""
    named = dict.fromkeys(name for name in re.findall(r"(\w+)=", message) if name in table)
    pairs = ", ".join(f"{name}= is {option(prefix + name)}" for name in named)
    return f"{message}\nOn the command line, {pairs}." if named else message


def read(reader: Callable, source: Any, args: Namespace, table: Options, prefix: str = "") -> Any:
    """Call a reader with its options. The answers' encoding also serves for the gold."""
    options = keywords(args, {"encoding": READING["encoding"]}) | keywords(args, table, prefix)
    try:
        return reader(source, **options)
    except (ValueError, TypeError, LookupError) as error:
        if found := getattr(error, "readings", None):
            cause = as_options(vars(error)["cause"], table, prefix)
            raise ValueError(
                f"{cause}\n\nThe likeliest readings that work:\n\n{type(found)(found[:_SHOWN])}\n\n"
                "crowdsets inspect shows all of them."
            ) from error
        message = str(error).replace("crowdsets.io.inspect", "crowdsets inspect")
        raise ValueError(as_options(message, table, prefix)) from error


def inspect(args: Namespace) -> None:
    """Print the readings that work, or else the reader's own refusal."""
    found = read(crowdsets.io.inspect, args.files, args, READING)
    if not found:
        read(crowdsets.io.read_annotations, args.files, args, READING)
    n_more = 0 if args.all else max(len(found) - _INSPECTED, 0)
    print(type(found)(found[: len(found) - n_more]))
    if n_more:
        print(f"\n--all shows {n_more} more.")
