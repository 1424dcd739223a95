"""Whether a week of a busy 64-CPU host fits in 2G, and how fast an old day of it is read.

Windows imitate 64 busy CPUs at 19 Hz: 12,160 samples in each, drawn by Zipf's law from the
100,000 stacks of bench_report. An hour is 30 different windows, 12 times over, and has every one
of the stacks. The daemon itself rolls it up. A week is 168 such hours, beside the quarter of the
space that is never rolled up.
"""

import gzip
import itertools
import os
import pathlib
import random
import tempfile

import harness
from bench_report import HOUR, STACKS, cost_of, make_stacks
from synthetic import SECOND, START, Encoder, field, window_path

SAMPLES = 64 * 19 * 10
DISTINCT = 30
LIMIT = 2 * 2**30


class Host:
    """Encodes each stack once. Their union's tables are too large for a window, so the product
    itself writes each window again, with only what that refers to."""

    def __init__(self, chance):
        self.chance = chance
        self.weights = list(itertools.accumulate(1 / rank for rank in range(1, STACKS + 1)))
        self.encoder = Encoder()
        self.stacks = chance.sample(make_stacks(chance), STACKS)
        for stack in self.stacks:
            name = stack[0].split("!")[0]
            self.encoder.add(stack, 1, process=name, thread=name, pid=1000 + len(name))
        self.samples = [field(2, sample) for sample in self.encoder.samples]
        self.encoder.samples = []
        self.tables = self.encoder.encode()

    def window(self, number, scratch):
        drawn = self.samples[number::DISTINCT]
        drawn += self.chance.choices(self.samples, cum_weights=self.weights, k=SAMPLES - len(drawn))
        (scratch / "in.pb").write_bytes(self.tables + b"".join(drawn))
        harness.output_of(harness.PILOTLIGHT, "report", "in.pb", "-o", "w.pb.gz", cwd=scratch)
        return (scratch / "w.pb.gz").read_bytes()


def write_hour(folder):
    host = Host(random.Random(1))
    windows = [host.window(number, folder.parent) for number in range(DISTINCT)]
    paths = [window_path(folder, 10 * number) for number in range(HOUR)]
    for number, path in enumerate(paths):
        start = field(9, (START + 10 * number) * SECOND)  # of two, the later one counts
        path.write_bytes(windows[number % DISTINCT] + gzip.compress(start))
    return paths


def roll_up(folder, size):
    """Runs a daemon, with nothing to sample, until the first hour is one file."""
    with tempfile.TemporaryDirectory() as scratch:
        daemon = harness.Daemon(["--output-dir", folder, "--retain-size", size, "--retain-time",
                                 "9999d", "--", "sleep", "300"], pathlib.Path(scratch) / "daemon")
        try:
            return harness.wait_until(lambda: list(folder.glob("cpu-*Z-*Z.pb.gz")), "a roll-up",
                                      300)[0]
        finally:
            daemon.end()


def repeat(paths, times, folder, seconds):
    for number, path in enumerate(paths * times):
        os.link(path, window_path(folder, seconds * number))
    return folder


def bench(top):
    hour = write_hour(top / "store")
    size = sum(path.stat().st_size for path in hour)
    with window_path(top / "store", 3600).open("wb") as recent:
        recent.truncate(size)  # stands for the windows that are too new to merge
    raw = repeat(hour[:HOUR // 6], 1, top / "raw", 10)
    rollup = roll_up(top / "store", 2 * size)
    if rollup.name[:24] + rollup.name[25:] != hour[0].name[:24] + hour[-1].name[4:]:
        raise SystemExit(f"{rollup.name} is not the whole hour")
    week = 168 * rollup.stat().st_size + LIMIT // 4
    print(f"an hour takes {size / 1e6:.0f} MB as windows, and {rollup.stat().st_size / 1e6:.1f} MB "
          f"rolled up")
    print(f"a week takes {week / LIMIT:.2f} of 2G, at most 1; as windows, {168 * size / LIMIT:.1f}")

    # Reading windows is linear in their number, as bench_report shows. A day would take minutes.
    before = 144 * cost_of(harness.PILOTLIGHT, "report", raw)[0]
    after = cost_of(harness.PILOTLIGHT, "report", repeat([rollup], 24, top / "day", 3600))[0]
    print(f"a report on an old day takes {after:.1f} s of CPU: {after / before:.3f} of 144 times "
          f"ten minutes of windows; at most 0.1")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="pilotlight-bench-") as place:
        bench(pathlib.Path(place))
