"""The rule that turns a measured interval into a verdict. docs/gpmbench/claims.md states it."""

import math

from gpmbench.core.timing import TIE
from gpmbench.report.interval import Interval

VERDICTS = ("contradicted", "not testable here", "same direction", "reproduced")
"""From the weakest, which decides a claim of several parts."""
CONTRADICTED, UNTESTABLE, SAME_DIRECTION, REPRODUCED = VERDICTS

NEEDS_HARDWARE, NOT_RUN, TOO_NOISY = OBSTACLES = ("needs hardware", "not run", "too noisy")
"""Why a claim is not testable: the machine lacks something, a measurement or a peer is missing,
or the interval decides nothing."""

NEAR = 2
"""A value within this factor of the paper's can reproduce it."""
TOO_WIDE = "is too wide to tell. Raise repeats or sampling_seconds"


def judge(ours: Interval, published: float | None, neutral: float = 1) -> tuple[str, str]:
    """The verdict, and what the interval does to earn it. `neutral` would mean no effect, and
    with no published value the claim is only that ours is above it."""
    gain, theirs = ours.times(1 / neutral), (published or math.inf) / neutral
    if theirs == 1:
        return _judge_equality(gain)
    if theirs < 1:
        gain, theirs = Interval.exactly(1).over(gain), 1 / theirs
    # Half of the paper's effect, on the logarithmic scale on which ratios add.
    half = math.sqrt(theirs) if published else TIE
    if gain.low <= TIE:
        if gain.high > max(half, TIE):
            return UNTESTABLE, TOO_WIDE
        return (
            CONTRADICTED,
            f"shows {'the opposite' if gain.high < 1 / TIE else 'no clear'} effect",
        )
    if gain.high > NEAR * theirs:
        return SAME_DIRECTION, "reaches past twice the paper's effect"
    if gain.low < max(theirs / NEAR, half):
        return SAME_DIRECTION, "reaches below half the paper's effect"
    return REPRODUCED, "is within a factor of 2 of the paper's"


def _judge_equality(ratio: Interval) -> tuple[str, str]:
    if ratio.low >= 1 / TIE and ratio.high <= TIE:
        return REPRODUCED, "is within 5% of the paper's"
    if ratio.low > TIE or ratio.high < 1 / TIE:
        return CONTRADICTED, "is more than 5% from the paper's"
    return UNTESTABLE, TOO_WIDE


def judge_exactly(ours: Interval, published: float | None, neutral: float) -> tuple[str, str]:
    """For a claim that one exception refutes."""
    if ours.value == published:
        return REPRODUCED, "is the paper's"
    return CONTRADICTED, "is not the paper's"


def standing(ratio: Interval) -> str:
    if ratio.low > TIE:
        return "Ahead"
    return "Behind" if ratio.high < 1 / TIE else "No clear difference"
