"""How a workload's state reaches the pool. No mode knows any workload."""

from gpmbench.modes.checkpoints import DmaCheckpoints, KernelCheckpoints
from gpmbench.modes.copying import FileCopies, MappedCopies
from gpmbench.modes.direct import KernelAppends, UndoLogged
from gpmbench.modes.store import Store
from gpmbench.modes.tuned import DmaAppends, RedoLogged
from gpmbench.state import Appends, Checkpoints, Overwrites, State
from libgpm import Device, Pool

MODES: dict[str, dict[type, type[Store]]] = {
    "cap-fs": {Checkpoints: FileCopies, Appends: FileCopies, Overwrites: FileCopies},
    "cap-mm": {Checkpoints: MappedCopies, Appends: MappedCopies, Overwrites: MappedCopies},
    "cap-tuned": {Checkpoints: DmaCheckpoints, Appends: DmaAppends, Overwrites: RedoLogged},
    "gpm": {Checkpoints: KernelCheckpoints, Appends: KernelAppends, Overwrites: UndoLogged},
}


def open_store(mode: str, device: Device, pool: Pool, state: State) -> Store:
    """Opens the state's files in `pool`, and creates those that are missing."""
    return MODES[mode][type(state.protocol)](device, pool, state)
