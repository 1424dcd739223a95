"""`report` on real recordings by perf."""

import csv
import datetime
import os
import pathlib
import random
import re
import shutil
import signal
import struct

import perf
import workloads
from harness import PATIENCE, PILOTLIGHT, PROGRAMS, output_of, program, wait_until
from stacks import Stacks

DWARF = ["--call-graph", "dwarf"]
SAMPLE, COMPRESSED, COMPRESSED2 = 9, 81, 83
AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]


def two_programs():
    return ["sh", "-c", '"$0" 150 & "$1" 250; wait', workloads.named("first"),
            workloads.named("second")]


def with_frame_pointers():
    return program("named.c", "-fno-omit-frame-pointer", "-mno-omit-leaf-frame-pointer")


def in_kernel(frames):
    return [frame for frame in frames if frame.module == "[kernel.kallsyms]"]


def is_in_bpf(our, their):
    """In a program that another test has on a tracepoint. To perf, that is not the kernel."""
    return any(re.match(r"bpf_prog_|\[unknown", frame.module)
               for frame in their.frames[:len(in_kernel(our.frames))])


def is_in_exec(our, frames):
    """Past the end of the old program. The kernel's own chain may stop short of saying so."""
    names = [frame.name for frame in frames]
    return "load_elf_binary" in names or (our.frames == in_kernel(our.frames) and
                                          any(name.endswith("execve") for name in names))


