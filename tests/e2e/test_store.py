"""The daemon's folder: the clock's marks, pauses, full disks, large snapshots and roll-ups."""

import json
import os
import random
import shutil
import signal
import socket
import time

import harness
import pprof
import synthetic
from harness import wait_until, window_name
from test_daemon import DaemonTestCase
from workloads import await_cpu


class Time(DaemonTestCase):
    def test_windows_start_on_the_clocks_marks(self):
        daemon = self.daemon("--interval", "250ms")
        daemon.await_windows(6)
        starts = [window.time % 250_000_000 for window in daemon.stop()[1:]]
        self.assertLessEqual(sum(start != 0 for start in starts), 1, starts)

    def test_paused_time_is_in_no_window_and_no_snapshot(self):
        daemon = self.daemon("--interval", "200ms")
        process = self.spin("first")
        await_cpu(process, 0.1)
        daemon.pause_file.touch()
        daemon.wait_for("paused")
        paused = time.time_ns()
        wait_until(lambda: daemon.stats["paused"], "the pause to be counted")
        during = self.snapshot(daemon)
        resumed = time.time_ns()
        daemon.pause_file.unlink()
        daemon.wait_for("resumed")
        await_cpu(process, 0.1)
        after = self.snapshot(daemon)
        for profile in (*daemon.stop(), during, after):
            self.assertTrue(profile.time + profile.duration <= paused or profile.time >= resumed)
        self.assertGreater(min(during.total(), after.total()), 0)
        self.assertFalse(daemon.stats["paused"])


class Disk(DaemonTestCase):
    def test_removed_folder_comes_back(self):
        daemon = self.daemon("--interval", "100ms", "--output-dir", self.folder / "a/b")
        daemon.await_windows(1)
        (self.folder / "a").rename(self.folder / "moved")
        shutil.rmtree(self.folder / "moved", ignore_errors=True)
        wait_until(lambda: len(daemon.windows()) >= 2, "windows in a new folder", 20)
        self.assert_refused(self.pilotlight("daemon", "--cgroup", self.cgroup, "--output-dir",
                                            daemon.folder), 1, "another daemon")

    def test_history_stays_and_goes_on_when_another_program_fills_the_disk(self):
        (self.folder / "disk").mkdir()
        prefix = ("unshare", "--mount", "sh", "-c", 'mount -t tmpfs -o size=1M x disk && exec "$@"',
                  "sh")
        daemon = self.daemon("--interval", "100ms", "--output-dir", "disk/out", prefix=prefix)
        daemon.folder = self.folder / f"/proc/{daemon.pid}/cwd/disk/out"
        wait_until(lambda: len(daemon.windows()) >= 8, "eight windows", 20)
        with (daemon.folder.parent / "hog").open("wb", buffering=0) as hog:
            hog.write(bytes(2**20))
            before = set(daemon.windows())
            wait_until(lambda: not before & set(daemon.windows()), "all to be newer", 20)
        self.assertGreaterEqual(len(daemon.windows()), len(before) - 2)

    def test_first_window_does_not_wait_for_old_ones_to_be_deleted(self):
        """The order is seen by who deletes: the loop's own thread may not."""
        store = self.folder / "store"
        store.mkdir()
        old = [store / window_name(1e9 + 10 * number) for number in range(50)]
        for path in old:
            path.touch()
        trace = self.folder / "trace"
        daemon = self.daemon("--output-dir", store, "--interval", "100ms", prefix=(
            "strace", "-Df", "--seccomp-bpf", "-qe", "trace=unlinkat", "-o", trace))
        wait_until(lambda: old[-1].name in trace.read_text(), "the old windows to go")
        deleters = {int(line.split()[0]) for line in trace.read_text().splitlines()
                    if '"cpu-' in line}
        self.assertNotIn(daemon.pid, deleters)


class LargeSnapshot(DaemonTestCase):
    def test_it_is_written_in_parts_that_hold_every_sample(self):
        daemon = self.daemon("--interval", "200ms", frequency=1999)
        process = self.start_in(self.cgroup, harness.program("maze.c"))
        # A sample on the way down or up has, on average, half of the 900 frames.
        wait_until(lambda: daemon.stats["complete"] * 450 > 1.1e6, "over two parts of frames")
        process.end()
        daemon.await_windows(2)
        daemon.send_signal(signal.SIGUSR1)
        (path,) = wait_until(daemon.snapshots, "a snapshot")
        daemon.stop(windows_kept=False)
        self.assertEqual(daemon.stats["windows_dropped"], 0)
        self.assertGreaterEqual(path.read_bytes().count(b"\x1f\x8b\x08\0\0\0\0\0"), 3)
        whole, windows = (sorted(harness.output_of(harness.PILOTLIGHT, "report", source,
                                                   "--format", "folded").splitlines())
                          for source in (path, daemon.folder))
        self.assertTrue(whole == windows, "the snapshot and the windows differ")
        harness.output_of(harness.GO, "tool", "pprof", "-top", "-symbolize=none", path)


class History(DaemonTestCase):
    WINDOWS = 240

    def setUp(self):
        super().setUp()
        self.store = self.folder / "store"
        for number in range(self.WINDOWS):
            encoder = synthetic.Encoder().add(f"main;f{number % 5}", 3, process="app", pid=number)
            encoder.write(synthetic.window_path(self.store, 600 * number), 600 * number, 600)
        self.size = sum(map(os.path.getsize, self.store.iterdir()))

    def start_merging(self, *options):
        return self.daemon("--output-dir", self.store, "--retain-time", "9999d", "--retain-size",
                           self.size // 3, "--interval", "1h", *options)

    def rollups(self):
        return sorted(self.store.glob("cpu-*Z-*Z.pb.gz"))

    def reported(self):
        result = self.pilotlight("report", self.store, "--to", "2026-02-01 00:00", "--format",
                                 "json")
        self.assertNotIn("skipped", result.stderr)
        return json.loads(result.stdout)["rows"]

    def test_reports_are_the_same_during_merges_and_after_kills(self):
        before = self.reported()
        chance = random.Random(1)
        for _ in range(3):
            daemon = self.start_merging()
            time.sleep(chance.random() / 50)
            daemon.end()
            with harness.locked(self.store):  # a helper that has yet to exec holds the lock too
                self.assertEqual(self.reported(), before)
        self.start_merging()
        wait_until(self.rollups, "a roll-up")
        for _ in range(5):
            self.assertEqual(self.reported(), before)
        first = pprof.read(self.rollups()[0])
        self.assertEqual((first.time, first.duration, first.total()),
                         (synthetic.START * 10**9, 3600 * 10**9, 18))

    def test_windows_that_wait_for_a_server_are_not_merged(self):
        listener = self.enterContext(socket.create_server(("127.0.0.1", 0)))
        oldest = min(self.store.iterdir())
        daemon = self.start_merging("--upload-max-age", "9999d", "--interval", "100ms",
                                    "--upload-url", f"http://127.0.0.1:{listener.getsockname()[1]}")
        wait_until(lambda: not oldest.exists(), "retention")
        daemon.await_windows(2)
        self.assertEqual(self.rollups(), [])
