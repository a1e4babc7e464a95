"""A save that is being restored: verifying it, and then filling arrays from it."""

from collections.abc import Collection, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from libgpm.checkpoint._description import Description, gpu_end_in, packed, padded
from libgpm.checkpoint._file import SaveFile
from libgpm.checkpoint._gather import Gathering
from libgpm.checkpoint._layout import Rows
from libgpm.checkpoint._mover import Link, Mover, listed, stream_list
from libgpm.checkpoint._process import own
from libgpm.checkpoint._saved import Saved


class Source:
    """An image in the host's memory, which is whole."""

    def __init__(self, link: Link, described: Description, image: NDArray[np.uint8]) -> None:
        self.described, self._link, self._image = described, link, image
        self._restorer: Any = None

    @classmethod
    def gathered(cls, link: Link, gathering: Gathering) -> "Source":
        described = gathering.described
        firsts = {described.offsets[index]: index for index in reversed(described.wanted)}
        indexes = sorted(firsts.values())
        starts, size = packed([described.kinds[index].size for index in indexes])
        start_of = dict(zip(indexes, starts.tolist(), strict=True))
        image = np.empty(size, np.uint8)
        gathering.read([(i, image[at:][: described.kinds[i].size]) for i, at in start_of.items()])
        offsets = [0] * len(described.offsets)
        for index in described.wanted:
            offsets[index] = start_of[firsts[described.offsets[index]]]
        return cls(link, replace(described, offsets=offsets), image)

    def verify(self) -> None:
        """Waits, and raises if it is damaged."""

    def raw(self, index: int) -> NDArray[np.uint8]:
        self.verify()
        return self._image[self.described.offsets[index] :][: self.described.kinds[index].size]

    def fill(self, rows: Rows, streams: Sequence[int]) -> None:
        """`rows` are in order of offset. Waits. Afterwards it holds no GPU memory."""
        self.verify()
        abi, link = self._link._abi, self._link
        if (restorer := self._restorer) is None:
            handle = abi.get(
                "restorer_of_image", link._handle, self._image.ctypes.data, len(self._image)
            )
            restorer = own(abi, handle, "restorer_destroy", link._owner)
        self._restorer = None
        try:
            abi.call("restorer_fill", restorer.address, *listed(rows), *stream_list(streams))
        finally:
            del restorer


class SlotSource(Source):
    """A slot of the writer's own file. What the GPU needs of it crosses the link once, into GPU
    memory that it borrows, and is verified there."""

    def __init__(
        self, link: Link, file: SaveFile, mover: Mover, saved: Saved, undo: ExitStack
    ) -> None:
        self._link, self._file, self.saved, abi = link, file, saved, link._abi
        info = file.info(saved)
        handle = abi.get("restorer_of_slot", link._handle, mover._handle, info.ctypes.data)
        self._restorer = own(abi, handle, "restorer_destroy", (link._owner, mover._owner))
        self._is_whole: bool | None = None
        undo.callback(self._close)

    def start(self, only: Collection[Any] | None, device: Any) -> None:
        """Reads the description, and has the image verified meanwhile. `device` is PyTorch's."""
        text, uses_gpu = self._file.text(self.saved), self._link.has_context
        count = text.count(b"{}")  # at least that of its arrays
        hint = gpu_end_in(text) if only is None else None
        if hint is not None:
            self._start_verifying(hint * uses_gpu, count, device)
        self._image = self._file.image(self.saved)
        described = Description.read(text, len(self._image), self._file.path)
        self.described = described = described.only(only, self._file.path)
        if hint is None:
            places = ((described.offsets[i], described.kinds[i]) for i in described.wanted)
            end = max((at + kind.size for at, kind in places if kind.on_gpu), default=0)
            self._start_verifying(padded(end) * uses_gpu, count, device)

    def _start_verifying(self, for_gpu: int, count: int, device: Any) -> None:
        if for_gpu:
            self._link.provide(count, device)
        self._link._abi.call("restorer_start", self._restorer.address, for_gpu)

    def verify(self) -> None:
        if self._is_whole is None:
            self._is_whole = bool(self._link._abi.get("restorer_is_whole", self._restorer.address))
        if not self._is_whole:
            raise self._file.failure(self.saved)

    def _close(self) -> None:
        self._restorer, self._image = None, np.empty(0, np.uint8)