class AgainstPerfScript(perf.PerfCase):
    def check(self, path, *options, event="cpu-clock", at_least=200, walked=False):
        """Each sample has all of perf's frames. One that we walked may have more, up to a root."""
        theirs = perf.script(path, event, self.env)
        ours = perf.listed(path, *options, env=self.env)
        self.assertGreaterEqual(len(theirs), at_least)
        self.assertEqual([sample.clock for sample in ours], [sample.clock for sample in theirs])
        ours.sort(key=lambda sample: sample[:5])
        self.assertEqual([sample[:5] for sample in ours], [sample[:5] for sample in theirs])

        doubtful, astray = [], []
        for our, their in zip(ours, theirs):
            if is_in_bpf(our, their):
                astray.append((our, their))
                continue
            # What follows an address outside all code is not a stack, and in the midst of exec
            # perf still uses the mappings of the program that has gone.
            modules = [frame.module for frame in their.frames]
            frames = their.frames[:[*modules, "[unknown]"].index("[unknown]")]
            if is_in_exec(our, frames):
                our, frames = our._replace(frames=in_kernel(our.frames)), in_kernel(frames)
            rest = iter(our.frames)
            if not all(any(perf.is_same_frame(each, frame) for each in rest) for frame in frames):
                # Now and then perf's own walk goes astray, and ends short of the root that ours
                # reaches. The frames that were sampled, and not walked, must agree even so.
                sampled = len(in_kernel(frames)) + 1
                self.assertTrue(
                    walked and not our.reason and not perf.is_same_frame(our.frames[-1], frames[-1])
                    and all(map(perf.is_same_frame, our.frames[:sampled], frames[:sampled])),
                    f"\n{our}\n{their}")
                astray.append((our, their))
            if len(our.frames) > len(frames) and (our.reason or not walked):
                doubtful.append((our, their))
        self.assertLessEqual(len(doubtful), 0.05 * len(ours) if walked else 0, doubtful[:1])
        self.assertLessEqual(len(astray), 0.02 * len(ours), astray[:1])
        return ours

    def test_samples_without_stacks(self):
        path = self.perf_record("--", *two_programs())
        self.check(path)
        stacks = self.folded(path).of("second")
        self.assertEqual(stacks.reasons(), {"no call chain": stacks.total})
        self.assertGreater(stacks.through("second_spin").total, 100)

    def test_frame_pointer_chains(self):
        path = self.perf_record("-g", "--", with_frame_pointers(), 300)
        self.check(path)
        stacks = self.folded(path).through("spin")
        self.assert_share(stacks, lambda stack: "main" in stack.user, 0.99)
        self.assertEqual(list(stacks.reasons()), ["frame pointers end"])

    def test_a_frame_pointer_chain_that_reaches_its_root_is_complete(self):
        source = self.folder / "spin.go"
        source.write_text("package main\nvar n int\n"
                          "func main() { for i := 0; i < 5e8; i++ { n += i } }\n")
        output_of("go", "build", "-o", self.folder / "spin", source)
        stacks = self.folded(self.perf_record("-g", "--", self.folder / "spin"))
        self.assert_share(stacks.through("main.main"),
                          lambda stack: stack.complete and stack.user[0] == "runtime.goexit", 0.9,
                          at_least=20)

    def test_stack_copies_in_every_container(self):
        for options, pipe in ([], False), (["-z"], False), ([], True), (["-z"], True):
            with self.subTest(options=options, pipe=pipe):
                path = self.perf_record(*DWARF, *options, "--", *two_programs(), pipe=pipe)
                self.check(path, walked=True)
                self.assert_chains(self.folded(path), workloads.FIRST, workloads.SECOND)

    def test_each_of_two_events(self):
        # Without exec, after which perf may find a stray word among the parent's mappings.
        path = self.perf_record("-g", "--", workloads.life(), "forking", 6,
                                events=["cpu-clock", "page-faults/period=1/"])
        self.check(path)
        self.check(path, "--event", "page-faults", event="page-faults/period=1/", at_least=100)
        self.assertEqual(self.table(path, "--event", "page-faults")["unit"], "count")
        self.assertRegex(self.report(path).stderr, "showing cpu-clock; --event .* page-faults")
        self.assert_refused(self.report(path, "--event", "cycles"), 1,
                            "no event 'cycles', only cpu-clock, page-faults")

    def test_samples_weigh_what_their_periods_say(self):
        path = self.perf_record("--", "perl", "-e", "$a = 'x' x 2e8", events=["page-faults"])
        periods = [sample.period for sample in perf.script(path, "page-faults", self.env)]
        self.assertGreater(len(set(periods)), 1)
        table = self.table(path)
        self.assertEqual((table["type"], table["total"], table["samples"]),
                         ("page-faults", sum(periods), len(periods)))

    def test_a_forking_build(self):
        (self.folder / "Makefile").write_text(
            f"VPATH = {PROGRAMS}\nCFLAGS = -O1 -D_GNU_SOURCE\n"
            "all: named.o sort.o demo.o life.o stages.o calls.o counted.o generated.o\n")
        path = self.perf_record("--call-graph", "dwarf,16384", "-F", 1999, "-m", "16M", "--",
                                "make", "-sj2")
        samples = self.check(path, at_least=100, walked=True)
        self.assertGreaterEqual(len({sample.pid for sample in samples}), 8)

    def test_every_field_that_a_sample_can_have_here(self):
        # A bare -I adds vector registers if the CPU's counters have them, and no clock does.
        path = self.perf_record(*DWARF, "-d", "--phys-data", "--data-page-size", "--code-page-size",
                                "--sample-cpu", "--sample-identifier", "-R", "-W", "-Iax,sp", "-s",
                                "--all-cgroups", "--buildid-mmap", "--switch-events",
                                "--", workloads.named(), 200, events=["{cpu-clock,task-clock}:S"])
        self.assert_chains(self.folded(path), workloads.OUTER)

    def test_samples_without_times(self):
        path = self.perf_record(*DWARF, "--per-thread", "--no-timestamp", "--", workloads.named(),
                                200)
        self.assert_chains(self.folded(path), workloads.OUTER)

    def test_a_process_that_was_already_running(self):
        process = self.start(workloads.named(), 100_000, "wait")
        process.wait_for("ready")
        process.proceed()
        path = self.perf_record(*DWARF, "-p", process.pid, "--", "sh", "-c",
                                f"t=$(awk '{{print $14 + $15 + 30}}' /proc/{process.pid}/stat); "
                                f"until [ $(awk '{{print $14 + $15}}' /proc/{process.pid}/stat) "
                                "-ge $t ]; do sleep 0.05; done")
        self.check(path, walked=True)
        self.assert_chains(self.folded(path).of("named"), workloads.OUTER)


