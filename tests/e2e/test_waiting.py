"""Time off the CPU. It is judged by the kernel's own counters, so load changes no verdict."""

import contextlib
import json
import os
import pathlib
import re
import signal
import time

import backends
import harness
import pprof
import synthetic
from harness import output_of, program, wait_until
from test_listen import ListenTestCase
from test_top import Terminal, top
from test_upload import UploadTestCase
from waiting import (SECOND, assert_between, chains_of, counted_by_kernel, stolen, throttled_times,
                     tid_of, waited)
from workloads import cpu_seconds_of

THREE_TYPES = (*synthetic.CPU_TYPES, ("off_cpu", "nanoseconds"))


def waits():
    return program("waits.c")


class Case(harness.TestCase):
    def record_waits(self, *options, **more):
        return self.record("--off-cpu", *options, **{"frequency": 99, **more})

    def report(self, *arguments):
        return output_of(harness.PILOTLIGHT, "report", *arguments)

    def start_deadlock(self):
        process = self.start(waits(), "deadlock")
        tasks = pathlib.Path(f"/proc/{process.pid}/task")

        def stuck():
            """FUTEX_WAIT_PRIVATE, on the value 2, is a wait for a mutex."""
            calls = [(task / "syscall").read_text().split() for task in tasks.iterdir()]
            return len(calls) == 4 and sum(call[2:4] == ["0x80", "0x2"] for call in calls) == 2 \
                and ["running"] not in calls
        wait_until(stuck, "the deadlock")
        return process


class Timed(Case):
    def setUp(self):
        super().setUp()
        self.stolen_before = stolen()


class Totals(Timed):
    def assert_exact(self, recording, count):
        steal = stolen() - self.stolen_before
        threads = counted_by_kernel(recording.stdout)
        self.assertEqual(len(threads), count)
        for name, counted in threads.items():
            own = [sample.labels["tid"] for sample in recording.profile.samples
                   if sample.labels["thread"] == name and sample.labels["process"] == "waits"]
            with self.subTest(name):
                assert_between(self,
                               waited(recording.profile, tid=own[0]) + counted.cpu - counted.early,
                               counted.wall - steal, counted.wall + counted.beyond,
                               counted.wall / 100)
                assert_between(self, waited(recording.profile, tid=own[0], state="runnable"),
                               counted.queued, counted.queued + counted.beyond, counted.wall / 100)
        return threads

    def test_cpu_and_waits_are_wall_time_for_threads_that_nap_migrate_and_wander(self):
        recording = self.record_waits("--", waits(), "mixed", 1500)
        queued = self.assert_exact(recording, 4)["vforker"].queued  # while its child slept, maybe
        profile, steal = recording.profile, stolen() - self.stolen_before
        self.assertGreater(waited(profile, "vforker", state="disk"), 1.49 * SECOND - queued - steal)
        self.assertLess(waited(profile, "[incomplete: wait not sampled]"), waited(profile) / 100)

    def test_run_queue_time_is_that_of_schedstat(self):
        recording = self.record_waits("--", waits(), "crowd", 1500)
        threads = self.assert_exact(recording, 4)
        self.assertGreater(sum(counted.queued for counted in threads.values()), 0.2 * SECOND)

    def test_throttled_time_is_that_of_cpu_stat(self):
        old_root = pathlib.Path("/sys/fs/cgroup/cpu")
        group = self.make_cgroup(old_root if old_root.exists() else None)
        if old_root.exists():
            (group / "cpu.cfs_quota_us").write_text("5000")
        else:
            (group / "cpu.max").write_text("5000 100000")
        recording = self.record_waits(
            "--", "taskset", "-c", min(os.sched_getaffinity(0)), "sh", "-c",
            'cd "$0" && echo 0 > cgroup.procs && exec "$@"', group, waits(), "quota", 1500)
        profile = recording.profile
        before, after, in_all = throttled_times(recording.stdout + (group / "cpu.stat").read_text())
        self.assertGreater(after - before, 0.3 * SECOND)
        assert_between(self, waited(profile, tid=tid_of(profile, "rationed"), state="throttled"),
                       after - before, in_all, in_all / 50)

    def test_stopped_time_is_no_wait(self):
        process = self.start(waits(), "alone", 600000)
        process.send_signal(signal.SIGSTOP)
        wait_until(lambda: {*output_of("ps", "-Lo", "s=", process.pid).split()} == {"T"}, "a stop")
        self.assertEqual(waited(self.record_waits("-p", process.pid, "-d", "300ms").profile), 0)


