"""Hosts that are hardened or whose CPUs come and go, on each kernel in KERNELS: see hosts.sh.

The `least` host has every remedy applied and nothing more: nine capabilities, perf_event_paranoid
2, kptr_restrict 1, integrity lockdown, and its BTF in a file. Each other differs from it in one
thing. So where `least` is free of a harm that the other shows, the cause and the remedy are true.
"""

import functools
import json
import pathlib
import re

import pprof
from cases import GuestCase, on_each_kernel
from harness import check_sum
from stacks import MAIN, Stacks, chain
from workloads import OUTER

LEAST = {"DAC_READ_SEARCH": 2, "KILL": 5, "SETGID": 6, "SETUID": 7, "SYS_PTRACE": 19, "SYSLOG": 34,
         "PERFMON": 38, "BPF": 39, "CHECKPOINT_RESTORE": 40}
MASKS = {**{name: 1 << bit for name, bit in LEAST.items()}, "SYS_ADMIN": 1 << 21,
         "LEAST": sum(1 << bit for bit in LEAST.values())}

READ_ZEROS = chain(MAIN, "read_zeros")
SLOWNESS = {"table not ready", "no room to defer"}  # which a starved emulator may cause
NOBODY = "65534"


@functools.cache
def windows_in(results):
    return Stacks.from_profiles(map(pprof.read, results.glob("windows/cpu-*")))


