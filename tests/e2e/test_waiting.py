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
from waiting import SECOND, chains_of, counted_by_kernel, tid_of, waited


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


def stolen():
    """Time that a hypervisor takes from a running thread is neither its CPU time nor a wait."""
    ticks = int(pathlib.Path("/proc/stat").read_text().split()[8])
    return ticks * SECOND / os.sysconf("SC_CLK_TCK")


class Totals(Case):
    def setUp(self):
        super().setUp()
        self.stolen_before = stolen()

    def assert_exact(self, recording, count):
        steal = stolen() - self.stolen_before
        threads = counted_by_kernel(recording.stdout)
        self.assertEqual(len(threads), count)
        for name, counted in threads.items():
            own = [sample.labels["tid"] for sample in recording.profile.samples
                   if sample.labels["thread"] == name and sample.labels["process"] == "waits"]
            with self.subTest(name):
                total = waited(recording.profile, tid=own[0]) + counted.cpu
                self.assertLess(total, 1.01 * counted.wall)
                self.assertGreater(total + steal, 0.99 * counted.wall)
                self.assertAlmostEqual(waited(recording.profile, tid=own[0], state="runnable"),
                                       counted.queued, delta=counted.wall / 100)
        return threads

    def test_cpu_and_waits_are_wall_time_for_threads_that_nap_migrate_and_wander(self):
        recording = self.record_waits("--", waits(), "mixed", 1500)
        self.assert_exact(recording, 4)
        profile = recording.profile
        self.assertGreater(waited(profile, "vforker", state="disk"), 1.49 * SECOND)
        self.assertLess(waited(profile, "[incomplete: wait not sampled]"), waited(profile) / 100)

    def test_run_queue_time_is_that_of_schedstat(self):
        recording = self.record_waits("--", waits(), "crowd", 1500)
        threads = self.assert_exact(recording, 3)
        self.assertGreater(sum(counted.queued for counted in threads.values()), 0.02 * SECOND)

    def test_throttled_time_is_that_of_cpu_stat(self):
        old_root = pathlib.Path("/sys/fs/cgroup/cpu")
        group = self.make_cgroup(old_root if old_root.exists() else None)
        if old_root.exists():
            (group / "cpu.cfs_quota_us").write_text("5000")
        else:
            (group / "cpu.max").write_text("5000 100000")
        profile = self.record_waits(
            "--", "taskset", "-c", min(os.sched_getaffinity(0)), "sh", "-c",
            'echo 0 > "$0/cgroup.procs" && exec "$@"', group, waits(), "alone", 1500).profile
        counters = dict(line.split() for line in (group / "cpu.stat").read_text().splitlines())
        throttled = int(counters.get("throttled_time") or 1000 * int(counters["throttled_usec"]))
        self.assertGreater(throttled, 0.3 * SECOND)
        # The last throttling may come after the thread's last instruction.
        self.assertAlmostEqual(waited(profile, tid=tid_of(profile, "spinner"), state="throttled"),
                               throttled, delta=0.1 * SECOND + throttled / 50)

    def test_stopped_time_is_no_wait(self):
        process = self.start(waits(), "alone", 600000)
        process.send_signal(signal.SIGSTOP)
        wait_until(lambda: {*output_of("ps", "-Lo", "s=", process.pid).split()} == {"T"}, "a stop")
        self.assertEqual(waited(self.record_waits("-p", process.pid, "-d", "300ms").profile), 0)


class Division(Case):
    def assert_divided(self, recording, tolerance):
        """The kernel charges a wake-up from idle as CPU time, so only some of that is no wait."""
        truth = {name: (int(wall), int(cpu))
                 for name, wall, cpu in map(str.split, recording.stdout.splitlines())}
        error = tolerance * sum(wall for wall, _ in truth.values())
        self.assertEqual(len(truth), 2)
        for name, (wall, cpu) in truth.items():
            self.assertGreater(waited(recording.profile, name), wall - cpu - error, name)
            self.assertLess(waited(recording.profile, name), wall - cpu / 4 + error, name)

    def test_one_stall_among_ten_thousand_brief_waits_at_the_same_pc_and_sp(self):
        self.assert_divided(self.record_waits("--", waits(), "rare_stall"), 0.03)

    def test_stacks_that_share_a_site_are_weighed_by_length_and_not_by_count(self):
        self.assert_divided(self.record_waits("--", waits(), "shared_site", frequency=4999), 0.1)


