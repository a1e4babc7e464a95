"""Compiling and launching from Python."""

import gc
import math
import os
import re
import struct
import subprocess
import sys
import weakref
from pathlib import Path

import numpy as np
import pytest

from gpmbench.core.sources import cuda_sources
from libgpm import Code, GpmError, _binding
from libgpm._signature import read_signatures
from libgpm.kernels import Module
from libgpm.toolchain import Toolchain
from support.nvcc import STRICT, find_nvcc
from support.rig import ROOT

SOURCE = Path(__file__).with_name("signatures.cu")


@pytest.fixture
def kernels(rig):
    return rig.kernels(SOURCE)


@pytest.mark.parametrize(
    ("dtype", "values"),
    [
        ("bool", [True, False, 1, np.True_]),
        ("int8", [-128, 127]),
        ("uint16", [65535, np.int64(3)]),
        ("int32", [-(1 << 31), (1 << 31) - 1]),
        ("uint32", [(1 << 32) - 1]),
        ("int64", [-(1 << 63), (1 << 63) - 1]),
        ("uint64", [(1 << 64) - 1, np.uint64(1 << 63)]),
        ("float32", [1.5, 2, np.float32(0.1), np.int8(-3), -math.inf]),
        ("float64", [1.5, 0.1, 1e300, 2, np.float32(0.25)]),
    ],
)
def test_a_number_arrives_as_the_type_of_its_parameter(rig, kernels, dtype, values):
    out = rig.device.zeros(1, dtype)
    for value in values:
        kernels.launch(f"echo_{dtype}", 1, 1, out, value)
        assert out.get()[0] == value


def test_structs_references_and_enums_arrive(rig, kernels):
    out, referred = rig.device.zeros(7, np.float64), rig.device.upload(np.float32([7.5]))
    pair = np.array((4, 5.5, 0), np.dtype("i4, f4, i1", align=True))[()]
    kernels.launch("mixed", 1, 1, 1, struct.pack("4I", 2, 0, 0, 3), pair, 6.1, referred, out)
    assert out.get().tolist() == [1, 2, 3, 4, 5.5, 6.1, 7.5]
    kernels.launch("nothing", 1, 1)
    kernels.launch("echo_enum", 1, 1, out.address, -2)
    assert out.get().view(np.int16)[0] == -2


def test_a_struct_may_be_given_member_by_member(rig, kernels):
    out = rig.device.zeros(1, np.float64)
    kernels.launch("spread", 1, 1, out, -3, np.float64(1.5))
    assert out.get()[0] == -4.5


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("echo_int32", [0], r"takes more arguments than 1. .*\n  a contiguous .*\n  an integer"),
        ("echo_int32", [0, 1, 2], "takes fewer arguments than 3"),
        ("echo_int32", [0, 1.0], "Argument 2 of echo_int32 should be an integer from -2147483648"),
        ("echo_int32", [0, 1 << 31], "to 2147483647, not 2147483648"),
        ("echo_int32", [0, np.zeros(1, np.int32)], "not an array"),
        ("echo_uint32", [0, -1], "from 0 to 4294967295, not -1"),
        ("echo_uint64", [0, 1 << 64], "not 18446744073709551616"),
        ("echo_bool", [0, 2], "True or False, not 2"),
        ("echo_float32", [0, 1e39], "fits a float32"),
        ("echo_float64", [0, "1.5"], "not '1.5'"),
        ("echo_float64", [0, np.ones(1)], "not an array"),
        ("echo_float64", [1.5, 1.5], "Argument 1 .* array or an address, not 1.5"),
        ("echo_float64", [np.ones(4)[::2], 1.5], "not an array with gaps"),
        ("mixed", [0, bytes(24), bytes(12), 0, 0, 0], "Argument 2 .* of 16 bytes.* not 24 bytes"),
        ("mixed", [0, bytes(8), bytes(12), 0, 0, 0], "Argument 3 .* of 16 bytes.* not 12 bytes"),
        ("mixed", [0, bytes(16), 5, 0, 0, 0], "more arguments than 6"),
        ("spread", [0, -3, 1.5], "Argument 3 .* np.float32 or np.float64., not 1.5"),
    ],
)
def test_an_argument_that_does_not_fit_is_refused(kernels, name, arguments, message):
    with pytest.raises(GpmError, match=message) as refusal:
        kernels.launch(name, 1, 1, *arguments)
    assert refusal.value.code == Code.INVALID_ARGUMENT


