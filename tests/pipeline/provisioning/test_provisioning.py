"""With the real ndctl, device-mapper, mkfs and mount, in the guest."""

import shlex
import sys

import pytest

from libgpm.toolchain import SOURCES
from pipeline.provisioning.guest import USER
from support.rig import ROOT


@pytest.fixture(autouse=True)
def _emptied(guest):
    """Or one failure would fail the rest."""
    yield
    guest.run(
        "set +e; umount -a -t ext4; dmsetup remove_all; ndctl destroy-namespace -f all; "
        "rm -rf /var/lib/gpmbench",
        check=False,
    )


def test_guards_interruptions_and_leftovers(guest):
    """In one process, since imports are slow there."""
    scenes = ["ndctl_failures", "other_peoples_data", "interruptions", "leftovers"]
    guest.python(
        f"from pipeline.provisioning import scenes\nfor name in {scenes}: getattr(scenes, name)()"
    )
    assert not guest.run("ndctl list").stdout


@pytest.mark.parametrize("layout", ["devdax", pytest.param("fsdax", marks=pytest.mark.long)])
def test_a_workload_recovers_after_the_power_is_cut(guest, emulated, layout):
    builds = emulated.binding, emulated.builds.kernels(SOURCES / "workloads" / "kvs.cu")

    def doomed(action):
        return shlex.join(
            [
                sys.executable,
                "-m",
                "pipeline.provisioning.doomed",
                action,
                layout,
                *map(str, builds),
            ]
        )

    running = guest.run(f"head -1 <({doomed('run')})")  # and it stays running
    assert running.stdout == "uncommitted\n", running.stderr
    guest.cut_power()
    guest.boot()
    assert guest.run(doomed("recover")).stdout == f"{layout} steps redone: 1\n"
    assert not guest.run("ndctl list").stdout


@pytest.mark.long
def test_snakemake_under_sudo_leaves_nothing_in_the_users_way(guest):
    snakemake = shlex.join([sys.executable, "-m", "snakemake", "-s", f"{ROOT}/Snakefile"])
    guest.run("mkdir /tmp/run", user=USER)
    screen = guest.run(f"cd /tmp/run; SUDO_USER={USER} {snakemake} pmem_plan pmem_apply").stdout
    assert screen.index("Nothing was changed") < screen.index(f"pool=auto gives {USER} /dev/dax")
    assert guest.run("cd /tmp/run; ls -A; find . -user root").stdout == ".snakemake\n"