class Division(Timed):
    def assert_divided(self, recording, tolerance):
        """The kernel charges a wake-up from idle as CPU time, so only some of that is no wait."""
        truth = {name: (int(wall), int(cpu))
                 for name, wall, cpu in map(str.split, recording.stdout.splitlines())}
        error = tolerance * sum(wall for wall, _ in truth.values())
        self.assertEqual(len(truth), 2)
        for name, (wall, cpu) in truth.items():
            steal = stolen() - self.stolen_before if cpu else 0
            assert_between(self, waited(recording.profile, name), wall - cpu - steal,
                           wall - cpu / 4, error, f"{name}: {recording.stats}")

    def test_one_stall_among_ten_thousand_brief_waits_at_the_same_pc_and_sp(self):
        self.assert_divided(self.record_waits("--", waits(), "rare_stall"), 0.03)

    def test_stacks_that_share_a_site_are_weighed_by_length_and_not_by_count(self):
        self.assert_divided(self.record_waits("--", waits(), "shared_site", frequency=4999), 0.1)


class OpenWaits(Case):
    def await_stack(self, daemon):
        """Waits for a window, begun after this call, in which the deadlock has its stack."""
        now = time.time_ns()
        return wait_until(lambda: [window for window in map(pprof.read, daemon.windows()[-1:])
                                   if window.time > now and waited(window, "left_first")],
                          "the deadlock's stack")[0]

    def test_deadlock_older_than_the_profiler_has_its_stack_and_shows_by_default(self):
        recording = self.record_waits("-p", self.start_deadlock().pid, "-d", "500ms")
        for name in "left_first", "right_first":
            [frames] = chains_of(recording.profile, name)
            self.assertRegex(" ".join(frames), rf"^[^\[]* run_job {name} take_both \S*mutex_lock")
            assert_between(self, waited(recording.profile, name), 0.5 * SECOND,
                           recording.profile.duration, 1000)

        table = self.report(recording.path, "--time", "off-cpu")
        self.assertRegex(table, r"^\S+ of waiting in .*; \S+ of threads at rest is hidden; --idle")
        self.assertRegex(table.splitlines()[3], r"100.00%.* take_both$")
        self.assertNotIn("spare", table)
        self.assertIn("spare", self.report(recording.path, "--time", "off-cpu", "--idle"))

    def test_deadlock_fills_every_window_and_a_snapshot(self):
        daemon = self.start_daemon("--off-cpu", "--interval", "300ms", "-p",
                                   self.start_deadlock().pid, frequency=19)
        self.await_stack(daemon)
        snapshot = output_of(harness.PILOTLIGHT, "snapshot", "--socket", daemon.socket).strip()
        daemon.await_windows(2)
        whole = len(daemon.windows())
        windows = daemon.stop()[1:whole]
        for window in windows:
            self.assertAlmostEqual(waited(window, thread="left_first"), window.duration, delta=1000)
        self.assertEqual(waited(windows[-1], "left_first"),
                         waited(windows[-1], thread="left_first"))
        profile = pprof.read(snapshot)
        self.assertGreater(waited(profile, thread="left_first"), profile.duration / 2)

    def test_paused_time_is_no_wait(self):
        daemon = self.start_daemon("--off-cpu", "--interval", "300ms", "-p",
                                   self.start_deadlock().pid, frequency=19)
        daemon.pause_file.touch()
        daemon.wait_for("paused")
        daemon.pause_file.unlink()
        daemon.wait_for("resumed")
        resumed = self.await_stack(daemon)
        for window in daemon.stop():
            self.assertLessEqual(waited(window, thread="left_first"), window.duration + 1000)
        self.assertAlmostEqual(waited(resumed, "left_first"), resumed.duration, delta=1000)


def bpf_descriptors(process):
    """For each that is a program or a link to one: which of those, and the program's id."""
    for path in pathlib.Path(f"/proc/{process.pid}/fdinfo").iterdir():
        with contextlib.suppress(FileNotFoundError):
            text = path.read_text()
            if found := re.search(r"^prog_id:\s*(\d+)", text, re.MULTILINE):
                yield "link" if "link_id" in text else "program", found[1]