class Streams(perf.PerfCase):
    def test_a_live_pipe(self):
        result = self.shell('perf record -q -e cpu-clock -F 997 --call-graph dwarf -o - "$1" 200 |'
                            '"$0" report - --format folded', workloads.named())
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assert_chains(Stacks.parse(result.stdout), workloads.OUTER)

    def test_ctrl_c_ends_perf_and_the_report_is_still_made(self):
        pipeline = self.start("bash", "-c", 'perf record -q -e cpu-clock -m 8 -o - sh -c "$1" |'
                              '"$0" report - --format folded -o - -o done.folded', PILOTLIGHT,
                              f"{workloads.named()} 400; echo ready >&2; sleep 100", env=self.env)
        pipeline.wait_for("ready")
        os.killpg(pipeline.pid, signal.SIGINT)
        pipeline.wait(PATIENCE)
        self.assertEqual((self.folder / "done.folded").read_text(), pipeline.output)
        self.assertGreater(Stacks.parse(pipeline.output).through("spin").total, 100)

    def test_the_file_form_through_a_pipe_and_through_gzip(self):
        path = self.perf_record(*DWARF, "--", workloads.named(), 100)
        expected = self.report(path, "--format", "folded").stdout
        for line in ('cat "$1" | "$0" report -', '"$0" report - < "$1"',
                     'gzip -1 < "$1" | "$0" report -'):
            self.assertEqual(self.shell(line + " --format folded", path).stdout, expected, line)

    def test_newer_and_unknown_records(self):
        path = self.perf_record(*DWARF, "-z", "--", workloads.named(), 100, pipe=True)
        data = path.read_bytes()
        newer = bytearray(data[:16])
        for offset, kind, size in perf.records(data):
            record = data[offset:offset + size]
            if kind != COMPRESSED:
                newer += record + struct.pack("<IHH", 200, 0, 13) + b"later"
            for start in range(8, size if kind == COMPRESSED else 0, 1001):
                piece = record[start:start + 1001]
                padding = bytes(-len(piece) % 8)
                newer += struct.pack("<IHHQ", COMPRESSED2, 0, 16 + len(piece + padding), len(piece))
                newer += piece + padding
        (self.folder / "newer.data").write_bytes(newer)
        self.assertGreater(self.folded(path).total, 50)
        self.assertEqual(self.folded("newer.data"), self.folded(path))

    def test_lost_records_are_reported(self):
        path = self.perf_record(*DWARF, "-m", "8", "--", "sh", "-c",
                                'kill -STOP $PPID; "$0" 100; kill -CONT $PPID; "$0" 200',
                                workloads.named())
        stacks = self.folded(path, warning=r"\d+ samples or other records were lost")
        self.assertEqual(stacks.total, len(perf.script(path, env=self.env)))


