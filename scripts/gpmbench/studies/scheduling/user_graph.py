"""Reads a user's graph of tasks from JSON."""

import json
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import networkx as nx
from pydantic import BaseModel, BeforeValidator, Field, ValidationError

from gpmbench.core.errors import UserError
from gpmbench.studies.scheduling.costs import Network, Worker
from gpmbench.studies.scheduling.graph import Graph, Task
from gpmbench.workloads.inputs.files import open_bytes, read_up_to

MOST_BYTES, MOST_WORKERS, MOST_TASKS, MOST_EDGES = 64 << 20, 128, 50_000, 250_000
FORM = '{"workers": ["a", "b"], "tasks": {"t": [2, 3], "u": [4, 1]}, "edges": [["t", "u", 5]]}'

Name = Annotated[str, Field(min_length=1)]
_NO_BOOLEAN = BeforeValidator(lambda value: str(value) if isinstance(value, bool) else value)
Seconds = Annotated[float, Field(ge=0, le=1e15, allow_inf_nan=False), _NO_BOOLEAN]


class _File(BaseModel, coerce_numbers_to_str=True, str_strip_whitespace=True):
    workers: list[Name] = Field(min_length=1, max_length=MOST_WORKERS)
    tasks: dict[Name, list[Seconds]] = Field(min_length=1, max_length=MOST_TASKS)
    edges: list[tuple[Name, Name, Seconds]] = Field(max_length=MOST_EDGES)


def read_graph(path: Path) -> Network:
    """A worker whose name starts with `gpu` is one."""
    with open_bytes(path) as stream:
        content = read_up_to(stream, MOST_BYTES + 1)
    try:
        if len(content) > MOST_BYTES:
            raise ValueError(f"it is over {MOST_BYTES >> 20} MiB, the limit")
        found = json.loads(content, object_pairs_hook=_object)
        if not isinstance(found, dict):
            raise ValueError("it is not a JSON object")
        return _network(_File(**_object([(key.lower(), value) for key, value in found.items()])))
    except ValidationError as error:
        first = error.errors()[0]
        place = ", ".join(
            f"item {at + 1}" if isinstance(at, int) else repr(at) for at in first["loc"]
        )
        value = f" is {first['input']!r:.40}" * (not isinstance(first["input"], dict | list))
        cause = f"{place}{value}: {first['msg'].replace('Input', 'it')}"
    except (json.JSONDecodeError, UnicodeError, RecursionError) as error:
        cause = f"it is not JSON ({error})"
    except ValueError as error:
        cause = str(error)
    raise UserError(f"{path}: {cause}.\nA graph has costs of 0 or more seconds, as in {FORM}")


def _require_distinct(names: Iterable[str]) -> None:
    for name, count in Counter(map(str.strip, names)).most_common(1):
        if count > 1:
            raise ValueError(f"it defines {name!r} twice")


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    _require_distinct(key for key, _ in pairs)
    return dict(pairs)


def _network(file: _File) -> Network:
    _require_distinct(file.workers)
    flow, graph = nx.MultiDiGraph(), Graph()
    for name, seconds in file.tasks.items():
        if len(seconds) != len(file.workers):
            raise ValueError(f"task {name!r} needs {len(file.workers)} costs, one for each worker")
        flow.add_node(name)
    for number, (first, second, transfer) in enumerate(file.edges, 1):
        if unknown := [name for name in (first, second) if name not in file.tasks]:
            raise ValueError(f"edge {number} names the unknown task {unknown[0]!r}")
        flow.add_edge(first, second, graph.declare(f"edge {number}", transfer))
    if not nx.is_directed_acyclic_graph(flow):
        loops = nx.strongly_connected_components(flow)
        knot = next(k for k in loops if len(k) > 1 or flow.has_edge(*k, *k))
        cycle = [repr(edge[0]) for edge in nx.find_cycle(flow.subgraph(knot), min(knot))]
        shown = [*cycle[:10], *["..."] * (len(cycle) > 10), cycle[0]]
        raise ValueError(f"its edges form a cycle, {' -> '.join(shown)}")
    places = {name: place for place, name in enumerate(file.tasks)}
    for name in nx.lexicographical_topological_sort(flow, places.get):
        ends = (flow.in_edges(name, keys=True), flow.out_edges(name, keys=True))
        inputs, outputs = (tuple(datum for *_, datum in edges) for edges in ends)
        graph.tasks.append(Task(name, "task", 0, inputs, inputs, outputs))
    workers = [Worker(w, f"{w}'s memory", w.lower().startswith("gpu")) for w in file.workers]
    return Network(graph, workers, [file.tasks[task.name] for task in graph.tasks])
