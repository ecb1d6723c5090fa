"""The README's example, run as a user would."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_readme_example_runs():
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), flags=re.S)
    names = {}
    exec(code, names)
    assert names["labels"].tolist() == ["cat", "dog"]
