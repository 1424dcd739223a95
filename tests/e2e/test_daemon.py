"""The daemon's windows, snapshots, retention and end."""

import os
import signal
import time

import harness
import pprof
from harness import wait_until, window_name
from stacks import Stacks
from waiting import assert_between, stolen
from workloads import FIRST, SECOND, await_cpu, cpu_seconds_of, named

DAY = 24 * 3600


class DaemonTestCase(harness.TestCase):
    def setUp(self):
        super().setUp()
        self.cgroup = self.make_cgroup()

    def daemon(self, *options, **more):
        return self.start_daemon("--cgroup", self.cgroup, *options, **more)

    def spin(self, name, milliseconds=60000):
        return self.start_in(self.cgroup, named(name), milliseconds)

    def snapshot(self, daemon):
        earlier = set(daemon.snapshots())
        daemon.send_signal(signal.SIGUSR1)
        (path,) = wait_until(lambda: set(daemon.snapshots()) - earlier, "a snapshot")
        self.assertRegex(path.name, r"^snapshot-\d{8}T\d{6}\.\d{3}Z\.pb\.gz$")
        return pprof.read(path)


class Windows(DaemonTestCase):
    def test_each_sample_is_in_exactly_one_window_though_a_snapshot_is_taken(self):
        daemon = self.daemon("--interval", "500ms")
        stolen_before = stolen()
        process = self.spin("first")
        await_cpu(process, 1.2)
        snapshot = self.snapshot(daemon)
        await_cpu(process, 1)
        process.send_signal(signal.SIGSTOP)
        windows = daemon.stop()
        used, steal = cpu_seconds_of(process) * 1e9, stolen() - stolen_before

        self.assertGreaterEqual(len(windows), 4)
        self.assertEqual(daemon.stats["lost"], 0)
        assert_between(self, sum(window.total("cpu") for window in windows), used, used + steal,
                       0.05 * used)
        self.assert_chains(Stacks.from_profiles(windows).of("first"), FIRST)
        for window, following in zip(windows, windows[1:]):
            self.assertAlmostEqual(window.time + window.duration, following.time, delta=1e6)
        for window in windows:
            self.assertLessEqual(window.total("cpu"), 1.1 * window.duration + 10e6)
        for window in windows[1:-1]:
            self.assertAlmostEqual(window.duration, 0.5e9, delta=0.1e9)

        self.assert_chains(Stacks.from_profiles([snapshot]).of("first"), FIRST, at_least=1100)
        self.assertLess(snapshot.total(), daemon.stats["samples"] - 800)

    def test_windows_are_named_for_their_time_and_appear_whole(self):
        daemon = self.daemon("--interval", "200ms")
        self.spin("first")
        seen = {}
        while len(seen) < 4:
            self.assertIsNone(daemon.poll(), daemon.log)
            seen |= {path.name: pprof.read(path) for path in daemon.windows()
                     if path.name not in seen}
        for name, window in seen.items():
            self.assertGreaterEqual(name, window_name(window.time / 1e9 - 0.002))
            self.assertLessEqual(name, window_name((window.time + window.duration) / 1e9 + 0.002))
        daemon.stop()
        self.assertEqual(sorted(daemon.folder.glob("*.pb.gz*")), daemon.windows())

    def test_stopping_writes_the_open_window(self):
        for number in (signal.SIGTERM, signal.SIGINT):
            with self.subTest(number.name):
                daemon = self.daemon("--interval", "1h")
                self.spin("first", 200).finish()
                self.assert_chains(Stacks.from_profiles(daemon.stop(number)).of("first"), FIRST,
                                   at_least=150)

    def test_snapshot_reaches_up_to_now_within_an_open_window(self):
        daemon = self.daemon("--interval", "1h")
        self.spin("first", 400).finish()
        self.assert_chains(Stacks.from_profiles([self.snapshot(daemon)]).of("first"), FIRST,
                           at_least=350)
        self.assert_chains(Stacks.from_profiles(daemon.stop()).of("first"), FIRST, at_least=350)

    def test_snapshot_leaves_out_what_is_older_than_its_window(self):
        daemon = self.daemon("--interval", "200ms", "--snapshot-window", "1s")
        self.spin("first", 200).finish()
        await_cpu(self.spin("second"), 1.6)
        stacks = Stacks.from_profiles([self.snapshot(daemon)])
        self.assert_chains(stacks.of("second"), SECOND)
        self.assertEqual(stacks.of("first").total, 0)
        daemon.stop()

    def test_folder_that_cannot_be_written_is_refused_at_the_start(self):
        self.assert_refused(self.pilotlight("daemon", "--cgroup", self.cgroup, "--output-dir",
                                            "/proc/windows"), 1, "/proc/windows")


class Retention(DaemonTestCase):
    def setUp(self):
        super().setUp()
        self.store = self.folder / "store"
        self.store.mkdir()
        self.others = [self.old_file(name, 30) for name in
                       ("notes.txt", "profile.pb.gz", "cpu-mine.pb.gz", window_name(0) + ".keep")]

    def old_file(self, name, days, size=100000):
        path = self.store / name
        path.write_bytes(bytes(size))
        os.utime(path, (time.time() - days * DAY,) * 2)
        return path

    def old_windows(self, *ages):
        return [self.old_file(window_name(time.time() - days * DAY), days) for days in ages]

    def survivors(self, windows, *options):
        daemon = self.daemon("--output-dir", self.store, "--interval", "200ms", *options)
        wait_until(lambda: not windows[0].exists(), "the oldest window to go")
        daemon.await_windows(2)
        daemon.stop(windows_kept=False)
        self.assertTrue(all(path.exists() for path in self.others), "another's file was deleted")
        return [path for path in windows if path.exists()]

    def test_windows_older_than_retain_time_are_deleted(self):
        windows = self.old_windows(5, 4, 2, 1)
        self.assertEqual(self.survivors(windows, "--retain-time", "3d"), windows[2:])

    def test_oldest_windows_are_deleted_to_keep_retain_size(self):
        windows = self.old_windows(4, 3, 2, 1)
        self.assertEqual(self.survivors(windows, "--retain-size", "290K"), windows[2:])

    def test_oldest_windows_are_deleted_to_keep_space_free_but_not_the_newest_64M(self):
        windows = self.old_windows(4, 3, 2, 1)
        for path in windows:
            os.truncate(path, 30 * 2**20)
        self.assertEqual(self.survivors(windows, "--keep-free", "1000000G"), windows[2:])
