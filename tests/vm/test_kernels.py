"""One BPF object loads on each kernel, and gets from it the tasks and registers that it needs."""

import re

from cases import GuestCase, on_each_kernel
from stacks import MAIN, chain
from workloads import OUTER

VERIFIER_LIMIT = 1000000


class Kernel(GuestCase):
    script = """
        pilotlight check --verbose > check 2>&1; echo $? > check.status

        mkdir /sys/fs/cgroup/wanted
        split='renice -n 19 $$; named 300 &
               echo 0 > /sys/fs/cgroup/wanted/cgroup.procs; frames read_zeros $MS; wait'
        record cgroup 80 3000 '--cgroup /sys/fs/cgroup/wanted -- sh -c "$split"'

        # Kernel threads do the work of tearing down network namespaces.
        busy='for n in $(seq $((MS / 40))); do unshare -n true; done; renice -n 19 $$; named $MS'
        record host 40 3000 '-a -- sh -c "$busy"'
    """

    @classmethod
    def programs(cls):
        return [cls.machine.frames(), cls.machine.program("named.c")]

    def stacks(self, name):
        return self.recording(name, in_kernel=40).stacks

    def test_check_passes_and_the_verifier_has_half_its_limit_to_spare(self):
        self.assertEqual(self.text("check.status"), "0\n", self.text("check"))
        counts = re.findall(r"verified in (\d+) instructions", self.text("check"))
        self.assertTrue(counts, self.text("check"))
        self.assertLess(max(map(int, counts)), VERIFIER_LIMIT / 2)

    def test_samples_in_a_system_call_have_both_stacks(self):
        stacks = self.stacks("cgroup").where(lambda stack: "vfs_read" in stack.kernel)
        self.assert_chains(stacks, chain(MAIN, "read_zeros"))

    def test_cgroup_scope(self):
        stacks = self.stacks("cgroup")
        self.assertGreater(stacks.of("frames").total, 40)
        self.assert_chains(stacks.of("frames"), chain(MAIN, "read_zeros"))
        self.assertEqual(stacks.of("named").total, 0)

    def test_whole_host_has_kernel_threads_and_no_idle_time(self):
        stacks = self.stacks("host")
        self.assert_chains(stacks.of("named"), OUTER)
        self.assert_share(stacks.where(lambda stack: "worker_thread" in stack.kernel),
                          lambda stack: stack.kernel_only, 1, at_least=5)
        asleep = stacks.where(lambda stack: stack.kernel and
                              re.search("safe_halt|default_idle|cpu_do_idle", stack.kernel[-1]))
        self.assertEqual(asleep.total, 0, asleep)

    def test_kernel_log_has_no_warning(self):
        self.assert_kernel_log_is_clean()


load_tests = on_each_kernel(Kernel)
