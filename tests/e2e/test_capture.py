"""`record -o FILE.data`: perf can read it, and a replay gives what the live run gave."""

import collections
import csv
import itertools
import pathlib
import signal

import perf
import workloads
from harness import NO_DEBUG_FILES, PILOTLIGHT, PROGRAMS, output_of, program, wait_until
from stacks import Stacks

KALLSYMS = pathlib.Path("/proc/kallsyms")
HOT_SCRIPT = ("function hot(n) { let s = 0; while (n--) s += n % 7; return s }"
              "for (let i = 0; i < 2000; i++) hot(1e5)")


def lasting(stacks):
    """Without what lies within another test's BPF program, which may go before it is named."""
    counts = collections.Counter()
    for stack in stacks:
        kernel = itertools.takewhile(lambda name: "bpf_trace_run" not in name, stack.kernel)
        counts[stack.process, stack.reason, tuple(stack.user), tuple(kernel)] += stack.count
    return counts


def outside_bpf(sample):
    """Its frames from the root, up to a tracepoint's BPF program, which to perf is a module."""
    return itertools.takewhile(lambda frame: "bpf_trace_run" not in frame.name,
                               reversed(sample.frames))


class Captures(perf.PerfCase):
    def capture(self, *options):
        """The live recording, once its replay has been found to be the same."""
        live = self.record("-o", "capture.data", *options)
        replayed = self.report("capture.data", "--format", "folded", *NO_DEBUG_FILES)
        self.assertEqual(replayed.returncode, 0, replayed.stderr)
        self.assertEqual(lasting(Stacks.parse(replayed.stdout)), lasting(live.stacks))
        self.assertGreater(live.stacks.total, 100)
        return live

    def test_perf_reads_it_with_names(self):
        live = self.capture("--", workloads.named(), 300)
        path = self.folder / "capture.data"
        self.assertEqual(path.stat().st_mode & 0o777, 0o600)
        theirs = perf.script(path, env=self.env)
        self.assertEqual(len(theirs), live.stacks.total)
        for our, their in zip(perf.listed(path), theirs):
            self.assertEqual(our[:5], their[:5])
            self.assertEqual(len(our.frames), len(their.frames))
            self.assertTrue(all(map(perf.is_same_frame, outside_bpf(our), outside_bpf(their))),
                            (our, their))
        names = [[frame.name for frame in sample.frames] for sample in theirs]
        self.assertEqual(sum("spin outer main" in " ".join(each) for each in names),
                         live.stacks.through("spin").total)
        self.assertNotIn("[unknown]", {frame.name for sample in theirs for frame in sample.frames
                                       if frame.module == "[kernel.kallsyms]"})
        self.assertRegex(output_of("perf", "report", "--stdio", "-i", path, env=self.env),
                         r"named +named +\[\.\] spin")
        build_id = output_of("readelf", "-n", workloads.named()).split("Build ID: ")[1].split()[0]
        self.assertIn(build_id, output_of("perf", "buildid-list", "-i", path, env=self.env))

    def test_bpf_programs_keep_their_names_when_they_are_gone(self):
        def start(name):
            process = self.start_in(cgroup, self.copy(program("in_bpf.c"), name), 600000, name)
            workloads.await_cpu(process, 0.1)
            return process

        def replace_the_first():
            workloads.await_cpu(first, 0.2)
            first.end()
            wait_until(lambda: "_first\t[bpf]" not in KALLSYMS.read_text(), "its unloading")
            start("second").end()  # in its place, as a rule

        cgroup = self.make_cgroup()
        first = start("first")
        self.record_during(replace_the_first, "-o", "capture.data", "--cgroup", cgroup)
        start("third").send_signal(signal.SIGSTOP)
        path = self.folder / "capture.data"
        for samples in perf.listed(path), perf.script(path, env=self.env):
            perf.assert_in_own_bpf_programs(self, samples, "first", "second")

    def test_a_build_replays_the_same(self):
        live = self.capture("--", "sh", "-c", 'for f in named frames demo life; do '
                            'gcc -O1 -D_GNU_SOURCE -c "$0/$f.c" & done; wait', PROGRAMS)
        self.assertGreater(live.stacks.of("cc1").total, 50)
        rows = list(csv.DictReader(
            self.report("capture.data", "--list-processes", "--format", "csv").stdout.splitlines()))
        self.assertCountEqual([row["process"] for row in rows], ["sh"] + 4 * ["gcc", "cc1", "as"])
        self.assertTrue(all(row["start"] < row["exit"] for row in rows), rows)

    def test_code_that_takes_the_place_of_other_code_replays_the_same(self):
        self.capture("--", workloads.life(), "swapping", 100, workloads.plugin("first"),
                     workloads.plugin("second"))

    def test_incomplete_stacks_keep_their_reasons(self):
        misleading = program("misleading.c", "misleading.S")
        self.assertTrue(self.capture("--", misleading, "wrong_cfi", 200).stacks.reasons())

    def test_generated_code_replays_with_its_names(self):
        live = self.capture("--runtimes", "none", "--", "node", "--perf-prof", "-e", HOT_SCRIPT)
        self.assertTrue(live.stacks.where(lambda stack: "hot [eval]" in ";".join(stack.user)))

    def test_it_holds_nothing_of_other_processes_nor_of_any_stack(self):
        process = self.start(workloads.named("first"), 200, "wait", env={"SECRET": "hunter2" * 9})
        process.wait_for("ready")

        def work():
            output_of(self.copy(workloads.named("second"), "bystander"), 50)
            workloads.run_to_end(process)
        live = self.record_during(work, "-p", process.pid, "-o", "capture.data")
        self.assertEqual(lasting(self.folded("capture.data", *NO_DEBUG_FILES)),
                         lasting(live.stacks))
        self.assertGreater(live.stats["deferred"], 0)
        data = (self.folder / "capture.data").read_bytes()
        self.assertNotIn(b"bystander", data)
        self.assertNotIn(b"hunter2", data)
        self.assertLess(max(size for _, _, size in perf.records(data)), 1024)
        table = self.table("capture.data")
        self.assertEqual(table["duration"], self.table(live.path)["duration"] + 1)

    def test_the_pipe_form_is_not_disturbed_by_the_commands_output(self):
        record = '"$0" record -F 997 --format perf -o - -- sh -c "echo hello; $1 200" | '
        result = self.shell(record + '"$0" report - --format folded', workloads.named())
        self.assertIn("hello", result.stderr)
        self.assert_chains(Stacks.parse(result.stdout), workloads.OUTER)
        result = self.shell(record + "perf script -i -", workloads.named())
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertGreater(result.stdout.count(" outer+0x"), 100)

    def test_a_killed_recorder_leaves_a_capture_with_names_and_times(self):
        path = self.folder / "capture.data"
        recorder = self.start_record("-o", path, "--", workloads.named(), 100_000)
        wait_until(lambda: path.exists() and path.stat().st_size > 30_000, "some samples")
        recorder.end()
        self.assertEqual(recorder.returncode, -signal.SIGKILL)
        self.assert_chains(self.folded(path, warning=r"at offset \d+"), workloads.OUTER)
        self.assertNotIn("wall clock", self.report(path, "--samples").stderr)

    def test_a_failure_to_write_ends_the_recording_and_spares_the_other_outputs(self):
        process = self.start(workloads.named(), 100_000)
        recorder = self.launch(type(process), ["prlimit", "--fsize=40000", PILOTLIGHT, "record",
                                               "-F", 997, "-p", process.pid, "-o", "capture.data",
                                               "-o", "live.folded"])
        recorder.finish(1)
        self.assertEqual(recorder.log.count("cannot write capture.data: File too large"), 1)
        self.assertIn("spin", (self.folder / "live.folded").read_text())
        self.assertGreater(self.folded("capture.data", warning="at offset").total, 50)

    def test_a_recording_that_cannot_start_leaves_an_earlier_capture(self):
        path = self.folder / "capture.data"
        path.write_text("earlier")
        result = self.pilotlight("record", "-o", path, "--", "true",
                                 prefix=["setpriv", "--bounding-set=-all"])
        self.assertEqual((result.returncode, path.read_text()), (125, "earlier"))
        self.assert_refused(self.pilotlight("record", "-o", "a.data", "-o", "b.data", "--", "true"),
                            2, "only one")
