from contextlib import nullcontext
from functools import partial
from types import SimpleNamespace

import pytest

from gpmbench.core.errors import Unavailable, WrongAnswer
from gpmbench.core.results import Machine
from gpmbench.studies.offload import energy, policies
from gpmbench.studies.offload.apps import APPS, App
from gpmbench.studies.offload.energy import Power
from gpmbench.studies.offload.job import STAGES, MeasureOffload
from gpmbench.studies.offload.reports import offload
from gpmbench.studies.offload.results import POLICIES
from gpmbench.studies.scheduling.costs import Server, makespan
from gpmbench.studies.scheduling.planner import Planner, plan
from gpmbench.studies.scheduling.profiles import Profiles
from gpmbench.studies.scheduling.runtime import Runtime
from gpmbench.studies.scheduling.simulator import simulate
from support.tables import rows_of
from support.tasks import built, fast_gpu, measured, prepared_plan

pytestmark = pytest.mark.slow


def app_of(rig, name, size):
    APPS[name](app := App(built(rig, STAGES)), size, 1)
    return app


@pytest.mark.parametrize(("name", "size"), [("bezier", 36), ("canny", 40), ("digits", 5)])
def test_each_stage_is_right_on_each_platform_and_a_wrong_one_is_found(rig, pool, name, size):
    app = app_of(rig, name, size)
    runtime = Runtime(rig.device, built(rig), pool, name, app.graph, app.inputs)
    costs = Server(app.graph, 2, 1, fast_gpu)
    for parity in (0, 1):
        on_gpu = [task % 2 == parity for task in range(len(app.chains))]
        steps = simulate(costs, plan(costs, partial(policies.fixed, on_gpu=on_gpu)))
        runtime.run(costs, steps, runtime.calls(runtime.restart(), steps, app.call))
        app.verify(runtime)
    assert all(answer.std() > 0.01 for answer in app.expected.values())
    runtime.saved(max(app.expected))[-1] ^= 1
    with pytest.raises(WrongAnswer):
        app.verify(runtime)


def placed(app, policy, cores, **seconds):
    """How many tasks go to the GPU, and the forecast, under costs of the test's own."""

    def lookup(kind, on_gpu, _):
        return (
            seconds.get(kind, 0)
            if "load" in kind or kind == "flush"
            else seconds["gpu" if on_gpu else "cpu"]
        )

    policy(planner := Planner(Server(app.graph, cores, 1, lookup)))
    assert makespan(simulate(planner.costs, planner.order())) == planner.horizon
    return sum(worker == cores for _, worker in planner.order()), planner.horizon


def test_a_forecast_counts_waiting_transfers_and_saving(emulated):
    tiles, chain = app_of(emulated, "bezier", 8), app_of(emulated, "digits", 1)
    assert placed(tiles, policies.by_time, 1, cpu=3, gpu=1) == (12, 12)
    assert placed(chain, policies.by_time, 1, cpu=3, gpu=1) == (3, 3)
    assert placed(chain, policies.by_time, 1, cpu=3, gpu=1, upload=9) == (0, 9)
    assert placed(tiles, policies.by_time, 16, cpu=3, gpu=1, download=5) == (0, 3)
    assert placed(tiles, policies.by_time, 16, cpu=3, gpu=1, flush=50) == (16, 16)


def test_the_energy_policy_waits_for_the_thriftier_platform_unless_waiting_costs_more(emulated):
    def offloaded(power):
        policy = partial(policies.by_energy, power=power)
        return placed(app_of(emulated, "digits", 1), policy, 1, cpu=3, gpu=1)[0]

    assert offloaded(Power(core=10, gpu_idle=0, gpu_busy=100)) == 0
    assert offloaded(Power(core=10, gpu_idle=100, gpu_busy=100)) == 3


def test_the_static_assignments_are_by_kind_and_by_chain(emulated):
    app = app_of(emulated, "canny", 8)
    found = {
        tuple(p.keywords["on_gpu"]) for p in policies.static_assignments(app.graph, app.chains)
    }
    assert len(found) == 2**4 + 7
    assert {(True, False, True, False) * 8, (True,) * 12 + (False,) * 20} < found


@pytest.mark.parametrize(
    ("gpu", "size"),
    [([2, 2, 2], 2), ([2, 4, 4], 4), ([0.5, 8, 8], 8), ([0.5, 1, 1], None), ([9, 1, 20], None)],
)
def test_the_break_even_size_is_where_the_gpu_stays_ahead(gpu, size):
    assert offload.break_even([1, 4, 16], [1, 4, 16], gpu) == pytest.approx(size)


def test_watts_are_taken_between_the_counters_jumps(monkeypatch):
    now, watts = [0.037], 150

    def sleep(seconds):
        now[0] += seconds

    library = SimpleNamespace(
        nvmlDeviceGetHandleByPciBusId=str,
        nvmlDeviceGetTotalEnergyConsumption=lambda _: int(now[0] / 0.3) * 300 * watts,
    )
    monkeypatch.setattr("gpmbench.machine.nvml.nvml", lambda: nullcontext(library))
    monkeypatch.setattr(energy, "sleep", sleep)
    monkeypatch.setattr(energy, "perf_counter", lambda: now[0])
    assert energy.gpu_watts("card") == pytest.approx(150, rel=0.005)
    assert now[0] > 1.3
    watts = 0
    with pytest.raises(Unavailable, match="stands still"):
        energy.added_watts("card", 100, lambda: 1.0)


def test_a_sweep_has_every_policy_and_its_profiles_outlive_it(rig, shm, tmp_path):
    plan = prepared_plan(rig, shm, tmp_path / "out")
    job = MeasureOffload.of(plan, "digits")
    Profiles(seconds={"first gpu 7": [1.5]}).write(job.profiles)
    measured(job, shm)
    profiles = Profiles.read(job.profiles)
    assert profiles.lookup("first", True, 7) == 1.5
    assert all(profiles.lookup("first", on_gpu, 4 * 64) > 1e-7 for on_gpu in (False, True))

    offload.write(plan.machine, [job.output], tmp_path)
    rows = {(int(row["size"]), row["policy"]): row for row in rows_of(tmp_path / "offload.tsv")}
    assert list(rows) == [(size, policy) for size in (1, 4) for policy in POLICIES]
    for (size, policy), row in rows.items():
        regret = float(row["seconds"]) / float(rows[size, "best"]["seconds"]) - 1
        assert float(row["regret"]) == pytest.approx(regret, abs=1e-6)
        assert float(row["joules"]) > 0
        assert row["energy_source"].startswith("CPU modelled")
        assert ("measured" in row["energy_source"]) == ((rig.backend, policy) == ("cuda", "gpu"))
        if policy in ("cpu", "gpu"):
            assert regret >= 0
            assert float(row["share_offloaded"]) == (policy == "gpu")
    summary = offload.summary(Machine.read(plan.machine), tmp_path / "offload.tsv")
    assert "not judged" in summary.notes[-1]
