"""Time of `crowdsets label` on a CSV file, beside that of starting Python and reading the file.

python -m benchmarks.command [--answers 1e6]
"""

from __future__ import annotations

import argparse
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.scores import print_table
from benchmarks.speed import make_answers
from benchmarks.timing import best_time

FLOOR = "import sklearn, pandas; pandas.read_csv('answers.csv')"


def seconds(folder: Path, *arguments: str) -> float:
    command = [sys.executable, *arguments]
    return best_time(partial(subprocess.run, command, cwd=folder, check=True, capture_output=True))


def rows(n_answers: int, folder: Path) -> Iterator[list]:
    for kind, choice in [("single", "--one-class"), ("multilabel", "--multilabel")]:
        table = make_answers(kind, n_answers).to_long()
        table["labels"] = ["|".join(f"c{label}" for label in ticks) for ticks in table["labels"]]
        table.to_csv(folder / "answers.csv", index=False)
        label = "-m", "crowdsets", "label", "answers.csv", choice, "--force"
        floor, plain = seconds(folder, "-c", FLOOR), seconds(folder, *label)
        with_report = seconds(folder, *label, "--report", "report.html")
        size = (folder / "report.html").stat().st_size // 1000
        yield [kind, floor, plain, f"{plain / floor:.1f}", with_report, size]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--answers", type=float, default=1e6)
    n_answers = int(parser.parse_args().answers)
    header = ["Answers", "Import and read_csv", "Command", "Ratio", "With --report", "Report, kB"]
    with TemporaryDirectory() as folder:
        print_table(f"Seconds for {n_answers:,} answers", header, rows(n_answers, Path(folder)))


if __name__ == "__main__":
    main()