def programs_of(process):
    return {json.loads(output_of("bpftool", "-j", "prog", "show", "id", key))["name"]: key
            for kind, key in bpf_descriptors(process) if kind == "program"}


class Cost(Case):
    def test_without_the_option_no_program_is_loaded_and_windows_say_so(self):
        process = self.start_deadlock()
        daemon = self.start_daemon("--interval", "200ms", "-p", process.pid)
        self.assertEqual(set(programs_of(daemon)),
                         {"on_sample", "on_fork", "on_exec", "on_program"})
        daemon.await_windows(1)
        without = len(daemon.stop())
        self.assertFalse([key for key in daemon.stats if "wait" in key])
        self.assert_refused(self.pilotlight("report", daemon.folder, "--time", "off-cpu"), 1,
                            "was not recorded", "--off-cpu")

        daemon = self.start_daemon("--off-cpu", "--interval", "200ms", "-p", process.pid,
                                   "--output-dir", daemon.folder)
        daemon.await_windows(2)
        daemon.send_signal(signal.SIGTERM)
        daemon.finish()
        result = self.pilotlight("report", daemon.folder, "--time", "off-cpu", "--by", "thread")
        self.assertIn(f"left out {without} of the windows", result.stderr)
        # The average number of threads is of the time that is known, however much is not.
        known = [pprof.read(path) for path in daemon.windows()[without:]]
        self.assertAlmostEqual(float(re.search(r"(\S+) +waits +\S* +left_first", result.stdout)[1]),
                               sum(waited(window, thread="left_first") for window in known) /
                               sum(window.duration for window in known), delta=0.002)

    def over_budget(self):
        """A process that switches too often, its daemon, and the id of that one's hook."""
        process = self.start(waits(), "ping_pong", 600000)
        daemon = self.start_daemon("--off-cpu", "--interval", "200ms", "-p", process.pid,
                                   frequency=19)
        hook = programs_of(daemon)["on_switch"]
        wait_until(lambda: daemon.stats["wait_weight"] > 1, "the budget to bite")
        return process, daemon, hook

    def test_daemon_detaches_from_many_switches_and_weighs_what_it_sees(self):
        process, daemon, hook = self.over_budget()
        first, attached = len(daemon.windows()), []
        start, ran = time.monotonic(), cpu_seconds_of(process)
        while len(daemon.windows()) < first + 20:
            attached.append(("link", hook) in bpf_descriptors(daemon))
            time.sleep(0.02)
        running = (cpu_seconds_of(process) - ran) / (time.monotonic() - start) / 2
        windows = daemon.stop()[first:first + 20]
        self.assertLess(sum(attached), 0.7 * len(attached))
        for name in "ping", "pong":
            self.assertAlmostEqual(sum(waited(window, thread=name) for window in windows) /
                                   sum(window.duration for window in windows), 1 - running,
                                   delta=0.25, msg=name)

    def test_daemon_that_is_late_for_a_window_counts_no_more_than_its_length(self):
        _, daemon, hook = self.over_budget()
        daemon.await_windows(2)
        first = len(daemon.windows())
        for _ in range(4):
            while ("link", hook) not in bpf_descriptors(daemon):
                pass
            daemon.send_signal(signal.SIGSTOP)
            time.sleep(0.35)
            daemon.send_signal(signal.SIGCONT)
            time.sleep(0.1)
        for window in daemon.stop()[first:-1]:
            self.assertLess(waited(window, thread="ping"), 1.2 * window.duration)