class Hosts(GuestCase):
    guest = "abused"  # it ends up locked down
    script = ("".join(f"{name}={mask}\n" for name, mask in MASKS.items())
              + f"SLOWNESS='{'|'.join(SLOWNESS)}'\n"
              + pathlib.Path(__file__).with_name("hosts.sh").read_text())

    @classmethod
    def programs(cls):
        return [cls.machine.frames(), *map(cls.machine.program, ("named.c", "as.c", "flood.c")),
                cls.machine.program("foreign_btf.c", "-gbtf")]

    def problems(self, host):
        return re.findall(r"^(?!ok ).+", self.text(f"{host}.check"), re.MULTILINE)

    def assert_passes(self, host):
        self.assertEqual((self.problems(host), self.text(f"{host}.status")), ([], "0\n"))
        self.assertIn("ok      sampling", self.text(f"{host}.check"))

    def assert_problem(self, host, verdict, cause, remedy):
        """`check` finds this one problem, and names no capability that is not part of it."""
        problems = self.problems(host)
        self.assertEqual(len(problems), 1, self.text(f"{host}.check"))
        self.assertRegex(problems[0], f"^{verdict} .*{cause}.*; .*{remedy}")
        self.assertEqual(set(re.findall(r"CAP_\w+", problems[0])),
                         set(re.findall(r"CAP_\w+", f"{cause} {remedy}")))
        return problems[0]

    def assert_fails(self, host, cause, remedy):
        self.assert_problem(host, "FAILED", cause, remedy)
        self.assertEqual(self.text(f"{host}.status"), "1\n")

    def assert_warns(self, host, cause, remedy):
        """`record` gives the same warning, once, and carries on."""
        problem = self.assert_problem(host, "warning", cause, remedy).split(": ", 1)[1]
        self.assertEqual(self.text(f"{host}.log").count(problem), 1, self.text(f"{host}.log"))
        return self.recorded(host)

    def assert_whole(self, stacks, frames):
        self.assert_true_to(stacks, frames)
        whole = stacks.where(lambda stack: stack.is_whole(frames))
        self.assertGreaterEqual(whole.total, 20, stacks)

    def recorded(self, host):
        stacks = self.recording(host).stacks
        self.assertGreaterEqual(stacks.total, 40, self.text(f"{host}.log"))
        return stacks

    def worker(self, host):
        """Its user, its group, and whether the recorder's capabilities can signal it."""
        status = dict(re.findall(r"(\w+):\s+(\w+)", self.text(f"{host}.worker")))
        self.assertEqual(int(status["CapEff"], 16), 0)
        return status["Uid"], status["Gid"], self.text(f"{host}.kill") == "0\n"

    def whole_host(self):
        stacks = windows_in(self.results)
        check_sum(json.loads(self.text("daemon.json")), stacks.total)
        return stacks

    def assert_followed(self, process):
        stacks = self.whole_host().of(process)
        self.assert_whole(stacks, OUTER)
        self.assertLessEqual(set(stacks.through("spin").reasons()), SLOWNESS)

    def test_kernel_threads_have_kernel_stacks_alone(self):
        stacks = self.whole_host().where(lambda stack: "worker_thread" in stack.kernel)
        self.assert_share(stacks, lambda stack: stack.kernel_only, 1, at_least=20)

    def test_idle_cpus_count_in_interrupts_and_only_there(self):
        def in_interrupt(stack):
            # The kernel's own walk sometimes ends before it reaches either.
            names = " ".join(stack.kernel)
            return re.search("softirq|sysvec|_interrupt|handle_irq", names) or "idle" not in names

        idle = self.whole_host().where(lambda stack: stack.process.startswith("swapper/"))
        self.assertGreaterEqual(idle.where(lambda stack: "net_rx_action" in stack.kernel).total, 20)
        self.assert_share(idle, in_interrupt, 1, at_least=20)

    def test_a_cpu_may_be_offline_at_the_start(self):
        self.assert_passes("offline")
        self.assert_followed("first_cpu")

    def test_a_cpu_is_sampled_once_it_comes_online(self):
        self.assert_followed("new_cpu")

    def test_a_cpu_is_sampled_again_after_a_moment_offline(self):
        self.assert_followed("returned_cpu")
        self.assertNotRegex(self.text("daemon.log"), "cannot")

    def test_a_cpu_that_returns_has_its_side_band_records(self):
        self.assert_followed("unseen")

    def test_the_least_host_lacks_nothing(self):
        self.assert_passes("least")
        self.assertNotIn("warning", self.text("least.log"))
        self.assert_whole(self.recorded("least").where(lambda stack: "vfs_read" in stack.kernel),
                          READ_ZEROS)
        self.assertEqual(self.worker("least"), (NOBODY, NOBODY, True))

    def test_perf_event_paranoid(self):
        self.assert_fails("paranoid", "perf_event_paranoid", "CAP_SYS_ADMIN.*set the sysctl to 2")
        self.assert_passes("offline")  # which has that capability, and the sysctl at 3

    def test_capabilities_for_sampling(self):
        for name in ("BPF", "PERFMON"):
            with self.subTest(name):
                self.assert_fails(name, f"needs CAP_{name}", "grant")

    def test_capabilities_for_reading_programs(self):
        for name, cause in (("SYS_PTRACE", "other users' processes"),
                            ("DAC_READ_SEARCH", "other users' .*programs"),
                            ("CHECKPOINT_RESTORE", "deleted")):
            with self.subTest(name):
                stacks = self.assert_warns(name, cause, f"grant CAP_{name}")
                self.assertEqual(stacks.through("read_zeros").total, 0, stacks)
                self.assert_share(stacks, lambda stack: stack.reason, 1, at_least=40)

    def test_capabilities_for_workers(self):
        for name, cause, worker in (("SETUID", "root's user", ("0", NOBODY, True)),
                                    ("SETGID", "root's group", (NOBODY, "0", True)),
                                    ("KILL", "cannot be ended", (NOBODY, NOBODY, False))):
            with self.subTest(name):
                self.assert_whole(self.assert_warns(name, cause, f"grant CAP_{name}"), READ_ZEROS)
                self.assertEqual(self.worker(name), worker)

    def test_hidden_kernel_is_one_frame_without_an_address(self):
        for host, cause, remedy in (("kptr", "kptr_restrict", "set the sysctl to 1"),
                                    ("SYSLOG", "names are hidden", "grant CAP_SYSLOG")):
            with self.subTest(host):
                stacks = self.assert_warns(host, cause, remedy).where(lambda stack: stack.kernel)
                self.assert_whole(stacks, READ_ZEROS)
                self.assertEqual({tuple(stack.kernel) for stack in stacks}, {("[kernel]",)})
                samples = pprof.read(self.results / f"{host}.pb.gz").samples
                self.assertLess(max(frame.address for sample in samples for frame in sample.frames),
                                1 << 48)

    def test_locked_memory_matters_only_before_5_11(self):
        if self.kernel == "5.10":
            self.assert_fails("memlock", "cannot load", "CAP_SYS_RESOURCE.*ulimit -l")
        else:
            self.assert_passes("memlock")

    def test_btf_is_missing_or_wrong(self):
        self.assert_fails("no_btf", "no BTF", "--btf FILE")
        self.assert_fails("not_btf", "does not hold a kernel's types", "this kernel's")
        self.assert_fails("foreign_btf", "cannot load", "--btf.*this very kernel's")

    def test_confidentiality_lockdown(self):
        for host in ("lockdown", "hidden_lockdown"):
            with self.subTest(host):
                self.assert_fails(host, "confidentiality lockdown", "lockdown=integrity")

    def test_kernel_log_has_no_warning(self):
        self.assert_kernel_log_is_clean()


load_tests = on_each_kernel(Hosts)
