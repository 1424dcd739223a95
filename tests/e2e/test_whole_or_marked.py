"""A stack is called complete only if it ends at a root, and no frame can be missing on the way."""

import harness
from harness import PILOTLIGHT, PROGRAMS, built, output_of, program, wait_until
from stacks import MAIN, Stacks, chain, fits
from workloads import await_cpu, named

GAP = "[missing frames]"
WITHOUT_CGROUPS = ["unshare", "--mount", "sh", "-c", 'umount -alt cgroup2 && exec "$@"', "-"]


def misleading():
    return program("misleading.c", "misleading.S")


class MisleadingCase(harness.TestCase):
    def stacks_of(self, scenario, *options):
        return self.record(*options, "--", misleading(), scenario, 400).stacks.of("misleading")


class Roots(MisleadingCase):
    def test_a_zero_that_wrong_cfi_finds_is_no_root(self):
        for scenario in "wrong_cfi", "wrong_cfi_in_thread", "wrong_cfi_in_fiber":
            with self.subTest(scenario):
                self.assert_share(self.stacks_of(scenario).through("spin"),
                                  lambda stack: stack.reason == "bad frame" and
                                  stack.user == ["with_wrong_cfi", "spin"], 1)

    def test_the_zero_at_the_top_of_a_fiber_is_a_root(self):
        stacks = self.stacks_of("hand_made_fiber").through("spin")
        self.assert_chains(stacks, chain("fiber_main spin"))

    def test_stacks_are_true_while_an_exception_enters_its_handler(self):
        calls = ["main", "catches", "guards", "raises"]
        for flags in [], ["-static"], ["-fno-omit-frame-pointer"]:
            with self.subTest(flags):
                stacks = self.record("--", program("throwing.cc", *flags, compiler="g++"), 400,
                                     frequency=9973).stacks.of("throwing")
                raising = stacks.through("_Unwind_RaiseException")
                self.assert_share(raising, lambda stack: stack.complete, 0.8)
                self.assert_share(raising.where(lambda stack: stack.complete), lambda stack:
                                  stack.user[0] == "_start" and stack.user[3:7] == calls, 1)


class FramePointers(MisleadingCase):
    def watch(self, process, samples, *options):
        """Its stacks, until so many were not `deferred`. How many were depends on the load."""
        daemon = self.start_daemon("-p", process.pid, "--interval", "100ms", *options)

        def walked_in_kernel():
            stats = daemon.stats
            return stats["complete"] + sum(stats["incomplete"].values()) - stats["deferred"]
        wait_until(lambda: walked_in_kernel() > samples, "samples that are walked in the kernel")
        stacks = Stacks.from_profiles(daemon.stop())
        self.deferred = daemon.stats["deferred"]
        process.end()
        return stacks

    def assert_whole_once_known(self, scenario, leaf, callees):
        """Generated code is not at hand for a process's first samples, so those may be marked."""
        stacks = self.watch(self.start(misleading(), scenario, 600000), 300).through(leaf)
        self.assertLessEqual(stacks.where(lambda stack: stack.reason).total, self.deferred, stacks)
        self.assert_share(stacks.where(lambda stack: not stack.reason),
                          lambda stack: stack.is_whole(chain(MAIN, scenario, callees)), 0.99)

    def test_callers_without_one_are_a_marker_also_in_a_capture(self):
        stacks = self.stacks_of("frameless_callers", "-o", "perf.data").through("spin")
        replayed = Stacks.parse(output_of(PILOTLIGHT, "report", self.folder / "perf.data",
                                          *harness.NO_DEBUG_FILES, "--format", "folded", "-o", "-"))
        marked = chain(MAIN, "frameless_callers", [GAP], "[jit] spin")
        for each in stacks, replayed.through("spin"):
            self.assert_share(each, lambda stack: stack.reason == "frames missing" and
                              fits(stack.user, marked), 1)

    def test_a_leaf_without_one_keeps_its_caller(self):
        self.assert_whole_once_known("frameless_leaf", "[jit]", "[jit] [jit]")

    def test_a_return_address_left_over_in_a_frame_is_no_gap(self):
        self.assert_whole_once_known("leftover_in_frame", "spin", "[jit] [jit] spin")

    def steady(self, *command):
        """The stacks in generated code, of a runtime that has warmed up and is not read."""
        process = self.start(*command)
        await_cpu(process, 0.5)
        stacks = self.watch(process, 1200, "--runtimes", "none")
        return stacks.where(lambda stack: stack.ends_with(["[jit]"]))

    def assert_complete_once_known(self, stacks):
        self.assertGreater(stacks.where(lambda stack: stack.complete).total,
                           max(0.95 * (stacks.total - self.deferred), 750), stacks)

    def java(self, *options):
        classes = built("classes", [PROGRAMS / "Hot.java"],
                        lambda path: ["javac", "-d", path, "Hot.java"])
        return self.steady("java", "-XX:-Inline", *options, "-cp", classes, "Hot", 100000)

    def test_java_is_whole_with_them(self):
        self.assert_complete_once_known(self.java("-XX:+PreserveFramePointer"))

    def test_java_is_marked_without_them(self):
        # Its first compiler leaves the register alone, so every step passes the other checks.
        # A sample outside spin() may be whole, so with long turns there are next to none.
        stacks = self.java("-XX:TieredStopAtLevel=1", "-Dturns=20000000")
        self.assert_share(stacks, lambda stack: stack.reason, 0.99)

    def test_node_is_whole(self):
        script = "const f = n => n < 2 ? n : f(n - 1) + f(n - 2); for (;;) f(25)"
        self.assert_complete_once_known(self.steady("node", "-e", script))


class Services(harness.TestCase):
    def test_a_process_in_exec_or_exit_is_not_the_kernel(self):
        script = 'for _ in {1..150}; do "$0" 0; done'
        recording = self.record("--", "bash", "-c", script, named(), frequency=9973,
                                prefix=WITHOUT_CGROUPS)
        self.assertGreater(recording.stats["kernel_only"], 50)
        services = {sample.labels["service_name"] for sample in recording.profile.samples}
        self.assertIn("named", services)
        self.assertNotIn("kernel", services)

    def test_a_deleted_program_has_its_own_path(self):
        path = self.copy(named())
        recording = self.record("--", "sh", "-c", 'exec 3< "$0"; rm "$0"; exec /proc/self/fd/3 200',
                                path)
        self.assertEqual({sample.labels["executable"] for sample in recording.profile.samples
                          if sample.frames[-1].name == "spin"}, {str(path)})

    def test_check_explains_a_host_without_cgroup_v2(self):
        self.assertRegex(output_of(PILOTLIGHT, "check"), r"(?m)^ok +cgroups$")
        self.assertRegex(output_of(*WITHOUT_CGROUPS, PILOTLIGHT, "check"),
                         r"warning cgroups: no cgroup v2 .* no unit, container or pod.*; mount one")
