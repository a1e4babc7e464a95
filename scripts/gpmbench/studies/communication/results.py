"""What is measured, and the study's raw JSON."""

from pydantic import BaseModel

from gpmbench.core.results import Cell, Status, Timing

PEERS = ("host", "gpu")
INITIATORS = {"staged": "host", "pipelined": "host", "direct": "host", "kernel": "gpu"}
"""By the method, in the order of `Method` in transfers.cu."""
LARGEST = {"smoke": 256 << 10, "small": 4 << 20, "standard": 64 << 20, "paper": 64 << 20}


def sizes_up_to(largest: int) -> list[int]:
    return [4**power for power in range(1, largest.bit_length() // 2 + 1)]


class Point(BaseModel):
    size: int
    round_trips: int
    p50_us: float
    p99_us: float
    cpu_s: float
    """For each round trip, like the two below."""
    sender_cpu_s: float
    gpu_joules: float | None = None
    streamed: Timing
    """For each message of a stream."""


class Curve(BaseModel):
    """One method. It fails by itself."""

    method: str
    status: Status = "ok"
    reason: str = ""
    points: list[Point] = []


class CommunicationCell(Cell):
    """`raw/communication/PEER.json`. Its `timing` is the last stream's."""

    curves: list[Curve] = []
    link_gbps: float | None = None
    """Of one long DMA to the pool, where the peer is the host."""