class OtherHosts(perf.PerfCase):
    def record_a_copy(self, *options, **more):
        self.program = self.copy(workloads.named("first"), "server")
        return self.perf_record(*DWARF, *options, "--", self.program, 150, **more)

    def replace_program(self):
        shutil.copy(workloads.named("second"), self.folder / "new")
        os.rename(self.folder / "new", self.program)

    def make_root(self):
        root = self.folder / "root"
        for path in self.program, *re.findall(r"/\S+", output_of("ldd", self.program)):
            path = pathlib.Path(path).resolve()
            (root / path.parent.relative_to("/")).mkdir(parents=True, exist_ok=True)
            shutil.copy(path, root / path.relative_to("/"))
        return root

    def assert_unnamed(self, stacks):
        self.assert_share(stacks, lambda stack: stack.reason == "file gone" and
                          stack.user[0].startswith("server+0x"), 0.8)

    def test_a_user_without_privileges_can_read_a_recording(self):
        path = self.record_a_copy()
        path.chmod(0o644)
        result = self.shell(f'{" ".join(AS_NOBODY)} "$1" report "$2" --format folded',
                            self.copy(PILOTLIGHT), path)
        self.assert_chains(Stacks.parse(result.stdout), workloads.FIRST)

    def test_another_build_at_the_same_path_gives_no_names(self):
        for options in [], ["--buildid-mmap"]:
            path = self.record_a_copy("--no-buildid-cache", *options)
            self.program.write_bytes(workloads.named("second").read_bytes())
            self.assert_unnamed(self.folded(path, warning="server is another build here"))

    def test_without_build_ids_only_the_very_file_is_trusted(self):
        path = self.record_a_copy(pipe=True)
        root = self.make_root()
        self.replace_program()
        self.assert_unnamed(self.folded(path, warning="server has no recorded build ID"))
        self.assert_chains(self.folded(path, "--root", root), workloads.FIRST)

    def test_a_root_is_checked_too(self):
        path = self.record_a_copy("--no-buildid-cache")
        root = self.make_root()
        self.program.unlink()
        self.assert_unnamed(self.folded(path, warning="server cannot be read here"))
        self.assert_chains(self.folded(path, "--root", root), workloads.FIRST)
        shutil.copy(workloads.named("second"), root / self.program.relative_to("/"))
        self.assert_unnamed(self.folded(path, "--root", root, warning="another build"))

    def test_files_are_found_by_build_id_in_perfs_cache_or_a_copy_of_it(self):
        path = self.record_a_copy()
        self.replace_program()
        self.assert_chains(self.folded(path), workloads.FIRST)
        os.rename(self.folder / "home/.debug", self.folder / "archive")
        self.assert_chains(self.folded(path, "--debug-dir", "archive"), workloads.FIRST)

    def test_debug_files_are_found_under_the_root(self):
        path = self.record_a_copy("--no-buildid-cache")
        root = self.make_root()
        inside = root / self.program.relative_to("/")
        output_of("objcopy", "--only-keep-debug", inside, f"{inside}.debug")
        output_of("objcopy", "--strip-all", f"--add-gnu-debuglink={inside}.debug", inside)
        self.assert_chains(self.folded(path, "--root", root), workloads.FIRST)

    def test_another_kernel_gets_only_its_own_names(self):
        path = self.perf_record("-g", "--no-buildid-cache", "--", "dd", "if=/dev/zero",
                                "of=/dev/null", "bs=64", "count=500000")
        expected = self.folded(path)
        self.assertTrue(expected.where(lambda stack: "vfs_read" in stack.kernel))
        own = bytes.fromhex(output_of("perf", "buildid-list", "-k", env=self.env).strip())
        path.write_bytes(path.read_bytes().replace(own, bytes(reversed(own))))
        stacks = self.folded(path, warning="kernel code has no names")
        self.assertEqual({name for stack in stacks for name in stack.kernel}, {"[kernel]"})

        # From another boot, in which the kernel lay elsewhere.
        (self.folder / "root/proc").mkdir(parents=True)
        (self.folder / "root/usr").symlink_to("/usr")
        (self.folder / "root/proc/kallsyms").write_text("".join(
            f"{(int(line[:16], 16) + 0x600000) % 2**64:016x}{line[16:]}\n"
            for line in pathlib.Path("/proc/kallsyms").read_text().splitlines()))
        stacks = self.folded(path, "--root", "root", warning="cannot be read here")
        self.assertEqual(*(sorted(stack.kernel for stack in each for _ in range(stack.count))
                           for each in (stacks, expected)))

    def test_bpf_program_loaded_during_the_recording_keeps_its_name(self):
        path = self.perf_record("--", "sh", "-c", 'echo | "$0" 100 first; echo | "$1" 100 second',
                                *(self.copy(program("in_bpf.c"), name)
                                  for name in ("first", "second")), pipe=True)
        perf.assert_in_own_bpf_programs(self, perf.listed(path), "first", "second")

    def test_bpf_program_loaded_before_the_recording_keeps_its_name(self):
        process = self.start(self.copy(program("in_bpf.c"), "third"), 600000, "third")
        workloads.await_cpu(process, 0.1)
        path = self.perf_record("-p", process.pid, "--", "sleep", 0.5, with_bpf=True)
        process.end()
        perf.assert_in_own_bpf_programs(self, perf.listed(path), "third")

    def test_generated_code_is_named_by_this_hosts_map_or_by_the_roots(self):
        path = self.perf_record("-g", "--", "node", "--perf-basic-prof", "-e",
                                "function hot(n) { let s = 0; while (n--) s += n % 7; return s }"
                                "for (let i = 0; i < 2000; i++) hot(1e5)")
        listed = pathlib.Path(f"/tmp/perf-{perf.listed(path)[0].pid}.map")
        self.addCleanup(listed.unlink)

        def hot(*options):
            return self.report(path, "--format", "folded", *options).stdout.count("hot [eval]")
        self.assertGreater(hot(), 0)
        host = struct.pack("<I", 64) + os.uname().nodename.encode().ljust(64, b"\0")
        path.write_bytes(path.read_bytes().replace(host, host[:4] + b"elsewhere".ljust(64, b"\0")))
        self.assertEqual(hot(), 0)
        (self.folder / "root/tmp").mkdir(parents=True)
        shutil.copy(listed, self.folder / "root/tmp")
        self.assertGreater(hot("--root", "root"), 0)


