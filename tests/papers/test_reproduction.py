"""The command that reproduces the papers, where the public labels are absent."""

import pandas as pd
import pytest

pytest.importorskip("matplotlib")

from benchmarks.papers import __main__ as command
from benchmarks.papers import candidate, jobs, multilabel
from benchmarks.papers.verdicts import Claim, signs


def test_the_quick_run_draws_every_figure_and_writes_the_claims(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(multilabel, "DATA", tmp_path / "absent")
    command.main(["--quick", "--out", str(tmp_path)])
    assert "generated ones stand in" in capsys.readouterr().out
    assert len(list(tmp_path.glob("paper-*.png"))) == 9
    claims = (tmp_path / "claims.md").read_text(encoding="utf-8")
    for words in ("reaches privileged", "over majority voting", "over BNC", "beyond K = 5"):
        assert words in claims
    assert "nan" not in claims


def test_a_job_gives_the_same_numbers_alone_and_among_others():
    setting = {"data": "low", "items": 40, "classes": 4, "annotators": 3}
    both = list(jobs.repeated(candidate.compare, [setting], 2))
    together, alone = jobs.run(both, 1), jobs.run(both[1:], 1)
    pd.testing.assert_frame_equal(jobs.where(together, repeat=1), alone)
    assert jobs.where(together, repeat=0).value.tolist() != alone.value.tolist()


@pytest.mark.parametrize(
    ("passed", "word"), [(6, "Yes"), (4, "Mostly"), (2, "In part"), (1, "**No**")]
)
def test_verdicts(passed, word):
    assert Claim("", "", [n < passed for n in range(6)]).verdict == word


def test_a_difference_counts_only_outside_its_interval():
    index = pd.MultiIndex.from_product([["a", "b", "c"], range(3)], names=["data", "repeat"])
    differences = pd.Series([2, 2.5, 3, 1, 2, 3, -5, -5, -6], index)  # b: 2 +- 4.3 / sqrt(3)
    assert signs(differences).tolist() == [1, 0, -1]
