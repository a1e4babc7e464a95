"""Under Slurm. The login node and a job's node must name the same files, but only the second may
look at its machine."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from gpmbench.core.errors import UserError
from gpmbench.core.layout import WORKFLOW
from gpmbench.core.results import Cell
from gpmbench.harness.plan import Plan
from gpmbench.harness.settings import AUTO

EXPLICIT = {"backend": "cuda", "scale": "standard", "out": "results/cluster"}
UNQUOTABLE = re.compile(r"""['"`$\\\n]""")


def check_settings(config: Mapping[str, Any], arguments: Iterable[str], out: Path) -> None:
    """`arguments` are the words after --config."""
    if lacking := [key for key in EXPLICIT if config.get(key) == AUTO]:
        example = " ".join(f"{key}={EXPLICIT[key]}" for key in lacking)
        raise UserError(
            f"On a cluster, {' and '.join(lacking)} cannot be auto: the login node would "
            f"decide.\nAdd them to --config, as in {example}."
        )
    for text in (*arguments, *map(str, (out.resolve(), Path.cwd(), WORKFLOW))):
        if found := UNQUOTABLE.search(text):
            raise UserError(
                f"Snakemake cannot pass the {found[0]!r} in {text} safely to Slurm.\n"
                "Use a path without quotes, backslashes or dollar signs."
            )


def require_local(plan: Plan) -> None:
    if plan.site != "local":
        raise UserError(
            "doctor and the pmem targets are about one machine, and cannot be submitted.\n"
            "Run them on a node, under srun and without the profile."
        )


def node(plan: Plan, directory: str) -> Path:
    """A file that exists while a node is set aside for the cells in raw/DIRECTORY."""
    return plan.out / "build" / "nodes" / directory


def has_moved(cell: Cell, directory: Path) -> bool:
    """Whether the newest cell beside it was measured on another node or card."""
    files = directory.glob("[!.]*.json")
    newest = Cell.read(max(files, key=lambda file: file.stat().st_mtime_ns))
    return cell.site != newest.site if cell.gpu_id and newest.gpu_id else cell.host != newest.host
