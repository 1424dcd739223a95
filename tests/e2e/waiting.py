"""What the tests of time off the CPU share, on this host and in guests."""

import collections
import os
import pathlib
import re

SECOND = 1e9

Counted = collections.namedtuple("Counted", "wall cpu early queued beyond")


def counted_by_kernel(output):
    """What each thread of waits.c printed, by its name."""
    rows = [line.split() for line in output.splitlines()]
    return {row[0]: Counted(*map(int, row[1:])) for row in rows
            if len(row) == 6 and row[1].isdigit()}


def stolen():
    """Time that a hypervisor takes from a running thread is neither its CPU time nor a wait."""
    ticks = int(pathlib.Path("/proc/stat").read_text().split()[8])
    return ticks * SECOND / os.sysconf("SC_CLK_TCK")


def throttled_times(text):
    """The nanoseconds in each copy of a cpu.stat, of either version, that the text holds."""
    return [int(number) * (1000 if unit == "usec" else 1)
            for unit, number in re.findall(r"throttled_(usec|time) (\d+)", text)]


def assert_between(test, value, low, high, tolerance, what=None):
    test.assertGreaterEqual(value, low - tolerance, what)
    test.assertLessEqual(value, high + tolerance, what)


def waited(profile, function=None, **labels):
    """The nanoseconds waited under that function, with those labels. A tuple gives a choice."""
    def has(sample, key, wanted):
        return sample.labels.get(key) in (wanted if isinstance(wanted, tuple) else (wanted,))
    return sum(sample.values["off_cpu"] for sample in profile.samples
               if all(has(sample, *label) for label in labels.items()) and
               (not function or any(frame.name == function for frame in sample.frames)))


def tid_of(profile, thread):
    """A thread has its parent's name until it takes its own, so its totals go by its id."""
    [tid] = {sample.labels["tid"] for sample in profile.samples if sample.labels["thread"] == thread
             and sample.labels["tid"] != sample.labels["pid"]}
    return tid


def chains_of(profile, thread):
    """The user frames of the stacks in which a thread was blocked."""
    return {tuple(frame.name for frame in sample.frames
                  if not frame.mapping or "kernel" not in frame.mapping.file)
            for sample in profile.samples
            if sample.labels["thread"] == thread and sample.labels.get("state") == "blocked"}
