"""Which code produced a result."""

import os
import shutil
import subprocess
from pathlib import Path


def commit() -> str:
    """A copy of the project without its history can state its commit in GPMBENCH_COMMIT."""
    if stated := os.environ.get("GPMBENCH_COMMIT"):
        return stated
    root = Path(__file__).resolve().parents[2]
    if not (root / ".git").exists() or not shutil.which("git"):
        return "unknown"
    describe = ["git", "describe", "--always", "--dirty", "--abbrev=12", "--exclude=*"]
    done = subprocess.run(describe, cwd=root, capture_output=True, text=True)
    return done.stdout.strip() or "unknown"
