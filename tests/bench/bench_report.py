"""`report` on a day of windows, beside `go tool pprof`; and how soon a large page opens.

The windows imitate a host with two busy CPUs at 19 Hz: 400 samples in each, drawn by Zipf's law
from 100,000 stacks that are 8 to 60 frames deep. The day is the hour's files, 24 times over.
"""

import contextlib
import itertools
import os
import pathlib
import random
import subprocess
import tempfile
import time

from browser import Browser
from harness import GO, PILOTLIGHT, output_of
from meter import beside_earlier, spread
from synthetic import Encoder, window_path, write_window

STACKS = 100_000
FUNCTIONS = 20_000
SAMPLES = 400
DISTINCT_WINDOWS = 60
HOUR = 360
ROUNDS = 3


def make_stacks(chance):
    """Each stack leaves an earlier one part of the way down, as calls do."""
    def frame():
        number = chance.randrange(FUNCTIONS)
        address = 0x1000 + 256 * number + 16 * chance.randrange(4)
        return f"lib{number % 40}.so!space{number % 97}::function_{number}@{address:#x}#{number}"

    stacks = dict.fromkeys((f"service{number}!main", *(frame() for _ in range(7)))
                           for number in range(12))
    models = list(stacks)
    while len(stacks) < STACKS:
        model = chance.choice(models)
        stack = (*model[:len(model) - chance.randrange(3)], *(frame() for _ in range(3)))[:60]
        if len(stack) >= 8 and stack not in stacks:
            stacks[stack] = None
            models.append(stack)
    return models


def encoder_of(stacks):
    encoder = Encoder()
    for stack, group in itertools.groupby(sorted(stacks)):
        name = stack[0].split("!")[0]
        encoder.add(stack, len(list(group)), process=name, thread=name, pid=1000 + len(name))
    return encoder


def cost_of(*command):
    """CPU seconds, and peak memory in MB."""
    with tempfile.NamedTemporaryFile("r") as usage:
        subprocess.run(["time", "-f", "%U %S %M", "-o", usage.name, *command], check=True,
                       stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        user, system, memory = map(float, usage.read().split())
    return user + system, memory / 1000


def bench_merging(folder, stacks, chance):
    weights = list(itertools.accumulate(1 / rank for rank in range(1, STACKS + 1)))
    ranked = chance.sample(stacks, STACKS)
    encoders = [encoder_of(chance.choices(ranked, cum_weights=weights, k=SAMPLES))
                for _ in range(DISTINCT_WINDOWS)]
    hour = [write_window(folder / "hour", 10 * number, encoders[number % DISTINCT_WINDOWS])
            for number in range(HOUR)]
    for number in range(24 * HOUR):
        os.link(hour[number % HOUR], window_path(folder / "day", 10 * number))

    pprof = output_of(GO, "tool", "-n", "pprof").strip()
    rounds = [(cost_of(PILOTLIGHT, "report", folder / "hour"),
               cost_of(pprof, "-top", "-symbolize=none", *hour)) for _ in range(ROUNDS)]
    ours, theirs = zip(*rounds)
    print(f"an hour, {HOUR} windows of {hour[0].stat().st_size // 1000} kB:")
    for name, costs in ("pilotlight report", ours), ("pprof -top", theirs):
        print(f"  {name:18} {spread([cpu for cpu, _ in costs])} s of CPU, "
              f"{costs[0][1]:.0f} MB")
    print(f"  ratio              {spread([a[0] / b[0] for a, b in rounds])}; at most 0.33")
    beside_earlier("an hour", lambda build: cost_of(build, "report", folder / "hour")[0])
    ratios = []
    for _ in range(ROUNDS):  # the machine's speed drifts, so hours are timed around each day
        before, day, after = (cost_of(PILOTLIGHT, "report", folder / name)
                              for name in ("hour", "day", "hour"))
        ratios.append(2 * day[0] / (before[0] + after[0]))
    print(f"a day: {spread(ratios)} times the hour, in {day[1]:.0f} MB; linear is 24")


def bench_page(folder, stacks):
    profile, page = encoder_of(stacks).write(folder / "all.pb.gz"), folder / "page.html"

    def painting(build):
        output_of(build, "report", profile, "-o", page)
        start = time.monotonic()
        browser.open(page)
        seconds = time.monotonic() - start
        if browser.errors():
            raise SystemExit(f"the page failed: {browser.errors()}")
        return seconds

    with contextlib.closing(Browser()) as browser:
        seconds = [painting(PILOTLIGHT) for _ in range(ROUNDS)]
        print(f"a page of {STACKS} stacks, {page.stat().st_size / 1e6:.1f} MB, is painted in "
              f"{spread(seconds)} s; at most 2")
        beside_earlier("painting", painting)


def main():
    chance = random.Random(1)
    stacks = make_stacks(chance)
    with tempfile.TemporaryDirectory(prefix="pilotlight-bench-") as folder:
        bench_merging(pathlib.Path(folder), stacks, chance)
        bench_page(pathlib.Path(folder), stacks)


if __name__ == "__main__":
    main()
