"""``crowdsets inspect``: show the ways to read files of answers."""

from __future__ import annotations

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from crowdsets._command.reading import READING, add_options, read

_SHOWN = 5


def add_inspect(commands: Any) -> None:
    """Give the command line this command."""
    parser: ArgumentParser = commands.add_parser(
        "inspect",
        prog="crowdsets inspect",
        usage="%(prog)s FILE... [options]",
        help="show the ways to read a file, each with its command",
        description="Try the likely ways to read files of answers, and show those that work.",
        allow_abbrev=False,
    )
    parser.add_argument("files", metavar="FILE", nargs="+", type=Path, help="a table or an export")
    parser.add_argument("--all", action="store_true", help=f"show more than {_SHOWN} readings")
    add_options(parser, "the answers", READING)
    parser.set_defaults(run=inspect)


def inspect(args: Namespace) -> None:
    """Print the readings, or else the reader's own refusal."""
    from crowdsets import io

    found = read(io.inspect, args.files, args, READING)
    if not found:
        read(io.read_annotations, args.files, args, READING)
    text = repr(found if args.all else type(found)(found[:_SHOWN]))
    if len(found) > _SHOWN and not args.all:
        text += f"\n\n--all shows {len(found) - _SHOWN} more."
    encoding = sys.stdout.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding), flush=True)
