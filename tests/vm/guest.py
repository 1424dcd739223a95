"""Runs a shell script in a QEMU guest that has no disk and no network.

The initramfs holds busybox, pilotlight, the programs asked for, and their libraries. The script
runs as root in /out, and whatever it leaves there comes back as a tar archive over the console.

As a command: guest.py KERNEL SCRIPT [PROGRAM...] shows what the script prints.
"""

import base64
import pathlib
import re
import shutil
import subprocess
import sys
import tempfile

from harness import output_of
from kernels import kernel_image
from machines import machine_of

TIMEOUT = 900  # seconds; emulation on a busy machine is slow, and only a hang should reach this

INIT = """#!/bin/busybox sh
/bin/busybox --install -s /bin
export PATH=/usr/local/bin:/bin
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
mount -t cgroup2 cgroup2 /sys/fs/cgroup
cd /out
sh /script > /output 2>&1 < /dev/null
echo $? > status
dmesg > dmesg
mv /output .
dmesg -n 1
echo RESULTS
tar -cz . | base64
echo END
stty sane # waits until all is sent
poweroff -f
"""


def add_program(machine, root, program, folder):
    if pathlib.Path(program).is_dir():  # which has all that it needs
        shutil.copytree(program, root / folder / pathlib.Path(program).name, symlinks=True)
        return
    shutil.copy(program, root / folder)
    for library in machine.libraries_of(program):
        copy = root / library.lstrip("/")
        if not copy.exists():
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(machine.root / library.lstrip("/"), copy)


def make_initramfs(machine, folder, script, programs):
    root = folder / "root"
    for name in ("bin", "dev", "out", "proc", "run", "sys", "tmp", "usr/local/bin"):
        (root / name).mkdir(parents=True)
    add_program(machine, root, machine.root / "bin/busybox", "bin")
    for program in (machine.pilotlight, machine.build / "pilotlight-net", *programs):
        add_program(machine, root, program, "usr/local/bin")
    (root / "script").write_text(script)
    (root / "init").write_text(INIT)
    (root / "init").chmod(0o755)
    output_of("sh", "-c", "find . | cpio --quiet -o -H newc -R 0:0 > ../initramfs", cwd=root)
    return folder / "initramfs"


def run_in_guest(kernel, script, programs, results):
    """Fills `results` with the script's files, its `output` and `status`, and the `dmesg`."""
    machine = machine_of(kernel)
    with tempfile.TemporaryDirectory() as scratch:
        initramfs = make_initramfs(machine, pathlib.Path(scratch), script, programs)
        megabytes = max(1024, 6 * initramfs.stat().st_size >> 20)  # it is unpacked into memory
        console = output_of(
            "timeout", "--foreground", TIMEOUT, *machine.qemu,
            "-accel", "tcg,thread=multi", "-smp", 2, "-m", megabytes, "-nodefaults", "-nic", "none",
            "-display", "none", "-no-reboot", "-serial", "stdio", "-kernel", kernel_image(kernel),
            "-initrd", initramfs,
            "-append", f"console={machine.console} quiet panic=-1 no_timer_check", timeout=None)
    # QEMU exits with 0 after a panic too.
    archive = re.search(r"RESULTS$(.*)^END$", console, re.MULTILINE | re.DOTALL)
    if not archive:
        raise RuntimeError(f"the guest sent no results; its console:\n{console}")
    subprocess.run(["tar", "-xzm", "-C", results], input=base64.b64decode(archive[1]), check=True)


def main(kernel, script, *programs):
    with tempfile.TemporaryDirectory() as results:
        run_in_guest(kernel, script, programs, results)
        sys.stdout.buffer.write(pathlib.Path(results, "output").read_bytes())
        return int(pathlib.Path(results, "status").read_text())


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
