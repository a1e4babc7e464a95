"""A QEMU guest with emulated NVDIMMs and no network, in which tests may destroy things.

    guest.boot()
    guest.run("ndctl list").stdout
    guest.python("import libgpm", user=USER)
    guest.cut_power()
    guest.boot()  # the NVDIMMs and guest.shared hold what they held

The guest sees /usr, Python and the checkout read-only, at the host's paths. Each NVDIMM is one
region. They have no volatile cache, so a power cut tests reopening and never flushing.
"""

import compileall
import select
import shlex
import subprocess
import sys
from pathlib import Path

from pipeline.provisioning import initramfs
from support.rig import BUILDS, ROOT

USER = initramfs.USER
MIB = 1 << 20
LABELS = 2 * MIB
CPU = "Nehalem,+clflushopt,+clwb"
"""NumPy needs no more. QEMU is slow at wider vectors and at five levels of page tables."""
QUICKER = "mitigations=off cryptomgr.notests init_on_alloc=0 norandmaps"
"""With fixed addresses, QEMU need not translate a program again for each process."""


class Guest:
    def __init__(self, directory, *, nvdimms=2, mib=512):
        self.shared = directory / "shared"  # the same path on both sides, and anyone may write
        self.shared.mkdir()
        self.shared.chmod(0o777)
        self._directory = directory
        self._images = [directory / f"nvdimm{number}.img" for number in range(nvdimms)]
        for image in self._images:
            with image.open("wb") as file:
                file.truncate(mib * MIB + LABELS)
        self._qemu = None
        self._has_labels = False

    def boot(self, *, eadr=False):
        """The regions are empty at the first boot."""
        assert self._qemu is None, "the guest is running"
        compileall.compile_dir(ROOT / "scripts", quiet=2)  # it could not keep its own
        shares = sorted(
            {Path(p).resolve() for p in ("/usr", sys.base_prefix, sys.prefix, ROOT, BUILDS)},
            key=str,
        )
        shares = [p for p in shares if not any(other in p.parents for other in shares)]
        kernel, ramdisk = initramfs.build(self._directory, shares, self.shared)
        persistence = "cpu" if eadr else "mem-ctrl"
        command = [
            *shlex.split("qemu-system-x86_64 -accel tcg -nodefaults -nic none"),
            *shlex.split("-display none -no-reboot -m 1536M,slots=8,maxmem=32G"),
            *("-machine", f"pc,nvdimm=on,nvdimm-persistence={persistence}"),
            *("-kernel", kernel, "-initrd", ramdisk),
            *("-cpu", CPU, "-append", f"console=ttyS0 quiet panic=-1 {QUICKER}"),
            *("-serial", f"file:{self._directory / 'console.log'}", "-serial", "stdio"),
        ]
        for number, path in enumerate([self.shared, *shares]):
            options = f"mount_tag=share{number},security_model=none,multidevs=remap"
            access = ",readonly=on" if number else ""
            command += ["-virtfs", f"local,path={_option(path)},{options}{access}"]
        for number, image in enumerate(self._images):
            backend = f"id=m{number},share=on,size={image.stat().st_size},align=2M"
            command += ["-object", f"memory-backend-file,{backend},mem-path={_option(image)}"]
            command += ["-device", f"nvdimm,memdev=m{number},label-size={LABELS}"]
        self._qemu = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
        )
        self._answer("boot", timeout=600)
        if not self._has_labels:
            self.run("ndctl disable-region all; ndctl init-labels all; ndctl enable-region all")
            self._has_labels = True

    def run(self, script, *, user="root", check=True, timeout=900):
        """Runs a shell script (under `set -e`), or a list of arguments, in `shared`.

        A command that ends in `&`, with its output redirected, goes on running.
        """
        if not isinstance(script, str):
            script = shlex.join(map(str, script))
        files = self.shared / ".command"
        files.mkdir(exist_ok=True)
        (files / "script").write_text(script)
        self._qemu.stdin.write(f"{user}\n".encode())
        status = int(self._answer(script, timeout))
        out, err = ((files / name).read_text(errors="replace") for name in ("out", "err"))
        assert not (check and status), f"{script}\nended with {status}:\n{out}{err}"
        return subprocess.CompletedProcess(script, status, out, err)

    def python(self, source, *arguments, **options):
        """With scripts/ and tests/ on its path. Imports are about 20 times slower than here."""
        return self.run([sys.executable, "-c", source, *arguments], **options)

    def cut_power(self):
        if self._qemu is not None:
            self._qemu.kill()
            self._qemu.communicate()
            self._qemu = None

    def _answer(self, to, timeout):
        if select.select([self._qemu.stdout], [], [], timeout)[0] and (
            line := self._qemu.stdout.readline()
        ):
            return line
        self.cut_power()
        console = (self._directory / "console.log").read_text(errors="replace")
        raise AssertionError(f"The guest did not answer: {to}\n{console[-4000:]}")


def _option(path):
    return str(path).replace(",", ",,")
