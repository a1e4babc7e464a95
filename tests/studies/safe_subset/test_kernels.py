import numpy as np
import pytest
from scipy import ndimage, stats
from scipy.sparse import csgraph

from gpmbench.core.errors import WrongAnswer
from gpmbench.studies.safe_subset import running
from gpmbench.studies.safe_subset.generator import generate, launches
from gpmbench.studies.safe_subset.job import KERNELS, compile_programs
from gpmbench.studies.safe_subset.programs import check, read_programs
from gpmbench.studies.safe_subset.running import Loaded, Saved, require_alike
from gpmbench.studies.safe_subset.variants import HAND_SOURCE, IN_LIBRARIES, Variants
from libgpm import crash

SIZES = {"MATRIX": 256, "IMAGE": 384, "VERTICES": 256}  # several tiles each way
PROGRAMS = {program.name: program for program in read_programs(KERNELS, SIZES)}


def call_price(price, strike, years):
    spread = 0.3 * np.sqrt(years)
    d = (np.log(price / strike) + 0.065 * years) / spread
    return price * stats.norm.cdf(d) - strike * np.exp(-0.02 * years) * stats.norm.cdf(d - spread)


def shortest_paths(weights):
    """With no empty path, so a vertex's distance to itself is its shortest cycle."""
    return [(row + weights.T).min(axis=1) for row in csgraph.floyd_warshall(weights)]


MEANINGS = {
    "sum": np.add,
    "sgemm": np.matmul,
    "filter": lambda x: ndimage.convolve(x, np.outer([1, 2, 1], [1, 2, 1]) / 16, mode="nearest"),
    "black_scholes": call_price,
    "prefix_sum": np.cumsum,
    "floyd_warshall": shortest_paths,
    "reduction": np.sum,
}


@pytest.fixture(scope="module")
def kernels(rig, tmp_path_factory):
    source = tmp_path_factory.mktemp("subset") / "all.cu"
    return compile_programs(rig.device, list(PROGRAMS.values()), source)


@pytest.mark.parametrize("name", PROGRAMS)
def test_every_variant_computes_what_its_name_says(rig, pool, kernels, name):
    loaded, hand = Loaded(rig.device, PROGRAMS[name], seed=1), rig.kernels(HAND_SOURCE)
    runs = list(Variants(loaded, 1).generated(kernels, hand, pool))
    assert [run.variant for run in runs] == ["subset", "hand", "durable"]
    assert runs[0].source_lines < runs[1].source_lines
    shape = next(iter(PROGRAMS[name].passes[0].inputs.values())).shape
    expected = MEANINGS[name](*(np.float64(values).reshape(shape) for values in loaded.inputs))
    np.testing.assert_allclose(loaded.output(), np.ravel(expected), rtol=1e-5, atol=1e-6)
    if name in IN_LIBRARIES:
        modules = (
            ("numpy", "scipy.ndimage") if rig.device.emulated else ("cupy", "cupyx.scipy.ndimage")
        )
        pytest.importorskip(modules[0])
        assert Variants(loaded, 1).library(hand, modules).max_error < 1e-4


@pytest.mark.parametrize("budget", [running.INTERPRETED, 1], ids=["whole", "sampled"])
def test_a_pass_that_leaves_out_a_tile_is_noticed(rig, kernels, monkeypatch, budget):
    monkeypatch.setattr(running, "INTERPRETED", budget)
    loaded = Loaded(rig.device, PROGRAMS["prefix_sum"], seed=1)
    *first, last = launches(loaded.program)
    assert loaded.verify(loaded.prepare(kernels, [*first, last])) == 0
    with pytest.raises(WrongAnswer, match="pass 11"):
        loaded.verify(loaded.prepare(kernels, [*first, last._replace(blocks=3)]))


@pytest.mark.parametrize("pair", [(np.nan, 1), (1, np.nan), (np.inf, 1), (1, np.inf), (1e-9, 0)])
def test_only_like_values_are_alike(pair):
    with pytest.raises(WrongAnswer):
        require_alike("it", *np.float32(pair)[:, None], 1e-4)


def test_an_error_too_small_for_a_float_is_not_exact():
    with pytest.raises(WrongAnswer):
        require_alike("it", np.float32([1e30, 1e-30]), np.float32([1e30, 2e-30]), 0)


def test_recovery_computes_only_the_tiles_that_are_not_done(rig, pool, kernels):
    loaded = Loaded(rig.device, PROGRAMS["sum"], seed=1)
    (whole,) = launches(loaded.program)
    for launch in (whole._replace(blocks=3), whole):
        saved = Saved(pool, "sum", loaded, whole.blocks)
        saved.recover()
        loaded.prepare(kernels, [launch], saved)[0]()
        rig.device.stream.wait()
        marks, output = saved.marks.tolist(), saved.output().copy()
        saved.output()[:] = 7
        del saved
    assert marks == [1] * 4
    assert output.tolist() == [7] * 3072 + np.add(*loaded.inputs)[3072:].tolist()


SMALL = """
@repeat(3)
def turn(x: Gather[33, 4], out: Out[33, 4]):
    out = x[(index(0) + 5) % 33, index(1)] / 2 + step()

@reduce(70)
def total(a: float, b: float) -> float:
    return a + b
"""


@pytest.mark.slow
@pytest.mark.parametrize("without", [None, "the tile before its mark", "the mark before the next"])
def test_the_crash_checker_passes_it_and_misses_neither_fence(tmp_path, without):
    source = generate(check(SMALL), with_main=True).replace(f"gpm::persist();  // {without}", "//")
    (tmp_path / "small.cu").write_text(source)
    report = crash.explore(tmp_path / "small.cu", images=150, seconds=3)
    if without:
        assert "is wrong" in report.findings[0].message
    else:
        assert not report.findings
        assert report.images > 20
