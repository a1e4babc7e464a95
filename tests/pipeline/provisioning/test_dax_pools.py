"""The library on a real kernel's devdax and fsdax, with eADR so that `power` can be given."""

import json
import shutil

import pytest

from pipeline.provisioning.guest import Guest

pytestmark = pytest.mark.long

SET_UP = """
ndctl create-namespace -r region0 -m devdax -a 2M
ndctl create-namespace -r region1 -m fsdax
mkfs.ext4 -q -b 4096 /dev/pmem1
mkdir -p /mnt/dax
mount -t ext4 -o dax=inode /dev/pmem1 /mnt/dax
mkdir /mnt/dax/cached /mnt/dax/direct
chattr +x /mnt/dax/direct
"""

PROGRAM = """
import json, pathlib, sys
import numpy as np
from gpmbench.machine import pools
from gpmbench.machine.scratch import scratch
from libgpm import CheckpointGroup, Device, GpmError, Pool, Region

def refusal(call, *arguments):
    try:
        call(*arguments)
    except GpmError as error:
        return error.code.name

device, dax = Device(pathlib.Path("binding.so")), next(pathlib.Path("/dev").glob("dax0.*"))
seen = {"unformatted": refusal(Pool, device, dax), "namespace": pools.namespace_id(dax)}
seen["unused bytes"] = pools.device_bytes(dax) - Pool.format(device, dax).free_bytes
for name, path in {"devdax": dax, "direct": "/mnt/dax/direct", "cached": "/mnt/dax/cached"}.items():
    pool, array = Pool(device, path), device.upload(np.arange(1000))
    with Region.create(pool, "region", 3 << 20) as region:
        region.data[:] = 1
        busy, synced = refusal(Region.open, pool, "region"), refusal(region.fsync)
    pool.remove("region")
    zeros = not Region.create(pool, "region", 3 << 20).data.any()
    CheckpointGroup.create(pool, "group", {"array": array}).save(7)
    array.fill_bytes(0)
    step = CheckpointGroup.open(Pool(device, path), "group", {"array": array}).restore()
    free = pool.free_bytes
    with scratch(pool.path) as own:
        Region.create(Pool(device, own), "region", 8 << 20).close()
    seen[name] = {
        "pool": [pool.kind, pool.durability, refusal(Pool, device, path, "power"), synced],
        "regions": [busy, zeros, step, int(array.get().sum()), pool.names()],
        "bytes lost to scratch": free - pool.free_bytes,
    }
print(json.dumps(seen))
"""


@pytest.fixture(scope="module")
def seen(qemu, emulated, tmp_path_factory):
    guest = Guest(tmp_path_factory.mktemp("guest"), mib=128)
    shutil.copy(emulated.binding, guest.shared / "binding.so")
    try:
        guest.boot(eadr=True)
        guest.run(SET_UP)
        return json.loads(guest.python(PROGRAM).stdout)
    finally:
        guest.cut_power()


def test_a_new_device_has_no_table_and_ours_takes_one_huge_page(seen):
    assert (seen["unformatted"], seen["unused bytes"]) == ("FOREIGN", 2 << 20)
    assert len(seen["namespace"]) == 36


def test_only_dax_survives_power_and_the_mount_option_proves_nothing(seen):
    assert seen["devdax"]["pool"] == ["devdax", "power", None, "INVALID_ARGUMENT"]
    assert seen["direct"]["pool"] == ["fsdax", "power", None, None]
    assert seen["cached"]["pool"] == ["file system", "process", "DURABILITY", None]


@pytest.mark.parametrize("name", ["devdax", "direct"])
def test_regions_checkpoints_and_scratch_pools_work(seen, name):
    assert seen[name]["regions"] == ["BUSY", True, 7, sum(range(1000)), ["group", "region"]]
    assert seen[name]["bytes lost to scratch"] == 0
