"""Which files a run writes, and that they cost the user none."""

import os
from argparse import Namespace
from itertools import combinations
from pathlib import Path

_PACKED = (".gz", ".bz2", ".xz", ".zip")


def inputs(args: Namespace) -> list[Path]:
    """The files that are read."""
    paths = (*args.files, *args.gold, *args.content, vars(args).get("model"))
    return [path for path in paths if path]


def outputs(args: Namespace) -> dict[str, Path]:
    """The files that are written, by what they hold."""
    first = args.files[0]
    name = Path(first.stem).stem if first.suffix.lower() in _PACKED else first.stem
    if args.command == "sample":
        return {"sheet": args.output or Path(f"{name}_sample.csv")}
    labels = args.output or Path(f"{name}_labels.csv")
    paths = {"labels": labels, "sheet": args.review, "report": args.report, "model": args.save}
    return {what: path for what, path in paths.items() if path}


def _same(first: Path, second: Path) -> bool:
    if first.exists() and second.exists():
        return first.samefile(second)
    return os.path.realpath(first) == os.path.realpath(second)


def check_paths(args: Namespace) -> None:
    """Refuse what would fail at the end, or would overwrite an input or, unforced, any file."""
    for path in inputs(args):
        if not path.exists():
            raise FileNotFoundError(f"There is no file {path}.")
        if path.is_dir():
            raise ValueError(f"{path} is a folder. Name its files, as in {path / '*.csv'}.")
    for (one, first), (other, second) in combinations(outputs(args).items(), 2):
        if _same(first, second):
            raise ValueError(f"The {one} and the {other} would both go to {first}. Rename one.")
    for what, path in outputs(args).items():
        if any(_same(path, source) for source in inputs(args)):
            raise ValueError(f"{path} is an input, so the {what} cannot go there. Name another.")
        if path.is_dir():
            raise ValueError(f"{path} is a folder. Name a file for the {what}.")
        if not os.access(path.parent / ".", os.W_OK):
            raise ValueError(f"Cannot write {path}: its folder is missing or read-only.")
        if os.path.lexists(path) and not args.force:
            raise FileExistsError(f"{path} exists. Name another file, or replace it with --force.")
