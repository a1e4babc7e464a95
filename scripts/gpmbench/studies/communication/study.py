"""The study's target."""

from gpmbench.harness.study import Report, Study
from gpmbench.studies.communication.results import PEERS

STUDY = Study(
    summary="Messages from a GPU, sent by the host or by a kernel",
    reports={
        "communication": Report(
            lambda _: [("communication", peer) for peer in PEERS],
            "How long a message's round trip takes by each method, and how fast messages stream.",
        )
    },
)
