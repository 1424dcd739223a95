"""`record` and `check` as a person meets them: files, statuses, messages and bad input."""

import contextlib
import os
import pty
import re
import signal
import subprocess
import time

import harness
import pprof
from harness import PID_NAMESPACE, PILOTLIGHT, output_of, words
from stacks import Stacks
from workloads import OUTER, await_cpu, named

UNPRIVILEGED = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]
WITHOUT_BTF = ["unshare", "--mount", "sh", "-ec",
               'mount -t tmpfs none /sys/kernel/btf; exec "$@"', "-"]


class Output(harness.TestCase):
    def test_default_is_profile_pb_gz_at_99_hz(self):
        before = time.time_ns()
        result = self.pilotlight("record", "-g", "--", named(), 300)
        self.assertEqual((result.returncode, result.stdout), (0, ""), result.stderr)
        self.assertEqual(os.listdir(self.folder), ["profile.pb.gz"])
        profile = pprof.read(self.folder / "profile.pb.gz")
        self.assertEqual(profile.types, [("samples", "count"), ("cpu", "nanoseconds")])
        self.assertAlmostEqual(profile.period, 1e9 / 99, delta=1)
        self.assertEqual(profile.total("cpu"), profile.total() * profile.period)
        self.assertLessEqual(before, profile.time)
        self.assertGreater(profile.duration, 0.3e9)
        self.assertLessEqual(profile.time + profile.duration, time.time_ns())

    def test_earlier_profile_is_kept_as_old(self):
        (self.folder / "profile.pb.gz").write_text("earlier")
        (self.folder / "profile.old.pb.gz").write_text("earliest")
        self.assertEqual(self.pilotlight("record", "--", named(), 100).returncode, 0)
        self.assertEqual((self.folder / "profile.old.pb.gz").read_text(), "earlier")
        self.assertGreater(pprof.read(self.folder / "profile.pb.gz").total(), 0)

    def test_failed_run_leaves_the_earlier_profile_alone(self):
        (self.folder / "profile.pb.gz").write_text("earlier")
        self.assertEqual(self.pilotlight("record", "--", "./missing").returncode, 127)
        self.assertEqual(os.listdir(self.folder), ["profile.pb.gz"])
        self.assertEqual((self.folder / "profile.pb.gz").read_text(), "earlier")

    def test_standard_output_gets_the_profile_alone(self):
        result = self.pilotlight("record", "-F", 997, "--format", "folded", "-o", "-", "--",
                                 named(), 200)
        self.assert_chains(Stacks.parse(result.stdout), OUTER)

    def test_pprof_has_the_build_id_and_addresses_in_the_file(self):
        path = named(None, "-Wl,--build-id=0x0123456789abcdef")
        start, size = next([int(field, 16) for field in line.split()[:2]]
                           for line in output_of("nm", "-S", path).splitlines()
                           if line.endswith(" spin"))
        profile = self.record("--", path, 200).profile
        self.assert_chains(Stacks.from_profiles([profile]), OUTER)
        for frame in (f for sample in profile.samples for f in sample.frames if f.name == "spin"):
            self.assertEqual(frame.mapping.file, str(path))
            self.assertEqual(frame.mapping.build_id, "0123456789abcdef")
            self.assertIn(frame.address, range(start, start + size))

    def test_odd_process_name_stays_one_valid_field(self):
        path = self.copy(named(), os.fsdecode(b"a;b c\n\xff"))
        self.assert_chains(self.record("--", path, 200).stacks, OUTER)

    def test_summary_has_the_share_complete_the_top_function_and_the_file(self):
        recording = self.record("--", named(), 300)
        for pattern in (rf"\b{recording.stats['samples']} samples", r"%.* complete", r"\bspin\b",
                        r"run1\.pb\.gz", "pprof|pilotlight report"):
            self.assertRegex(recording.stderr, pattern)
        self.assertNotRegex(recording.stderr, "[\r\x1b]")

    def test_progress_shows_on_a_terminal(self):
        target = self.start(named(), 60000)
        terminal, other_end = pty.openpty()
        self.addCleanup(os.close, terminal)
        shown = b""
        with subprocess.Popen(words(PILOTLIGHT, "record", "-p", target.pid, "-d", "1500ms"),
                              stdin=other_end, stdout=other_end, stderr=other_end, cwd=self.folder,
                              env=os.environ | {"TERM": "xterm"}) as recorder:
            os.close(other_end)
            with contextlib.suppress(OSError):  # how a terminal says that its last user has gone
                while data := os.read(terminal, 4096):
                    shown += data
        self.assertEqual(recorder.returncode, 0, shown)
        self.assertRegex(shown, rb"\r[^\n]*\d+ samples[^\n]*\r[^\n]")  # a line, then overwritten
        self.assertIn(b"profile.pb.gz", shown)


