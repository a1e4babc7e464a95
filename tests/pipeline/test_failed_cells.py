def test_failed_cells_are_gaps_and_only_they_are_retried(project):
    (project.out / "raw/blk/gpm.json").unlink()
    settings = {"workloads": "blk", "modes": "all"}
    faults = {"TEST_FAULTS": "cap-mm:wrong cap-tuned:crash gpm:hang"}
    before = project.cells()

    failed = project.run(env=faults, time_limit=4, **settings).refused("retries only those")
    statuses = {"cap-fs": "ok", "cap-mm": "failed", "cap-tuned": "failed", "gpm": "timeout"}
    assert project.statuses("figure9") == statuses
    assert [row["mode"] for row in project.table("figure9") if row["seconds"]] == ["cap-fs"]
    assert (project.out / "reports/figure9.png").exists()
    for reason in ("Wrong answer", "signal 11", "Raise time_limit"):
        assert reason in failed.screen

    assert project.run("blk", **settings).succeeded().plan["measure"] == 3
    assert set(project.statuses("blk").values()) == {"ok"}
    assert project.redone_since(before) == {"blk/cap-mm", "blk/cap-tuned", "blk/gpm"}
    project.run("blk", **settings).did_nothing()


def test_damaged_files_are_named_and_a_damaged_cell_is_redone(project):
    (project.out / "raw/blk/gpm.json").write_text("{")
    (project.out / "inputs/blk/calls.npy").write_bytes(b"")
    assert "Delete that directory" in project.run("blk").refused("not verified").screen
    assert project.statuses("blk") == {"cap-fs": "ok", "gpm": "failed"}
