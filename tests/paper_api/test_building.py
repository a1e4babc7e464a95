"""As users build: with nvcc alone, and with CMake. This needs nvcc, but no card."""

import os
import subprocess

import pytest

from paper_api.api import Api
from paper_api.programs import DRIVER, EXAMPLES, with_nvcc
from support.rig import ROOT

CONSUMER = """
cmake_minimum_required(VERSION 3.20)
project(consumer LANGUAGES CXX CUDA)
set(CMAKE_CUDA_STANDARD 14)
if(WAY STREQUAL add_subdirectory)
  add_subdirectory("${CHECKOUT}" gpm)
else()
  include(FetchContent)
  FetchContent_Declare(gpm SOURCE_DIR "${CHECKOUT}")
  FetchContent_MakeAvailable(gpm)
endif()
add_executable(${WAY} main.cu)
target_link_libraries(${WAY} PRIVATE gpm::gpm)
"""
MAIN = """
#include <cstdio>
#include <gpm/persist.cuh>
int main() { printf("%ld", __cplusplus); }
"""
EMULATED_CONSUMER = """
cmake_minimum_required(VERSION 3.20)
project(consumer LANGUAGES CXX)
if(CHECKOUT)
  add_subdirectory("${CHECKOUT}" gpm)
else()
  find_package(gpm 0.1 REQUIRED)
endif()
add_executable(emulated main.cu)
set_source_files_properties(main.cu PROPERTIES LANGUAGE CXX)
target_link_libraries(emulated PRIVATE gpm::emulator)
"""
EMULATED_MAIN = """
#include <cstdio>
#include <gpm/device.cuh>
__global__ void count(int* total) { atomicAdd(total, 1); }
int main() {
  int *total, found = 0;
  cudaMalloc(&total, sizeof found);
  cudaMemset(total, 0, sizeof found);
  gpm::launch(count, 2, 64, {}, total);
  gpm::detail::backend::launch(count, 1, 32, {}, total);  // its name in release 0.1.0
  cudaMemcpy(&found, total, sizeof found, cudaMemcpyDeviceToHost);
  printf("%d", found);
}
"""


@pytest.mark.usefixtures("nvcc")
@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_needs_only_the_include_path(name):
    assert os.access(with_nvcc(name, EXAMPLES[name]), os.X_OK)


@pytest.mark.usefixtures("nvcc")
@pytest.mark.long
def test_two_source_files_need_only_the_include_path(shm):
    api = Api(with_nvcc("driver", DRIVER), shm, CUDA_VISIBLE_DEVICES="")
    assert api.gpmlog_create("log", 8, 1) == 0
    assert "CUDA failed" in api.error
    assert api.gpmlog_close(0) != 0  # from the other file
    assert "handle" in api.error
    api.kill()


@pytest.fixture
def cmake(nvcc):
    def run(*arguments):
        environment = {**os.environ, "CUDACXX": nvcc, "CUDAARCHS": "90"}
        done = subprocess.run(
            ["cmake", *arguments], env=environment, capture_output=True, text=True
        )
        assert (done.returncode, done.stderr) == (0, ""), done.stdout + done.stderr

    return run


def test_as_a_part_of_another_project(cmake, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(CONSUMER)
    (tmp_path / "main.cu").write_text(MAIN)
    build = tmp_path / "build"
    for way in ("add_subdirectory", "FetchContent"):
        cmake("-S", tmp_path, "-B", build, f"-DWAY={way}", f"-DCHECKOUT={ROOT}")
        cmake("--build", build)
        assert subprocess.check_output([build / way], text=True) == "201703"


def test_installed_and_moved(cmake, tmp_path):
    cmake("-S", ROOT, "-B", tmp_path / "library")
    cmake("--install", tmp_path / "library", "--prefix", tmp_path / "first")
    prefix, build = (tmp_path / "first").rename(tmp_path / "a prefix"), tmp_path / "examples"
    cmake("-S", ROOT / "examples", "-B", build, f"-DCMAKE_PREFIX_PATH={prefix}")
    cmake("--build", build, "--target", "checkpoint")
    assert os.access(build / "checkpoint", os.X_OK)
    assert all((build / "CMakeFiles" / f"{name}.dir").is_dir() for name in EXAMPLES)


@pytest.mark.parametrize("way", ["CHECKOUT", "CMAKE_PREFIX_PATH"])
def test_the_emulators_target(cmake, tmp_path, way):
    source = ROOT
    if way == "CMAKE_PREFIX_PATH":
        cmake("-S", ROOT, "-B", tmp_path / "library")
        cmake("--install", tmp_path / "library", "--prefix", tmp_path / "first")
        source = (tmp_path / "first").rename(tmp_path / "a prefix")
    (tmp_path / "CMakeLists.txt").write_text(EMULATED_CONSUMER)
    (tmp_path / "main.cu").write_text(EMULATED_MAIN)
    cmake("-S", tmp_path, "-B", tmp_path / "build", f"-D{way}={source}")
    cmake("--build", tmp_path / "build")
    assert subprocess.check_output([tmp_path / "build/emulated"], text=True) == "160"