class Ending(harness.TestCase):
    def test_status_is_the_commands(self):
        self.record("--", "sh", "-c", "exit 42", status=42)
        self.record("--", "sh", "-c", "kill -TERM $$", status=128 + signal.SIGTERM)

    def test_command_that_cannot_be_run(self):
        (self.folder / "text").touch()
        self.assert_refused(self.pilotlight("record", "--", "./missing"), 127, "missing")
        self.assert_refused(self.pilotlight("record", "--", "./text"), 126, "text")

    def test_command_keeps_its_streams_and_inherits_nothing_else(self):
        probe = "sh", "-c", "cat; grep -E 'Sig(Blk|Ign)' /proc/self/status; ls /proc/self/fd"
        self.assertEqual(self.pilotlight("record", "--", *probe, input="typed\n").stdout,
                         output_of(*probe, input="typed\n"))

    def test_duration_ends_the_recording(self):
        target = self.start(named(), 60000)
        profile = self.record("-p", target.pid, "-d", "400ms").profile
        self.assertGreaterEqual(profile.duration, 0.39e9)
        self.assertLess(profile.duration, 3e9)
        self.assertIsNone(target.poll())

    def test_duration_does_not_kill_the_command(self):
        recorder = self.start_record("-d", "200ms", "--", "sh", "-c",
                                     '"$0" 50 wait && echo survived', named())
        recorder.wait_for(" samples")  # the summary
        recorder.proceed()
        self.assertFalse(recorder.result().stacks.through("spin"))
        self.assertIn("survived", recorder.output)

    def test_interrupt_writes_what_there_is(self):
        target = self.start(named(), 60000)
        for number in (signal.SIGINT, signal.SIGTERM):
            with self.subTest(number.name):
                recorder = self.start_record("-p", target.pid)
                recorder.wait_for("profiling")
                await_cpu(target, 0.2)
                recorder.send_signal(number)
                self.assert_chains(recorder.result().stacks, OUTER)

    def test_ctrl_c_reaches_the_command_and_the_profile_is_still_written(self):
        recorder = self.start_record("--", "sh", "-c", '"$0" 200; echo spun; exec "$0" 60000',
                                     named())
        recorder.wait_for("spun")
        os.killpg(recorder.pid, signal.SIGINT)  # as a terminal does
        self.assert_chains(recorder.result(128 + signal.SIGINT).stacks, OUTER)

    def test_run_as_drops_the_commands_privileges(self):
        recording = self.record("--run-as", "nobody", "--", "sh", "-c",
                                'id; grep CapEff /proc/self/status; "$0" 200', self.copy(named()))
        self.assertRegex(recording.stdout,
                         rf"^{re.escape(output_of('id', 'nobody'))}CapEff:\s0+\n")
        self.assert_chains(recording.stacks.of("named"), OUTER)


