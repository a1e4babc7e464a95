# type: ignore
# ruff: noqa: F821, F841
"""The study's kernels, in the subset. This file is read, never imported. Scales set its sizes."""

LOG_LENGTH = 12
LENGTH = 1 << LOG_LENGTH
MATRIX = 128
IMAGE = 128
VERTICES = 128


def sum(a: In[LENGTH], b: In[LENGTH], out: Out[LENGTH]):
    out = a + b


def sgemm(a: Gather[MATRIX, MATRIX], b: Gather[MATRIX, MATRIX], out: Out[MATRIX, MATRIX]):
    total = 0.0
    for k in range(MATRIX):
        total = fma(a[index(0), k], b[k, index(1)], total)
    out = total


def filter(image: Gather[IMAGE, IMAGE], out: Out[IMAGE, IMAGE]):
    total = 0.0
    for down in range(-1, 2):
        for right in range(-1, 2):
            weight = (2 - abs(down)) * (2 - abs(right)) / 16
            total = fma(weight, image[index(0) + down, index(1) + right], total)
    out = total


def normal_share(d: float) -> float:
    k = 1 / fma(0.2316419, abs(d), 1)
    series = fma(k, fma(k, fma(k, 1.330274429, -1.821255978), 1.781477937), -0.356563782)
    tail = 0.39894228 * exp(-0.5 * d * d) * k * fma(k, series, 0.31938153)
    return 1 - tail if d > 0 else tail


def black_scholes(
    price: In[LENGTH],
    strike: In[LENGTH],
    years: In[LENGTH],
    out: Out[LENGTH],
    rate: float = 0.02,
    volatility: float = 0.3,
):
    spread = volatility * sqrt(years)
    d = fma(rate + 0.5 * volatility * volatility, years, log(price / strike)) / spread
    out = fma(price, normal_share(d), -strike * exp(-rate * years) * normal_share(d - spread))


@repeat(LOG_LENGTH)
def prefix_sum(sums: Gather[LENGTH], out: Out[LENGTH]):
    before = index(0) - (1 << step())
    out = sums[index(0)] + (sums[before] if before >= 0 else 0.0)


@repeat(VERTICES)
def floyd_warshall(paths: Gather[VERTICES, VERTICES], out: Out[VERTICES, VERTICES]):
    out = min(paths[index(0), index(1)], paths[index(0), step()] + paths[step(), index(1)])


@reduce(LENGTH)
def reduction(a: float, b: float) -> float:
    return a + b
