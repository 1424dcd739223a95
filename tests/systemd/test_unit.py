"""The Debian package, installed and run under systemd in a guest that has no network."""

import hashlib
import os
import pathlib
import re
import shutil
import tempfile
import unittest

import pprof
from archive import KEYRING, host_mirror
from guest import TIMEOUT
from harness import BUILD, ROOT, output_of
from kernels import kernel_image
from stacks import Stacks
from workloads import FIRST, named

UNIT = """[Unit]
After=basic.target
SuccessAction=poweroff-force
FailureAction=poweroff-force
[Service]
Type=oneshot
ExecStart=-/bin/bash /payload/guest.sh
ExecStart=/bin/sh -c 'stty -F /dev/ttyS1 raw; tar -czC /out . > /dev/ttyS1; stty -F /dev/ttyS1 raw'
"""


def system_for(package):
    """This host's release of Debian, with systemd and what the package depends on. It is kept."""
    depends = output_of("dpkg-deb", "--field", package, "Depends").strip()
    suite = re.search(r"VERSION_CODENAME=(\w+)", pathlib.Path("/etc/os-release").read_text())[1]
    path = BUILD / "guests" / f"{suite}-{hashlib.sha256(depends.encode()).hexdigest()[:12]}.tar"
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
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


def make_disk(folder, package):
    root = folder / "root"
    for name in ("out", "payload"):
        (root / name).mkdir(parents=True)
    output_of("tar", "-xf", system_for(package), "-C", root)
    for path in (named("first"), named("second"), pathlib.Path(__file__).with_name("guest.sh")):
        shutil.copy(path, root / "payload")
    shutil.copy(package, root / "payload/pilotlight.deb")
    (root / "etc/systemd/system/test.service").write_text(UNIT)
    (root / "etc/hosts").write_text("127.0.0.1 localhost\n")
    (root / "etc/resolv.conf").write_text("")
    output_of("mke2fs", "-q", "-t", "ext4", "-d", root, folder / "disk", "4G")
    return folder / "disk"


def boot(folder, package):
    console = output_of(
        "timeout", "--foreground", TIMEOUT, "qemu-system-x86_64", "-M", "q35", "-cpu", "max",
        "-accel", "tcg,thread=multi", "-smp", 2, "-m", 1024, "-nodefaults", "-nic", "none",
        "-display", "none", "-no-reboot", "-serial", "stdio", "-serial", f"file:{folder}/out.tgz",
        "-drive", f"file={make_disk(folder, package)},format=raw,if=none,id=disk,cache=unsafe",
        "-device", "nvme,serial=test,drive=disk",
        "-kernel", kernel_image(os.environ.get("KERNEL", "6.1")),
        "-append", "console=ttyS0 root=/dev/nvme0n1 rw rootwait quiet panic=-1 no_timer_check "
        "systemd.unit=test.service systemd.wants=basic.target systemd.wants=dbus.service",
        timeout=None)
    if not (folder / "out.tgz").stat().st_size:
        raise AssertionError(f"the guest sent no results; its console:\n{console}")
    output_of("tar", "-xzf", folder / "out.tgz", "-C", BUILD / "guests/results")


class Package(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.package = output_of("make", "-s", "deb", cwd=ROOT).split()[-1]
        cls.results = BUILD / "guests/results"
        shutil.rmtree(cls.results, ignore_errors=True)
        cls.results.mkdir(parents=True)
        with tempfile.TemporaryDirectory() as folder:
            boot(pathlib.Path(folder), cls.package)

    def read(self, name):
        return (self.results / name).read_text()

    def samples(self, folder, process):
        return [sample for path in (self.results / folder).glob("cpu-*")
                for sample in pprof.read(path).samples if sample.labels["process"] == process]

    def assert_whole(self, name):
        stacks = Stacks.parse(self.read(name)).of("first")
        self.assertTrue(stacks.where(lambda stack: stack.is_whole(FIRST)).total, stacks)

    def test_lintian_finds_nothing(self):
        self.assertEqual(output_of("lintian", "--fail-on", "error,warning", self.package), "")

    def test_installing_starts_and_enables_it(self):
        self.assertEqual(self.read("installed"), "active\nenabled\n", self.read("journal"))
        self.assertEqual(self.read("verify"), "")

    def test_sandbox_hides_neither_a_deleted_program_nor_the_kernels_names(self):
        self.assert_whole("snapshot.folded")
        self.assertIn("read_zero_[k]", self.read("snapshot.folded"))

    def test_sandbox_is_tight(self):
        self.assertLess(float(re.search(r"exposure.*: ([\d.]+)", self.read("security"))[1]), 5)
        self.assertRegex(self.read("processes"), r"pl-names\n.*Uid:\s65534.*\n.*CapEff:\s0+\n")
        self.assertEqual(self.read("readable"), "")

    def test_windows_have_the_unit_and_the_service(self):
        self.assertEqual({(sample.labels["unit"], sample.labels["service_name"])
                          for sample in self.samples("after", "first")
                          if "executable" in sample.labels},
                         {("old@1.service", "old"), ("new.service", "new")})

    def test_excluded_unit_has_no_sample_across_restarts(self):
        self.assertEqual(self.samples("after", "second"), [])

    def test_bad_file_fails_the_reload_and_not_the_service(self):
        self.assertEqual(self.read("bad-reload"), "1 active\n")
        self.assertIn("test.conf:1: unknown key", self.read("warnings"))

    def test_reload_applies_what_it_can(self):
        self.assertIn("guest", {sample.labels.get("zone") for sample in
                                self.samples("before", "first")})
        self.assertIn("frequency has changed", self.read("warnings"))

    def test_it_uploads_and_listens(self):
        self.assertIn("POST /windows", self.read("uploads"))
        self.assertRegex(self.read("health"), "^HTTP/1.. 200")

    def test_it_stops_cleanly(self):
        self.assertEqual(sorted(self.read("result").split()), ["NRestarts=0", "Result=success"])

    def test_installed_program_records(self):
        self.assert_whole("record.folded")

    def test_purging_leaves_nothing(self):
        self.assertEqual(self.read("purged"), "inactive\n")