class Slices(perf.PerfCase):
    def setUp(self):
        super().setUp()
        self.before = datetime.datetime.now(datetime.timezone.utc)
        self.path = self.perf_record("-k", "monotonic", "--sample-cpu", "--", *two_programs())
        self.rows = self.listing("--samples")

    def listing(self, *options):
        result = self.report(self.path, "--format", "csv", *options)
        self.assertEqual((result.returncode, self.complaints(result)), (0, ""))
        return list(csv.DictReader(result.stdout.splitlines()))

    def test_times_are_wall_times_and_a_range_cuts_at_the_sample(self):
        start = datetime.datetime.fromisoformat(self.rows[0]["time"])
        self.assertTrue(self.before <= start <= datetime.datetime.now(datetime.timezone.utc))
        first, last = self.rows[50]["time"], self.rows[150]["time"]
        inside = [row for row in self.rows if first <= row["time"] < last]
        self.assertEqual(self.listing("--samples", "--from", first, "--to", last), inside)
        table = self.table(self.path, "--from", first, "--to", last)
        self.assertEqual(table["samples"], len(inside))
        span = datetime.datetime.fromisoformat(last) - datetime.datetime.fromisoformat(first)
        self.assertEqual(table["duration"], span // datetime.timedelta(microseconds=1) * 1000)
        self.assert_refused(self.report(self.path, "--to", "2001-01-01"), 1, "the input runs from")

    def test_each_step_holds_the_samples_of_its_time(self):
        rows = self.table(self.path, "--step", "100ms", "--by", "process")["rows"]
        self.assertGreater(len({row["time"] for row in rows}), 2)
        self.assertEqual(sum(row["self_samples"] for row in rows), len(self.rows))
        for row in rows:
            self.assertEqual(row["self_samples"], sum(
                sample["time"][:21] == row["time"][:21] and sample["process"] == row["process"]
                for sample in self.rows))

    def test_filters_and_tables_by_thread_and_cpu(self):
        row = self.rows[len(self.rows) // 2]
        for option, key in ("--pid", "pid"), ("--tid", "tid"), ("--cpu", "cpu"), \
                ("--comm", "process"):
            expected = [each for each in self.rows if each[key] == row[key]]
            self.assertEqual(self.listing("--samples", option, row[key]), expected)
            self.assertEqual(self.table(self.path, option, row[key])["samples"], len(expected))
        self.assertEqual(self.listing("--samples", "--cpu", "9000,0-8191"), self.rows)
        self.assertEqual(self.listing("--samples", "--limit", 3), self.rows[:3])

        for by, key in ("thread", "tid"), ("cpu", "cpu"):
            table = self.table(self.path, "--by", by)
            self.assertEqual(sum(each["total"] for each in table["rows"]
                                 if each[key] == int(row[key])),
                             sum(int(each["period"]) for each in self.rows
                                 if each[key] == row[key]))
            for each in table["rows"]:
                self.assertAlmostEqual(each["cpus"], each["total"] / table["duration"], 2)

    def test_processes_are_listed_with_their_starts_and_exits(self):
        shell, *children = self.listing("--list-processes")
        self.assertEqual(shell["process"], "sh")
        self.assertCountEqual([child["process"] for child in children], ["first", "second"])
        for child in children:
            times = [row["time"] for row in self.rows if row["pid"] == child["pid"]]
            self.assertEqual((child["parent"], int(child["samples"])), (shell["pid"], len(times)))
            self.assertTrue(shell["start"] <= child["start"] <= times[0])
            self.assertTrue(times[-5] <= child["exit"] <= shell["exit"])
        self.assertEqual(self.listing("--list-processes", "--comm", children[0]["process"]),
                         children[:1])

    def test_wrong_use(self):
        (self.folder / "text").write_text("a;b 1\n")
        self.assert_refused(self.report("text", "--samples"), 1, "text: it is not perf.data")
        self.assert_refused(self.report(self.path, "--samples", "-o", "x.svg"), 2, "text, csv or")
        self.assert_refused(self.report(self.path, "--samples", "--list-processes"), 2, "only one")
        for option in ("--tid", "--cpu", "--service", "--module", "--focus", "--ignore"):
            self.assert_refused(self.report(self.path, "--list-processes", option, 1), 2,
                                "no filter but --pid")
        self.assert_refused(self.report(self.path, "--cpu", "3-1"), 2, "0-3")
        self.assert_refused(self.report(self.path, "--root", "nowhere"), 2, "a folder")
        self.assert_refused(self.report(self.path, "-o", "x.data"), 2, "only 'record'")


class BadInput(perf.PerfCase):
    def test_a_recording_cut_short_or_damaged_gives_what_it_holds(self):
        # perf writes each CPU's records in turn, so mappings on another could lie beyond the cut.
        cpus = os.sched_getaffinity(0)
        self.addCleanup(os.sched_setaffinity, 0, cpus)
        os.sched_setaffinity(0, [min(cpus)])
        for pipe in False, True:
            path = self.perf_record(*DWARF, "--", workloads.named(), 200, pipe=pipe)
            data = path.read_bytes()
            offset = [offset for offset, kind, _ in perf.records(data) if kind == SAMPLE][120]
            for fault, bad in (("cut short", data[:offset + 100]),
                               ("damaged", data[:offset] + bytes(8) + data[offset + 8:])):
                path.write_bytes(bad)
                stacks = self.folded(path, warning=f"{fault} at offset {offset};")
                self.assertEqual(stacks.total, 120)
                self.assertGreater(stacks.where(lambda s: s.is_whole(workloads.OUTER)).total, 50)

    def test_a_recording_whose_perf_was_killed(self):
        path = self.folder / "killed.data"
        recorder = self.start("perf", "record", "-e", "cpu-clock", "-F", 997, *DWARF, "-o", path,
                              workloads.named(), 100_000, env=self.env)
        wait_until(lambda: path.exists() and path.stat().st_size > 1_500_000, "some samples")
        recorder.end()
        stacks = self.folded(path, warning=r"(never finished, and ends|cut short) at offset \d+")
        self.assert_chains(stacks, workloads.OUTER)

    def test_what_cannot_be_read_is_refused_with_its_cause(self):
        data = self.perf_record("--", "true").read_bytes()
        for bad, cause in ((data[7::-1] + data[8:], "big-endian byte order"),
                           (b"PERFFILE" + data[8:], "version 1"),
                           (data[:60], "ends within its header"),
                           (data[:8] + struct.pack("<Q", 16), "no event that takes samples"),
                           (data[:16] + bytes(8) + data[24:], "header is damaged"),
                           (data[:32] + struct.pack("<Q", 2**62) + data[40:], "header")):
            (self.folder / "bad.data").write_bytes(bad)
            self.assert_refused(self.report("bad.data"), 1, f"bad.data: .*{cause}")

    def test_the_folder_of_a_threaded_recording_is_refused_with_its_cause(self):
        folder = self.perf_record("--threads", "--", "true")
        for path in (folder, folder / "data"):
            self.assert_refused(self.report(path), 1, "perf record --threads")

    def test_no_damage_crashes_it(self):
        chance = random.Random(6)
        for options, pipe in (["--call-graph", "dwarf,64"], False), (["-g"], True):
            data = self.perf_record(*options, "--", workloads.named(), 20, pipe=pipe).read_bytes()
            for _ in range(15):
                bad = bytearray(data)
                for _ in range(chance.choice([3, 30])):
                    bad[chance.randrange(16, len(bad))] = chance.choice([0, 1, 0x7f, 0xff])
                (self.folder / "bad.data").write_bytes(bad)
                result = self.report("bad.data", "--step", "10ms")
                self.assertIn(result.returncode, (0, 1), result.stderr)
                self.assertTrue(result.stdout or result.stderr)
