"""Under pressure the profiler keeps its bounds, accounts for every sample, and recovers."""

import json
import pathlib
import re
import signal
import time

import harness
from harness import output_of, wait_until
from stacks import MAIN, Stacks, chain
from workloads import (FIRST, await_cpu, cpu_seconds_of, frames, in_plugin, life, named, plugin,
                       run_to_end)

KERNEL_PROCESS_CAP = 4096
ROTATING = in_plugin("rotating", "first"), in_plugin("rotating", "first", caller="second")


class Tables(harness.TestCase):
    def libraries(self, rows, count):
        # Start-up code has no CFI, so a sample in it, even at exit, would replace the table.
        large = plugin("first", "bulk.S", f"-DROWS={rows}", "-nostartfiles")
        copies = [self.copy(large, f"libcold{n}.so" if n else "libhot.so") for n in range(count)]
        for path in copies:  # equal files would share one table
            with path.open("a") as file:
                file.write(path.name)
        return copies

    def assert_within_budgets(self, recording, budget):
        stats = recording.stats
        self.assertLessEqual(stats["table_bytes_peak"], budget)
        self.assertLessEqual(stats["user_table_bytes_peak"], stats["user_table_budget"])
        self.assertEqual(stats["user_table_budget"], max(budget, 32 << 20))

    def test_budget_of_a_quarter_of_the_working_set(self):
        libraries = self.libraries(rows=60000, count=16)
        unbounded = self.record("--", life(), "loading", 30, *libraries).stats
        self.assertEqual(unbounded["evictions"], 0)
        self.assertGreater(unbounded["table_bytes_peak"], 12 * 60000 * 4)
        budget = unbounded["table_bytes_peak"] // 4 // 1024

        started = time.monotonic()
        # The cold ones get a long start, so that they fill the budget even if tables come late.
        script = 'hot=$1; shift; ./filler loading 30 "$@"; "$0" rotating 12 "$hot" "$@"'
        self.copy(life(), "filler")
        recording = self.record("--table-memory", f"{budget}K", "--", "sh", "-c", script, life(),
                                *libraries)
        stats = recording.stats
        self.assert_within_budgets(recording, budget * 1024)
        self.assertGreater(stats["evictions"], 0)
        self.assertLessEqual(stats["eviction_rounds"], (time.monotonic() - started) / 0.5 + 1)
        self.assertIn("libhot.so", stats["loaded_tables"])
        self.assertNotIn("libhot.so", stats["reloaded_tables"])
        self.assert_mostly_complete(recording, 0.95)
        self.assert_chains(recording.stacks.of("life"), *ROTATING, share=0.95)

    def test_tables_larger_than_the_whole_budget_are_walked_in_user_space(self):
        libraries = self.libraries(rows=1000000, count=10)  # more than user space may hold, too
        recording = self.record("--table-memory", "64K", "--", life(), "loading", 200, *libraries,
                                frequency=499)
        self.assert_within_budgets(recording, 64 << 10)
        self.assertNotIn("libhot.so", recording.stats["loaded_tables"])
        self.assertGreater(recording.stats["deferred"], 0.9 * recording.stats["complete"])
        self.assert_mostly_complete(recording, 0.95)
        self.assert_chains(recording.stacks.of("life"), in_plugin("loading", "first"), share=0.95)

    def test_table_is_compiled_once_and_then_walked_in_the_kernel(self):
        script = 'for _ in 1 2 3 4 5 6 7 8; do "$0" 20; done; "$0" 900'
        stats = self.record("--", "sh", "-c", script, named()).stats
        self.assertLessEqual(stats["tables_compiled"], 6)  # ours, sh, libc, ld.so, vDSO, pilotlight
        self.assertLess(stats["deferred"], stats["samples"] / 2)
        self.assertIn("named", stats["loaded_tables"])


