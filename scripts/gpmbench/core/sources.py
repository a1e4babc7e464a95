"""The source files that a job depends on, so that an edit reruns what it can affect and no more."""

import ast
import hashlib
import os
import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import Path

from gpmbench.core import user_code
from libgpm.toolchain import SOURCES, Toolchain

PYTHON_ROOT = Path(__file__).resolve().parents[2]
PACKAGES = ("gpmbench", "ipmctl_wrapper", "libgpm")
INCLUDE = re.compile(r'^\s*#\s*include\s*["<](.+?)[">]', re.MULTILINE)


def python_sources(*modules: str) -> list[Path]:
    """The modules, and all of ours that they import, inside functions too, but not for types."""
    return _closure((file for module in modules for file in _module_files(module)), _imported)


def workload_sources(name: str) -> list[Path]:
    own = user_code.modules().get(name)
    with user_code.blamed():
        return _closure([own], _imported) if own else python_sources(f"gpmbench.workloads.{name}")


def mode_sources(name: str) -> list[Path]:
    """Of a user's own mode. A job has the built-in ones by its imports."""
    own = user_code.modes().get(name)
    with user_code.blamed():
        return _closure([own] if own else [], _imported)


def cuda_sources(*files: Path) -> list[Path]:
    return _closure(files, _included)


def binding_sources(emulated: bool) -> list[Path]:
    emulator = sorted((SOURCES / "emulator").glob("*.cpp")) if emulated else []
    return cuda_sources(SOURCES / "binding" / "binding.cu", *emulator)


def fingerprint(files: Iterable[Path]) -> str:
    return hashlib.sha256(b"\0".join(file.read_bytes() for file in files)).hexdigest()[:16]


def _closure(roots: Iterable[Path], needs: Callable[[Path], list[Path]]) -> list[Path]:
    found: set[Path] = set()
    pending = list(roots)
    while pending:
        file = pending.pop()
        if file not in found:
            found.add(file)
            pending += needs(file)
    return sorted(found)


def _module_files(module: str, root: Path = PYTHON_ROOT) -> list[Path]:
    if root == PYTHON_ROOT and module.partition(".")[0] not in PACKAGES:
        return []  # once installed, we lie among other packages
    stem = root.joinpath(*module.split("."))
    return [file for file in (stem.with_suffix(".py"), stem / "__init__.py") if file.is_file()]


@cache
def _imported(file: Path) -> list[Path]:
    names = []
    tree = ast.parse(file.read_bytes(), file)
    tree.body = [node for node in tree.body if not _is_for_types(node)]
    for node in _statements(tree):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module:
            names += [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
    homes = filter(file.is_relative_to, user_code.directories())
    roots = [PYTHON_ROOT, *homes]
    return [found for name in names for root in roots for found in _module_files(name, root)]


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    """At any depth. `ast.walk` would spend most of its time on expressions."""
    for field in ("body", "orelse", "finalbody", "handlers", "cases"):
        for inner in getattr(node, field, ()):
            yield inner
            yield from _statements(inner)


def _is_for_types(node: ast.stmt) -> bool:
    return isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"


@cache
def _included(file: Path) -> list[Path]:
    directories = [file.parent, *Toolchain(None).include_directories()]
    names = INCLUDE.findall(file.read_text(errors="replace"))
    paths = (Path(os.path.normpath(root / name)) for name in names for root in directories)
    return [path for path in paths if path.is_file()]