class Counters(Case, ListenTestCase):
    def test_statistics_count_the_waits_that_the_kernel_does(self):
        process = self.start("sh", "-c", 'read _; exec "$0" naps 100', waits())
        stats = self.record_during(lambda: (process.proceed(), process.finish()), "--off-cpu", "-p",
                                   process.pid, frequency=99).stats
        switches = int(process.output)
        assert_between(self, stats["waits_timed"], 100, switches + 20, 0)
        assert_between(self, stats["wait_stacks"], 1, stats["waits_timed"] + 1, 0)
        self.assertGreaterEqual(stats["wait_sweeps"], 2)
        self.assertEqual((stats["wait_threads"], stats["wait_threads_missed"],
                          stats["wait_weight"]), (0, 0, 1))

    def test_metrics_count_threads_and_the_sleepers_that_were_copied(self):
        daemon = self.listener("--off-cpu", "-p", self.start_deadlock().pid, frequency=19)
        daemon.await_windows(1)
        _, metrics = self.metrics()
        self.assertEqual(metrics["pilotlight_wait_threads"], 4)
        self.assertGreaterEqual(metrics["pilotlight_wait_stack_copies_total"], 4)
        self.assertEqual(metrics["pilotlight_waits_timed_total"], 0)


class Views(Case):
    def setUp(self):
        super().setUp()
        self.recording = self.record_waits("--", waits(), "crowd", 300)
        self.cpu, self.waited = self.recording.profile.total("cpu"), waited(self.recording.profile)

    def table(self, *options):
        return json.loads(self.report(self.recording.path, "--format", "json", "-o", "-", *options))

    def test_no_reader_adds_waits_to_cpu_time_unless_asked(self):
        self.assertEqual([name for name, _ in self.recording.profile.types],
                         ["samples", "cpu", "off_cpu"])
        for sample in self.recording.profile.samples:
            self.assertEqual("state" in sample.labels, sample.values["cpu"] == 0)
            self.assertEqual("state" in sample.labels, sample.values["off_cpu"] > 0)
        self.assertEqual(self.table()["total"], self.cpu)
        self.assertEqual(self.table("--time", "off-cpu", "--idle")["total"], self.waited)

        wall = self.table("--time", "wall", "--by", "state")
        self.assertEqual(wall["total"] + wall["idle_hidden"], self.cpu + self.waited)
        rows = {row["state"]: row["total"] for row in wall["rows"]}
        self.assertEqual(rows["running"], self.cpu)
        self.assertLessEqual({"running", "blocked", "runnable"}, set(rows))

        folded = self.report(self.recording.path, "--time", "off-cpu", "--idle", "--format",
                             "folded", "-o", "-").splitlines()
        self.assertAlmostEqual(sum(int(line.split()[-1]) for line in folded), self.waited / 1000,
                               delta=len(folded))
        self.assertFalse([line for line in folded if "bpf_" in line])

        self.report(self.recording.path, "-o", self.folder / "copy.pb.gz")
        self.assertEqual(waited(pprof.read(self.folder / "copy.pb.gz")), self.waited)

        for name, total, *options in (("cpu", self.cpu),
                                      ("off_cpu", self.waited, "-sample_index=off_cpu")):
            text = output_of(harness.GO, "tool", "pprof", "-top", "-symbolize=none", "-unit=ns",
                             *options, self.recording.path)
            self.assertIn(f"Type: {name}\n", text)
            self.assertIn(f"of {total}ns total", text)

    def test_top_takes_a_kind_of_time(self):
        stored = output_of(harness.PILOTLIGHT, "top", self.recording.path, "--time", "wall")
        self.assertRegex(stored, r"(?s)^\S+ of wall time .* doze\n")
        live = output_of(harness.PILOTLIGHT, "top", "--time", "off-cpu", "--", waits(), "crowd",
                         300)
        self.assertRegex(live, r"(?s)of waiting in .* doze\n")


