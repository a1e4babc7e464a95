"""The ways to checkpoint a job, each at its best. All of them write to the pool."""

import os
import shutil
import socket
import warnings
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from gpmbench.studies.speed.peers import directory_of, imported
from gpmbench.studies.speed.training.jobs import Job
from libgpm import Checkpoint, Pool


class Method:
    """Making one is its opening. If it is `asynchronous`, `save` may return before the end."""

    def __init__(self, job: Job, pool: Pool, asynchronous: bool = True) -> None:
        self.job, self.pool, self.asynchronous = job, pool, asynchronous

    @property
    def path(self) -> Path:
        return directory_of(self.pool) / type(self).__name__

    def step(self) -> Any:
        loss = self.job.backward()
        with self.guard():
            self.job.optimizer.step()
        return loss

    def guard(self) -> AbstractContextManager[Any]:
        return nullcontext()

    def save(self) -> None:
        raise NotImplementedError

    def land(self) -> None:
        """Until the last save has ended."""

    def restore(self) -> None:
        """The model and the optimiser, which may not have stepped yet."""
        raise NotImplementedError

    def close(self) -> None:
        self.land()

    def delete(self) -> None:
        shutil.rmtree(self.path) if self.path.is_dir() else self.path.unlink(missing_ok=True)


class LibGpm(Method):
    def __init__(
        self, job: Job, pool: Pool, asynchronous: bool = True, overlaps: bool = False
    ) -> None:
        super().__init__(job, pool, asynchronous)
        state = {"model": job.model, "optimizer": job.optimizer} if job.optimizer else job.state()
        overlap = job.optimizer if overlaps else None
        self._checkpoint, self._steps = (
            Checkpoint("job", state, pool=pool, overlap=overlap),
            count(),
        )

    def save(self) -> None:
        self._checkpoint.save(next(self._steps), wait=not self.asynchronous)

    def land(self) -> None:
        self._checkpoint.wait()

    def restore(self) -> None:
        self._checkpoint.restore()

    def close(self) -> None:
        self._checkpoint.close()

    def delete(self) -> None:
        self.pool.remove("job")


class TorchSave(Method):
    def save(self) -> None:
        self.job.torch.save(self.job.state(), self.path)

    def restore(self) -> None:
        self.job.load(self.job.torch.load(self.path, "cpu", mmap=True))


class Safetensors(Method):
    """It holds only tensors, so the optimiser's settings are not saved."""

    def __init__(self, job: Job, pool: Pool, asynchronous: bool = True) -> None:
        super().__init__(job, pool, asynchronous)
        self._files = imported("safetensors.torch", "safetensors")

    def save(self) -> None:
        state = self.job.state()
        untied = {tensor.data_ptr(): (name, tensor) for name, tensor in state["model"].items()}
        tensors = {f"model/{name}": tensor for name, tensor in untied.values()}
        for index, moments in state.get("optimizer", {}).get("state", {}).items():
            tensors |= {f"{index}/{name}": tensor for name, tensor in moments.items()}
        self._files.save_file(tensors, self.path)

    def restore(self) -> None:
        parts: dict[str, dict[str, Any]] = {}
        for key, tensor in self._files.load_file(self.path, device=self.job.device).items():
            part, _, name = key.partition("/")
            parts.setdefault(part, {})[name] = tensor
        state = self.job.state() | {"model": parts.pop("model")}
        if parts:
            state["optimizer"]["state"] = {int(index): part for index, part in parts.items()}
        self.job.load(state)


