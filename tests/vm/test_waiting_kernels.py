"""The hook and the sweep load on each kernel, and read its scheduler rightly."""

import json

import pprof
from cases import GuestCase, on_each_kernel
from waiting import assert_between, chains_of, counted_by_kernel, throttled_times, tid_of, waited


class Waiting(GuestCase):
    script = """
        pilotlight record --off-cpu -o crowd.pb.gz --stats crowd.json -- waits crowd 3000 > crowd

        waits deadlock &
        until [ $(grep -h '^State:.S' /proc/$!/task/*/status | wc -l) = 4 ]; do sleep 0.1; done
        pilotlight record --off-cpu -o deadlock.pb.gz -d 1s -p $!
        kill $!

        group=/sys/fs/cgroup/limited
        echo +cpu > /sys/fs/cgroup/cgroup.subtree_control; mkdir $group
        # Now and then an emulated kernel enforces no quota. Only its own count decides on a retry.
        for attempt in 1 2 3; do
            echo 20000 100000 > $group/cpu.max
            pilotlight record --off-cpu -o quota.pb.gz -- taskset 1 sh -c \\
                "echo 0 > $group/cgroup.procs; cd $group; exec waits quota 3000" > quota
            cp $group/cpu.stat .
            grep -qx 'nr_throttled 0' cpu.stat || break
            echo max > $group/cpu.max
        done
    """

    @classmethod
    def programs(cls):
        return [cls.machine.program("waits.c")]

    def profile(self, name):
        self.text(f"{name}.pb.gz")
        return pprof.read(self.results / f"{name}.pb.gz")

    def test_waits_and_queues_match_the_kernels_counters(self):
        profile, threads = self.profile("crowd"), counted_by_kernel(self.text("crowd"))
        self.assertEqual(len(threads), 4)
        for name, counted in threads.items():
            tid, tolerance = tid_of(profile, name), 0.03 * counted.wall
            assert_between(self, waited(profile, tid=tid) + counted.cpu, counted.wall,
                           counted.wall + counted.beyond, tolerance, name)
            assert_between(self, waited(profile, tid=tid, state="runnable"), counted.queued,
                           counted.queued + counted.beyond, tolerance, name)
        self.assertGreater(waited(profile, "napper", state="blocked"),
                           0.9 * waited(profile, thread="napper", state="blocked"))

    def test_hook_sees_every_thread_come_back(self):
        self.assertEqual(json.loads(self.text("crowd.json"))["wait_unseen_returns"], 0)

    def test_deadlock_older_than_the_profiler_has_its_stack(self):
        profile = self.profile("deadlock")
        [frames] = chains_of(profile, "left_first")
        self.assertRegex(" ".join(frames), r"^[^\[]* run_job left_first take_both ")
        self.assertGreater(waited(profile, "left_first"), 0.9e9)

    def test_throttled_time_matches_the_cgroups(self):
        profile = self.profile("quota")
        before, after, in_all = throttled_times(self.text("quota") + self.text("cpu.stat"))
        self.assertGreater(after - before, 0.3e9)
        assert_between(self, waited(profile, tid=tid_of(profile, "rationed"), state="throttled"),
                       after - before, in_all, 0.1 * in_all)

    def test_kernel_log_has_no_warning(self):
        self.assert_kernel_log_is_clean()


load_tests = on_each_kernel(Waiting)