class OpenWaits(Case):
    def test_deadlock_older_than_the_profiler_has_its_stack_and_shows_by_default(self):
        recording = self.record_waits("-p", self.start_deadlock().pid, "-d", "500ms")
        for name in "left_first", "right_first":
            [frames] = chains_of(recording.profile, name)
            self.assertRegex(" ".join(frames), rf"^[^\[]* run_job {name} take_both \S*mutex_lock")
            self.assertAlmostEqual(waited(recording.profile, name), recording.profile.duration,
                                   delta=0.2 * recording.profile.duration)

        table = self.report(recording.path, "--time", "off-cpu")
        self.assertRegex(table, r"^\S+ of waiting in .*; \S+ of threads at rest is hidden; --idle")
        self.assertRegex(table.splitlines()[3], r"100.00%.* take_both$")
        self.assertNotIn("spare", table)
        self.assertIn("spare", self.report(recording.path, "--time", "off-cpu", "--idle"))

    def test_deadlock_fills_every_window_and_a_snapshot(self):
        daemon = self.start_daemon("--off-cpu", "--interval", "300ms", "-p",
                                   self.start_deadlock().pid, frequency=19)
        daemon.await_windows(3)
        snapshot = output_of(harness.PILOTLIGHT, "snapshot", "--socket", daemon.socket).strip()
        daemon.await_windows(2)
        windows = daemon.stop()
        for window in windows[1:-1]:
            self.assertAlmostEqual(waited(window, thread="left_first"), window.duration, delta=1000)
        self.assertEqual(waited(windows[-2], "left_first"),
                         waited(windows[-2], thread="left_first"))
        profile = pprof.read(snapshot)
        self.assertGreater(waited(profile, thread="left_first"), profile.duration / 2)

    def test_paused_time_is_no_wait(self):
        daemon = self.start_daemon("--off-cpu", "--interval", "300ms", "-p",
                                   self.start_deadlock().pid, frequency=19)
        daemon.pause_file.touch()
        daemon.wait_for("paused")
        daemon.pause_file.unlink()
        daemon.wait_for("resumed")
        daemon.await_windows(2)
        windows = daemon.stop()
        for window in windows:
            self.assertLessEqual(waited(window, thread="left_first"), window.duration + 1000)
        self.assertAlmostEqual(waited(windows[-2], "left_first"), windows[-2].duration,
                               delta=0.2 * SECOND)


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
        self.assertEqual(set(programs_of(daemon)), {"on_sample", "on_fork", "on_exec"})
        daemon.await_windows(1)
        without = len(daemon.stop())
        self.assert_refused(self.pilotlight("report", daemon.folder, "--time", "off-cpu"), 1,
                            "was not recorded", "--off-cpu")

        daemon = self.start_daemon("--off-cpu", "--interval", "200ms", "-p", process.pid,
                                   "--output-dir", daemon.folder)
        daemon.await_windows(2)
        daemon.send_signal(signal.SIGTERM)
        daemon.finish()
        result = self.pilotlight("report", daemon.folder, "--time", "off-cpu", "--by", "thread")
        self.assertIn(f"left out {without} of the windows", result.stderr)
        # One thread waited all the time that is known, however much is not.
        self.assertRegex(result.stdout, r" (1\.000|0\.[6-9]\d\d) +waits +\S* +left_first")

    def test_daemon_detaches_from_many_switches_and_weighs_what_it_sees(self):
        process = self.start("sh", "-c", 'read _; exec "$0" ping_pong 3000', waits())
        daemon = self.start_daemon("--off-cpu", "--interval", "400ms", "-p", process.pid,
                                   frequency=19)
        hook = programs_of(daemon)["on_switch"]
        process.proceed()
        attached = []
        while process.poll() is None:
            attached.append(("link", hook) in bpf_descriptors(daemon))
            time.sleep(0.02)
        windows = daemon.stop()
        self.assertLess(sum(attached), 0.7 * len(attached))
        for name, counted in counted_by_kernel(process.output).items():
            self.assertAlmostEqual(sum(waited(window, name) for window in windows) + counted.cpu,
                                   counted.wall, delta=0.25 * counted.wall, msg=name)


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

    def test_diff_and_top_take_a_kind_of_time(self):
        after = self.record_waits("--", waits(), "mixed", 600)
        text = output_of(harness.PILOTLIGHT, "diff", self.recording.path, after.path, "--time",
                         "off-cpu", "--idle", "--by", "state")
        self.assertRegex(text, r"(?s)of waiting.*Changed \(self\):.* new +disk\n")
        self.assertRegex(output_of(harness.PILOTLIGHT, "top", after.path, "--time", "wall"),
                         r"(?s)^\S+ of wall time .* doze\n")
        live = output_of(harness.PILOTLIGHT, "top", "--time", "off-cpu", "--", waits(), "crowd",
                         300)
        self.assertRegex(live, r"(?s)of waiting in .* doze\n")


class Storage(Case):
    def test_roll_ups_keep_waits_and_the_times_that_have_none(self):
        store = self.folder / "store"
        for number in range(120):
            encoder = synthetic.profile({"main;work": 3})
            if number % 6 < 4:
                encoder = synthetic.Encoder((*synthetic.CPU_TYPES, ("off_cpu", "nanoseconds")))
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
        wait_until(lambda: list(store.glob("cpu-*Z-*Z.pb.gz")), "a roll-up", 20)
        self.assertEqual(reported(), before)

    def test_back_ends_get_waits_as_a_profile_type_of_their_own(self):
        for kind in backends.Pyroscope, backends.Parca:
            server = kind()
            self.addCleanup(server.close)
            daemon = self.launch(harness.Daemon, [
                "--off-cpu", "-F", 99, "--upload-url", server.url, "--upload-protocol",
                server.protocol, "--", waits(), "crowd", 300])
            daemon.finish()
            windows = [pprof.read(path) for path in daemon.windows()]
            sums = {"process_cpu": 0, "off_cpu": 0}
            for series in server.accepted:
                name = series.labels["__name__"]
                types = [type_name for type_name, _ in series.profile.types]
                self.assertEqual(types, ["off_cpu"] if name == "off_cpu" else ["samples", "cpu"])
                self.assertEqual("state" in series.labels, name == "off_cpu")
                sums[name] += series.profile.total(types[-1])
            self.assertEqual(server.faults, [])
            self.assertEqual(sums, {"process_cpu": sum(window.total("cpu") for window in windows),
                                    "off_cpu": sum(map(waited, windows))})
            self.assertTrue(all(sums.values()))
