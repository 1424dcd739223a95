"""BPF run time for one sample of 65 Python frames, and what a native program pays for interpreters.

Each of the 65 is a function of its own, so nothing is saved by recursion. The two profilers of a
round sample the same load at the same time. PYTHON names the interpreter, and OTEL_PROFILER the
binary of OpenTelemetry's profiler, which then runs too. ROUNDS, FREQUENCIES and LOADS (lists with
commas) choose a part of the whole.
"""

import contextlib
import os
import pathlib
import shutil
import tempfile
import time

from bench_contest import chosen
from contenders import OpenTelemetry, Pilotlight
from harness import program, wait_until
from meter import Group, enable_statistics, enter_own_pid_namespace, since, spread

FRAMES = 65
TOWER = "".join(f"def floor_{n}(): floor_{n + 1}()\n" for n in range(1, FRAMES - 1)) + f"""
def floor_{FRAMES - 1}():
    print("ready", flush=True)
    while True:
        pass
floor_1()
"""
SETTLING = 3  # seconds of the load, for both to have read its files, and for its calls to be known


class WithoutRuntimes(Pilotlight):
    options = "--runtimes", "none"


def python(folder):
    (folder / "tower.py").write_text(TOWER)
    return os.environ.get("PYTHON", "python3"), folder / "tower.py"


def native(_):
    return [program("tower.c")]


def check_depth(contender, samples):
    """A profiler that did not walk the managed frames would seem cheap."""
    deep = sum(count for count, frames in contender.stop() if len(frames) > FRAMES)
    assert deep > samples / 2, f"{type(contender).__name__}: {deep} of {samples:.0f} are whole"


def run_together(kinds, load, frequency, folder):
    """Each profiler's microseconds a sample."""
    folder.mkdir()
    with contextlib.ExitStack() as stack:
        work = stack.enter_context(Group(folder / "load"))
        contenders = []
        for kind in kinds:
            own = folder / kind.__name__
            own.mkdir()
            contenders.append(kind(stack.enter_context(Group(own / "log")), own, frequency))
            contenders[-1].start()
        for _ in range(os.cpu_count()):  # idle ticks would be charged to the samples
            work.start(*load(folder)).wait_for("ready")
        wait_until(lambda: work.cpu() > SETTLING * os.cpu_count(), "the load to run")
        before, worked = [each.group.read() for each in contenders], work.cpu()
        time.sleep(contenders[0].measured)
        costs = [since(reading, each.group.read()).bpf for reading, each in zip(before, contenders)]
        worked = work.cpu() - worked
        work.end()
        for each in contenders:
            if load is not native and not isinstance(each, WithoutRuntimes):
                check_depth(each, worked * frequency)
    shutil.rmtree(folder)
    return [cost / (worked * frequency) * 1e6 for cost in costs]


def compare(load, other, frequency, folder):
    pairs = []
    for number in range(int(os.environ.get("ROUNDS", 5))):
        order = -1 if number % 2 else 1  # in which they start
        pairs.append(run_together([Pilotlight, other][::order], load, frequency, folder)[::order])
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
                compare(*others[name], frequency, pathlib.Path(folder) / "run")


if __name__ == "__main__":
    main()
