"""The hook and the sweep load on each kernel, and read its scheduler rightly."""

import re

import pprof
from cases import GuestCase, on_each_kernel
from waiting import chains_of, counted_by_kernel, tid_of, waited


class Waiting(GuestCase):
    script = """
        pilotlight record --off-cpu -o crowd.pb.gz -- waits crowd 3000 > crowd

        waits deadlock & sleep 1
        pilotlight record --off-cpu -o deadlock.pb.gz -d 1s -p $!
        kill $!

        group=/sys/fs/cgroup/limited
        echo +cpu > /sys/fs/cgroup/cgroup.subtree_control; mkdir $group
        echo 20000 100000 > $group/cpu.max
        pilotlight record --off-cpu -o quota.pb.gz -- taskset 1 sh -c \\
            "echo 0 > $group/cgroup.procs; exec waits alone 3000"
        cp $group/cpu.stat .
    """

    @classmethod
    def programs(cls):
        return [cls.machine.program("waits.c")]

    def profile(self, name):
        self.text(f"{name}.pb.gz")
        return pprof.read(self.results / f"{name}.pb.gz")

    def test_waits_and_queues_match_the_kernels_counters(self):
        profile, threads = self.profile("crowd"), counted_by_kernel(self.text("crowd"))
        self.assertEqual(len(threads), 3)
        for name, counted in threads.items():
            tid = tid_of(profile, name)
            self.assertAlmostEqual(waited(profile, tid=tid), counted.wall - counted.cpu,
                                   delta=0.03 * counted.wall, msg=name)
            self.assertAlmostEqual(waited(profile, tid=tid, state="runnable"), counted.queued,
                                   delta=0.03 * counted.wall, msg=name)
        self.assertGreater(waited(profile, "napper"), 0.9 * waited(profile, thread="napper"))

    def test_deadlock_older_than_the_profiler_has_its_stack(self):
        profile = self.profile("deadlock")
        [frames] = chains_of(profile, "left_first")
        self.assertRegex(" ".join(frames), r"^[^\[]* run_job left_first take_both ")
        self.assertGreater(waited(profile, "left_first"), 0.9e9)

    def test_throttled_time_matches_the_cgroups(self):
        throttled = 1000 * int(re.search(r"throttled_usec (\d+)", self.text("cpu.stat"))[1])
        self.assertGreater(throttled, 1e9)
        self.assertAlmostEqual(waited(self.profile("quota"), state="throttled"),
                               throttled, delta=0.1 * throttled)

    def test_kernel_log_has_no_warning(self):
        self.assert_kernel_log_is_clean()


load_tests = on_each_kernel(Waiting)
