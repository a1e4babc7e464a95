import json
import random
from collections import Counter
from itertools import permutations, product

import pytest

from gpmbench.core.errors import UserError, WrongAnswer
from gpmbench.studies.scheduling import user_graph
from gpmbench.studies.scheduling.check import check
from gpmbench.studies.scheduling.costs import Server, lower_bound, makespan
from gpmbench.studies.scheduling.factorisations import factorisation, operations
from gpmbench.studies.scheduling.planner import Planner
from gpmbench.studies.scheduling.policies import heft, upward_ranks
from gpmbench.studies.scheduling.profiles import Profiles
from gpmbench.studies.scheduling.results import bytes_moved
from gpmbench.studies.scheduling.simulated import SCHEDULERS, order_by
from gpmbench.studies.scheduling.simulator import simulate
from support.tasks import fast_gpu

EXAMPLE = {"workers": ["a", "b"], "tasks": {"t": [2, 3], "u": [4, 1]}, "edges": [["t", "u", 5]]}


@pytest.fixture
def read(tmp_path):
    def graph(content):
        content = json.dumps(content) if isinstance(content, dict) else content
        (tmp_path / "g.json").write_bytes(content.encode() if isinstance(content, str) else content)
        return user_graph.read_graph(tmp_path / "g.json")

    return graph


def steps_of(costs, scheduler="heft", alpha=None):
    return simulate(costs, order_by(scheduler, alpha, costs))


def workers_of(costs, *scheduler):
    runs = [step for step in steps_of(costs, *scheduler) if step.action == "run"]
    return {costs.graph.tasks[step.subject].name: step.lane for step in runs}


def random_graph(seed, tasks, workers=("cpu", "gpu")):
    rng = random.Random(seed)
    costs = {f"t{n}": [rng.randrange(10) for _ in workers] for n in range(tasks)}
    pairs = {(rng.randrange(n), n) for n in range(1, tasks) for _ in range(rng.randrange(3))}
    edges = [[f"t{a}", f"t{b}", rng.randrange(6)] for a, b in sorted(pairs)]
    return {"workers": workers, "tasks": costs, "edges": edges}


@pytest.mark.parametrize(
    ("name", "tasks", "work"), [("cholesky", 816, 1 / 3), ("lu", 1496, 2 / 3), ("qr", 1496, 4 / 3)]
)
def test_a_factorisation_has_its_known_tasks_and_operations(name, tasks, work):
    graph = factorisation(name, 16, 8)
    assert len(graph.tasks) == tasks
    assert operations(graph) == pytest.approx(work * 128**3)
    readers = Counter(datum for task in graph.tasks for datum in task.inputs)
    assert {readers[datum] for task in graph.tasks for datum in task.consumed} == {1}


def test_heft_gives_the_ranks_and_length_of_its_authors_example(read):
    costs = [(14, 16, 9), (13, 19, 18), (11, 13, 19), (13, 8, 17), (12, 13, 10), (13, 16, 9)]
    costs += [(7, 15, 11), (5, 11, 14), (18, 12, 20), (21, 7, 16)]
    edges = [(1, 2, 18), (1, 3, 12), (1, 4, 9), (1, 5, 11), (1, 6, 14), (2, 8, 19), (2, 9, 16)]
    edges += [(3, 7, 23), (4, 8, 27), (4, 9, 23), (5, 9, 13), (6, 8, 15), (7, 10, 17)]
    edges += [(8, 10, 11), (9, 10, 13)]
    network = read({"workers": [1, 2, 3], "tasks": dict(enumerate(costs, 1)), "edges": edges})
    ranks = [108, 77, 80, 80, 69, 63.333, 42.667, 35.667, 44.333, 14.667]
    assert upward_ranks(network) == pytest.approx(ranks, abs=1e-3)
    assert makespan(steps_of(network)) == 80


def test_heft_fills_an_idle_gap(read):
    tasks = {"first": [99, 4], "second": [2, 99], "filler": [3, 20]}
    network = read(EXAMPLE | {"tasks": tasks, "edges": [["first", "second", 1]]})
    assert makespan(steps_of(network)) == 7


def test_dada_gives_the_gpu_the_tasks_that_gain_most(read):
    tasks = {"a": [4, 4], "b": [40, 2], "c": [5, 1], "d": [4, 3]}
    network = read({"workers": ["cpu", "GPU 0"], "tasks": tasks, "edges": []})
    assert workers_of(network, "dada", 0) == {"a": "cpu", "b": "GPU 0", "c": "GPU 0", "d": "GPU 0"}


def test_affinity_moves_less_data():
    def moved(alpha):
        costs = Server(factorisation("cholesky", 8, 8), 0, 4, fast_gpu)
        return bytes_moved(costs, steps_of(costs, "dada", alpha))

    assert moved(1) < 0.9 * moved(0)


def test_transfers_queue_on_a_link_and_each_copy_crosses_once():
    costs = Server(
        factorisation("cholesky", 2, 8), 0, 1, lambda kind, *_: 10 if "load" in kind else 1
    )
    steps = steps_of(costs)
    assert [step.start for step in steps if step.kind == "upload"] == [0, 10, 20]
    assert (makespan(steps), bytes_moved(costs, steps)) == (42, 6 * 8 * 8**2)


