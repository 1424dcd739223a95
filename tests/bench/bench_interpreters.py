"""BPF run time for one sample of 65 Python frames, and what a native program pays for interpreters.

Each of the 65 is a function of its own, so nothing is saved by recursion. PYTHON names the
interpreter, and OTEL_PROFILER the binary of OpenTelemetry's profiler, which then runs too. ROUNDS,
FREQUENCIES and LOADS (lists with commas) choose a part of the whole.
"""

import contextlib
import os
import pathlib
import tempfile

from bench_contest import chosen, run_once
from contenders import OpenTelemetry, Pilotlight
from harness import program
from meter import enable_statistics, enter_own_pid_namespace, spread

FRAMES = 65
TOWER = "".join(f"def floor_{n}(): floor_{n + 1}()\n" for n in range(1, FRAMES - 1)) + f"""
def floor_{FRAMES - 1}():
    print("ready", flush=True)
    while True:
        pass
floor_1()
"""


class WithoutRuntimes(Pilotlight):
    options = "--runtimes", "none"


@contextlib.contextmanager
def python(group, _):
    for _ in range(os.cpu_count()):  # idle ticks would be charged to the samples
        group.start(os.environ.get("PYTHON", "python3"), "-c", TOWER).wait_for("ready")
    yield []


@contextlib.contextmanager
def native(group, _):
    group.start(program("tower.c")).wait_for("ready")
    yield []


def compare(load, other, frequency, folder):
    rounds = range(int(os.environ.get("ROUNDS", 5)))
    pairs = [[run_once(contender, load, frequency, folder / "run", folder).bpf
              for contender in (Pilotlight, other)] for _ in rounds]
    ours, theirs = zip(*pairs)
    print(f"{load.__name__:8}{frequency:5}  {spread(ours):<22}{other.__name__:<17}"
          f"{spread(theirs):<22}{spread([a / b for a, b in pairs])}", flush=True)


def main():
    enter_own_pid_namespace()
    enable_statistics()
    others = {"python": (python, OpenTelemetry if OpenTelemetry.path else WithoutRuntimes),
              "native": (native, WithoutRuntimes)}
    print("BPF run time a sample, in microseconds: median (range)")
    print(f"{'load':8}{'Hz':>5}  {'pilotlight':<22}{'beside':<39}ratio")
    with tempfile.TemporaryDirectory() as folder:
        for name in chosen("LOADS", others):
            for frequency in chosen("FREQUENCIES", [997, 19]):
                compare(*others[name], frequency, pathlib.Path(folder))


if __name__ == "__main__":
    main()
