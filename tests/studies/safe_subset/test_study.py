import pandas as pd
import pytest

from gpmbench.core.errors import UserError
from gpmbench.core.results import Machine
from gpmbench.core.timing import summarise
from gpmbench.studies.safe_subset.generator import flags, generate
from gpmbench.studies.safe_subset.job import KERNELS, SIZES, MeasureSafeSubset
from gpmbench.studies.safe_subset.programs import read_programs
from gpmbench.studies.safe_subset.reports import safe_subset
from gpmbench.studies.safe_subset.results import Run, SafeSubsetCell
from libgpm.toolchain import Toolchain
from support.nvcc import STRICT, find_nvcc
from support.plans import plan_for, source_names
from support.rig import ROOT

MACHINE = ROOT / "results/reference/h200/machine.json"


def test_a_user_s_file_is_checked_at_planning_and_then_run(emulated, tmp_path, shm):
    (file := tmp_path / "mine.py").write_text("def größe(int_: In[5], new: Out[5]):\n\tnew = new")
    plan = plan_for(out=str(tmp_path), safe_subset_kernels=str(file), repeats=1)
    with pytest.raises(UserError, match=r"line 2: \[read-or-write\]"):
        MeasureSafeSubset.of(plan, "file")
    file.write_text(file.read_text().replace("= new", "= exp(int_)"))
    plan.binding.parent.mkdir()
    plan.binding.symlink_to(emulated.binding)
    job = MeasureSafeSubset.of(plan, "file")
    assert {"subset.cuh", "persist.cuh", "kernels.py"} <= source_names(job)
    runs = job.measure(shm).details["runs"]
    found = [(run.kernel, run.variant, run.static_bytes) for run in runs]
    assert found == [("größe", "subset", 40), ("größe", "durable", 40)]


def test_efficiency_is_against_the_study_s_own_kernel_of_that_name(tmp_path):
    times = {"kernels": {"subset": 4, "hand": 3}, "libraries": {"cublas": 2}, "file": {"subset": 1}}
    for name, variants in times.items():
        SafeSubsetCell(
            **dict.fromkeys(("workload", "label", "mode"), name),
            **{"kind": "library", "backend": "cuda", "durability": "process", "scale": "standard"},
            **{"commit": "", "status": "ok", "timing": summarise([1])},
            input="mine.py" if name == "file" else "generated from seed 1",
            runs=[
                Run(kernel="sgemm", variant=variant, timing=summarise([seconds]), max_error=0)
                for variant, seconds in variants.items()
            ],
        ).write(tmp_path / f"{name}.json")
    safe_subset.write(MACHINE, [tmp_path / f"{name}.json" for name in times], tmp_path)
    table = pd.read_csv(tmp_path / "safe_subset.tsv", sep="\t")
    assert table["efficiency"].fillna(0).tolist() == [0.75, 1, 1.5, 0]
    targets = safe_subset.summary(Machine.read(MACHINE), tmp_path / "safe_subset.tsv").tables[-1]
    assert [str(met) for met in targets.columns[-1].cells] == ["yes"]


def test_the_generated_kernels_compile_for_a_gpu_and_keep_their_lanes_in_registers(tmp_path):
    find_nvcc()
    (source := tmp_path / "all.cu").write_text(generate(read_programs(KERNELS, SIZES["standard"])))
    options = (*flags(emulated=False), *STRICT, "-Xptxas=--warn-on-local-memory-usage")
    Toolchain("sm_90", flags=options).build_kernels(source, tmp_path / "all.cubin")
    assert b"kernel_level4_v_reduction" in (tmp_path / "all.cubin").read_bytes()
