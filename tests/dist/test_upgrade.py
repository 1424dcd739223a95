"""Packages under systemd: the .deb over the last release's, and the RPM. See upgrade.sh."""

import collections
import hashlib
import os
import pathlib
import shutil
import tempfile
import unittest

import pprof
from guest import TIMEOUT
from harness import BUILD, ROOT, make, output_of
from machines import X86
from products import HERE, VERSION, archive, certificate, rpm, sink
from stacks import Stacks
from system import depends_of, run_under_systemd, system_with
from workloads import FIRST, SECOND, named

LAST_RELEASE = "00c9241"


def old_package():
    """$OLD_DEB, or else the one that the last release builds."""
    if "OLD_DEB" in os.environ:
        return pathlib.Path(os.environ["OLD_DEB"])
    tree = BUILD / "guests" / LAST_RELEASE
    if not list(tree.glob("build/*.deb")):
        tree.mkdir(parents=True, exist_ok=True)
        output_of("git", "archive", "-o", tree / "tree.tar", LAST_RELEASE, cwd=ROOT)
        output_of("tar", "-xf", "tree.tar", cwd=tree)
        output_of("make", f"-j{os.cpu_count()}", "deb", "BUILD=build", cwd=tree, timeout=TIMEOUT)
    return next(tree.glob("build/*.deb"))


def later_rpm(folder):
    """A later version, whose configuration file differs."""
    output_of("tar", "-xf", archive(), cwd=folder)
    (top,) = folder.glob("pilotlight-*")
    with (top / "share/doc/pilotlight/examples/pilotlight.conf").open("a") as file:
        file.write("# later\n")
    output_of("tar", "-cf", "later.tar", top.name, cwd=folder)
    return ROOT / output_of("env", "SOURCE_DATE_EPOCH=1800000000", "packaging/rpm/build",
                            f"{VERSION}.1", "x86_64", folder / "later.tar", cwd=ROOT).strip()


def program_in(package, folder):
    output_of("dpkg-deb", "--extract", package, folder)
    return hashlib.sha256((folder / "usr/bin/pilotlight").read_bytes()).hexdigest() + "  -"


class Upgrade(unittest.TestCase):
    results = BUILD / "guests/upgrade"

    @classmethod
    def setUpClass(cls):
        folder = pathlib.Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        old, new = old_package(), make("deb").split()[-1]
        packages = {"old.deb": old, "new.deb": new, "later.rpm": later_rpm(folder),
                    "pilotlight.rpm": rpm()}
        cls.programs = [program_in(old, folder / "old"), program_in(new, folder / "new")]
        run_under_systemd(system_with(f"rpm, {depends_of(old)}, {depends_of(new)}"), "6.1",
                          HERE / "upgrade.sh",
                          [*certificate(folder), sink(X86), named("first"), named("second"),
                           *(shutil.copy(path, folder / name) for name, path in packages.items())],
                          cls.results, "left")

    def read(self, name):
        return (self.results / name).read_text()

    def state(self, name):
        return dict(line.split("=") for line in self.read(name).splitlines())

    def assert_running(self, name):
        self.assertLessEqual({"ActiveState": "active", "UnitFileState": "enabled",
                              "NRestarts": "0"}.items(), self.state(name).items())

    def files(self, folder, pattern):
        return {path.name: path.read_bytes() for path in (self.results / folder).rglob(pattern)}

    def profiles(self, pattern):
        return [pprof.read(path) for path in self.results.glob(pattern)]

    def assert_whole(self, profiles, frames):
        stacks = Stacks.from_profiles(profiles)
        self.assertTrue(stacks.where(lambda stack: stack.is_whole(frames)), stacks)

    def test_the_new_program_takes_over(self):
        for name, program in zip(("old", "new"), self.programs):
            self.assert_running(name)
            self.assertEqual(self.state(name)["Program"], program)
        self.assert_whole(self.profiles("after/profiles/cpu-*"), SECOND)

    def test_windows_and_snapshots_stay_and_are_read_whole(self):
        for pattern in "cpu-*", "snapshot-*":
            before = self.files("before", pattern)
            self.assertTrue(before)
            self.assertLessEqual(before.items(), self.files("after", pattern).items())
        self.assertEqual(Stacks.parse(self.read("read.folded")).total,
                         sum(window.total() for window in self.profiles("before/profiles/cpu-*")))

    def test_the_configuration_stays_and_applies(self):
        self.assertEqual(self.files("after", "*.conf"), self.files("before", "*.conf"))
        self.assertEqual({sample.labels.get("edited")
                          for window in self.profiles("after/profiles/cpu-*")
                          for sample in window.samples if sample.labels["process"] == "second"},
                         {"yes"})

    def test_uploads_go_on_from_the_cursor_so_each_window_arrives_once(self):
        def done(name):
            return int(self.read(name).splitlines()[1].removeprefix("done "))
        self.assertGreater(done("cursor"), 0)
        self.assertLess(done("cursor"), done("after/profiles/.upload-cursor"))
        arrived = collections.Counter(upload.time for upload in self.profiles("uploads/*.pb.gz"))
        old = [window.time for window in self.profiles("before/profiles/cpu-*") if window.samples]
        self.assertGreater(max(old), done("cursor"))  # so some were left to the new daemon
        self.assertEqual({arrived[time] for time in old}, {1})

    def test_the_rpm_enables_and_starts_the_unit_which_profiles(self):
        self.assert_running("rpm-installed")
        self.assert_whole(self.profiles("rpm-kept/profiles/cpu-*"), FIRST)

    def test_a_later_rpm_restarts_it_and_keeps_an_edited_configuration(self):
        self.assert_running("rpm-upgraded")
        self.assertNotEqual(self.state("rpm-upgraded")["MainPID"],
                            self.state("rpm-installed")["MainPID"])
        self.assertIn("edited=yes", self.read("rpm-kept/configuration/pilotlight.conf"))
        self.assertIn("# later", self.read("rpm-kept/configuration/pilotlight.conf.rpmnew"))

    def test_erasing_the_rpm_stops_it_and_leaves_only_settings_and_profiles(self):
        self.assertEqual(self.state("rpm-erased")["ActiveState"], "inactive")
        self.assertRegex(self.read("left"), r"(?s)pilotlight\.conf\.rpmsave.*/cpu-")
        self.assertNotRegex(self.read("left"), r"(?m)^/(usr|etc/systemd)")
