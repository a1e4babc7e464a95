import pytest

from gpmbench.core.errors import UserError
from gpmbench.studies.speed.reports import speed


def test_the_link_is_never_below_a_rate_under_it(run):
    run.add("link", "gpm", 1, bytes_persisted=48 * 10**9, kind="library")
    run.add("checkpoint", "gpm", 1, items=55 * 10**9)
    link, checkpoint = run.write(speed)
    assert (link["value"], checkpoint["target"]) == ("55", "49.5")
    assert "checkpoint, since its own cell read less: 48.0" in link["reason"]


def test_every_metric_and_its_target(run):
    run.add("ps", "gpm", 2, bytes_persisted=78 * 10**9)
    run.add("srad", "gpm", 2, bytes_persisted=82 * 10**9)
    run.add("bfs", "gpm", 0.096, items=6000)
    run.add("dnn", "gpm", 0.005, items=100)
    run.add("checkpoint_dma", "gpm", 1, items=50 * 10**9)
    run.add("restore", "gpm", 1, items=43 * 10**9)
    run.add("checkpoint", "gpm", 1, items=46 * 10**9)
    run.add("log_append", "gpm", 2, items=3 * 10**9)
    run.add("db_update", "gpm", 0.5, items=10**8)
    run.add("db_insert", "gpm", 1, bytes_persisted=36 * 10**9)
    run.add("kvs", "gpm", 0.01, items=3 * 10**6)
    run.add("kvs", "cap-fs", 7, items=3 * 10**6)
    run.add("link", "gpm", 0.02, bytes_persisted=10**9, kind="library")
    rows = run.write(speed)

    assert list(rows[0])[:8] == [
        *("metric", "value", "unit", "target", "met", "status", "backend", "reason")
    ]
    assert [tuple(row.values())[:5] for row in rows] == [
        ("link", "50", "GB/s", "", ""),
        ("kvs_set", "300", "M SETs/s", "350", "no"),
        ("db_insert", "36", "GB/s", "35", "yes"),
        ("db_update", "200", "M rows/s", "250", "no"),
        ("log_append", "1500", "M records/s", "1500", "yes"),
        ("checkpoint", "46", "GB/s", "45", "yes"),
        ("restore", "43", "GB/s", "44", "no"),
        ("checkpoint_dma", "50", "GB/s", "45", "yes"),
        ("checkpoint_small", "50", "us", "80", "yes"),
        ("bfs_level", "16", "us", "15", "no"),
        ("srad", "41", "GB/s", "40", "yes"),
        ("ps", "39", "GB/s", "40", "no"),
    ]


@pytest.mark.parametrize(
    ("options", "met"),
    [
        ({"gpu": "NVIDIA H200"}, "yes"),
        ({"gpu": "NVIDIA A100"}, ""),
        ({"gpu": None}, ""),
        ({"scale": "small"}, ""),
    ],
)
def test_targets_are_judged_only_where_they_were_set(make_run, options, met):
    run = make_run(**options)
    run.add("bfs", "gpm", 1e-5)
    (row,) = run.write(speed)
    assert (row["value"], row["target"], row["met"]) == ("10", "15", met)


def test_the_table_s_metrics_stand_beside_its_peers(run):
    run.add("link", "gpm", 0.02, bytes_persisted=10**9)
    run.add("table_put", "gpm", 2, items=3 * 10**9)
    run.add("table_get", "gpm", 1, items=2 * 10**9)
    run.add("table_put_wide", "gpm", 1, items=21 * 10**9)
    run.add("table_recover", "gpm", 1.5, items=1)
    run.add("kvs", "gpm", 0.01, items=4 * 10**6)
    run.add("kvs", "rocksdb", 2, items=4 * 10**6)
    assert [tuple(row.values())[:5] for row in run.write(speed)[1:]] == [
        ("kvs_set", "400", "M SETs/s", "350", "yes"),
        ("table_put", "1500", "M/s", "1200", "yes"),
        ("rocksdb_set", "2", "M SETs/s", "", ""),
        ("table_get", "2000", "M/s", "2500", "no"),
        ("table_put_wide", "21", "GB/s", "20", "yes"),
        ("table_recover", "1.5", "s", "1", "no"),
    ]


def test_a_failed_link_leaves_shares_without_a_target(run):
    run.add("link", "gpm", reason="Cannot pin the pool.")
    run.add("ps", "gpm", 1, bytes_persisted=10**9)
    link, ps = run.write(speed)
    assert (link["value"], link["status"], link["reason"]) == ("", "failed", "Cannot pin the pool.")
    assert (ps["value"], ps["target"], ps["met"]) == ("1", "", "")


@pytest.mark.parametrize(
    ("workload", "message"), [("bfs", "has no items"), ("cfd", "No result gives")]
)
def test_cells_that_give_no_metric_are_refused(run, workload, message):
    run.add(workload, "gpm", 1, items=0)
    with pytest.raises(UserError, match=message):
        run.write(speed)


def test_no_rate_is_held_against_the_link_of_another_machine(run):
    run.add("link", "gpm", 1, bytes_persisted=50 * 10**9, kind="library", gpu_id="GPU-1")
    run.add("checkpoint", "gpm", 1, items=60 * 10**9, gpu_id="GPU-2")
    run.add("restore", "gpm", 1, items=45 * 10**9, gpu_id="GPU-1")
    rows = [(row["value"], row["target"], row["share_of_link"]) for row in run.write(speed)]
    assert rows == [("50", "", "1"), ("60", "", ""), ("45", "44", "0.9")]
