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

# A busy host makes an emulated CPU miss ticks, and slows the compiling of tables. So each recording
# is made longer until enough of its samples were walked in the kernel. Only that count decides.
SCRIPT = """
counter() { sed -n "s/.*\\"$1\\": *\\([0-9]*\\).*/\\1/p" $name.json; }
record() {
    name=$1
    for MS in 1000 3000 9000; do
        export MS
        eval pilotlight record -F 99 -o $name.pb.gz -o $name.folded --stats $name.json "$2" || break
        [ $(($(counter complete) - $(counter deferred))) -lt 40 ] || break
    done
}
pilotlight check --verbose > check 2>&1; echo $? > check.status

record user '-- frames outer $MS'
record syscall '-- frames read_zeros $MS'
record thread '-- frames in_thread $MS'
record signal '-- frames in_nested_handler $MS'
record deep '-- frames recurse $MS 1000'
record exec '-- life exec_from_thread $MS /usr/local/bin/second'

mkdir /sys/fs/cgroup/wanted
split='second $MS & echo 0 > /sys/fs/cgroup/wanted/cgroup.procs; named $MS; wait'
record cgroup '--cgroup /sys/fs/cgroup/wanted -- sh -c "$split"'

# Kernel threads do the work of tearing down network namespaces.
busy='named $MS; for n in $(seq 100); do unshare -n true; done; sleep 1'
record host '-a -- sh -c "$busy"'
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
        recording = Recording(self.results / name)
        self.assertGreaterEqual(recording.stats["complete"] - recording.stats["deferred"], 40,
                                f"too few were walked in the kernel: {recording.stats}")
        return recording

    def assert_chains(self, stacks, *chains):
        super().assert_chains(stacks, *chains, at_least=15)

    def test_check_passes_and_the_verifier_has_half_its_limit_to_spare(self):
        self.assertEqual(self.text("check.status"), "0\n", self.text("check"))
        counts = re.findall(r"verified in (\d+) instructions", self.text("check"))
        self.assertTrue(counts, self.text("check"))
        self.assertLess(max(map(int, counts)), VERIFIER_LIMIT / 2)

    def test_user_mode_samples_are_walked_in_the_kernel(self):
        recording = self.recording("user")
        self.assert_chains(recording.stacks.of("frames"), chain(MAIN, "outer inner spin"))

    def test_samples_in_a_system_call_have_both_stacks(self):
        stacks = self.recording("syscall").stacks.where(lambda stack: "vfs_read" in stack.kernel)
        self.assert_chains(stacks, chain(MAIN, "read_zeros"))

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