@pytest.mark.parametrize("grid", [(0, 1), (1 << 32 | 1, 1), (1, 0), (1, 1025), (1.0, 1)])
def test_an_impossible_grid_is_refused(kernels, grid):
    with pytest.raises(GpmError, match="A launch has 1 to"):
        kernels.launch("nothing", *grid)


def test_an_unknown_name_is_answered_with_the_known_ones(kernels):
    with pytest.raises(GpmError, match=r"no kernel mixd: the file exports echo_bool, .* nothing"):
        kernels.launch("mixd", 1, 1)


def test_a_prepared_launch_keeps_its_arrays(rig, kernels):
    out = rig.device.zeros(1, np.int32)
    launch, alive = kernels.prepare("echo_int32", 1, 1, out, 9), weakref.ref(out)
    del out
    gc.collect()
    launch()
    assert alive().get()[0] == 9


def test_a_file_is_compiled_and_its_errors_are_told(rig, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = "__device__ void set(double* out) { *out = VALUE; }\nGPM_EXPORT(set)\n"
    Path("-my file.cu").write_text(f'#include "binding/export.cuh"\n{text}')
    out = rig.device.zeros(1, np.float64)
    Module.compile(rig.device, "-my file.cu", ["-DVALUE=2.5"]).launch("set", 1, 1, out)
    assert out.get()[0] == 2.5
    with pytest.raises(GpmError, match="VALUE"):
        Module.compile(rig.device, "-my file.cu")
    with pytest.raises(GpmError, match="no file"):
        Module.compile(rig.device, "absent.cu")
    with pytest.raises(GpmError, match="Cannot load"):
        Module(rig.device, "absent")


def test_nvcc_gives_the_signatures_that_the_emulator_has(emulated, tmp_path):
    def layouts(compiled):
        found = read_signatures(compiled.read_bytes()).values()
        return {s.name: (s.size, [(p.place, p.wanted) for p in s.parameters]) for s in found}

    find_nvcc()
    Toolchain("sm_90", flags=STRICT).build_kernels(SOURCE, tmp_path / "cubin")
    assert layouts(tmp_path / "cubin") == layouts(emulated.builds.kernels(SOURCE))
    assert len(layouts(tmp_path / "cubin")) == 13


def test_a_checkout_keeps_a_binding_for_each_architecture(tmp_path, monkeypatch):
    """The real nvcc answers, but is told which GPU `native` means."""
    nvcc = tmp_path / "nvcc"
    nvcc.write_text(f'#!/bin/bash\nexec "{find_nvcc()}" "${{@/-arch=native/-arch=$CARD}}"\n')
    nvcc.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(Toolchain, "build_binding", lambda self, output: output.touch())

    def binding(card):
        monkeypatch.setenv("CARD", card)
        return _binding.cached_binding(Toolchain("native"))

    assert binding("sm_80") == binding("sm_80") != binding("sm_90")


def test_the_manuals_example_prints_what_it_says(tmp_path):
    page = (ROOT / "docs/libgpm/kernels.md").read_text()
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL))
    (tmp_path / "scale.cu").write_text(blocks["cuda"])
    environment = os.environ | {"PYTHONPATH": str(ROOT / "scripts")}
    command = [sys.executable, "-c", blocks["python"]]
    printed = subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)
    assert printed == blocks["text"]


def test_the_binding_s_parts_define_each_of_its_functions_once(monkeypatch, tmp_path):
    def functions(files):
        texts = (source.read_text() for file in files for source in cuda_sources(file))
        return sorted(name for text in texts for name in re.findall(r"(?m)^int gpmc_\w+", text))

    given = []
    monkeypatch.setattr(Toolchain, "_compile", lambda self, flags, files, _: given.append(files))
    for in_parts in (False, True):
        Toolchain("sm_90").build_binding(tmp_path, in_parts=in_parts)
    whole, parts = given
    assert len(parts) > len(whole)
    emulator = functions([whole[0].with_name("emulator.cuh")])
    assert functions(parts) == [name for name in functions(whole) if name not in emulator]
