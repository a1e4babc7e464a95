"""Small sizes for every workload, awkward on purpose: none fills its warps, blocks or vectors."""

SIZES = {
    "kvs": {"sets": 61, "batch": 333, "batches": 3},
    "kvs_mixed": {"sets": 97, "batch": 150, "batches": 2, "preloaded": 333},
    "db_insert": {"rows": 1004, "transactions": 3},
    "db_update": {"rows": 9001, "transactions": 3},
    "dnn": {"steps": 4, "interval": 2, "batch": 3},
    "cfd": {"cells": 300, "steps": 20},
    "blk": {"options": 1001, "rounds": 25},
    "hs": {"side": 37, "steps": 85},
    "bfs": {"vertices": 1500},
    "srad": {"rows": 45, "columns": 35, "iterations": 3},
    "ps": {"arrays": 5, "length": 2500, "step": 2, "tile": 1100},
}
