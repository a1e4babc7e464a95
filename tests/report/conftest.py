import pytest

from gpmbench.core.results import Cell, Gpu, Machine, Timing
from gpmbench.report.frame import Frame
from report.made_up import Whole
from support.tables import rows_of


class Run:
    """A made-up results directory."""

    def __init__(self, directory, gpu="NVIDIA H100 80GB HBM3", scale="standard"):
        self.directory = directory
        self.machine = directory / "machine.json"
        self.reports = directory / "reports"
        self.cells = []
        backend = "cuda" if gpu else "emulated"
        self.common = {"backend": backend, "durability": "process", "commit": "abc1234"}
        self.scale = scale
        card = gpu and Gpu(name=gpu, architecture="sm_90", memory_bytes=2**36, driver="570")
        Machine(
            host="bench",
            cpu="Intel(R) Xeon(R) Platinum 8480+",
            cores=16,
            memory_bytes=2**37,
            system="Linux",
            gpu=card,
            pool="/dev/shm",
            pool_kind="tmpfs",
            compiler="nvcc",
            versions={},
            **self.common,
        ).write(self.machine)

    def add(self, workload, mode, seconds=None, **fields):
        """A verified cell with an interval of -20% to +25%, or with no time a failed one."""
        cell = {"label": workload.upper(), "kind": "native", "scale": self.scale}
        cell |= {"status": "failed", "input": "generated from seed 1", **self.common}
        if seconds is not None:
            low, high = 0.8 * seconds, 1.25 * seconds
            timing = Timing(samples=[low, seconds, high], median=seconds, low=low, high=high)
            cell |= {"status": "ok", "timing": timing, "digest": "same"}
            cell |= {"bytes_persisted": 4096, "items": 1}
        path = self.directory / "raw" / f"{len(self.cells)}.json"
        Cell(workload=workload, mode=mode, **cell | fields).write(path)
        self.cells.append(path)

    def write(self, report):
        """Runs a report, and returns the rows of its table."""
        report.write(self.machine, self.cells, self.reports)
        (self.table,) = self.reports.glob("*.tsv")
        return rows_of(self.table)


@pytest.fixture
def make_run(tmp_path):
    return lambda **options: Run(tmp_path, **options)


@pytest.fixture
def run(make_run):
    return make_run()


@pytest.fixture
def no_plot(monkeypatch):
    monkeypatch.setattr(Frame, "save", lambda *arguments: None)


@pytest.fixture
def whole(tmp_path, monkeypatch):
    """A whole run of the paper, whose reports are built as the workflow would, but not saved."""
    monkeypatch.chdir(tmp_path)
    charts = {}
    monkeypatch.setattr(Frame, "save", lambda chart, stem: charts.update({stem.name: chart}))
    return Whole(tmp_path / "run", charts)
