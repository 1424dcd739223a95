"""--max-cpu lowers the frequency, and CPU times stay right."""

import harness
from harness import wait_until
from workloads import await_cpu, cpu_seconds_of, named


class MaxCpu(harness.TestCase):
    def test_it_slows_down_and_each_window_weighs_its_own_period(self):
        cgroup = self.make_cgroup()
        daemon = self.start_daemon("--cgroup", cgroup, "--interval", "250ms", "--max-cpu", "0.001")
        process = self.start_in(cgroup, named(), 600000)
        wait_until(lambda: daemon.stats["slowed"], "the daemon to slow down")
        await_cpu(process, 0.3)
        daemon.await_windows(1)
        used, period = cpu_seconds_of(process), daemon.stats["period_ns"]
        process.end()
        windows = daemon.stop()

        self.assertRegex(daemon.log, r"above --max-cpu 0.001, so it slows to [\d.]+ Hz")
        self.assertEqual(windows[0].period, 10**9 // harness.FREQUENCY)
        self.assertGreaterEqual(windows[-1].period, period)
        self.assertGreater(period, windows[0].period)
        # Had the ticks kept their pace, each would now weigh hundreds of times too much.
        self.assertLess(sum(window.total("cpu") for window in windows),
                        1.5e9 * used + 20 * windows[-1].period)
        # The first window after a change may begin with a few samples of the earlier period.
        for before, window in zip(windows, windows[1:]):
            if before.period == window.period:
                self.assertEqual(window.total("cpu"), window.total() * window.period)

    def test_a_bad_percentage_is_refused(self):
        for text in "0", "101", "nan", "1x":
            self.assert_refused(self.pilotlight("daemon", "--check-config", "--max-cpu", text), 2,
                                "a percentage above 0")
