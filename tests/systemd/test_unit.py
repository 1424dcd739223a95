"""The Debian package, installed and run under systemd in a guest that has no network."""

import os
import pathlib
import re
import shutil
import tempfile
import unittest

import pprof
from guest import TIMEOUT
from harness import BUILD, ROOT, output_of
from stacks import Stacks
from system import depends_of, run_under_systemd, system_with
from workloads import FIRST, named


def make_upgrade(package, folder, path):
    """The same package, as a later version."""
    output_of("dpkg-deb", "--raw-extract", package, folder)
    control = folder / "DEBIAN/control"
    control.write_text(re.sub(r"(?m)^Version: .*", r"\g<0>+later", control.read_text()))
    output_of("dpkg-deb", "-Znone", "--build", folder, path)


class Package(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.package = output_of("make", "-s", "deb", cwd=ROOT, timeout=TIMEOUT).split()[-1]
        cls.results = BUILD / "guests/out"
        with tempfile.TemporaryDirectory() as folder:
            payload = pathlib.Path(folder)
            shutil.copy(cls.package, payload / "pilotlight.deb")
            make_upgrade(cls.package, payload / "upgrade", payload / "upgrade.deb")
            run_under_systemd(system_with(depends_of(cls.package)), os.environ.get("KERNEL", "6.1"),
                              pathlib.Path(__file__).with_name("guest.sh"),
                              [*payload.glob("*.deb"), *map(named, (None, "first", "second"))],
                              cls.results, "purged")

    def read(self, name):
        return (self.results / name).read_text()

    def state(self, name):
        return dict(line.split("=") for line in self.read(name).splitlines())

    def assert_state(self, name, **expected):
        state = self.state(name)
        self.assertEqual({key: state[key] for key in expected}, expected, self.read("journal"))

    def profiles(self, pattern="windows/cpu-*"):
        return [pprof.read(path) for path in sorted(self.results.glob(pattern))]

    def labels(self, process):
        return [sample.labels for profile in self.profiles() for sample in profile.samples
                if sample.labels["process"] == process]

    def assert_sees_through_the_sandbox(self, pattern):
        """It hides neither another user's deleted program, nor the kernel's names."""
        stacks = Stacks.from_profiles(self.profiles(pattern))
        self.assertTrue(stacks.of("first").where(lambda stack: stack.is_whole(FIRST)), stacks)
        self.assertTrue(stacks.of("dd").where(lambda stack: "read_zero" in stack.kernel), stacks)

    def test_lintian_finds_nothing(self):
        self.assertEqual(output_of("lintian", "--fail-on", "error,warning", self.package,
                                   timeout=TIMEOUT), "")

    def test_installing_enables_it_and_waits_until_it_is_ready(self):
        self.assert_state("installed", ActiveState="active", UnitFileState="enabled",
                          Type="notify", WatchdogUSec="1min")
        self.assertRegex(self.read("journal"), r"(?m)^profiling at 19 Hz")
        self.assertEqual(self.read("verify"), "")

    def test_it_writes_windows(self):
        self.assert_sees_through_the_sandbox("windows/cpu-*")

    def test_a_signal_to_the_whole_unit_takes_a_snapshot_and_ends_no_helper(self):
        self.assert_sees_through_the_sandbox("signalled.pb.gz")
        self.assertNotIn("helper died", self.read("warnings"))

    def test_the_command_takes_a_snapshot(self):
        self.assert_sees_through_the_sandbox("asked.pb.gz")

    def test_the_installed_program_records(self):
        stacks = Stacks.from_profiles(self.profiles("record.pb.gz"))
        in_spin = stacks.through(FIRST[-1])
        self.assertTrue(in_spin, stacks)
        self.assertFalse(in_spin.where(lambda stack: not stack.is_whole(FIRST)), stacks)

    def test_sandbox_is_tight(self):
        exposure = re.search(r"Overall exposure.*: ([\d.]+)", self.read("security"))
        self.assertLessEqual(float(exposure[1]), 4.0, self.read("security"))
        self.assertRegex(self.read("processes"), r"pl-lists\nUid:\s65534.*\nCapEff:\s0+\n")
        self.assertEqual(self.read("readable"), "")

    def test_samples_have_their_unit_and_service(self):
        for process, *expected in (("first", "old@1.service", "old"),
                                   ("second", "new.service", "new"),
                                   ("dd", "zeros.service", "zeros")):
            self.assertEqual({(labels.get("unit"), labels["service_name"])
                              for labels in self.labels(process)}, {tuple(expected)})

    def test_excluded_unit_has_no_sample_across_restarts(self):
        self.assertEqual(self.read("secret"), "0\n0\n")
        self.assertEqual(self.labels("named"), [])

    def test_bad_file_fails_the_reload(self):
        self.assertEqual(self.read("bad-reload"), "1\n")
        self.assertIn("test.conf:1: unknown key", self.read("warnings"))

    def test_reload_applies_what_it_can_in_the_same_process(self):
        self.assertEqual(self.state("reloaded"), self.state("installed"))
        self.assertIn(("reloaded", None), {(sample.labels.get("zone"), sample.labels.get("edited"))
                                           for profile in self.profiles()
                                           for sample in profile.samples})
        self.assertIn("frequency has changed", self.read("warnings"))

    def test_upgrade_runs_the_new_program_and_keeps_settings_and_profiles(self):
        self.assertRegex(self.read("version"), r"\+later$")
        self.assert_state("upgraded", ActiveState="active", UnitFileState="enabled", NRestarts="0")
        self.assertEqual(self.read("executable"), "/usr/bin/pilotlight\n")  # not "(deleted)"
        self.assertEqual({(labels.get("zone"), labels.get("edited"))
                          for labels in self.labels("second")}, {("reloaded", "yes")})
        self.assertTrue(self.labels("first"))  # which ran only before

    def test_it_uploads_and_listens(self):
        self.assertIn("POST /windows", self.read("uploads"))
        self.assertRegex(self.read("health"), "^HTTP/1.. 200")
        for name in "pl-upload", "pl-listen":
            self.assertRegex(self.read("serving"), name + r"\nUid:\s65534.*\nCapEff:\s0+\n")

    def test_it_stops_cleanly(self):
        self.assert_state("stopped", ActiveState="inactive", NRestarts="0", Result="success")

    def test_watchdog_restarts_it_when_it_hangs(self):
        self.assertIn("Failed with result 'watchdog'", self.read("journal"))
        self.assertNotIn(self.state("revived")["MainPID"], ("0", self.state("watched")["MainPID"]))

    def test_removing_stops_it_and_keeps_settings_and_profiles(self):
        self.assert_state("removed", ActiveState="inactive", MainPID="0")
        self.assertRegex(self.read("kept"), r"(?s)\npilotlight\.conf\n.*\ncpu-")

    def test_purging_leaves_nothing(self):
        self.assertEqual(self.read("purged"), "")
