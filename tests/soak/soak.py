"""The daemon under steady abuse must account for every sample, and hold no more as time passes.

Usage: soak.py SECONDS. It runs in pid and network namespaces of its own, and profiles all that is
there: the workload, the back end and the daemon. Helpers are killed only in the first half, so that
the second would show their leaks too. Under load the daemon's heap swings by megabytes, so it is
read after each half, once sampling has been paused for long enough for all caches to expire.
"""

import collections
import contextlib
import fcntl
import itertools
import os
import pathlib
import re
import signal
import socket
import struct
import sys
import time
import unittest
import urllib.request

import churn
import harness
import pprof
from back_end import SILENCE, BackEnd
from stacks import Stacks
from workloads import FIRST

TABLE_BUDGET = 2 << 20  # the large libraries alone need three times this
STEPS = 240  # at each, usage is read
REST = 310  # seconds
HEAP_SLACK = 5  # KiB for each minute of the second half
HELPERS = ["pl-tables", "pl-names", "pl-lists", "pl-cache", "pl-opener", "pl-upload", "pl-listen",
           "pl-reader"]
# How far a process's median in the last quarter may lie above its ninth decile in the third. Two
# medians would differ by chance: the name worker swings by 20 MB as DWARF leaves its cache.
SLACK = {"KiB": 512, "BPF KiB": 0, "descriptors": 8, "mappings": 4, "threads": 0}


def bring_up_loopback():
    set_flags, up = 0x8914, 1  # SIOCSIFFLAGS, IFF_UP
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, set_flags, struct.pack("16sH22x", b"lo", up))


def helpers_of(daemon):
    """The folder in /proc of each, by name."""
    children = pathlib.Path(f"/proc/{daemon.pid}/task/{daemon.pid}/children").read_text().split()
    found = {}
    for folder in (pathlib.Path("/proc", child) for child in children):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            found[(folder / "comm").read_text().strip()] = folder
    return found


def bpf_bytes(folder):
    """Of the maps and programs that a process holds. It holds tables only by mapping them."""
    total = sum(int(end, 16) - int(start, 16) for start, end in
                re.findall(r"(?m)^(\w+)-(\w+) .*:bpf-map$", (folder / "maps").read_text()))
    for path in (folder / "fdinfo").iterdir():
        with contextlib.suppress(FileNotFoundError):
            total += sum(map(int, re.findall(r"memlock:\s+(\d+)", path.read_text())))
    return total


def usage_of(daemon):
    """What the daemon and each of its helpers hold, as the kernel tells it."""
    folders = {"daemon": pathlib.Path(f"/proc/{daemon.pid}"), **helpers_of(daemon)}
    usage = {}
    for name, folder in folders.items():
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            sizes = re.findall(r"(?:RssAnon|VmSwap):\s+(\d+)", (folder / "status").read_text())
            usage[name] = {"KiB": sum(map(int, sizes)),
                           "BPF KiB": bpf_bytes(folder) // 1024,
                           "descriptors": len(os.listdir(folder / "fd")),
                           "mappings": (folder / "maps").read_text().count("\n"),
                           "threads": len(os.listdir(folder / "task"))}
    return usage


def quantiles(readings, share=0.5):
    """Of each process, while it was there."""
    return {name: {key: sorted(usage[key] for usage in seen)[int(share * len(seen))]
                   for key in SLACK}
            for name in ["daemon", *HELPERS]
            if (seen := [reading[name] for reading in readings if name in reading])}


def describe(usages):
    return "  ".join(f"{name} " + "/".join(map(str, usage.values()))
                     for name, usage in usages.items())


