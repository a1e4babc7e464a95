"""`libgpm check` on whole programs."""

import re
import shlex
import subprocess
from pathlib import Path

import pytest

from libgpm import GpmError, crash
from libgpm.__main__ import main
from support.rig import ROOT

pytestmark = pytest.mark.slow

PROGRAMS = Path(__file__).with_name("programs")
MAPPING = PROGRAMS / "mapping.cpp"
REMEDIES = {
    "no_fence": "Put a system fence",
    "device_fence": r"__syncthreads\(\) and then a system fence",
    "no_barrier": "__syncthreads",
    "other_blocks": "persist_grid",
    "kernel_end": "kernel's end makes nothing durable",
    "no_wait": "Wait for kernel fill",
    "two_streams": "commit .* wait for kernel kernels::fill",
    "copy_in_flight": "Wait for the copy",
    "stale_copy": "Nothing makes the copy .*:14.* wait for kernel compute",
    "short_flush": "Flush these bytes",
    "flag_first": "Make that store first",
    "torn": "can tear",
    "write_before_log": "Make that store first",
    "endless_recovery": "Put a system fence",
    "own_mapping": "Wait for kernel fill",
    "early_acknowledgement": "before the acknowledgement",
    "crash_in_recovery": "Put a system fence",
}
UNHURRIED = {"recover": ["recover"], "seconds": 600, "timeout": 1}


def marked(source, word):
    lines = source.read_text().splitlines()
    return {(source, n) for n, line in enumerate(lines, 1) if re.search(rf"; +//.* {word}", line)}


def places(*stores):
    return {(store.line.file, store.line.number) for store in stores if store}


def test_every_program_is_listed():
    assert {source.stem for source in PROGRAMS.glob("*.cu")} == set(REMEDIES)


@pytest.mark.parametrize("name", REMEDIES)
def test_a_wrong_program_gets_the_right_lines(name):
    source = PROGRAMS / f"{name}.cu"
    (finding,) = crash.explore([source, MAPPING], **UNHURRIED).findings
    assert places(*finding.lost) == marked(source, "lost")
    assert places(finding.survivor) == marked(source, "survived")
    assert re.search(REMEDIES[name], finding.advice)


@pytest.mark.parametrize("name", REMEDIES)
def test_its_mended_form_passes(name):
    sources = [PROGRAMS / f"{name}.cu", MAPPING]
    report = crash.explore(sources, flags=["-DMENDED"], images=200, **UNHURRIED)
    assert (report.findings, report.violations) == ([], 0)
    assert report.images >= 4


@pytest.mark.parametrize("example", sorted(ROOT.glob("examples/*.cu")), ids=lambda path: path.stem)
def test_the_examples_pass(example, capsys):
    assert main(["check", str(example), "--seconds", "0.1"]) == 0
    assert re.match(r"Tried \d\d+ crash images: all recovered", capsys.readouterr().out)


def test_the_printed_command_replays_the_crash(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(PROGRAMS)
    assert main(["check", "kernel_end.cu", "mapping.cpp", "--recover", "--verify"]) == 1
    report = capsys.readouterr().out
    assert re.search(r"kernel_end.cu:5: .*\n +kernel fill, block 0, thread \d+: 4 bytes at", report)
    wrong = re.search(r"value \d+ is wrong", report)[0]
    _, *command = shlex.split(re.search("replay: (.*)", report)[1])
    kept = tmp_path / "kept"
    assert main([*command, "--keep", str(kept)]) == 1
    assert wrong in capsys.readouterr().out
    environment = {"GPM_POOL": str(kept / "pool")}
    again = subprocess.run([kept / "program", "x"], env=environment, capture_output=True, text=True)
    assert wrong in again.stderr


MAPS = """
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>
int* map(const char* name = "data") {
  const int file = openat(open(getenv("GPM_POOL"), O_RDONLY), name, O_RDWR | O_CREAT, 0600);
  ftruncate(file, 64);
  return (int*)mmap(nullptr, 64, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
}
"""


def written(directory, text):
    (source := directory / "my program.cu").write_text(MAPS + text)
    return source


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("int main() {}", "stored nothing"),
        ("int main() { return *map() = 3; }", "With no crash.* status 3"),
        ("int main() { *map() = 1; abort(); }", "With no crash.* SIGABRT"),
        ("int main() { *map() = 1; _exit(0); }", "must end by exit"),
        ("int main(int count, char**) { *map() = 1; return count > 1; }", "Even with no crash"),
        ('int main() { *map() = 1; return map("../out") == MAP_FAILED; }', "not a file in the"),
        ('int main() { sprintf((char*)map() + 8, "%d", *map() = 1); }', "cannot follow"),
        ('__global__ void k() { asm("exit;"); }', r"program.cu:10: .* inline assembly"),
        ("#ifdef __CUDA_ARCH__\n#endif", r"program.cu:10: .*__CUDA_ARCH__"),
        ("#include <thrust/sort.h>", "does not build(.|\n)*thrust/sort.h"),
        (
            "__global__ void k(int n) { if (n) k<<<1, 1>>>(0); }\nint main() { k<<<1, 1>>>(1); }",
            "launches another",
        ),
    ],
)
def test_what_cannot_be_checked_is_refused(tmp_path, text, why):
    with pytest.raises(GpmError, match=why):
        crash.explore(written(tmp_path, text), **UNHURRIED)


