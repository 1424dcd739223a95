"""Processes, files and mappings that come, change and go. Nothing here is given time to warm up."""

import os
import signal

import harness
from harness import PID_NAMESPACE
from stacks import MAIN, THREAD, chain
from workloads import (FIRST, OUTER, REPORT_CPU, SECOND, await_cpu, cpu_seconds_reported,
                       in_plugin, life, named, plugin, run_to_end)


class ShortLives(harness.TestCase):
    def check_script(self, script, *arguments):
        recording = self.record("--", "bash", "-c", f"{script}\n{REPORT_CPU}", *arguments)
        used = cpu_seconds_reported(recording.stdout)
        self.assertAlmostEqual(recording.cpu_seconds, used, delta=0.1 * used)
        self.assertGreater(recording.stats["deferred"], 0)
        return recording.stacks.where(lambda stack: stack.process != "bash")

    def assert_whole(self, stacks, milliseconds):
        """Judged by the time that the hot function ran, so that unnamed samples count against."""
        self.assert_chains(stacks, OUTER, share=0.98, at_least=0.9 * milliseconds)
        self.assert_share(stacks, lambda stack: not stack.reason, 0.98)

    def test_500_runs_of_a_20_ms_program(self):
        self.assert_whole(self.check_script(
            'half() { for _ in {1..250}; do "$0" 20; done; }; half & half; wait', named()), 10000)

    def test_50_new_programs_run_once_each(self):
        copies = [self.copy(named(), f"new{number}") for number in range(50)]
        for number, path in enumerate(copies):
            with path.open("ab") as file:
                file.write(bytes([number]))
        self.assert_whole(self.check_script('for new; do "$new" 20; done', "-", *copies), 1000)

    def test_programs_deleted_as_soon_as_they_end(self):
        stacks = self.check_script(
            'for n in {1..20}; do cp "$0" gone$n; ./gone$n 50; rm gone$n; done', named())
        self.assert_chains(stacks.where(lambda stack: stack.process.startswith("gone")), OUTER,
                           share=0.9, at_least=700)

    def test_fork_without_exec(self):
        self.assert_chains(self.record("--", life(), "forking", 10).stacks.of("life"),
                           chain(MAIN, "forking in_child spin"), at_least=400)

    def test_300_libraries_loaded_one_after_another(self):
        copies = [self.copy(plugin("first"), f"lib{number}.so") for number in range(300)]
        recording = self.record("--", life(), "loading", 4, *copies)
        self.assert_chains(recording.stacks.of("life"), in_plugin("loading", "first"), share=0.98,
                           at_least=1000)
        self.assert_mostly_complete(recording, 0.98)


