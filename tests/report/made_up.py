"""A made-up run of the whole paper, with round numbers."""

import json
import shutil
from itertools import cycle
from pathlib import Path

from gpmbench.core.timing import summarise
from gpmbench.harness.workload import find_workload
from gpmbench.pipeline.targets import Targets
from gpmbench.report.summary import summarise as summary_of
from gpmbench.studies.paper import sweeps
from gpmbench.studies.paper.reports import table5
from gpmbench.studies.paper.results import Point, SweepCell
from support.plans import CONFIG, plan_for
from support.tables import rows_of

ROOT = Path(__file__).resolve().parents[2]


def around(seconds, spread=0.02):
    return summarise([seconds * (1 - spread), seconds, seconds * (1 + spread)])


def targets(**settings):
    return Targets(plan_for(**{"out": "out"} | settings))


class Whole:
    """Each mode takes the same time in every workload, within 2% either way."""

    SECONDS = {"cap-fs": 12, "cap-mm": 8, "cap-eadr": 6, "gpm-ndp": 4, "cap-tuned": 1, "gpm": 1}

    def __init__(self, directory, charts=None):
        self.directory, self.charts = directory, charts
        directory.mkdir(parents=True)
        shutil.copy(ROOT / "results/reference/h200/machine.json", directory)
        for name in CONFIG["sizes"]:
            workload = find_workload(name)
            own = {"label": workload.label, "kind": workload.kind, "digest": name}
            own["sizes"] = CONFIG["sizes"][name]["standard"]
            modes = self.SECONDS | ({"cpu": 20} if name in ("kvs", "bfs", "srad", "ps") else {})
            if name in ("kvs", "db_update"):
                slower = zip(sweeps.partition_counts(1024), (60, 4.5, 1.6, 1.2), strict=True)
                modes |= {f"gpm-conv-{count}": seconds for count, seconds in slower}
            for mode, seconds in modes.items():
                self._add(f"{name}/{mode}", name, mode, seconds, **own)
            if workload.kind != "native":
                phases = dict.fromkeys((*table5.WAITS, *table5.SHARES.values()), around(1))
                self._add(f"table5/{name}", name, "gpm", 0.15, phases=phases, **own)
        for mode, used in {"rocksdb": "RocksDB 7.8.3", "pmdk": "libpmemobj 1.12"}.items():
            self._add(f"kvs/{mode}", "kvs", mode, 1, items=25 * 10**6, implementation=used)
        self._add("speed/link", "link", "gpm", 0.8)
        self._add("speed/table_put", "table_put", "gpm", 2, items=3 * 10**9)
        self._add_sweeps()

    def _add(self, name, workload, mode, seconds, **fields):
        cell = {"label": workload, "kind": "library", "backend": "cuda", "durability": "process"}
        cell |= {"scale": "standard", "commit": "abc", "status": "ok", "timing": around(seconds)}
        cell |= {"bytes_persisted": 40 * 10**9, "items": 10**8, "input": "generated from seed 1"}
        SweepCell(workload=workload, mode=mode, **cell | fields).write(self.path(name))

    def _add_sweeps(self):
        persist = [("cap-mm", n, None, 0.1 + 0.2 / min(n, 4)) for n in sweeps.FLUSHING_THREADS]
        persist += [("gpm", n, None, max(0.05, 32 / n)) for n in sweeps.STORING_THREADS]
        append = [("hcl", n, None, 2e-6) for n in sweeps.APPENDING_THREADS]
        for count in sweeps.partition_counts(1024):  # 2 and 8 times HCL's by turns, at 1,024
            turns = zip(sweeps.APPENDING_THREADS, cycle((4e-6, 16e-6)))
            append += [("conventional", n, count, t * (1024 / count) ** 0.25) for n, t in turns]
        for name, rows in {"persist": persist, "append": append}.items():
            points = [
                Point(series=s, threads=n, partitions=p, timing=around(t)) for s, n, p, t in rows
            ]
            self._add(f"sweeps/{name}", name, "gpm", 1, points=points, sizes={"partitions": 1024})

    def path(self, name):
        return self.directory / "raw" / f"{name}.json"

    def change(self, name, like=None, **fields):
        SweepCell.read(self.path(like or name)).model_copy(update=fields).write(self.path(name))

    def change_all(self, **fields):
        """In every cell, and in machine.json."""
        for file in self.directory.rglob("*.json"):
            file.write_text(json.dumps(json.loads(file.read_text()) | fields))

    def build(self, name, *keys, **settings):
        """The report's rows, by the values of the columns in `keys`. It also keeps its summary."""
        run = targets(replay=self.directory, **settings)
        run.report_job(name).run()
        table = run.files(name)[0]
        self.summary = summary_of(run.modules[name], run.machine(name), table)
        return {" ".join(row[key] for key in keys): row for row in rows_of(table)}
