"""Only what was asked for is sampled. `first` is always wanted, and `second` never."""

import harness
from harness import PID_NAMESPACE
from workloads import FIRST, OUTER, in_plugin, life, named, plugin, run_to_end

WHEN_TOLD = "sh", "-c", 'echo ready; read _; "$0" 200 & "$0" 200; wait'


class Scopes(harness.TestCase):
    def waiting(self, name, cgroup=None):
        """A process that will spin when told to."""
        command = named(name), 300, "wait"
        process = self.start_in(cgroup, *command) if cgroup else self.start(*command)
        process.wait_for("ready")
        return process

    def assert_only_first(self, stacks, at_least=200):
        self.assert_chains(stacks.of("first"), FIRST, at_least=at_least)
        self.assertEqual(stacks.of("second").total + stacks.through("second_spin").total, 0, stacks)

    def test_command_and_its_descendants(self):
        self.start(named("second"), 60000)
        stacks = self.record("--", "sh", "-c", '("$0" 150; true) & "$0" 150; wait',
                             named("first")).stacks
        self.assert_only_first(stacks)

    def test_several_pids(self):
        first, second, third = map(self.waiting, ("first", "second", None))
        stacks = self.record_during(lambda: run_to_end(first, second, third),
                                    "-p", f"{first.pid},{third.pid}").stacks
        self.assert_only_first(stacks)
        self.assert_chains(stacks.of("named"), OUTER, at_least=200)

    def test_pid_includes_children_born_later(self):
        parent, second = self.start(*WHEN_TOLD, named("first")), self.waiting("second")
        self.assert_only_first(
            self.record_during(lambda: run_to_end(parent, second), "-p", parent.pid).stacks, 300)

    def test_pid_includes_descendants_born_earlier(self):
        parent = self.start("sh", "-c", '("$0" 300 wait; true); true', named("first"))
        parent.wait_for("ready")
        self.assert_only_first(
            self.record_during(lambda: run_to_end(parent), "-p", parent.pid).stacks)

    def test_command_beside_another_scope_only_sets_the_duration(self):
        first = self.start(named("first"), 60000)
        self.assert_only_first(
            self.record("-p", first.pid, "--", named("second"), 400).stacks, at_least=50)

    def test_cgroup_and_those_below_it(self):
        wanted, other = self.make_cgroup(), self.make_cgroup()
        processes = [self.waiting("first", wanted), self.waiting("first", self.make_cgroup(wanted)),
                     self.waiting("second", other)]
        self.assert_only_first(
            self.record_during(lambda: run_to_end(*processes), "--cgroup", wanted).stacks, 450)

    def test_scopes_add_up(self):
        cgroup = self.make_cgroup()
        processes = [self.waiting("first"), self.waiting("first", cgroup), self.waiting("second")]
        self.assert_only_first(self.record_during(
            lambda: run_to_end(*processes), "-p", processes[0].pid, "--cgroup", cgroup).stacks, 450)

    def test_exclusion_beats_a_scope(self):
        wanted = self.make_cgroup()
        excluded = self.make_cgroup(wanted)
        processes = [self.waiting("first", wanted), self.waiting("second", excluded)]
        self.assert_only_first(self.record_during(
            lambda: run_to_end(*processes), "--cgroup", wanted, "-p", processes[1].pid,
            "--exclude-cgroup", excluded).stacks)

    def test_all_means_the_profilers_pid_namespace_and_those_below(self):
        self.start(named("second"), 60000)
        recording = self.record(
            "-a", "--", "sh", "-c", '"$0" 200; unshare --pid --fork "$1" 200', named("first"),
            named(), prefix=PID_NAMESPACE)
        self.assert_only_first(recording.stacks, at_least=150)
        self.assert_chains(recording.stacks.of("named"), OUTER, at_least=150)
        self.assertIn("namespace", recording.stderr)
        self.assertLess(max(sample.labels["pid"] for sample in recording.profile.samples), 100)

    def test_no_scope_means_all_and_idle_time_is_left_out(self):
        prefix = [*PID_NAMESPACE, "sh", "-c", '"$0" 60000 & exec "$@"', named("first")]
        stacks = self.record("-d", "500ms", prefix=prefix).stacks
        self.assert_only_first(stacks, at_least=50)
        self.assertEqual(stacks.where(lambda stack: "swapper" in stack.process).total, 0)


class Filters(harness.TestCase):
    def test_comm_keeps_matching_processes_and_counts_the_rest(self):
        recording = self.record("--comm", "fi*t", "--", "sh", "-c", '"$0" 200; "$1" 200',
                                named("first"), named("second"))
        self.assertEqual({stack.process for stack in recording.stacks}, {"first"})
        self.assert_chains(recording.stacks, FIRST, at_least=150)
        self.assertGreater(recording.stats["filtered"], 150)

    def test_module_keeps_stacks_that_pass_through_it(self):
        command = life(), "loading", 200, plugin("first"), plugin("second")
        recording = self.record("--module", "libfirst.so", "--", *command)
        self.assert_chains(recording.stacks, in_plugin("loading", "first"), at_least=150)
        self.assertEqual(recording.stacks.through("second_spin").total, 0)
        self.assertGreater(recording.stats["filtered"], 150)

        through_caller = self.record("--module", "life", "--", *command).stacks
        self.assertGreater(through_caller.through("second_spin").total, 150)
