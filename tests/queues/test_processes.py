"""A writer and a reader in processes of their own, each killed while the other goes on."""

import re
import subprocess
import time
from pathlib import Path

import pytest

from gpmbench.studies.crashtest.queues import KERNELS
from libgpm import Queue, QueueReader
from queues.sending import drain
from support import processes
from support.rig import ROOT

pytestmark = pytest.mark.slow

ENDS = Path(__file__).with_name("ends.py")


def lines_of(file):
    """A kill may cut the last one short."""
    return [(int(number), text) for number, text in re.findall(r"(\d+) (\w+)\n", file.read_text())]


def test_no_acknowledged_message_is_lost_reordered_or_torn(rig, pool, tmp_path):
    Queue("q", capacity=16, message_size=200, pool=pool).close()
    running, logs = {}, {"write": [], "read": []}

    def start(end):
        variables = processes.environment(rig, pool.path)
        variables |= {"CUDA_VISIBLE_DEVICES": ""} if end == "read" else {}
        logs[end].append(tmp_path / f"{end}{len(logs[end])}")
        command = processes.command(
            rig, ENDS, end, *[rig.builds.kernels(KERNELS)] * (end != "read")
        )
        with logs[end][-1].open("w") as log:
            running[end] = subprocess.Popen(command, env=variables, stdout=log)

    try:
        start("read"), start("write")
        for end in ("write", "read", "read", "write", "write", "read", None):
            deadline = time.monotonic() + 60
            while min(logs[each][-1].stat().st_size for each in logs) < 20_000:
                assert time.monotonic() < deadline
                assert [process.poll() for process in running.values()] == [None, None]
                time.sleep(0.01)
            if end:
                running[end].kill(), running[end].wait(), start(end)
    finally:
        for process in running.values():
            process.kill(), process.wait()

    reader = QueueReader("q", pool=pool)
    lives = [*map(lines_of, logs["read"]), [(n, data.hex()) for n, data in drain(reader)]]
    seen, acknowledged = {}, 0
    for life in filter(None, lives):
        numbers = [number for number, text in life if text != "acknowledged"]
        assert acknowledged < numbers[0] <= len(seen) + 1
        assert numbers == list(range(numbers[0], numbers[-1] + 1))
        for number, text in life:
            if text == "acknowledged":
                acknowledged = number
            else:
                assert seen.setdefault(number, text) == text
    appended = [line for log in logs["write"] for line in lines_of(log)]
    assert len(seen) == reader.appended
    assert [(number, seen[number]) for number, _ in appended] == appended


def test_the_manuals_example(rig, shm, tmp_path, monkeypatch):
    page = (ROOT / "docs/libgpm/queue.md").read_text()
    for name, text in re.findall(r"(?s)`(\w+\.\w+)`:\n\n```\w+\n(.*?)```", page):
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)
    runs = [processes.python(rig, shm, name) for name in ("write.py", "read.py", "read.py")]
    assert [run.stderr for run in runs] == [""] * 3
    assert [run.stdout for run in runs[1:]] == [re.search(r"(?s)```text\n(.*?)```", page)[1], ""]
