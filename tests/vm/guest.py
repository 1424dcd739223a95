"""Runs a shell script in a QEMU guest that has no disk and no network.

The initramfs holds busybox, the programs asked for, and their libraries. The script runs as root in
/out, and whatever it leaves there comes back as a tar archive over the second serial port.

As a command: guest.py KERNEL SCRIPT [PROGRAM...] shows what the script prints.
"""

import pathlib
import re
import shutil
import subprocess
import sys
import tempfile

from harness import PILOTLIGHT, output_of
from kernels import kernel_image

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
stty -F /dev/ttyS1 raw
tar -cz . > /dev/ttyS1
stty -F /dev/ttyS1 raw # waits until all is sent
poweroff -f
"""


def add_program(root, program, folder):
    shutil.copy(program, root / folder)
    listing = subprocess.run(["ldd", program], capture_output=True, text=True).stdout
    for library in re.findall(r"(/\S+) \(0x", listing):
        copy = root / library.lstrip("/")
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(library, copy)


def make_initramfs(folder, script, programs):
    root = folder / "root"
    for name in ("bin", "dev", "out", "proc", "run", "sys", "tmp", "usr/local/bin"):
        (root / name).mkdir(parents=True)
    add_program(root, shutil.which("busybox"), "bin")
    for program in programs:
        add_program(root, program, "usr/local/bin")
    (root / "script").write_text(script)
    (root / "init").write_text(INIT)
    (root / "init").chmod(0o755)
    output_of("sh", "-c", "find . | cpio --quiet -o -H newc -R 0:0 > ../initramfs", cwd=root)
    return folder / "initramfs"


def run_in_guest(kernel, script, programs, results):
    """Fills `results` with the script's files, its `output` and `status`, and the `dmesg`."""
    with tempfile.TemporaryDirectory() as scratch:
        archive = f"{scratch}/results.tar.gz"
        console = output_of(
            "timeout", "--foreground", TIMEOUT, "qemu-system-x86_64", "-M", "q35", "-cpu", "max",
            "-accel", "tcg,thread=multi", "-smp", 2, "-m", 1024, "-nodefaults", "-nic", "none",
            "-display", "none", "-no-reboot", "-serial", "stdio", "-serial", f"file:{archive}",
            "-kernel", kernel_image(kernel),
            "-initrd", make_initramfs(pathlib.Path(scratch), script, programs),
            "-append", "console=ttyS0 quiet panic=-1 no_timer_check", timeout=None)
        # QEMU exits with 0 after a panic too.
        if subprocess.run(["tar", "-xzmf", archive, "-C", results]).returncode:
            raise RuntimeError(f"the guest sent no results; its console:\n{console}")


def main(kernel, script, *programs):
    with tempfile.TemporaryDirectory() as results:
        run_in_guest(kernel, script, [PILOTLIGHT, *programs], results)
        sys.stdout.buffer.write(pathlib.Path(results, "output").read_bytes())
        return int(pathlib.Path(results, "status").read_text())


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