class Overflow(harness.TestCase):
    def test_samples_that_overflow_the_ring_are_counted_as_lost(self):
        frequency = 4999
        process = self.start(frames(), "recurse", 1000000, 1000)
        await_cpu(process, 0.02)
        process.send_signal(signal.SIGSTOP)
        recorder = self.start_record("-p", process.pid, "--", "sh", "-c", "echo started; read _",
                                     frequency=frequency)
        recorder.wait_for("started")
        before = cpu_seconds_of(process)
        process.send_signal(signal.SIGCONT)
        await_cpu(process, 0.4)
        recorder.send_signal(signal.SIGSTOP)
        await_cpu(process, 2)
        recorder.send_signal(signal.SIGCONT)
        await_cpu(process, 0.2)
        # It stays: if the host's records of mappings overflowed too, /proc has to be read again.
        process.send_signal(signal.SIGSTOP)
        recorder.proceed()
        recording = recorder.result()
        used = cpu_seconds_of(process) - before

        self.assertGreater(recording.stats["lost"], 0)
        self.assertAlmostEqual(recording.stats["samples"] / frequency, used, delta=0.15 * used)
        self.assertIn("lost", recording.stderr)
        self.assert_true_to(recording.stacks, chain(MAIN, ["recurse"] * 1000, "spin"))

    def test_more_processes_than_the_kernel_side_holds(self):
        recording = self.record("--", life(), "crowd", 400, named("first"), frequency=1499)
        self.assertLessEqual(recording.stats["processes_published"], KERNEL_PROCESS_CAP)
        self.assertGreater(len({sample.labels["pid"] for sample in recording.profile.samples}),
                           KERNEL_PROCESS_CAP)
        self.assert_chains(recording.stacks.of("life"), chain(MAIN, "crowd spin"), share=0.98)
        self.assert_chains(recording.stacks.of("first"), FIRST)
        self.assert_mostly_complete(recording, 0.98)


def family_of(pid):
    """The process and its descendants."""
    return [pid, *(descendant for children in pathlib.Path(f"/proc/{pid}/task").glob("*/children")
                   for child in children.read_text().split() for descendant in family_of(child))]


def usage_of(daemon):
    """What the daemon and its helpers hold, as the kernel tells it; None if a helper just left."""
    try:
        family = [pathlib.Path(f"/proc/{pid}") for pid in family_of(daemon.pid)]
        infos = [path.read_text() for member in family for path in (member / "fdinfo").iterdir()]
        kilobytes = re.findall(r"RssAnon:\s+(\d+)",
                               "".join((member / "status").read_text() for member in family))
    except (FileNotFoundError, ProcessLookupError):
        return None
    hash_maps = {re.search(r"map_id:\s+(\d+)", info)[1] for info in infos
                 if re.search(r"map_type:\s+(1|9)\n", info)}  # plain and LRU
    return {"descriptors": len(infos), "megabytes": sum(map(int, kilobytes)) / 1024,
            "map entries": sum(len(json.loads(output_of("bpftool", "-j", "map", "dump", "id", id)))
                               for id in hash_maps)}


class Churn(harness.TestCase):
    UNUSED = 256  # modules stay for a minute more, which registry_test.c passes on its own clock
    # How far above its starting value each figure may settle. Helpers come and go.
    SLACK = {"descriptors": 24, "megabytes": 24, "map entries": 16, "files_held": 8,
             "modules": UNUSED + 8, "tables_loaded": UNUSED + 8, "table_bytes": 512 << 10,
             "processes": 8, "processes_published": 8}

    SCRIPT = """
        mount -t tmpfs none mount
        "$0" 200
        echo warm; read _
        for n in {1..2000}; do cp "$0" mount/$n; echo $n >> mount/$n; mount/$n 3; done
        rm mount/*
        echo gone; read _
        umount mount
        "$1" 300
    """

    def test_2000_binaries_leave_nothing_behind(self):
        (self.folder / "mount").mkdir()
        cgroup = self.make_cgroup()
        # A module is in use for as long as a snapshot could still show it.
        daemon = self.start_daemon("--cgroup", cgroup, "--interval", "1s",
                                   "--snapshot-window", "2s")
        process = self.start_in(cgroup, "unshare", "--mount", "bash", "-ec", self.SCRIPT, named(),
                                named("first"))
        process.wait_for("warm")
        daemon.await_windows(1)

        def figures():
            return daemon.stats | wait_until(lambda: usage_of(daemon), "the helpers to hold still")
        before = figures()
        process.proceed()
        process.wait_for("gone")
        daemon.await_windows(2)
        self.assertGreater(daemon.stats["tables_compiled"], 1800)

        deadline = time.monotonic() + harness.PATIENCE
        while excess := {key: (before[key], value) for key, value in figures().items()
                         if key in self.SLACK and value > before[key] + self.SLACK[key]}:
            self.assertLess(time.monotonic(), deadline, f"still held, as (before, now): {excess}")
            time.sleep(1)
        run_to_end(process)
        self.assert_chains(Stacks.from_profiles(daemon.stop()).of("first"), FIRST)
