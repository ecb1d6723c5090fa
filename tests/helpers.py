"""Small inputs, written the way the docs write them."""

import re

import pandas as pd

from crowdsets import Annotations


def answers(text, classes=None):
    """Parse ``"i1: A{cat} B{cat,dog} C{}; i2: A{dog}"``."""
    rows = [
        (item.strip(), annotator, [label for label in labels.split(",") if label])
        for item, given in (part.split(":") for part in text.split(";"))
        for annotator, labels in re.findall(r"(\w+)\{(.*?)\}", given)
    ]
    frame = pd.DataFrame(rows, columns=["item", "annotator", "labels"])
    return Annotations.from_long(frame, classes=classes)
