"""The original library's faults, through its own API. For creating over an unrecovered log see
test_logs.py, and for headers and recovery under crashes test_crashes.py."""

import os
import shutil
from contextlib import suppress

import pytest

from paper_api.api import noise


@pytest.fixture
def log(api):
    return api.gpmlog_create_hcl("log", 32 * 56, 1, 32)[0]


def test_removing_a_24_byte_record_keeps_the_cursor(api, log):
    data = noise(72)
    source = api.put(data)
    first, second, third = (("gpmlog_insert", log, source + at, 24) for at in (0, 24, 48))
    assert api.launch([[first, second, ("gpmlog_remove", log, 24), third]]) == [[24] * 4]
    assert api.stacks(log) == {0: data[:24] + data[48:]}


def test_read_remove_returns_the_record(api, log):
    data, out = noise(48), api.put(bytes(24))
    api.kernel("gpmlog_insert", log, api.put(data), 48)
    assert api.kernel("gpmlog_read_remove", log, out, 24) == 24
    assert (api.stacks(log), api.get(out, 24)) == ({0: data[:24]}, data[24:])


def test_remove_heeds_an_explicit_partition(api, log):
    source = api.put(noise(8))
    api.launch([[("gpmlog_insert", log, source, 8, at) for at in (0, 5)]])
    assert api.kernel("gpmlog_remove", log, 8, 5) == 8
    assert api.stacks(log) == {0: noise(8)}


def test_a_full_log_stores_no_part_of_a_record(api, log, shm):
    insert = ("gpmlog_insert", log, api.put(noise(24)), 24)
    assert api.launch([[insert, insert]]) == [[24, 24]]
    before = (shm / "log").read_bytes()
    assert api.kernel(*insert) == 0
    assert (shm / "log").read_bytes() == before


def saved_once(api):
    cp, buffer = api.gpmcp_create("cp", 128, 2, 1), api.put(noise(64))
    assert api.gpmcp_register(cp, buffer, 64, 0) == api.gpmcp_checkpoint(cp, 0, 41) == 0
    return cp


def test_truncated_and_empty_files_are_refused(api, log, shm):
    assert api.gpmcp_close(saved_once(api)) == api.gpmlog_close(log) == 0
    for name, call in (("cp", api.gpmcp_open), ("log", api.gpmlog_open)):
        for size in ((shm / name).stat().st_size - 1, 4096, 10, 0):
            os.truncate(shm / name, size)
            assert call(name) == 0
            assert ("truncated" if size else "empty") in api.error


def test_a_checkpoint_whose_copy_fails_is_not_committed_and_the_last_has_its_step(api, restart):
    cp = saved_once(api)
    assert api.gpmcp_register(cp, 4096, 64, 0) == 0  # an address that nothing has
    with suppress(EOFError):  # in the emulator the kernel's fault is the process's
        assert api.gpmcp_checkpoint(cp, 0, 42) == -1
    api = restart()
    cp, buffer = api.gpmcp_open("cp"), api.put(bytes(64))
    assert api.gpmcp_register(cp, buffer, 64, 0) == api.gpmcp_restore(cp, 0) == 0
    assert (api.get(buffer, 64), api.gpmcp_get_step(cp, 0)) == (noise(64), 41)


def test_restore_tells_that_nothing_was_saved(api):
    cp, buffer = api.gpmcp_create("cp", 8, 1, 1), api.put(noise(8))
    api.gpmcp_register(cp, buffer, 8, 0)
    assert api.gpmcp_restore(cp, 0) == api.gpmcp_get_step(cp, 0) == -1
    assert "no checkpoint yet" in api.error
    assert api.get(buffer, 8) == noise(8)


def test_files_hold_no_pointers(api, restart, shm):
    def files(api):
        log = api.gpmlog_create("log", 8, 1)
        api.kernel("gpmlog_insert", log, api.put(noise(8)), 8, 0)
        api.gpmcp_close(saved_once(api))
        return {file.name: file.read_bytes() for file in shm.iterdir()}

    first, api = files(api), restart()
    for name in first:
        (shm / name).unlink()
    api.allocate(1 << 22)
    assert files(api) == first


@pytest.mark.slow
def test_offsets_beyond_32_bits(api, shm):
    size = (1 << 32) + (1 << 20)
    if shutil.disk_usage(shm).free < 3 * size:
        pytest.skip(f"{shm.parent} has under 13 GiB free")
    log, last = api.gpmlog_create("log", size, 1 << 13), (1 << 13) - 1
    assert api.kernel("gpmlog_insert", log, api.put(noise(21)), 21, last) == 21
    with (shm / "log").open("rb") as file:
        file.seek(1 << 32)
        assert noise(21) in file.read()
