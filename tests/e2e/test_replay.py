"""What `report` makes of the edges of a recording: idle time, stale files, groups and Ctrl-C."""

import csv
import datetime
import json
import signal
import struct

import perf
import workloads
from harness import PILOTLIGHT, wait_until

STEP = datetime.timedelta(milliseconds=10)
UNKNOWN_RECORD = struct.pack("<IHH", 200, 0, 8)


class IdleTime(perf.PerfCase):
    def setUp(self):
        super().setUp()
        self.path = self.perf_record("-k", "monotonic", "--", "sh", "-c",
                                     'sleep 0.1; "$0" 30; sleep 0.2; "$0" 30; sleep 0.1',
                                     workloads.named())

    def extent(self, *options):
        table = self.table(self.path, *options)
        return table["samples"], table["duration"]

    def test_steps_without_samples_count_towards_the_duration(self):
        self.assertEqual(self.extent("--step", "10ms"), self.extent())

    def test_a_range_without_samples_lasts_as_long_as_was_asked(self):
        listing = self.report(self.path, "--samples", "--format", "csv").stdout
        times = [datetime.datetime.fromisoformat(row["time"])
                 for row in csv.DictReader(listing.splitlines())]
        length, start = max((after - before, before) for before, after in zip(times, times[1:]))
        self.assertGreater(length, 5 * STEP)
        idle = "--from", (start + STEP).isoformat(), "--to", (start + 4 * STEP).isoformat()
        self.assertEqual(self.extent(*idle), (0, 30_000_000))
        self.assertEqual(self.extent(*idle, "--step", "10ms"), (0, 30_000_000))


class Trust(perf.PerfCase):
    def test_a_file_without_a_build_id_is_not_trusted_once_it_has_been_copied_over(self):
        program = self.copy(workloads.named("first"), "server")
        path = self.perf_record("--call-graph", "dwarf", "--", program, 100, pipe=True)
        self.assertTrue(self.folded(path).through("first_spin"))

        def overwrite():
            program.write_bytes(workloads.named("second").read_bytes())
            return program.stat().st_mtime_ns > path.stat().st_mtime_ns
        wait_until(overwrite, "a later time")
        stacks = self.folded(path, warning="server has no recorded build ID")
        self.assertFalse(stacks.through("second_spin"))
        self.assertIn("file gone", stacks.reasons())


class Groups(perf.PerfCase):
    def test_an_event_that_is_only_read_is_not_offered(self):
        path = self.perf_record("--", workloads.named(), 30, events=["{cpu-clock,task-clock}:S"])
        self.assertNotIn("task-clock", self.report(path).stderr)
        self.assert_refused(self.report(path, "--event", "task-clock"), 1, "only cpu-clock")


class Interrupts(perf.PerfCase):
    def test_processes_are_still_listed_after_ctrl_c(self):
        data = self.perf_record("--", workloads.named(), 100, pipe=True).read_bytes()
        lister = self.start(PILOTLIGHT, "report", "-", "--list-processes", "-o", "list.json",
                            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
        # This is more than a pipe holds, so the listing has begun when it has been written.
        lister.stdin.write(data + UNKNOWN_RECORD * 2**18)
        lister.stdin.flush()
        lister.send_signal(signal.SIGINT)
        lister.stdin.close()
        lister.finish(0)
        rows = json.loads((self.folder / "list.json").read_text())
        self.assertEqual([row["process"] for row in rows], ["named"])
