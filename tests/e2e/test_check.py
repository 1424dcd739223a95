"""Surveying a host: `check --format json`, and CPUs whose numbers have gaps."""

import json
import os
import pathlib
import re

import harness
from workloads import FIRST, named

POSSIBLE = pathlib.Path("/sys/devices/system/cpu/possible")


class Json(harness.TestCase):
    def test_it_holds_what_the_text_does(self):
        (self.folder / 'a"b\udcff').mkdir()
        target = self.start(self.copy(named(), 'a"b\udcff/app'), 0, "wait")
        target.wait_for("ready")
        command = "check", "-p", target.pid, *harness.NO_DEBUG_FILES
        lines = re.findall(r"(?m)^(ok|warning|FAILED) +([^:\n]*)", self.pilotlight(*command).stdout)
        result = self.pilotlight(*command, "--format", "json")
        survey = json.loads(result.stdout)
        (process,) = survey["processes"]
        self.assertEqual([(check["status"], check["subject"])
                          for check in survey["checks"] + process["checks"]], lines)
        self.assertIn(("ok", f'{self.folder}/a"b?/app'), lines)
        self.assertEqual((result.returncode, survey["ok"], survey["host"], survey["kernel"],
                          process["pid"]),
                         (0, True, os.uname().nodename, os.uname().release, target.pid))

    def test_failure_is_json_too_and_has_its_remedy(self):
        result = self.pilotlight("check", "--format", "json",
                                 prefix=["setpriv", "--bounding-set=-all"])
        survey = json.loads(result.stdout)
        self.assertEqual((result.returncode, survey["ok"]), (1, False))
        self.assertRegex(str([check["detail"] for check in survey["checks"]
                              if check["status"] == "failed"]), "root|CAP_")
        self.assert_refused(self.pilotlight("check", "--format", "xml"), 2, "text or json")


class Cpus(harness.TestCase):
    def test_cpu_whose_number_is_above_the_count_of_cpus_is_sampled(self):
        cpu, last = max(os.sched_getaffinity(0)), re.findall(r"\d+", POSSIBLE.read_text())[-1]
        (self.folder / "possible").write_text(f"{cpu}-{last}\n")
        recording = self.record("--", named("first"), 200, prefix=[
            "taskset", "--cpu-list", cpu, "unshare", "--mount", "sh", "-c",
            'mount --bind possible "$0" && exec "$@"', POSSIBLE])
        self.assert_chains(recording.stacks, FIRST)
