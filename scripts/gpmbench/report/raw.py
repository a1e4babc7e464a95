"""Reads a run's cells, and decides whether they belong together and agree."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal, TypeVar

from gpmbench.core.errors import UserError
from gpmbench.core.layout import RECORDED
from gpmbench.core.results import Cell, Machine, Timing
from gpmbench.report import paper

C = TypeVar("C", bound=Cell)

NOT_RUN = "It is not part of this run."
OTHER_MACHINE = "A ratio is left out where its two sides were measured on different machines."


def recorded_runs() -> list[Path]:
    return sorted(machine.parent for machine in RECORDED.glob("*/machine.json"))


def read_cells(paths: Sequence[Path], machine: Machine) -> list[Cell]:
    return read_as(Cell, paths, machine)


def read_as(model: type[C], paths: Sequence[Path], machine: Machine) -> list[C]:
    """Every `ok` cell that is returned has a usable timing, and only those have numbers."""
    cells = {path: model.read(path) for path in paths}
    if not cells:
        raise UserError("There are no results to report.\nChoose at least one workload and mode.")
    _check_one_run(cells, machine)
    for path, cell in cells.items():
        if cell.status == "ok" and not all(map(_is_usable, cell.timings())):
            raise UserError(
                f"{path} is marked ok, but has no usable timing.\nDelete it and run its job again."
            )
    return [_judged(cell, list(cells.values())) for cell in cells.values()]


def share_machine(one: Cell, other: Cell) -> bool:
    """As far as they say. Only then may a report divide one's time by the other's."""
    return one.site == other.site or not (one.site and other.site)


def _check_one_run(cells: Mapping[Path, Cell], machine: Machine) -> None:
    first_path, first = next(iter(cells.items()))
    seen: dict[tuple[str, str], Path] = {}
    verified: dict[str, Path] = {}
    for path, cell in cells.items():
        if cell.backend != machine.backend:
            raise UserError(
                f"{path} is from backend={cell.backend}, "
                f"but the run's machine.json says backend={machine.backend}.\n"
                "Delete it and run its job again, or give each back end its own out= directory."
            )
        if cell.scale != first.scale:
            raise UserError(
                f"{path} is at scale={cell.scale}, but {first_path} is at scale={first.scale}.\n"
                "Run both at one scale, or give each scale its own out= directory."
            )
        place = path.parent.name, path.stem
        if place[0] in paper.subjects("figure9") and place != (cell.workload, cell.mode):
            raise UserError(
                f"{path} holds {cell.workload} in mode {cell.mode}, which belongs elsewhere.\n"
                "Restore the file, or delete it and run its job again."
            )
        peer = verified.setdefault(cell.workload, path) if cell.status == "ok" else path
        if not share_machine(cell, cells[peer]):
            raise UserError(
                f"{path} was measured on {cell.site}, but {peer} on {cells[peer].site}.\n"
                f"A ratio needs one machine: delete the cells of {cell.workload}, and run again."
            )
        other = seen.setdefault((cell.workload, cell.mode), path)
        if other != path:
            raise UserError(
                f"{other} and {path} both hold {cell.workload} in mode {cell.mode}.\n"
                "Delete the misplaced one and run its job again."
            )


def _is_usable(timing: Timing | None) -> bool:
    return timing is not None and 0 < timing.low <= timing.median <= timing.high < math.inf


def _judged(cell: C, cells: Sequence[Cell]) -> C:
    """A reference may cover only a sample, so the modes vouch for each other on the rest."""
    if cell.status != "ok":
        return _without_numbers(cell)
    if not cell.digest:  # its answer has another form, and was checked by itself
        return cell
    peers = [p for p in cells if p.workload == cell.workload and p.status == "ok" and p.digest]
    votes = Counter(peer.digest for peer in peers)
    if 2 * votes[cell.digest] > len(peers):
        return cell
    others = ", ".join(sorted(peer.mode for peer in peers if peer.digest != cell.digest))
    reason = f"Its answer differs from that of {others}"
    reason += "." if 2 * max(votes.values()) > len(peers) else ", and no answer has a majority."
    return _without_numbers(cell).model_copy(update={"status": "failed", "reason": reason})


def _without_numbers(cell: C) -> C:
    """A study's own fields go back to their defaults too."""
    own = {
        name: field for name, field in type(cell).model_fields.items() if not field.is_required()
    }
    nothing = {name: own[name].get_default() for name in own.keys() - Cell.model_fields.keys()}
    return cell.model_copy(update=nothing | dict.fromkeys(("timing", "bytes_persisted", "items")))


def not_run(like: C, mode: str, reason: str = NOT_RUN) -> C:
    """A gap beside `like`, for a cell that a report has a place for and the run does not have."""
    gap = {"mode": mode, "status": "unavailable", "reason": reason, "implementation": ""}
    return _without_numbers(like).model_copy(update=gap)


def count(cell: Cell, field: Literal["items", "bytes_persisted"]) -> int:
    """Of a verified cell."""
    value: int | None = getattr(cell, field)
    if value is None or value <= 0:
        raise lacking(cell, field)
    return value


def lacking(cell: Cell, what: str) -> UserError:
    return UserError(
        f"The result of {cell.workload} in mode {cell.mode} is marked ok, but has no {what}.\n"
        "Restore the file, or delete it and run its job again."
    )