def test_profiles_give_back_the_costs_of_a_run_and_outvote_one_slow_run():
    costs = Server(graph := factorisation("cholesky", 5, 8), 2, 1, fast_gpu)
    steps, profiles = steps_of(costs), Profiles()
    slow = [step._replace(start=9 * step.start, end=9 * step.end) for step in steps]
    for run in (steps, slow, steps):
        profiles.observe(graph, run)
    for key in (("gemm", True, 8), ("gemm", False, 8), ("upload", True, 512)):
        assert profiles.lookup(*key) == pytest.approx(fast_gpu(*key))


def shortest_by_trying_all(graph):
    shortest, names = float("inf"), list(graph["tasks"])
    for order, workers in product(permutations(names), product((0, 1), repeat=len(names))):
        if all(order.index(a) < order.index(b) for a, b, _ in graph["edges"]):
            place, ends, free = dict(zip(order, workers, strict=True)), {}, [0, 0]
            for name, own in place.items():
                waits = [ends[a] + s * (place[a] != own) for a, b, s in graph["edges"] if b == name]
                free[own] = ends[name] = max([free[own], *waits]) + graph["tasks"][name][own]
            shortest = min(shortest, max(free))
    return shortest


@pytest.mark.parametrize("seed", range(12))
def test_no_scheduler_beats_the_optimum_which_does_not_beat_the_bound(read, seed):
    network = read(graph := random_graph(seed, 5))
    best = makespan(steps_of(network, "optimum"))
    assert lower_bound(network) - 1e-9 <= best == shortest_by_trying_all(graph)
    assert all(makespan(steps_of(network, *scheduler)) >= best for scheduler in SCHEDULERS)


@pytest.mark.parametrize("seed", range(5))
def test_without_contention_the_simulator_agrees_with_the_planner(read, seed):
    heft(planner := Planner(read(random_graph(seed, 200, ("a", "b", "gpu")))))
    assert makespan(simulate(planner.costs, planner.order())) == planner.horizon


def test_the_check_finds_every_missing_hurried_or_early_step():
    costs = Server(factorisation("qr", 3, 8, every_task=True), 2, 2, fast_gpu)
    steps = steps_of(costs)
    assert {step.action for step in steps} == {"run", "copy", "save"}
    for number, step in enumerate(steps):
        faults = [[], [step._replace(end=step.end - 1e-5)]]
        if step.start:  # each starts as soon as it can
            faults.append([step._replace(start=step.start - 1e-5, end=step.end - 1e-5)])
        for fault in faults:
            with pytest.raises(WrongAnswer, match="invalid"):
                check(costs, steps[:number] + fault + steps[number + 1 :], timed_by_costs=True)


@pytest.mark.parametrize(
    "content",
    [
        json.dumps(EXAMPLE, indent=2).replace("\n", "\r\n").encode("utf-8-sig"),
        json.dumps(EXAMPLE).encode("utf-16"),
        {key.title(): value for key, value in EXAMPLE.items()} | {"note": "mine"},
        EXAMPLE | {"tasks": {"u ": [4.0, "1"], "t": [2, 3e0]}},
    ],
)
def test_a_graph_as_people_save_it_gives_the_same_schedule(read, content):
    assert makespan(steps_of(read(content), "optimum")) == 4


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (EXAMPLE | {"edges": [["t", "u", 1], ["u", "t", 1]]}, "cycle, 't' -> 'u' -> 't'"),
        (EXAMPLE | {"edges": [["u", "u", 1]]}, "cycle, 'u' -> 'u'"),
        (EXAMPLE | {"edges": [["t", "v", 1]]}, "edge 1 names the unknown task 'v'"),
        (EXAMPLE | {"edges": [["t", "u", -1]]}, "'edges', item 1, item 3 is -1: .* equal to 0"),
        (EXAMPLE | {"tasks": {"t": [2, -3]}}, "'tasks', 't', item 2 is -3: .* equal to 0"),
        (EXAMPLE | {"tasks": {"t": [2, float("nan")]}}, "finite"),
        (EXAMPLE | {"tasks": {"t": [2, True]}}, "valid number"),
        (EXAMPLE | {"tasks": {"t": [2]}}, "'t' needs 2 costs"),
        (EXAMPLE | {"tasks": {}}, "at least 1"),
        (EXAMPLE | {"workers": ["a", "a"]}, "defines 'a' twice"),
        (EXAMPLE | {"workers": list(range(129))}, "at most 128"),
        ({"workers": ["a"], "tasks": {"t": [1]}, "edge": []}, "'edges': Field required"),
        ('{"tasks": {"t": [1], "t": [2]}}', "defines 't' twice"),
        ('{"tasks": ', "not JSON .* line 1"),
        (b"\xff\xfe\xfd", "not JSON"),
        ("[]", "not a JSON object"),
    ],
)
def test_a_bad_graph_is_refused_with_its_cause(read, content, message):
    with pytest.raises(UserError, match=f"g.json: .*{message}"):
        read(content)
