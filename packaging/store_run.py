"""Stores the results of one or more runs as a recorded run: store_run.py NAME OUT..."""

import argparse
import json
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image

from gpmbench.core.layout import RECORDED
from gpmbench.harness.study import studies


def copy_cells(runs: list[Path], record: Path) -> None:
    """Of two runs with the same file, the earlier in the list is kept."""
    (record / "machines").mkdir(parents=True, exist_ok=True)
    for run in reversed(runs):
        for name in ("machine.json", "cudnn.json"):
            if (run / name).exists():
                shutil.copyfile(run / name, record / name)
        for cell in run.glob("raw/**/*.json"):
            (copy := record / cell.relative_to(run)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(cell, copy)
            if card := json.loads(cell.read_bytes()).get("gpu_id"):
                shutil.copyfile(run / "machine.json", record / "machines" / f"{card}.json")


def keep_reports(reports: Path, kept: Path) -> None:
    """A plot at half the resolution and in 256 colours is as legible, and much smaller."""
    shutil.rmtree(kept, ignore_errors=True)
    kept.mkdir()
    for table in set(reports.glob("*.tsv")) - {reports / "differences.tsv"}:  # which is no result
        shutil.copyfile(table, kept / table.name)
    for plot in reports.glob("*.png"):
        smaller = Image.open(plot).convert("RGB").reduce(2)
        smaller.quantize(method=Image.Quantize.MAXCOVERAGE).save(kept / plot.name, optimize=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name")
    parser.add_argument("runs", type=Path, nargs="*", help="with none, only reports are rebuilt")
    given = parser.parse_args()
    copy_cells(given.runs, record := RECORDED / given.name)
    # The cells of `paper` are in the workloads' directories.
    targets = ["paper", *(name for name in studies() if (record / "raw" / name).is_dir())]
    with TemporaryDirectory() as out:
        settings = [f"replay={record}", f"out={out}"]
        subprocess.run(
            [sys.executable, "-m", "gpmbench", *targets, "--config", *settings], check=True
        )
        keep_reports(Path(out, "reports"), record / "reports")


if __name__ == "__main__":
    main()