class KnownTimes(Case):
    """A second on the CPU, three of waiting, and six at rest."""

    def setUp(self):
        super().setUp()
        self.path = self.write("known", "blocked")

    def write(self, name, state):
        second = int(SECOND)
        (synthetic.Encoder(THREE_TYPES)
         .add("main;work", [second // synthetic.PERIOD, second, 0], process="app")
         .add("main;fetch", [0, 0, 3 * second], process="app", state=state)
         .add("main;rest", [0, 0, 6 * second], process="app", state="blocked", idle="true")
         .write(self.folder / name))
        return self.folder / name

    def test_every_state_that_is_shown_can_be_chosen(self):
        for kind, states, seconds in (("wall", ["running"], 1), ("cpu", ["running"], 1),
                                      ("wall", ["blocked"], 3), ("wall", ["run*"], 1),
                                      ("wall", ["running", "blocked"], 4)):
            table = self.report(self.path, "--time", kind, "--format", "json",
                                *(f"--label=state={state}" for state in states))
            self.assertEqual(json.loads(table)["total"], seconds * SECOND, (kind, states))

    def test_diff_takes_a_kind_of_time(self):
        text = output_of(harness.PILOTLIGHT, "diff", self.path, self.write("after", "disk"),
                         "--time", "off-cpu", "--idle", "--by", "state")
        self.assertRegex(text, r"(?s)of waiting.*Changed \(self\):.* new +disk\n")

    def test_keys_of_top_turn_the_kind_of_time_and_show_threads_at_rest(self):
        terminal = Terminal(self, top(self.path))
        terminal.expect("100.0% .* work$", absent=["fetch", "rest$"])
        for key, rows, absent in (("t", ["100.0% .* fetch$"], ["work$", "rest$"]),
                                  ("i", ["66.7% .* rest$", "33.3% .* fetch$"], ["work$"]),
                                  ("t", ["60.0% .* rest$", "10.0% .* work$"], []),
                                  ("i", ["75.0% .* fetch$", "25.0% .* work$"], ["rest$"]),
                                  ("t", ["100.0% .* work$"], ["fetch", "rest$"])):
            terminal.press(key)
            terminal.expect(*rows, absent=absent)

    def test_keys_of_top_say_so_if_waits_were_not_recorded(self):
        synthetic.profile({"main;work": 3}).write(self.path)
        terminal = Terminal(self, top(self.path))
        terminal.expect("work$")
        terminal.press("t")
        terminal.expect("that takes --off-cpu", "100.0% .* work$")


class Storage(Case):
    def test_roll_ups_keep_waits_and_the_times_that_have_none(self):
        store = self.folder / "store"
        for number in range(120):
            encoder = synthetic.profile({"main;work": 3})
            if number % 6 < 4:
                encoder = synthetic.Encoder(THREE_TYPES)
                encoder.add("main;work", [3, 3 * synthetic.PERIOD, 0], process="app")
                encoder.add("main;read", [0, 0, 5000], process="app", state="disk")
                encoder.add("main;rest", [0, 0, 70], process="app", state="blocked", idle="true")
            encoder.write(synthetic.window_path(store, 600 * number), 600 * number, 600)

        def reported():
            return json.loads(self.report(store, "--to", "2026-02-01 00:00", "--time", "wall",
                                          "--by", "state", "--format", "json"))
        before = reported()
        self.assertEqual((before["duration"], before["idle_hidden"]), (80 * 600 * SECOND, 80 * 70))
        size = sum(path.stat().st_size for path in store.iterdir())
        self.start_daemon("--output-dir", store, "--retain-time", "9999d", "--retain-size",
                          size * 9 // 10, "--interval", "1h", "-p", self.start("cat").pid)
        wait_until(lambda: list(store.glob("cpu-*Z-*Z.pb.gz")), "a roll-up")
        self.assertEqual(reported(), before)


class Uploads(UploadTestCase):
    def test_back_ends_get_waits_as_a_profile_type_of_their_own(self):
        for kind in backends.Pyroscope, backends.Parca:
            server, self.store = self.server(kind), self.folder / kind.protocol
            daemon = self.uploader(server, "--off-cpu", frequency=99)
            process = self.start_in(self.cgroup, waits(), "crowd", 600000)
            wait_until(lambda: len({series.labels["__name__"] for series in server.accepted}) == 2,
                       "both kinds of time")
            process.end()
            daemon.await_windows(2)
            self.drain(daemon)
            windows = [pprof.read(path) for path in daemon.windows()]
            sums = {"process_cpu": 0, "off_cpu": 0}
            for series in server.accepted:
                name = series.labels["__name__"]
                types = [type_name for type_name, _ in series.profile.types]
                self.assertEqual(types, ["off_cpu"] if name == "off_cpu" else ["samples", "cpu"])
                self.assertEqual("state" in series.labels, name == "off_cpu")
                sums[name] += series.profile.total(types[-1])
            self.assertEqual(sums, {"process_cpu": sum(window.total("cpu") for window in windows),
                                    "off_cpu": sum(map(waited, windows))})
            self.assertTrue(all(sums.values()))