class BadInput(harness.TestCase):
    """Each runs in a pid namespace of its own, where input wrongly accepted can profile nothing
    but pilotlight itself, which is pid 1 there."""

    BRIEFLY = "record", "-p", 1, "-d", 1

    def refused(self, status, arguments, *patterns, prefix=()):
        result = self.pilotlight(*arguments, prefix=[*PID_NAMESPACE, *prefix])
        left = [path.unlink() or path.name for path in list(self.folder.iterdir())]
        self.assert_refused(result, status, *patterns)
        self.assertEqual(left, [], "the command ran, or a file was left")

    def test_no_privileges(self):
        self.refused(1, self.BRIEFLY, "root|sudo|CAP_", prefix=UNPRIVILEGED)
        self.refused(125, ["record", "--", "touch", "ran"], "root|sudo|CAP_", prefix=UNPRIVILEGED)

    def test_no_btf(self):
        self.refused(1, self.BRIEFLY, "BTF", "CONFIG_DEBUG_INFO_BTF", prefix=WITHOUT_BTF)

    def test_no_such_pid(self):
        self.refused(1, ["record", "-p", 4194303, "-d", 1], "4194303")

    def test_no_such_cgroup(self):
        self.refused(1, ["record", "--cgroup", "/no/such/cgroup", "-d", 1], "/no/such/cgroup")

    def test_no_such_user(self):
        self.refused(125, ["record", "--run-as", "no-such-user", "--", "touch", "ran"],
                     "no-such-user")

    def test_bad_values(self):
        for option, values in {
                "--duration": ["soon", "", "-1", "0", "5x", "1e99", "99999999999999999999d"],
                "--frequency": ["0", "fast", "-5"], "--pid": ["me", "1,,1", "0"],
                "--table-memory": ["lots", "1K"], "--format": ["gif"]}.items():
            for value in values:
                with self.subTest(option=option, value=value):
                    self.refused(2, [*self.BRIEFLY, option, value], option.lstrip("-"))

    def test_wrong_use(self):
        self.refused(2, ["recrod"], "recrod")
        self.refused(2, [*self.BRIEFLY, "--freq", 99], "--freq")
        self.refused(2, [*self.BRIEFLY, "-d"], "-d")

    def test_output_that_cannot_be_written_is_found_before_the_command_runs(self):
        for option, path in (("-o", "missing/a.pb.gz"), ("-o", "/proc/a.pb.gz"),
                             ("--stats", "missing/a.json")):
            with self.subTest(path):
                self.refused(125, ["record", option, path, "--", "touch", "ran"], path)
        self.refused(1, ["record", "-o", "missing/a.pb.gz", "-p", 1], "missing/a.pb.gz")

    def test_a_link_of_another_users_is_not_written_through(self):
        precious, link = self.folder / "precious", self.folder / "a.folded"
        precious.write_text("kept")
        link.symlink_to(precious)
        os.lchown(link, 65534, 65534)
        self.assert_refused(self.pilotlight("record", "-o", link.name, "--", "true"), 125,
                            link.name)

        link.unlink()
        result = self.pilotlight("record", "-o", link.name, "--", "sh", "-c",
                                 'ln -s precious "$0" && chown -h 65534 "$0"', link.name)
        self.assert_refused(result, 125, link.name)
        self.assertEqual(precious.read_text(), "kept")


class Check(harness.TestCase):
    def test_passes_on_this_host(self):
        self.assertRegex(output_of(PILOTLIGHT, "check"), "BTF")

    def test_passes_for_a_process(self):
        target = self.start(named(), 1, "wait")
        target.wait_for("ready")
        self.assertIn("libc.so.6", output_of(PILOTLIGHT, "check", "-p", target.pid))

    def test_each_failure_comes_with_its_remedy(self):
        for prefix, remedy in ((UNPRIVILEGED, "root|sudo|CAP_"),
                               (WITHOUT_BTF, "CONFIG_DEBUG_INFO_BTF")):
            result = self.pilotlight("check", prefix=prefix)
            self.assertEqual(result.returncode, 1)
            self.assertRegex(result.stdout + result.stderr, remedy)


class Install(harness.TestCase):
    def test_installed_copy_works_and_uninstall_removes_it(self):
        place = f"DESTDIR={self.folder}/stage", "PREFIX=/opt/light"
        harness.make("install", *place)
        installed = self.folder / "stage/opt/light/bin/pilotlight"
        self.assert_chains(Stacks.parse(output_of(
            installed, "record", "-F", 997, "--format", "folded", "-o", "-", "--", named(), 200,
            cwd="/")), OUTER)
        harness.make("uninstall", *place)
        self.assertEqual([path for path in self.folder.rglob("*") if path.is_file()], [])
