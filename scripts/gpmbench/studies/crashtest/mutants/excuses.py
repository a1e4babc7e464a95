"""The mutants that no crash test catches, by the reason.

Each either changes no result, or needs one of the assumptions in docs/libgpm/checker.md to fail.
"""

EXCUSES: dict[str, tuple[str, ...]] = {
    "It is for AArch64, and the same mutant for x86-64 is caught.": ("flush.*.dc", "flush.*.dsb"),
    "It only paces short copies, for which a later call waits.": ("gpu_image.copy_snapshot.wait*",),
    "Every later use of the table's index is on the same stream, or waits for it.": (
        "engine.recover.wait",
    ),
    "It orders ordinary memory, which is assumed to be sequentially consistent.": (
        "appends.finish_grid.threadfence",
        "lock.locked.threadfence*",
        "pages.*.threadfence",
        "persist.arrive_last.threadfence",
        "redo_log.apply.persist",
        "undo_mirrored.*.threadfence",
    ),
    "The fence in `finish` follows it, and is assumed to persist other threads' earlier stores.": (
        "checkpoint_set_view.write.persist",
    ),
    "GPU memory is freed next, which is assumed to wait for the device.": (
        "content_cuts.find_candidates.wait.2",
        "engine.replace.wait",
        "link.release_soon.*",
        "restorer.end_Restorer.drain",
        "rows.reserve.wait",
        "table.end_Table.wait",
    ),
    "It waits for a thread that only pins, stages or frees, which no crash test starts.": (
        "link.end_Link.wait",
        "restorer.end_Restorer.wait",
        "slot_pages.stop.wait",
    ),
    "It is for a new file's size and blocks on fsdax, which are assumed to be durable at once.": (
        "storage.publish.fsync",
    ),
}
