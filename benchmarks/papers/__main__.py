"""Run every experiment of both papers, draw their figures and check their claims."""

from __future__ import annotations

import argparse
import shutil
import time
from pathlib import Path

import pandas as pd

from benchmarks.papers import candidate, candidate_claims, jobs, multilabel, multilabel_claims
from benchmarks.papers.figures import draw
from benchmarks.papers.verdicts import markdown

ROOT = Path(__file__).resolve().parents[2]
MEASURED = "measurements.csv.gz"


def report(folder: Path) -> None:
    """Draw the figures and write the claims from the folder's measurements."""
    table = pd.read_csv(folder / MEASURED, dtype={"ratio": str})
    draw(table, folder)
    tables = {
        "candidate": markdown(candidate_claims.claims(table)),
        "multi-label": markdown(multilabel_claims.claims(table)),
    }
    text = "\n".join(f"## The {paper} paper\n\n{rows}\n" for paper, rows in tables.items())
    (folder / "claims.md").write_text(text, encoding="utf-8")
    print(text)


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.papers", description=__doc__)
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--quick", action="store_true", help="few settings and two repeats")
    mode.add_argument("--docs", action="store_true", help="also copy the figures to docs")
    parser.add_argument("--out", type=Path, help="default: build/papers or build/papers-quick")
    parser.add_argument("--redraw", action="store_true", help="reuse the measurements in --out")
    parser.add_argument("--jobs", type=int, help="processes (default: 2, or 1 with --quick)")
    args, start = parser.parse_args(argv), time.perf_counter()
    folder = args.out or ROOT / "build" / ("papers-quick" if args.quick else "papers")
    if args.redraw and not (folder / MEASURED).is_file():
        parser.error(f"{folder} holds no {MEASURED}. Run without --redraw first.")
    if args.docs and "emotions" not in multilabel.data_sets(quick=False):
        parser.error("--docs needs them.")
    if not args.redraw:
        folder.mkdir(parents=True, exist_ok=True)
        work = [*multilabel.jobs(args.quick), *candidate.jobs(args.quick)]
        table = jobs.run(work, args.jobs or (1 if args.quick else 2))
        table.to_csv(folder / MEASURED, index=False, float_format="%.9g")
    report(folder)
    if args.docs:
        for figure in folder.glob("paper-*.png"):
            shutil.copy(figure, ROOT / "docs" / "figures")
    if args.quick:
        print("Two repeats show that the command works; they are too few for its verdicts.")
    print(f"Wrote {folder} in {time.perf_counter() - start:.0f} s.")


if __name__ == "__main__":
    main()
