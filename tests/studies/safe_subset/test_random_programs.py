"""What the checker accepts stays in bounds, keeps its loop bound, and equals the interpreter."""

import random
import re
import subprocess
from contextlib import suppress

import numpy as np
import pytest

from gpmbench.studies.safe_subset.generator import flags, generate, launches
from gpmbench.studies.safe_subset.interpreter import interpret
from gpmbench.studies.safe_subset.job import compile_programs
from gpmbench.studies.safe_subset.language import Violation
from gpmbench.studies.safe_subset.programs import check
from gpmbench.studies.safe_subset.running import Loaded
from libgpm.toolchain import Toolchain

pytestmark = pytest.mark.slow

SHAPES = ["1", "7", "1028", "1, 5", "3, 4", "35, 131"]
# In a form, I, F and B stand for an expression of each type, and S for a block.
LEAVES = {
    "I": "0|1|3|-2|34|131|2147483647|(-2147483647 - 1)|n|m|i|j|index(0)|index(0)|index(1)|step()",
    "F": "0.0|0.1|-2.5|1e30|1e-40|x|x|y|z|I",
    "B": "True|(x < 0.5)",
}
FORMS = {
    "I": "(I + I)|(I - I)|(I * I)|(I // 3)|(I % 5)|(I << I)|(I >> I)|(I & I)|(I ^ I)|(-I)|abs(I)|"
    "min(I, I)|max(I, I)|int(F * 40)|(I if B else I)|(index(0) + 1)|(index(0) - 1)",
    "F": "(F + F)|(F - F)|(F * F)|(F / F)|(-F)|abs(F)|sqrt(F)|min(F, F)|max(F, F)|fma(F, F, F)|"
    "float(I)|(F if B else F)|line[I]|line[index(0) + 1]|line[index(0) - 1]|"
    "grid[I, I]|grid[I, I]|#(F, I)",
    "B": "(F < F)|(I == I)|(F != F)|(I <= I < F)|(B and B)|(B or B)|(not B)",
}
STATEMENTS = [
    *("y += F", "y = max(min(y, 9), F)", "z = F", "n = I", "n += 1", "m = I", "y += grid[I, I]"),
    *(
        "if B:S",
        "if B:\n    n = I\nelse:\n    n = 0",
        "if B:S\nelse:S",
        "for i in range(3):S",
        "for j in range(9, -1, -4):S",
    ),
    *("for j in range(I):S", "for i in range(33):S"),
]


def random_source(seed):
    """Many of these break a rule."""
    choose = random.Random(seed).choice

    def fill(form, depth):
        def part(found):
            if found[0] == "S":
                kinds = STATEMENTS if depth > 1 else STATEMENTS[:7]
                lines = (fill(choose(kinds), depth - 1) for _ in range(choose([1, 2])))
                return "".join(f"\n{line}" for line in lines).replace("\n", "\n    ")
            forms = FORMS if choose(range(4)) < depth else LEAVES
            return fill(choose(forms[found[0]].split("|")), depth - 1)

        return re.sub(r"\b[IFBS]\b", part, form)

    shape = choose(SHAPES)
    length = int(shape.split(",")[0]) + choose([0, 0, 1])  # so that many indices just miss
    return (
        "def #(a: float, b: int) -> float:\n"
        "    for k in range(2):\n        if b > k:\n            a = a / 2 + b\n    return a\n"
        f"{choose(['', '@repeat(3)'])}\n"
        f"def k{seed}(x: In[{shape}], line: Gather[{length}], "
        f"grid: Gather[{choose(SHAPES[3:])}], out: Out[{shape}]):\n"
        "    y = x\n    n = index(0)" + fill("S S\n    out = y + line[n] + F", 3)
    ).replace("#", f"helper{seed}")


def accepted(count):
    programs = []
    for seed in range(100 * count):
        with suppress(Violation):
            programs += check(random_source(seed))
        if len(programs) == count:
            return [
                *programs,
                *check("@reduce(1061)\ndef r(a: float, b: float) -> float: return a-b"),
            ]
    raise AssertionError("too few programs are accepted")


