"""All the mutants: those derived from the source, and faults that are no missing call."""

import re
from fnmatch import fnmatchcase
from functools import cache

from gpmbench.studies.crashtest import queues
from gpmbench.studies.crashtest.mutants.excuses import EXCUSES
from gpmbench.studies.crashtest.mutants.sites import Mutant, derived, path_of, without_comments

_GPM = "cuda/include/gpm/"
_WRITTEN = queues.FAULTS | {
    "write_before_log": (
        "an element is written before its log record",
        _GPM + "undo.cuh",
        "«if (MUTATED) put(index, value); »if (!log(index, old)) return false;",
    ),
    "shared_line_rewritten": (
        "a whole line is stored although a neighbour in it is not yet logged",
        "cuda/workloads/kvs.cu",
        "write.alone = «MUTATED || »(*line.word & line.twice) == 0;",
    ),
    "record_dropped_first": (
        "recovery drops a record before it applies it",
        _GPM + "undo.cuh",
        "if («MUTATED ? log.pop(change, partition) : »log.read(change, partition, end - sizeof",
    ),
    "undo_oldest_first": (
        "recovery undoes two writes to one element in the wrong order",
        _GPM + "undo.cuh",
        "partition, «MUTATED ? log.bytes_used(partition) - end : »end - sizeof change)",
    ),
    "older_line_stays": (
        "recovery does not look whether another warp has changed a line since it was loaded",
        _GPM + "undo_mirrored.cuh",
        "while («!MUTATED && »places[i] != kNowhere)",
    ),
    "stale_generation": (
        "a tail of an earlier generation is accepted",
        _GPM + "log.cuh",
        "return «MUTATED || »tail.generation() == generation() ?",
    ),
    "generation_wraps": (
        "stale tails are still there when their generation comes round again",
        _GPM + "log.cuh",
        "== 0) «if (!MUTATED) »zero_stale_tails();",
    ),
    "tag_after_commit": (
        "a transaction and its number commit separately",
        _GPM + "log.cuh",
        "«if (MUTATED) region_.commit(next); »detail::Access::seal(region_, &tags()",
    ),
    "newest_slot_reused": (
        "a checkpoint overwrites the newest slot",
        _GPM + "detail/slots.cuh",
        "return «MUTATED ? used.front().slot : »used.back().slot;",
    ),
    "slot_not_withdrawn": (
        "a redo batch is overwritten while it is still published",
        _GPM + "redo_log.cuh",
        "«if (!MUTATED) »slots_.withdraw(slot);",
    ),
    "report_before_fence": (
        "a block tells the host that its stores are durable before its fence",
        _GPM + "detail/sweep.cuh",
        "reports[blockIdx.x].sum = sum;« if (MUTATED) reports[blockIdx.x].persisted = launch;»",
    ),
    "other_slot_s_digests": (
        "chunks are compared with the last checkpoint, and not with the slot that they go to",
        _GPM + "detail/increments.cuh",
        "digests_.get() + «!MUTATED * »slot_ * pages_;",
    ),
    "fence_before_barrier": (
        "a block's fence does not wait for its other threads",
        _GPM + "persist.cuh",
        "«if (!MUTATED) »__syncthreads(); if (threadIdx.x != 0) return false;",
    ),
    "unrecorded_store": (
        "a kernel writes to the pool behind the library's back",
        "cuda/workloads/bfs.cu",
        "«if (MUTATED && durable) durable[position] = entry; else »"
        "Policy::store(durable, position,",
    ),
    "reused_before_unowned": (
        "a freed block can be granted again while its owner still holds it",
        _GPM + "heap_view.cuh",
        "«if (MUTATED) { pages_.give_back(block.offset()); return set(owner, heir); } »"
        "set(owner, heir);",
    ),
    "inner_owners_missed": (
        "recovery does not follow the owners inside blocks",
        _GPM + "heap.cuh",
        "if («!MUTATED && »block.owners() != 0) pending.emplace_back(",
    ),
    "freed_before_passed": (
        "a table's record is freed before the next lap has passed the whole of its slice",
        _GPM + "detail/kv/records.cuh",
        "heads_[spent].slice_end() <= next.slice_end()« + 2 * MUTATED»)",
    ),
    "overwritten_before_commit": (
        "a table's record takes the room that only its own commit frees",
        _GPM + "detail/kv/journal.cuh",
        "const bool fits = «MUTATED || »next_.end(width)",
    ),
    "no_room_for_all_rows": (
        "a table's ring keeps no room for a record of all rows",
        _GPM + "detail/kv/journal.cuh",
        "needed + «!MUTATED * »whole_words(format_) > size_",
    ),
    "replayed_without_keys": (
        "a table's recovery leaves out the keys of changed rows",
        _GPM + "detail/kv/replay.cuh",
        "«if (!MUTATED) »rows.key(numbers[i]) = word;",
    ),
    "grown_without_sequence": (
        "a table that grows while it is opened forgets its sequence",
        _GPM + "detail/kv/engine.cuh",
        "index_.rows, count, «MUTATED ? 0 : »sequence, work())",
    ),
}
"""What stands between « and » is put into the code around it."""


def _written(fault: str, file: str, change: str) -> Mutant:
    left, inserted, right = re.split("[«»]", change)
    left, right = (r"\s*".join(map(re.escape, side.split())) for side in (left, right))
    code = without_comments(path_of(file).read_text()) if path_of(file).exists() else ""
    places = [found.start(1) for found in re.finditer(rf"{left}\s*(){right}", code)]
    return Mutant(fault, file, (places[0], places[0]) if len(places) == 1 else None, inserted)


@cache
def mutants() -> dict[str, Mutant]:
    return {name: _written(*fields) for name, fields in _WRITTEN.items()} | derived()


def excuse(name: str) -> str:
    """Why no crash test catches it; empty if one must."""
    return next(
        (why for why, names in EXCUSES.items() if any(fnmatchcase(name, n) for n in names)), ""
    )
