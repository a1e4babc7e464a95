from contextlib import closing

import pandas as pd
import pytest

from gpmbench.core.errors import WrongAnswer
from gpmbench.core.results import Gpu, Machine
from gpmbench.core.sources import cuda_sources
from gpmbench.core.timing import summarise
from gpmbench.report import tsv
from gpmbench.studies.communication.channel import HOST, Buffers, Channel
from gpmbench.studies.communication.job import SOURCE, build_transfers
from gpmbench.studies.communication.reports import communication
from gpmbench.studies.communication.results import (
    INITIATORS,
    LARGEST,
    CommunicationCell,
    Curve,
    Point,
    sizes_up_to,
)
from libgpm.crash.record import Emulator
from libgpm.host import HostLibrary

pytestmark = pytest.mark.slow


@pytest.fixture
def channel(rig, pool):
    built = rig.builds.build(
        "transfers",
        cuda_sources(SOURCE),
        lambda to: build_transfers(rig.toolchain.architecture, to),
    )
    library, buffers = HostLibrary(built), Buffers(rig.device, 4 << 20)
    return lambda *choice: closing(Channel(library, pool, buffers, *choice))


@pytest.mark.parametrize("method", INITIATORS)
@pytest.mark.parametrize("size", [4, 1 << 10, 4 << 20])
def test_messages_arrive_and_a_wrong_byte_is_noticed(channel, pool, method, size):
    with channel(method, HOST, size) as opened:
        assert opened.measure(repeats=1).round_trips == opened.count - 1
        with (pool.path / "messages").open("r+b") as file:
            file.seek(-max(size, 16) + size - 1, 2)
            byte = file.read(1)[0]
            file.seek(-1, 1)
            file.write(bytes([byte ^ 1]))
        with pytest.raises(WrongAnswer, match="with 1 wrong words"):
            opened.check()


@pytest.mark.parametrize("method", INITIATORS)
def test_the_path_to_a_gpu_with_one_gpu_at_both_ends(rig, channel, method):
    """This shows its logic, and nothing of peer access or of speed."""
    if rig.device.emulated:
        Emulator(rig.device).interleave()
    try:
        with channel(method, 0, 1 << 16) as opened:
            opened.bursts(True, 1), opened.bursts(False, 1)
            assert list(times := opened.send(True).times) == sorted(times)
    finally:
        if rig.device.emulated:
            Emulator(rig.device).interleave(False)


def test_energy_is_shared_among_the_round_trips(channel):
    with channel("direct", HOST, 4) as opened:
        assert opened.joules(iter([5, 7]).__next__, seconds=0) == 2 / opened.count


def test_a_tie_is_no_overtaking():
    times = pd.DataFrame({"a": [1, 2, 3.1, 9, 9], "b": [2, 2, 3.0, 4, 12]}, [4, 16, 64, 256, 1024])
    assert list(communication.overtakings(times)) == [("b", "a", 256), ("a", "b", 1024)]


def made_up_curve(method, latency_us, gbps):
    def point(size):
        us = latency_us + size / gbps / 1e3
        costs = {
            "cpu_s": us / 1e6,
            "sender_cpu_s": 1e-7,
            "gpu_joules": 1e-3 if size == 1024 else None,
        }
        streamed = summarise([(us - latency_us * 0.9) / 1e6])
        return Point(size=size, round_trips=9, p50_us=us, p99_us=2 * us, streamed=streamed, **costs)

    return Curve(method=method, points=list(map(point, sizes_up_to(LARGEST["standard"]))))


def test_the_report_of_made_up_results(tmp_path):
    text = dict.fromkeys(("host", "cpu", "system", "pool", "pool_kind", "compiler"), "made up")
    common = {"backend": "cuda", "durability": "process", "commit": ""}
    gpu = Gpu(name="H100", architecture="sm_90", memory_bytes=1, driver="")
    machine = Machine(cores=1, memory_bytes=1, gpu=gpu, versions={}, **text, **common)
    common |= {"workload": "communication", "label": "", "kind": "library", "scale": "standard"}
    common["sizes"] = {"bytes": LARGEST["standard"]}
    curves = [Curve(method="pipelined", status="failed", reason="It broke.")]
    curves += map(made_up_curve, ("staged", "direct", "kernel"), (9, 8, 4), (9, 50, 40))
    measured = {"status": "ok", "timing": summarise([1]), "curves": curves, "link_gbps": 50}
    files = [tmp_path / f"{name}.json" for name in ("machine", "host", "gpu")]
    machine.write(files[0])
    CommunicationCell(mode="host", **measured, **common).write(files[1])
    CommunicationCell(mode="gpu", status="unavailable", reason="One.", **common).write(files[2])

    communication.write(files[0], files[1:], tmp_path)
    table = tsv.read(tmp_path / "communication.tsv", communication.COLUMNS)
    assert table["status"].value_counts().to_dict() == {"ok": 39, "failed": 13, "unavailable": 52}
    assert table.loc[table["status"] != "ok", ["p50_us", "gbps"]].isna().all(axis=None)
    last = table.query("method == 'kernel' and peer == 'host'").iloc[-1]
    assert (last["initiator"], last["bytes"]) == ("gpu", 64 << 20)
    assert (last["gbps"], last["link_share"]) == pytest.approx((40, 0.8), rel=1e-3)
    summary = communication.summary(machine, tmp_path / "communication.tsv")
    passes = list(zip(*(column.cells for column in summary.tables[1].columns), strict=True))
    assert ("round trips", "direct", "kernel", "4 MiB") in passes
    assert "5 us: met" in summary.notes[0]
    assert "link: MISSED" in summary.notes[0]
    assert not summary.passed