HARNESS = """
#include <cstdio>
#include <vector>
emulator::Position emulator::position;
void emulator::system_fence() {}
unsigned emulator::sync_block(bool) { return 0; }
void gpm::detail::backend::before_kernel_store() {}
void gpm::detail::backend::saw_kernel_store(const void*, u64) {}

void pass(void (*kernel)(Streams, int), unsigned blocks, unsigned threads, int step,
          int size, std::vector<int> sizes) {
  std::vector<std::vector<float>> inputs(sizes.begin(), sizes.end());
  std::vector<float> out(size), saved(size);
  std::vector<unsigned> marks(blocks);
  Streams streams{{}, out.data(), saved.data(), marks.data()};
  for (unsigned i = 0; i < sizes.size(); ++i) {
    if (std::fread(inputs[i].data(), 4, sizes[i], stdin) != sizes[i]) std::abort();
    streams.in[i] = inputs[i].data();
  }
  float most = 0;
  for (blockIdx.x = 0; blockIdx.x < blocks; ++blockIdx.x) {
    for (threadIdx.x = 0; threadIdx.x < threads; ++threadIdx.x) {
      for (float& count : turns) count = 0;
      kernel(streams, step);
      for (float count : turns) most = max(most, count);
    }
  }
  std::fwrite(out.data(), 4, size, stdout);
  std::fwrite(&most, 4, 1, stdout);
}
"""
# Counts each lane's turns. Outside EACH, all lanes take a turn together.
COUNTING = """
float turns[64];
int lane = -1;
bool enter(int e, int lanes) { return lane = e < lanes ? e : -1, e < lanes; }
void count_turn() {
  for (int e = 0; lane < 0 && e < 64; ++e) ++turns[e];
  if (lane >= 0) ++turns[lane];
}
"""


def test_under_the_sanitizers(tmp_path):
    programs, values = accepted(40), np.random.default_rng(1)
    calls, fed, expected = [], [], []
    for program in programs:
        step = len(program.passes) - 1
        for function, launch in dict(zip(program.passes, launches(program), strict=True)).items():
            sizes = [stream.size for stream in function.inputs.values()]
            inputs = [np.float32(values.uniform(-1, 2, size)) for size in sizes]
            fed += inputs
            expected += [
                (function, interpret(function, inputs, step, np.arange(function.out.size)))
            ]
            arguments = [launch.name, launch.blocks, launch.threads, step, function.out.size]
            calls.append("pass({}, {}, {}, {}, {}, {{{}}});".format(*arguments, str(sizes)[1:-1]))
    source = re.sub(r"\nGPM_EXPORT\(.*", "", generate(programs))
    source = source.replace("++turn)", "++turn, count_turn())")
    source = source.replace("e < Place::kLanes;", "enter(e, Place::kLanes);")
    (tmp_path / "all.cpp").write_text(f"{COUNTING}{source}{HARNESS}int main() {{{''.join(calls)}}}")
    toolchain = Toolchain(None)
    options = ["-std=c++17", "-w", "-DGPM_EMULATED", *flags(emulated=True)]
    options += ["-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all"]
    options += [f"-I{directory}" for directory in toolchain.include_directories()]
    subprocess.run([toolchain.compiler(), *options, "all.cpp"], cwd=tmp_path, check=True)
    ran = subprocess.run(
        [tmp_path / "a.out"],
        input=np.concatenate(fed).tobytes(),
        capture_output=True,
        env={"ASAN_OPTIONS": "detect_leaks=0"},
    )
    assert ran.returncode == 0, ran.stderr.decode()

    found, tight = np.frombuffer(ran.stdout, np.float32), 0
    for function, answer in expected:
        np.testing.assert_array_equal(found[: answer.size], answer, function.node.name)
        assert found[answer.size] <= function.turns
        tight += 0 < found[answer.size] == function.turns
        found = found[answer.size + 1 :]
    assert tight > 10
    assert sum(len(np.unique(answer)) > 2 for _, answer in expected) > 20


def test_optimised_and_on_the_device(rig, tmp_path):
    programs = accepted(6 if rig.device.emulated else 24)
    kernels = compile_programs(rig.device, programs, tmp_path / "random.cu")
    for program in programs:
        loaded = Loaded(rig.device, program, seed=1)
        assert loaded.verify(loaded.prepare(kernels, launches(program))) == 0