class Identity(harness.TestCase):
    """Built without PIE, the programs have the same addresses, so stale state would give names."""

    def test_exec_from_a_thread(self):
        stacks = self.record("--", life("-no-pie"), "exec_from_thread", 300,
                             named("second", "-no-pie")).stacks
        self.assert_chains(stacks.of("life"), chain(MAIN, "exec_from_thread spin"), at_least=200)
        self.assert_chains(stacks.of("second"), SECOND, at_least=200)
        self.assertEqual(stacks.of("life").through("second_spin").total, 0)
        self.assertEqual(stacks.of("second").through("spin").total, 0)

    def test_pid_reuse(self):
        both = [named("first", "-no-pie"), named("second", "-no-pie")]
        stacks = self.record("--", life(), "reusing_pid", 60, *both * 4,
                             prefix=PID_NAMESPACE).stacks
        self.assert_chains(stacks.of("first"), FIRST, at_least=180)
        self.assert_chains(stacks.of("second"), SECOND, at_least=180)
        self.assertEqual(stacks.of("first").through("second_spin").total, 0)
        self.assertEqual(stacks.of("second").through("first_spin").total, 0)

    def test_program_overwritten_in_place_between_runs(self):
        stacks = self.record(
            "--", "sh", "-c", 'cp "$0" same; ./same 500; cp "$1" same; ./same 500',
            named("first", "-no-pie"), named("second", "-no-pie")).stacks.of("same")
        # The first one's names may have gone with its contents, but must not be the second one's.
        self.assert_none_false(stacks, [FIRST, SECOND])
        self.assert_chains(stacks.through("second_spin"), SECOND, at_least=400)
        self.assertLess(stacks.through("second_spin").total, 0.6 * stacks.total)

    def test_program_overwritten_with_its_size_and_time_kept(self):
        for name in "first", "second":
            (self.folder / f"{name}.bytes").write_bytes(
                named(name).read_bytes().ljust(1 << 16, b"\0"))
            (self.folder / name).symlink_to("same")
        stacks = self.record("--", "sh", "-ec", "for name in first second; do cp $name.bytes same; "
                             "chmod +x same; touch -d @1000 same; ./$name 200; done").stacks
        self.assert_chains(stacks.of("second"), SECOND)

    def test_programs_with_the_same_addresses_share_a_cpu_but_no_rules(self):
        stacks = self.record("--", "taskset", "-c", min(os.sched_getaffinity(0)), "sh", "-c",
                             'for each in "$0" "$1" "$0"; do "$each" 200 & done; wait',
                             named("first", "-no-pie"), named("second", "-no-pie")).stacks
        self.assert_chains(stacks.of("first"), FIRST)
        self.assert_chains(stacks.of("second"), SECOND)

    def test_dlclose_then_dlopen_at_the_same_address(self):
        stacks = self.record("--", life(), "swapping", 500, plugin("first"),
                             plugin("second")).stacks.of("life")
        # What the kernel walked with the old mapping, before it heard of the new, is marked.
        self.assert_chains(stacks, in_plugin("swapping", "first"), in_plugin("swapping", "second"),
                           share=0.8, at_least=300)
        self.assertAlmostEqual(stacks.through("second_spin").total / stacks.total, 1 / 3, delta=0.1)

    def test_code_generated_where_a_library_was_comes_to_be_walked_in_the_kernel(self):
        recording = self.record("--", life(), "generating", 1500, plugin("first"), frequency=499)
        self.assert_chains(recording.stacks, chain(MAIN, "generating [jit] spin"))
        self.assertLess(recording.stats["deferred"], recording.stats["samples"] / 2)

    def test_memfd_program(self):
        stacks = self.record("--", life(), "from_memfd", 300, named("first")).stacks
        self.assert_chains(stacks.where(lambda stack: stack.process != "life"), FIRST, at_least=200)


class EitherOrder(harness.TestCase):
    """Cases that the profiler must learn of from records if it came first, and else from /proc."""

    def check(self, command, *chains, before=None):
        with self.subTest("the profiler starts first"):
            recorder = self.start_record("--", *command())
            recorder.wait_for("ready")
            if before:
                before()
            recorder.proceed()
            self.assert_chains(recorder.result().stacks, *chains, at_least=200)

        with self.subTest("the process starts first"):
            process = self.start(*command())
            process.wait_for("ready")
            if before:
                before()
            recording = self.record_during(lambda: run_to_end(process), "-p", process.pid)
            self.assert_chains(recording.stacks, *chains, at_least=200)

    def test_deleted_program(self):
        self.check(lambda: [self.copy(named("first")), 300, "wait"], FIRST,
                   before=(self.folder / "first").unlink)

    def test_replaced_program(self):
        self.check(lambda: [self.copy(named("first")), 300, "wait"], FIRST,
                   before=lambda: self.copy(named("second")).rename(self.folder / "first"))

    def test_first_thread_has_exited(self):
        self.check(lambda: [life(), "first_thread_exits", 300, plugin("first")],
                   chain(THREAD, "survivor spin"),
                   chain(THREAD, "survivor use_first plugin_run first_outer first_spin"))

    def test_text_remapped_to_anonymous_memory(self):
        self.check(lambda: [life(), "remapping", 300, plugin("first")],
                   in_plugin("remapping", "first"))

    def test_text_that_is_executable_before_it_has_been_copied(self):
        self.check(lambda: [life(), "remapping", 300, plugin("first"), "slowly"],
                   in_plugin("remapping", "first"))

    def test_60000_mappings(self):
        self.check(lambda: [life(), "many_mappings", 300, plugin("first")],
                   in_plugin("many_mappings", "first"))

    def in_container(self, setup):
        """Runs `first` from a mount of its own, at a path where the host has another program."""
        for name in ("lower", "root"):
            (self.folder / name).mkdir(exist_ok=True)
        self.copy(named("first"), "lower/program")
        self.copy(named("second"), "root/program")
        return [*PID_NAMESPACE, "sh", "-ec", f"{setup}; exec root/program 300 wait"]

    def test_mount_and_pid_namespaces(self):
        self.check(lambda: self.in_container("mount -t tmpfs none root; cp lower/program root"),
                   FIRST)

    def test_overlayfs(self):
        self.check(lambda: self.in_container(
            "mkdir -p rw; mount -t tmpfs none rw; mkdir rw/upper rw/work; "
            "mount -t overlay -o lowerdir=lower,upperdir=rw/upper,workdir=rw/work none root"),
            FIRST)


