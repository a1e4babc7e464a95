"""From the checks to what they allow: which back end, targets, scale and durability."""

from gpmbench.machine.room import HEADERS, Room, Shortage, amount
from gpmbench.pipeline.doctor.checks import Check
from gpmbench.pipeline.doctor.examination import NEEDED, STORES, Examination
from gpmbench.pipeline.doctor.toolchain import CXX

REPLAY = "Reports of a recorded run: snakemake TARGET --config replay=results/reference/CARD"
NEED_CXX = (
    "figure1",
    "figure1a",
    "figure1b",
    "claims",
    "paper",
    "crashtest",
    "speed",
    "projection",
)
"""They build CPU versions or the emulator, on a GPU's host too."""


def _shortages(found: Examination, scale: str) -> list[Shortage]:
    on_gpu = found.card.free_bytes if found.card and found.backend == "cuda" else None
    room = Room(found.request.pool, found.pool_bytes, on_gpu, found.host_bytes)
    return list(room.shortages(*found.request.needs[scale]))


def scales(found: Examination) -> list[str]:
    return [scale for scale in found.request.needs if not _shortages(found, scale)]


def judge_room(found: Examination) -> Check:
    scale = found.request.scale
    if shortages := _shortages(found, scale):
        needs = [f"{amount(short.needed)} of {short.place}" for short in shortages]
        ways_out = [short.way_out for short in shortages]
        fitting = scales(found)
        smaller = f"Use scale={fitting[-1]}" if fitting else "Choose fewer workloads"
        fix = f"{smaller}, or {' and '.join(ways_out)}."
        return Check("Room", "problem", f"scale={scale} needs {' and '.join(needs)}", fix)
    need = found.request.needs[scale]
    return Check("Room", "ok", f"scale={scale} fits, with {amount(need.pool + HEADERS)} of pool")


def verdict(found: Examination) -> list[tuple[str, str]]:
    request, backend = found.request, found.backend
    lacking = ", ".join(
        name for name in NEEDED[request.backend] if name in found.checks and not found.passed(name)
    )
    if backend is None or not (fitting := scales(found)):
        nothing = f"Nothing can be measured until these are put right: {lacking or 'Room'}"
        return [("Back end", nothing), ("Targets", REPLAY)]

    how = "emulated: answers are verified, but times are not a GPU's"
    if backend == "cuda":
        how = f"cuda, on the {found.card.name if found.card else 'GPU'}"
    elif request.backend == "cuda":
        how = f"Not cuda, until these are put right: {lacking}. With backend={how}"
    lines = [("Back end", how)]

    barred = [name for name in request.targets if name in NEED_CXX and not found.passed(CXX)]
    able = [name for name in request.targets if name not in barred]
    lines.append(("Targets", ", ".join([*able, "and each workload by name"])))
    if barred:
        lines.append(("Not", f"{', '.join(barred)}: they need the {CXX}"))
    else:
        absent = [name for name in STORES if "Files" in found.checks or not found.passed(name)]
        bars = f"No bar for {' or '.join(absent)}" if absent else f"With {' and '.join(STORES)}"
        lines.append(("Figure 1", bars))

    slow = "; the emulator is slow beyond smoke" if backend == "emulated" and fitting[1:] else ""
    lines.append(("Scales", ", ".join(fitting) + slow))
    return [*lines, ("Durability", _durability(found)), ("DNN", _trainer(found))]


def _durability(found: Examination) -> str:
    library = found.answers["nvcc" if found.backend == "cuda" else CXX]
    if not library.shortfall:
        return "power: the pool survives a power cut"
    process = f"process: the pool survives a killed process, not a power cut ({library.shortfall})"
    if library.shortfall.endswith("DDIO is on"):
        return f"{process}. With ddio=switch: power, for the modes that turn DDIO off"
    return process


def _trainer(found: Examination) -> str:
    choice = found.request.dnn_kernels
    if choice != "own" and found.cudnn.works and found.backend == "cuda":
        return f"cuDNN {found.cudnn.version}"
    return "Refused, since dnn_kernels=cudnn" if choice == "cudnn" else "own kernels"
