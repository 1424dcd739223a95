"""The frames of Debian's Java, and their way to every output."""

import os
import pathlib
import re
import shutil
import signal
import types

import harness
from harness import PID_NAMESPACE, output_of, run
from java_checks import JavaChecks, classes, not_inlined
from workloads import await_cpu

USERS = 54331, 54332


class Java(JavaChecks, harness.TestCase):
    version = property(lambda _: re.search(r"\d+", output_of("java", "--version"))[0])

    def java(self):
        return "java"

    def start_as(self, user, *arguments):
        """In a container's pid namespace. Returns the process, and the VM's pid."""
        if not (self.folder / "classes").exists():
            shutil.copytree(classes(), self.folder / "classes")
        target = self.start(*PID_NAMESPACE, "setpriv", f"--reuid={user}", f"--regid={user}",
                            "--clear-groups", "java", "-XX:-UsePerfData", *not_inlined("spin"),
                            "-cp", "classes", "Chains", *arguments)
        target.wait_for("at-start")
        return target, int(output_of("pgrep", "--parent", target.pid))

    def test_each_user_has_a_confined_reader_and_a_stopped_vm_is_still_read(self):
        targets = [self.start_as(user, 100_000, "at-start", "lambda") for user in USERS]
        pids = [pid for _, pid in targets]
        recorder = self.start_record("-p", pids[0], "-p", pids[1], "--", "sh", "-c",
                                     "echo started; read _")
        recorder.wait_for("started")

        def readers():
            found = run("pgrep", "--parent", recorder.pid, "--exact", "pl-reader").stdout.split()
            statuses = [pathlib.Path(f"/proc/{pid}/status").read_text() for pid in found]
            return len(found) == 2 and all("Seccomp:\t2" in each for each in statuses) and statuses

        for target, _ in targets:
            target.proceed()
        for status in harness.wait_until(readers, "two confined readers"):
            self.assertRegex(status, r"(?s)\nUid:\t65534\t.*\nCapEff:\t0+\n")
        for pid in pids:
            await_cpu(types.SimpleNamespace(pid=pid), 0.3)
            os.kill(pid, signal.SIGSTOP)
        recorder.proceed()
        recording = recorder.result()
        self.assertEqual({sample.labels["pid"] for sample in recording.profile.samples
                          if any(frame.name == "Chains.spin" for frame in sample.frames)},
                         set(pids))

        def report(*options):
            return output_of(harness.PILOTLIGHT, "report", recording.path, *options)
        self.assertRegex(report("--format", "folded", "--frames", "managed"),
                         r"(?m)^java;Chains\.main;Chains\.run;Chains\.once;Chains\.lambda;")
        self.assertRegex(report("--by", "line"), r"Chains\.java:\d+ +Chains\.spin")
        self.assertIn(">Java<", report("--format", "svg"))
