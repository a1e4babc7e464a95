"""Reviews every page."""

from collections.abc import Iterator

from docs.figures import library, paper, readme, studies  # noqa: F401 (they declare their pages)
from docs.figures.not_measured import NOT_MEASURED
from docs.figures.phrases import PAGES, Review, review
from docs.figures.record import ROOT


def reviews() -> Iterator[tuple[str, Review]]:
    docs = (path.relative_to(ROOT).as_posix() for path in ROOT.glob("docs/**/*.md"))
    for name in sorted({*docs, *PAGES, *NOT_MEASURED}):
        text = (ROOT / name).read_text(encoding="utf-8")
        yield name, review(text, PAGES.get(name, list), NOT_MEASURED.get(name, {}))
