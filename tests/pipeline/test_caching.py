import os
import shutil

import pytest

BLK = {"blk/cap-fs", "blk/gpm"}
REPORTING = {"report_figure9": 1, "show_figure9": 1, "figure9": 1}


def test_a_bare_command_is_a_calm_figure9(first_run, project):
    screen = first_run[-1].screen
    assert first_run[-1].plan["measure"] == 4
    for words in ("(100%) done", "BLK gpm: verified", "Figure 9", "not a GPU's"):
        assert words in screen
    for chatter in ("Select jobs", "Execute", "Finished jobid", "Elapsed time"):
        assert chatter not in screen
    assert [row["status"] for row in project.table("figure9")] == ["ok"] * 4
    for name in ("machine.json", "reports/figure9.png", "reports/figure9.pdf"):
        assert (project.out / name).exists()
    assert f"{project.out.relative_to(project.root)}/reports/figure9.tsv" in screen


def test_a_dry_run_is_short_and_does_nothing(project):
    out = project.home / "{new}"
    dry = project.run("--dry-run", backend="cuda", out=out, workloads="all", modes="all")
    assert dry.succeeded().plan["measure"] == 44
    assert len(dry.screen.splitlines()) < 25
    assert not out.exists()
    assert not project.trace.exists()


def test_a_gpu_has_one_kill_test_at_a_time(project):
    out, options = project.home / "new", ("--dry-run", "--verbose", "--quiet=host", "--cores=16")
    dry = project.run(f"{out}/raw/crashtest/kill/blk/gpm.json", *options, backend="cuda", out=out)
    assert "threads: 9" in dry.succeeded().screen


def test_a_second_run_does_nothing_however_it_spells_its_settings(project):
    (project.root / "cuda/workloads/blk.cu").touch()
    (project.root / "scripts/gpmbench/workloads/bfs.py").touch()
    project.run(
        "figure9", workloads="[bfs, blk]", out=f"./results/{project.out.name}"
    ).did_nothing()
    assert not project.trace.exists()


def test_a_kernel_edit_reruns_its_workload(project):
    before = project.cells()
    project.append("cuda/workloads/blk.cu", "// edited\n")
    plan = project.run().succeeded().plan
    assert plan == {"build_kernels": 1, "measure": 2, **REPORTING}
    assert project.redone_since(before) == BLK


def test_a_module_edit_reruns_its_workload(project):
    project.append("scripts/gpmbench/workloads/blk.py", "# edited\n")
    assert project.run("--dry-run").plan == {"prepare": 1, "measure": 2, **REPORTING}


def test_an_edit_is_noticed_whatever_its_time(project):
    project.append("scripts/gpmbench/workloads/blk.py", "# unpacked from an archive\n")
    os.utime(project.root / "scripts/gpmbench/workloads/blk.py", (0, 0))
    assert project.run("--dry-run").plan == {"prepare": 1, "measure": 2, **REPORTING}


def test_a_sizes_edit_reruns_its_workload(project):
    plan = project.run("--dry-run", sizes="{blk: {smoke: {options: 999}}}").plan
    assert plan == {"prepare": 1, "measure": 2, **REPORTING}


def test_a_plot_edit_reruns_no_benchmark(project):
    project.append("scripts/gpmbench/report/frame.py", "# edited\n")
    assert project.run("--dry-run").plan == REPORTING


def test_a_changed_input_file_reruns_its_workload_even_if_the_prepared_one_is_gone(project):
    project.graph.write_text("10 20\n20 40\n40 10\n")
    plan = {"read_input": 1, "prepare": 1, "measure": 2, **REPORTING}
    assert project.run("--dry-run").plan == plan
    shutil.rmtree(project.out / "inputs")
    assert project.run("--dry-run").plan == plan


@pytest.mark.long
def test_targets_share_cells(project):
    shutil.rmtree(project.out / "raw")
    (project.root / "scripts/torch.py").write_text("raise ImportError")  # training takes long
    assert project.run("speed").succeeded().plan["measure"] == 1
    assert {"link", "bfs_level"} <= {row["metric"] for row in project.table("speed")}
    assert project.run("blk").succeeded().plan["measure"] == 2
    assert project.run("--dry-run").plan == {"measure": 1, **REPORTING}


def test_results_of_unknown_settings_are_not_trusted(project):
    shutil.rmtree(project.root / ".snakemake")
    assert project.run("--dry-run", seed=2).plan["measure"] == 4