class Gaps(harness.TestCase):
    def swap_unseen(self, milliseconds, *options):
        """Returns a process that has swapped libraries, and its recorder, which is stopped."""
        process = self.start("sh", "-c", 'read _; exec "$@"', "-", life(), "swapping_after_flood",
                             milliseconds, plugin("first"), plugin("second"))
        recorder = self.start_record("-p", process.pid, *options, "--", "sh", "-c",
                                     "echo started; read _")
        recorder.wait_for("started")
        process.proceed()
        process.wait_for("before the flood")
        recorder.send_signal(signal.SIGSTOP)
        process.proceed()
        process.wait_for("after the flood")
        return process, recorder

    def test_library_swapped_unseen_by_a_process_that_then_ends_is_never_misnamed(self):
        process, recorder = self.swap_unseen(300)
        run_to_end(process)
        recorder.send_signal(signal.SIGCONT)
        recorder.proceed()

        stacks = recorder.result().stacks.of("life")
        self.assertAlmostEqual(stacks.through("first_spin").total, 300, delta=100, msg=stacks)
        self.assertGreater(stacks.reasons().get("mappings unknown", 0), 200, stacks)

    def test_library_swapped_while_records_were_being_lost(self):
        process, recorder = self.swap_unseen(1000)
        recorder.send_signal(signal.SIGCONT)
        run_to_end(process)
        recorder.proceed()
        recording = recorder.result()

        self.assertGreater(recording.stats["lost_records"], 0)
        self.assert_chains(recording.stacks.of("life"), in_plugin("swapping_after_flood", "first"),
                           in_plugin("swapping_after_flood", "second"), share=0.8, at_least=600)

    def test_bystander_of_a_loss_keeps_its_names(self):
        bystander = self.start(named("first"), 600000)
        await_cpu(bystander, 0.02)
        process, recorder = self.swap_unseen(300, "-p", bystander.pid)
        await_cpu(bystander, 0.3)
        recorder.send_signal(signal.SIGCONT)
        await_cpu(bystander, 0.3)
        run_to_end(process)  # the kernel tells of a loss only with that CPU's next record
        recorder.proceed()
        recording = recorder.result()

        self.assertGreater(recording.stats["lost_records"], 0)
        self.assert_share(recording.stacks.of("first"), lambda stack: stack.is_whole(FIRST), 0.99)

    def test_program_that_came_and_went_unseen_is_counted_and_never_misnamed(self):
        path = self.copy(named("first"))
        process = self.start("sh", "-c", 'read _; "$0" 100; mv "$1" "$0"', path,
                             self.copy(named("second")))
        recorder = self.start_record("-p", process.pid, "--", "sh", "-c", "echo started; read _")
        recorder.wait_for("started")
        recorder.send_signal(signal.SIGSTOP)
        run_to_end(process)
        recorder.send_signal(signal.SIGCONT)
        recorder.proceed()

        stacks = recorder.result().stacks.of("first")
        self.assert_share(stacks, lambda stack: stack.reason == "file gone" or
                          stack.is_whole(FIRST), 0.9)
        self.assertEqual(stacks.through("second_spin").total, 0, stacks)
