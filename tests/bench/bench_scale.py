"""What the daemon costs on an idle host, on a large one, and when the work grows tenfold."""

import contextlib
import json
import os
import pathlib
import shutil
import tempfile
import time

from contenders import Pilotlight
from harness import PILOTLIGHT
from loads import redis
from meter import Group, beside_earlier, enable_statistics, enter_own_pid_namespace, since, spread
from workloads import frames, named

ROUNDS = int(os.environ.get("ROUNDS", 3))
LARGE_HOST = 5000  # samples a second: 256 CPUs at 19 Hz


@contextlib.contextmanager
def daemon(build, frequency, with_stats=False):
    """Gives the daemon, which is sampling, and a group for a workload."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = pathlib.Path(scratch)
        with Group(folder / "load") as work, Group(folder / "profiler") as profiler:
            pilotlight = Pilotlight(profiler, folder, frequency)
            pilotlight.path, pilotlight.measured = build, 10
            pilotlight.options = ("--stats", folder / "stats.json") if with_stats else ()
            pilotlight.start()
            yield pilotlight, work


def steady(group, warm_up, seconds):
    time.sleep(warm_up)
    before = group.read()
    time.sleep(seconds)
    return since(before, group.read())


def stats_at_end(pilotlight):
    pilotlight.interrupt()
    return json.loads((pilotlight.folder / "stats.json").read_text())


def idle_wakeups(build):
    with daemon(build, 19) as (pilotlight, _):
        cost = steady(pilotlight.group, 7, 20)
    return cost.wakeups / cost.time


def idle_host():
    print(f"Idle host: {idle_wakeups(PILOTLIGHT):.1f} wake-ups a second, of all its threads")
    beside_earlier("wake-ups", idle_wakeups, 1)


def cost_on_large_host(build):
    """The share of one CPU, in user space, and the daemon's statistics."""
    with daemon(build, LARGE_HOST // os.cpu_count(), with_stats=True) as (pilotlight, work):
        with redis(work, pilotlight.folder):
            for _ in range(os.cpu_count()):
                work.start(frames(), "recurse", 100000, 20)
            cost = steady(pilotlight.group, 3, 10)
        return cost.cpu / cost.time, stats_at_end(pilotlight)


def large_host():
    share, stats = cost_on_large_host(PILOTLIGHT)
    print(f"{LARGE_HOST} samples a second, of redis and deep loops: "
          f"{100 * share:.2f}% of one CPU in user space; "
          f"{stats['lost']} of {stats['samples']} lost")
    beside_earlier("CPU time", lambda build: cost_on_large_host(build)[0], ROUNDS)


def cost_of(prepare, size, build=PILOTLIGHT):
    """CPU and BPF seconds, from the workload's start to the daemon's exit."""
    with daemon(build, 997) as (pilotlight, work):
        command = prepare(pilotlight.folder, size)
        before = pilotlight.group.read()
        work.start(*command).finish()
        bpf = pilotlight.group.read().bpf - before.bpf
        pilotlight.interrupt()
        return pilotlight.group.cpu() - before.cpu + bpf


def processes(folder, size):
    return "sh", "-c", f'for _ in $(seq {size}); do "$0" 3; done', named()


def binaries(folder, size):
    for number in range(size):
        shutil.copy(named(), folder / f"program{number}")
    return "sh", "-c", 'for program in "$0"/program*; do "$program" 3; done', folder


def stacks(folder, size):
    return frames(), "many_paths", 3 * size  # nearly every sample is a new one


def growth():
    for prepare in (processes, binaries, stacks):
        ratios = [cost_of(prepare, 1000) / cost_of(prepare, 100) for _ in range(ROUNDS)]
        print(f"Ten times the {prepare.__name__}: {spread(ratios, 1)} times the cost", flush=True)
        beside_earlier("the larger", lambda build: cost_of(prepare, 1000, build), ROUNDS)


if __name__ == "__main__":
    enter_own_pid_namespace()
    enable_statistics()
    idle_host()
    large_host()
    growth()
