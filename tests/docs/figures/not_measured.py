"""For each page, its numbers with a unit that are no measurement of ours, and what they are."""

NOT_MEASURED = {
    "docs/architecture.md": {"30 minutes": "CI's limit"},
    "docs/gpmbench/allocators.md": {"1%": "a test's size"},
    "docs/gpmbench/claims.md": dict.fromkeys(
        ("50%", "100%", "15.75 GB/s", "18.96%", "0.01%", "10.43%", "0.12%", "1.65%"),
        "the paper's, or a claim's neutral value",
    ),
    "docs/gpmbench/communication.md": {
        "3 us": "Oden's",
        "50%": "Oden's",
        "1.5 s": "how long energy is counted",
        "5%": "a tie",
    },
    "docs/gpmbench/concepts.md": {"95%": "a workload's mix"},
    "docs/gpmbench/dedup.md": {"5%": "a test's size"},
    "docs/gpmbench/lobpcg.md": {
        "4.3 times": "Rabbi's",
        "2.9 times": "Rabbi's",
        "4 times": "a test's size",
        "120 s": "a limit",
        "100 times": "when to save",
    },
    "docs/gpmbench/method.md": {"5%": "when to stop", "95%": "a confidence", "75%": "a confidence"},
    "docs/gpmbench/movement.md": {"15%": "a target", "5%": "a threshold", "100%": "the whole"},
    "docs/gpmbench/offload.md": {"10%": "a target", "4 ms": "a sample's length"},
    "docs/gpmbench/projection.md": {"3%": "a tolerance, which the study's tests hold"},
    "docs/gpmbench/sharing.md": {"0.15 s": "a window's length"},
    "docs/libgpm/checker.md": {"15 s": "a limit"},
    "docs/libgpm/concepts.md": {"20 s": "a limit", "1 s": "a limit"},
    "docs/libgpm/heap.md": {"3%": "follows from the layout"},
    "docs/libgpm/queue.md": {"10 s": "an argument", "0.2 ms": "a constant", "1 ms": "a constant"},
    "docs/libgpm/ranks.md": {"30 minutes": "a limit"},
    "docs/libgpm/table.md": dict.fromkeys(("3.5 times", "2.5 times"), "follows from the layout"),
}
