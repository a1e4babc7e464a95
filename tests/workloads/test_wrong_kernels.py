"""Plausible wrong kernels fail their check, with the constants and the sampling of `standard`."""

import pytest

from gpmbench.core.errors import WrongAnswer
from gpmbench.harness.workload import kernel_file
from gpmbench.workloads.references import patches
from support.cases import SIZES

# Past the sizes at which constants stop changing and references start to sample.
LARGE = SIZES | {
    "dnn": {"steps": 20, "batch": 8},
    "hs": {"side": 1100, "steps": 120},
    "srad": {"rows": 512, "columns": 1024, "iterations": 3},
    "blk": {"options": (1 << 20) + 999, "rounds": 1},
    "db_insert": {"rows": 300_000, "transactions": 1},
    "ps": {"arrays": 9, "length": 1 << 20, "step": 32},
}
FAULTS = {
    "kvs": [("atomicMax(&last[entry], i)", "atomicMin(&last[entry], i)")],
    "kvs_mixed": [("table[slot].key == key ? table[slot].value : 0", "table[slot].key")],
    "db_insert": [("fields[3 * kColumns + column]", "fields[2 * kColumns + column]")],
    "db_update": [("(old + amount) & 0x7fffffff", "(old | amount) & 0x7fffffff")],
    "dnn": [
        ("rectified && layer.in[i] <= 0", "false"),
        ("layer.biases[output] -= rate * of_bias", "layer.biases[output] -= 0"),
    ],
    "cfd": [
        ("kDissipation * sqrtf(area_squared)", "0.19f * sqrtf(area_squared)"),
        ("gas_at(start, cell)", "gas_at(from, cell)"),
    ],
    "blk": [
        ("expf(-rate * years[i])", "1 / (1 + rate * years[i])"),
        ("normal_cdf(d1 - spread)", "normal_cdf(d1 - volatility)"),
    ],
    "hs": [
        ("heating * power[cell]", "0"),
        ("power[cell]", "power[u64{column} * side + row]"),
        ("vertical_rate * (ambient - here)", "0"),
        ("column > 0 ? cell - 1 : cell", "cell > 0 ? cell - 1 : cell"),
    ],
    "bfs": [("offsets[vertex] + i % kThreadsPerVertex", "offsets[vertex] + 1 + i % 4")],
    "srad": [
        ("coefficients[at.south]", "coefficients[pixel]"),
        ("column > 0 ? pixel - 1 : pixel", "pixel > 0 ? pixel - 1 : pixel"),
        ("variance / (mean * mean)", "variance * count / (count - 1) / (mean * mean)"),
    ],
    "ps": [("i < tile.index", "i <= tile.index")],
}


@pytest.mark.slow
@pytest.mark.parametrize("name", SIZES)
def test_each_fault_is_caught_and_the_right_kernel_is_not(
    emulated, shm, tmp_path, monkeypatch, name
):
    """One build has all of a workload's faults, and a variable chooses among them."""
    text = kernel_file(name).read_text()
    for number, (right, wrong) in enumerate(FAULTS[name], start=1):
        assert right in text
        text = text.replace(right, f"(fault == {number} ? ({wrong}) : ({right}))")
    switch = '#include "common/kernel.cuh"\nstatic u32 fault;\n'
    switch += "__device__ void choose_fault(u32 number) { fault = number; }\n"
    (source := tmp_path / "wrong.cu").write_text(f"{switch}{text}\nGPM_EXPORT(choose_fault)\n")

    monkeypatch.setattr(patches, "WHOLE_GRID_UPDATES", 0)
    workload = emulated.workload(name, LARGE[name], source=source)
    emulated.solve(workload, shm, "cap-mm")
    for number in range(1, len(FAULTS[name]) + 1):
        workload.kernels.launch("choose_fault", 1, 1, number)
        with pytest.raises(WrongAnswer):
            emulated.solve(workload, shm, "cap-mm")