def test_a_refusal_has_status_2(capsys):
    assert main(["check", "absent.cu"]) == 2
    assert "no file absent.cu" in capsys.readouterr().err


def test_two_faults_are_two_findings(tmp_path):
    text = """
    __global__ void k(int* a) {
      a[0] = 1;
      a[2] = 1;
      __threadfence_system();
      a[4] = 1;
      a[6] = 1;
    }
    int main(int count, char**) {
      int* a = map();
      if (count > 1) return a[2] > a[0] || a[6] > a[4];
      k<<<1, 1>>>(a);
    }"""
    findings = crash.explore(written(tmp_path, text), **UNHURRIED).findings
    assert {(f.lost[0].offset, f.survivor.offset) for f in findings} == {(0, 8), (16, 24)}


def test_blocks_keep_their_shared_memory_and_can_wait_for_each_other(tmp_path):
    text = """
    #define LAUNCH(kernel, ...) kernel<<<6, dim3(4, 2), 32>>>(__VA_ARGS__)
    __device__ volatile int arrived;
    template <int kFactor, class T>
    __global__ void k(T* a) {
      static __shared__ int fixed[8];
      extern __shared__ __align__(16) volatile int dynamic[];
      const int i = threadIdx.y * 4 + threadIdx.x;
      fixed[i] = dynamic[i] = kFactor * blockIdx.x;
      __syncthreads();
      for (int turn = 0; turn < 20; ++turn) atomicAdd((int*)&arrived, 1);
      while (arrived < 20 * 8 * gridDim.x) {}
      assert(fixed[7 - i] == kFactor * blockIdx.x && dynamic[7 - i] == fixed[0]);
      assert(__syncthreads_count(i < 3) == 3 && __shfl_down_sync(255, i, 1, 4) == i + (i % 4 < 3));
      if (i == 0) a[blockIdx.x] = 1;
    }
    int main() {
      puts("k<<<1, 1>>>() is only text");
      if (false) ::k<1><<<1, 1>>>(map()); else LAUNCH(k<3>, map());
      return cudaDeviceSynchronize();
    }"""
    report = crash.explore(written(tmp_path, text), **UNHURRIED)
    assert (report.findings, report.images) == ([], 2**6 + 1)


def test_the_tutorial(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page, source, statuses = (ROOT / "docs/libgpm/checker-tutorial.md").read_text(), [], []
    for before, kind, text in re.findall(r"(?s)(.*?)```(\w+)\n(.*?)```", page):
        if kind == "cuda":
            line = re.search(r"Replace\sline (\d+)", before)
            source[slice(int(line[1]) - 1, int(line[1])) if line else slice(0)] = text.splitlines()
            Path("squares.cu").write_text("\n".join(source))
        elif kind == "sh":
            statuses.append(main([*shlex.split(text)[1:], "--images", "200"]))
        else:
            assert re.match(
                "(?s:.*)".join(map(re.escape, text.split("..."))), capsys.readouterr().out
            )
    assert statuses == [1, 0, 1, 0]
