import warnings
from dataclasses import replace

import pytest

from crowdsets.io import _reading, read_annotations


@pytest.fixture(autouse=True)
def advice_is_followed(monkeypatch):
    """Make each call that a refusal in these tests advises, on the files as they were opened."""
    advised, find = [], _reading.readings

    def readings(opened, given):
        found = find(opened, given)
        advised.extend((opened, reading) for reading in found[:3])
        return found

    monkeypatch.setattr(_reading, "readings", readings)
    yield
    monkeypatch.undo()
    for opened, reading in advised:
        unread = [replace(file, table=None) for file in opened]
        with warnings.catch_warnings(action="ignore"):
            answers = read_annotations(unread, **reading.keywords)
        assert answers == reading.answers or reading.sampled