class Soak(harness.TestCase):
    seconds = None

    def setUp(self):
        super().setUp()
        churn.build()
        self.back_end = BackEnd()
        self.addCleanup(self.back_end.become, "down")
        self.cgroup = self.make_cgroup()
        self.daemon = self.start_daemon(
            "--interval", "5s", "--table-memory", TABLE_BUDGET, "--keep-free", "1M",
            "--listen", "127.0.0.1:0", "--snapshot-window", "10s",
            "--upload-url", self.back_end.url, "--upload-timeout", f"{SILENCE // 2}s",
            env=os.environ | {"GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"})  # it counts as used
        self.killed = collections.Counter()
        self.victims = itertools.cycle(HELPERS)

    def kill_a_helper(self):
        victim = next(self.victims)
        if folder := helpers_of(self.daemon).get(victim):
            with contextlib.suppress(ProcessLookupError):
                os.kill(int(folder.name), signal.SIGKILL)
                self.killed[victim] += 1

    def endure(self, half):
        """Returns the readings of usage."""
        (self.folder / half).mkdir()
        workload = self.start(sys.executable, "-B", churn.__file__, self.folder / half,
                              self.cgroup, self.seconds / 2, cwd=harness.ROOT)
        start, readings = time.monotonic(), []
        print(f"Each process's {'/'.join(SLACK)} in the {half} half")
        for step in range(1, STEPS // 2 + 1):
            time.sleep(max(0, start + self.seconds * step / STEPS - time.monotonic()))
            self.assertIsNone(self.daemon.poll(), self.daemon.log)
            self.assertFalse(workload.poll(), workload.log)
            readings.append(usage_of(self.daemon))
            if step % 5 == 0:
                self.back_end.flap()
            if half == "first":
                self.kill_a_helper()
            if step % 12 == 0:
                self.daemon.send_signal(signal.SIGUSR1)
                self.daemon.send_signal(signal.SIGHUP)
                print(f"{time.monotonic() - start:5.0f} s", describe(quantiles(readings[-12:])),
                      flush=True)
        workload.finish()
        return readings

    def heap_at_rest(self):
        """In KiB, less the tables that chance has left outside the kernel."""
        self.back_end.become("sound")
        self.daemon.pause_file.touch()
        time.sleep(REST)
        address = re.search(r"listening on (?:http://)?([\d.:]+)", self.daemon.log)[1]
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
                f"http://{address}/metrics") as reply:
            metrics = dict(re.findall(r"(?m)^pilotlight_(\w+) (\d+)$", reply.read().decode()))
        self.daemon.pause_file.unlink()
        self.daemon.await_windows(1)
        return (int(metrics["heap_bytes"]) - int(metrics["user_table_bytes"])) / 1024

    def stop(self):
        """Lets the uploads catch up first. Returns the windows' CPU time, and their stacks."""
        self.back_end.become("sound")
        harness.wait_until(lambda: self.daemon.stats["uploads"]["queued"] <= 1, "the uploads")
        self.daemon.send_signal(signal.SIGTERM)
        self.daemon.finish()
        cpu_time, stacks = 0, Stacks()
        for profile in map(pprof.read, self.daemon.windows()):
            cpu_time += profile.total("cpu")
            stacks.extend(Stacks.from_profiles([profile]))
        return cpu_time, stacks

    def assert_flat(self, readings):
        third = quantiles(readings[:STEPS // 4], 0.9)
        fourth = quantiles(readings[STEPS // 4:])
        print(f"third quarter: {describe(third)}\n last quarter: {describe(fourth)}")
        self.assertEqual([(name, key) for name in fourth.keys() & third for key in SLACK
                          if fourth[name][key] > third[name][key] + SLACK[key]], [])

    def test_soak(self):
        self.endure("first")
        before = self.heap_at_rest()
        readings = self.endure("second")
        after = self.heap_at_rest()
        print(f"the daemon's heap at rest: {before:.1f} KiB, and then {after:.1f} KiB")
        cpu_time, stacks = self.stop()
        stats = {key: value for key, value in self.daemon.stats.items() if "_tables" not in key}
        print(*re.findall(r".*(?:warning|error).*", self.daemon.log), stats,
              f"incomplete: {stacks.where(lambda stack: stack.reason)}",
              f"killed: {dict(self.killed)}", f"requests: {dict(self.back_end.requests)}",
              sep="\n", flush=True)

        with self.subTest("every sample is in one window, or is counted as lost"):
            harness.check_sum(stats, stacks.total)
        with self.subTest("every window reaches the back end"):
            self.assertEqual(self.back_end.cpu_time(), cpu_time)
        with self.subTest("stacks are whole and true"):
            self.assertGreaterEqual(stats["complete"],
                                    0.99 * (stats["samples"] - stats["kernel_only"]))
            self.assert_chains(stacks.where(lambda stack: re.fullmatch(r"first|new\d+",
                                                                       stack.process)), FIRST)
        with self.subTest("the abuse took place"):
            self.assertLessEqual(stats["table_bytes_peak"], TABLE_BUDGET)
            self.assertGreater(stats["evictions"], 0)
            self.assertGreater(stats["uploads"]["retries"], 0)
            self.assertEqual(set(self.killed), set(HELPERS))
        with self.subTest("memory and descriptors are flat over the second half"):
            self.assert_flat(readings)
        with self.subTest("the second half has left nothing in the daemon's heap"):
            self.assertLess(after - before, HEAP_SLACK * self.seconds / 2 / 60)


if __name__ == "__main__":
    if os.getpid() != 1:
        os.execvp("unshare", [*harness.PID_NAMESPACE, "--net", sys.executable, "-B", *sys.argv])
    bring_up_loopback()
    Soak.seconds = float(sys.argv.pop())
    unittest.main()
