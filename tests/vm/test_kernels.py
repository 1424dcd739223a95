"""One BPF object loads and walks stacks on each kernel in KERNELS. Each kernel boots once."""

import os
import pathlib
import re
import tempfile

import harness
from guest import run_in_guest
from harness import PILOTLIGHT, Recording
from stacks import MAIN, SIGNAL, THREAD, chain
from workloads import OUTER, SECOND, frames, life, named

VERIFIER_LIMIT = 1000000

# An emulated CPU takes so long over a sample that a higher frequency would leave it no other time.
SCRIPT = """
record() {
    name=$1; shift
    pilotlight record -F 199 -o $name.pb.gz -o $name.folded --stats $name.json "$@"
}
pilotlight check --verbose > check 2>&1; echo $? > check.status

record user -- frames outer 1200
record syscall -- frames read_zeros 500
record thread -- frames in_thread 500
record signal -- frames in_nested_handler 500
record deep -F 49 -- frames recurse 2000 1000
record exec -- life exec_from_thread 500 /usr/local/bin/second

mkdir /sys/fs/cgroup/wanted
record cgroup --cgroup /sys/fs/cgroup/wanted -- \\
    sh -c 'second 500 & echo 0 > /sys/fs/cgroup/wanted/cgroup.procs; named 500; wait'

# Kernel threads do the work of tearing down network namespaces.
record host -a -- sh -c 'named 500; for n in $(seq 150); do unshare -n true; done; sleep 1'
"""


class OnKernel:
    kernel = None

    @classmethod
    def setUpClass(cls):
        folder = tempfile.TemporaryDirectory()
        cls.addClassCleanup(folder.cleanup)
        cls.results = pathlib.Path(folder.name)
        run_in_guest(cls.kernel, SCRIPT, [PILOTLIGHT, frames(), life(), named(), named("second")],
                     cls.results)

    def text(self, name):
        return (self.results / name).read_text(errors="replace")

    def recording(self, name):
        self.assertTrue((self.results / f"{name}.json").exists(), self.text("output"))
        return Recording(self.results / name)

    def test_check_passes_and_the_verifier_has_half_its_limit_to_spare(self):
        self.assertEqual(self.text("check.status"), "0\n", self.text("check"))
        counts = re.findall(r"verified in (\d+) instructions", self.text("check"))
        self.assertTrue(counts, self.text("check"))
        self.assertLess(max(map(int, counts)), VERIFIER_LIMIT / 2)

    def test_user_mode_samples_are_walked_in_the_kernel(self):
        recording = self.recording("user")
        self.assert_chains(recording.stacks.of("frames"), chain(MAIN, "outer inner spin"))
        self.assertLess(recording.stats["deferred"], recording.stats["complete"] - 50)

    def test_samples_in_a_system_call_have_both_stacks(self):
        stacks = self.recording("syscall").stacks.where(lambda stack: "vfs_read" in stack.kernel)
        self.assert_chains(stacks, chain(MAIN, "read_zeros"), share=0.95, at_least=40)

    def test_thread(self):
        self.assert_chains(self.recording("thread").stacks,
                           chain(THREAD, "worker outer inner spin"))

    def test_signal_frames(self):
        self.assert_chains(self.recording("signal").stacks,
                           chain(MAIN, "in_nested_handler interrupted", SIGNAL, "on_first_signal",
                                 SIGNAL, "on_signal spin"))

    def test_a_thousand_frames(self):
        recording = self.recording("deep")
        self.assert_chains(recording.stacks, chain(MAIN, ["recurse"] * 1000, "spin"))
        self.assertLess(recording.stats["deferred"], recording.stats["complete"] - 20)

    def test_exec_from_a_thread(self):
        stacks = self.recording("exec").stacks
        self.assert_chains(stacks.of("life"), chain(MAIN, "exec_from_thread spin"))
        self.assert_chains(stacks.of("second"), SECOND)

    def test_cgroup_scope(self):
        stacks = self.recording("cgroup").stacks
        self.assert_chains(stacks.of("named"), OUTER)
        self.assertEqual(stacks.of("second").total, 0)

    def test_whole_host_has_kernel_threads_and_no_idle_time(self):
        stacks = self.recording("host").stacks
        self.assert_chains(stacks.of("named"), OUTER)
        self.assert_share(stacks.where(lambda stack: "worker_thread" in stack.kernel),
                          lambda stack: stack.kernel_only, 1, at_least=5)
        asleep = stacks.where(lambda stack: stack.kernel and
                              re.search("safe_halt|default_idle", stack.kernel[-1]))
        self.assertEqual(asleep.total, 0, asleep)

    def test_kernel_log_has_no_warning(self):
        self.assertNotRegex(self.text("dmesg"), r"BUG:|WARNING: CPU|Oops|soft lockup")


for name in os.environ["KERNELS"].split():
    title = "Linux_" + re.sub(r"\W", "_", name)
    globals()[title] = type(title, (OnKernel, harness.TestCase), {"kernel": name})
