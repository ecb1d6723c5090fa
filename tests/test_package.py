"""The package's names, which are imported on first use."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import crowdsets


def test_importing_the_package_loads_nothing_heavy():
    code = "import sys, crowdsets; print({'numpy', 'pandas', 'sklearn'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_star_dir_and_type_checkers_see_the_same_names():
    nodes = ast.walk(ast.parse(Path(crowdsets.__file__).read_text()))
    typed = {node.asname for node in nodes if isinstance(node, ast.alias) and node.asname}
    starred = {}
    exec("from crowdsets import *", starred)
    assert typed == set(starred) - {"__builtins__"}
    assert typed == {name for name in dir(crowdsets) if not name.startswith("_")}


def test_an_unknown_name_is_an_attribute_error():
    with pytest.raises(AttributeError, match="has no attribute 'Bmmb'"):
        _ = crowdsets.Bmmb
