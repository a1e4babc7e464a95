"""Where the workflow is: at the top of a checkout, or inside the installed package."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1]
STUDIES = PACKAGE / "studies"
INSTALLED = (PACKAGE / "workflow").is_dir()
WORKFLOW = PACKAGE / "workflow" if INSTALLED else PACKAGE.parents[1]
RECORDED = WORKFLOW / "results" / "reference"
