"""Only a sample, or a program's first run, has a process's files opened."""

import pathlib
import signal

import harness
from workloads import FIRST, named, plugin

RUNS = 60


class Doorbell(harness.TestCase):
    def modules_after(self, script):
        """At 1 Hz, about one such run in a thousand is sampled."""
        command = "sh", "-c", f"for n in $(seq {RUNS}); do {script}; done; echo ran; read _"
        cgroup = self.make_cgroup()
        daemon = self.start_daemon("--cgroup", cgroup, "--interval", "200ms", frequency=1)
        self.start_in(cgroup, *command).wait_for("ran")
        daemon.await_windows(2)
        daemon.stop()
        return daemon.stats["modules"]

    def test_libraries_of_runs_that_are_not_sampled_are_left_alone(self):
        for number in range(1, RUNS + 1):
            self.copy(plugin("first"), f"lib{number}.so")
        self.assertLess(self.modules_after("LD_PRELOAD=./lib$n.so /bin/true"), RUNS / 2)

    def test_a_new_program_is_opened_before_any_sample(self):
        for number in range(1, RUNS + 1):
            self.copy(pathlib.Path("/bin/true"), f"true{number}")
        self.assertGreater(self.modules_after("./true$n"), RUNS)

    def test_program_that_has_ended_is_found_through_its_parent_in_a_container(self):
        (self.folder / "root").mkdir()
        script = ('mount -t tmpfs none root; cp "$0" root; echo ready; read _; root/first 100; '
                  'echo ended; read _')
        shell = self.start("unshare", "--mount", "sh", "-ec", script, named("first"))
        shell.wait_for("ready")
        recorder = self.start_record("-p", shell.pid, "--", "sh", "-c", "echo started; read _")
        recorder.wait_for("started")
        recorder.send_signal(signal.SIGSTOP)
        shell.proceed()
        shell.wait_for("ended")
        recorder.send_signal(signal.SIGCONT)
        recorder.proceed()
        self.assert_chains(recorder.result().stacks.of("first"), FIRST, at_least=20)
