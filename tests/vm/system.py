"""Runs a script in a QEMU guest that boots Debian with systemd from a disk, and has no network."""

import hashlib
import pathlib
import platform
import shutil
import tempfile

from archive import KEYRING, host_mirror
from guest import TIMEOUT
from harness import BUILD, locked, output_of, run
from kernels import kernel_image
from machines import X86

UNIT = """[Unit]
After=basic.target
SuccessAction=poweroff-force
FailureAction=poweroff-force
[Service]
Type=oneshot
ExecStart=/bin/bash /payload/{script}
"""


def depends_of(package):
    return output_of("dpkg-deb", "--field", package, "Depends").strip()


def system_with(depends):
    """This host's release of Debian, with systemd and what a Depends line asks for. It is kept."""
    suite = platform.freedesktop_os_release()["VERSION_CODENAME"]
    path = BUILD / "guests" / f"{suite}-{hashlib.sha256(depends.encode()).hexdigest()[:12]}.tar"
    with locked(path.parent):
        if not path.exists():
            draft = path.with_name("draft.tar")
            proxies = output_of("apt-config", "dump", "Acquire::http").splitlines()
            output_of("mmdebstrap", "--mode=root", "--variant=apt", "--include=systemd-sysv,dbus",
                      "--dpkgopt=force-unsafe-io",
                      *(f"--aptopt={line}" for line in proxies),
                      f"--customize-hook=chroot \"$1\" apt-get -qy satisfy '{depends}'",
                      suite, draft, f"deb [signed-by={KEYRING}] {host_mirror()} {suite} main",
                      timeout=TIMEOUT)
            draft.rename(path)
    return path


def make_disk(folder, system, script, payload):
    root = folder / "root"
    for name in ("out", "payload"):
        (root / name).mkdir(parents=True)
    output_of("tar", "-xf", system, "-C", root)
    output_of("cp", "-RL", script, *payload, root / "payload")
    (root / "etc/systemd/system/test.service").write_text(UNIT.format(script=script.name))
    (root / "etc/hosts").write_text("127.0.0.1 localhost\n")
    (root / "etc/resolv.conf").write_text("")
    output_of("mke2fs", "-q", "-t", "ext4", "-d", root, folder / "disk", "4G", timeout=TIMEOUT)
    return folder / "disk"


def boot(kernel, disk):
    """Returns what the console showed."""
    return run(
        "timeout", "--foreground", 2 * TIMEOUT, *X86.qemu, "-accel", "tcg,thread=multi", "-smp", 2,
        "-m", 1024, "-nodefaults", "-nic", "none", "-display", "none", "-no-reboot",
        "-serial", "stdio", "-drive", f"file={disk},format=raw,if=none,id=disk,cache=unsafe",
        "-device", "nvme,serial=test,drive=disk", "-kernel", kernel_image(kernel),
        "-append", "console=ttyS0 root=/dev/nvme0n1 rw rootwait quiet panic=-1 no_timer_check "
        f"systemd.default_timeout_start_sec={TIMEOUT} systemd.unit=test.service "
        "systemd.wants=basic.target systemd.wants=dbus.service", timeout=None).stdout


def run_under_systemd(system, kernel, script, payload, results, last):
    """The script finds `payload` in /payload. Its /out becomes `results`, and must hold `last`."""
    shutil.rmtree(results, ignore_errors=True)
    with tempfile.TemporaryDirectory() as folder:
        disk = make_disk(pathlib.Path(folder), system, script, payload)
        console = boot(kernel, disk)
        output_of("debugfs", "-R", "rdump /out .", disk, cwd=folder)
        shutil.move(f"{folder}/out", results)
    if not (results / last).exists():
        ends = run("tail", "-n", 30, "log", "journal", cwd=results).stdout
        raise AssertionError(f"the guest did not finish:\n{console}\n{ends}")