class Dcp(Method):
    """As its manual advises for a GPU: one save at a time, staged in pinned memory that is kept,
    beside the next forward and backward, and written by another process."""

    def __init__(self, job: Job, pool: Pool, asynchronous: bool = True) -> None:
        super().__init__(job, pool, asynchronous)
        warnings.filterwarnings("ignore", module="torch.distributed.checkpoint")
        self._dcp = imported("torch.distributed.checkpoint")
        self._options: dict[str, Any] = {}
        self._staging = self._writing = None
        if asynchronous and job.device == "cuda":
            _start_lone_rank(job.torch.distributed)
            staging = imported("torch.distributed.checkpoint.staging")
            kinds = imported("torch.distributed.checkpoint.state_dict_saver").AsyncCheckpointerType
            self._options["async_stager"] = stager = staging.DefaultStager(staging.StagingOptions())
            # PyTorch 2.11 closes this after each save, which loses its memory and fails the next.
            self._cache = stager._state_dict_stager  # noqa: SLF001
            self._cache.close = lambda: None
            self._options["async_checkpointer_type"] = kinds.PROCESS

    def _writer(self) -> Any:
        return self._dcp.FileSystemWriter(self.path, thread_count=min(os.cpu_count() or 1, 8))

    def guard(self) -> AbstractContextManager[Any]:
        if self._staging:
            self._staging.result()
        return nullcontext()

    def save(self) -> None:
        self.land()
        if not self.asynchronous:
            self._dcp.save(self.job.state(), storage_writer=self._writer())
            return
        self.job.wait()  # its copies are on a stream of their own
        saving = self._dcp.async_save(
            self.job.state(), storage_writer=self._writer(), **self._options
        )
        self._staging = getattr(saving, "staging_completion", None)
        self._writing = getattr(saving, "upload_completion", saving)

    def land(self) -> None:
        if self._writing:
            self._writing.result()

    def restore(self) -> None:
        self.job.give_optimizer_its_state()  # it reads only into tensors that exist
        self._dcp.load(state := self.job.state(), checkpoint_id=self.path)
        self.job.load(state)

    def close(self) -> None:
        self.land()
        if self._options:
            del self._cache.close
            self._options["async_stager"].close()


def _start_lone_rank(dist: Any) -> None:
    """DCP's writing process joins a process group. This one listens on loopback alone."""
    if dist.is_initialized():
        return
    listener = socket.create_server(("127.0.0.1", 0))
    host, port = listener.getsockname()
    os.environ.update(MASTER_ADDR=host, MASTER_PORT=str(port), GLOO_SOCKET_IFNAME="lo")
    os.environ.update(DCP_USE_PREFIX_STORE="1")
    store = dist.TCPStore(host, port, 1, True, master_listen_fd=listener.detach())
    dist.init_process_group("gloo", store=store, rank=0, world_size=1)


class TorchCheckpointing(Method):
    """Meta's library. It stages beside the next forward and backward, and a process writes."""

    def __init__(self, job: Job, pool: Pool, asynchronous: bool = True) -> None:
        super().__init__(job, pool, asynchronous)
        manager = imported("torch_checkpointing", "torch-checkpointing").CheckpointManager
        stages = asynchronous and job.device == "cuda"
        config = manager.Config.with_async_save() if stages else manager.Config.with_sync_save()
        self._manager, self._writing = config.build(), None

    def guard(self) -> AbstractContextManager[Any]:
        return self._manager.lock()  # type: ignore[no-any-return]

    def save(self) -> None:
        self.land()
        self.delete()  # it never replaces a checkpoint
        self._writing = self._manager.save(str(self.path), self.job.state())

    def land(self) -> None:
        if self._writing:
            self._writing.result()

    def restore(self) -> None:
        self.job.give_optimizer_its_state()
        self.job.load(self._manager.load(self.path, into=self.job.state()))

    def close(self) -> None:
        self._manager.close()


Maker = Callable[..., Method]
OVERLAP, SNAPSHOT, BLOCKING = "libgpm, overlap", "libgpm, asynchronous", "libgpm, blocking"
DCP = "torch.distributed.checkpoint.async_save"
METHODS: dict[str, Maker] = {
    OVERLAP: partial(LibGpm, overlaps=True),
    SNAPSHOT: LibGpm,
    BLOCKING: partial(LibGpm, asynchronous=False),
    DCP: Dcp,
    "torch-checkpointing": TorchCheckpointing,
    "torch.save": TorchSave,
    "safetensors": Safetensors,
}
PEERS = {
    "dcp": DCP,
    "torch_checkpointing": "torch-checkpointing",
    "torch": "torch.save",
    "safetensors": "safetensors",
}
"""By the word that their metrics end in."""
