import pytest

from gpmbench.core.errors import UserError
from gpmbench.core.results import Cell, Machine
from gpmbench.report.raw import read_cells
from pipeline.project import ROOT

RECORDED = ROOT / "results/reference/h200"


def read(directory, places, field="host"):
    for name, place in places.items():
        cell = Cell.read(RECORDED / f"raw/{name}.json")
        cell = cell.model_copy(update={"host": "vm", "gpu_id": ""} | {field: place})
        cell.write(directory / name.replace("/", "-"))
    return read_cells(sorted(directory.iterdir()), Machine.read(RECORDED / "machine.json"))


def test_workloads_may_come_from_different_nodes(tmp_path):
    cells = read(tmp_path, {"bfs/cap-fs": "n1", "bfs/gpm": "n1", "ps/gpm": "n2"})
    assert [cell.status for cell in cells] == ["ok"] * 3


def test_no_ratio_is_taken_across_nodes(tmp_path):
    with pytest.raises(UserError, match=r"measured on n2, but .* on n1"):
        read(tmp_path, {"bfs/cap-fs": "n1", "bfs/gpm": "n2"})


def test_nor_across_machines_of_one_name(tmp_path):
    with pytest.raises(UserError, match=r"measured on vm \(GPU-2\), but .* on vm \(GPU-1\)"):
        read(tmp_path, {"bfs/cap-fs": "GPU-1", "bfs/gpm": "GPU-2"}, "gpu_id")
