"""Rewrites the pages' figures from the record. Its status is 1 if more is left to do by hand."""

import sys

from docs.figures.pages import reviews
from docs.figures.record import ROOT

left = []
for name, review in reviews():
    if review.outdated:
        (ROOT / name).write_text(review.text, encoding="utf-8")
        print(f"Rewrote {name}")
    left += [f"{name}: {problem}" for problem in review.problems]
sys.exit("\n".join(left) or None)
