"""pilotlight beside other profilers, on four workloads at two frequencies, in alternate rounds.

The BPF peers run if LIGHTSWITCH and OTEL_PROFILER name their binaries. ROUNDS, LOADS, FREQUENCIES
and CONTENDERS (lists with commas) choose a part of the whole. docs/performance.md has the method.
"""

import collections
import functools
import os
import pathlib
import re
import shutil
import statistics
import tempfile
import time

from contenders import CONTENDERS, Perf
from harness import output_of
from loads import LOADS
from meter import Group, enable_statistics, enter_own_pid_namespace, since, spread

LIBC = pathlib.Path("/lib/x86_64-linux-gnu/libc.so.6")
LOADER = pathlib.Path("/lib64/ld-linux-x86-64.so.2").resolve()
ENTRY_STUB = 128  # bytes

# Microseconds a sample; percent of the workload's CPU time; megabytes; percent.
Result = collections.namedtuple("Result", "bpf cpu memory complete")


def chosen(variable, everything):
    wanted = os.environ.get(variable)
    return [name for name in everything if not wanted or str(name) in wanted.split(",")]


def libc_functions(*names):
    """Their addresses, from libc's debug file."""
    build_id = re.search(r"Build ID: (..)(\w+)", output_of("readelf", "-n", LIBC))
    symbols = output_of("nm", "-S", f"/usr/lib/debug/.build-id/{build_id[1]}/{build_id[2]}.debug")
    found = re.findall(rf"^(\w+) (\w+) . (?:{'|'.join(names)})(?:@.*)?$", symbols, re.MULTILINE)
    return [range(int(start, 16), int(start, 16) + int(size, 16)) for start, size in found]


@functools.cache
def roots_in(path):
    """Where a whole stack begins: at an entry stub or, for the peers' sake, in libc's start-up."""
    if path == LIBC:
        return libc_functions("clone", "clone3", "start_thread", "__libc_start_main",
                              "__libc_start_call_main")
    headers = output_of("readelf", "-lW", path)
    entry = int(re.search(r"Entry point (\w+)", headers)[1], 16)
    base = int(re.search(r"LOAD +\w+ (\w+)", headers)[1], 16)
    # Some give addresses and some file offsets.
    return [range(start, start + ENTRY_STUB) for start in {entry, entry - base}]


def count_complete(stacks, programs):
    """Samples of those programs whose stack begins at a root, whatever the tool says of it."""
    own = {path.name: path for path in programs}
    files = own | {LIBC.name: LIBC, LOADER.name: LOADER}
    total = 0
    for count, frames in stacks:
        names = [os.path.basename(file) for file, _ in frames]
        if names and names[0] in files and (names[0] == LOADER.name or own.keys() & names):
            total += count * any(frames[0][1] in root for root in roots_in(files[names[0]]))
    return total


def run_once(contender_class, load, frequency, folder, shared):
    folder.mkdir()
    with Group(folder / "load") as work, Group(folder / "profiler") as profiler:
        contender = contender_class(profiler, folder, frequency)
        contender.scope = work.path.name
        contender.start()
        with load(work, shared) as programs:
            time.sleep(contender.warm_up)
            before, worked = profiler.read(), work.cpu()
            time.sleep(contender.measured)
            cost, worked = since(before, profiler.read()), work.cpu() - worked
            memory = profiler.megabytes()
        work.end()
        stacks = contender.stop()
        if contender_class is Perf:  # nearly all of its work comes afterwards
            cost, worked = profiler.read()._replace(bpf=0), work.cpu()
        complete = stacks and 100 * count_complete(stacks, programs) / frequency / work.cpu()
    shutil.rmtree(folder)
    return Result(cost.bpf / (worked * frequency) * 1e6, 100 * (cost.cpu + cost.bpf) / worked,
                  memory, complete if stacks else None)


def print_results(results):
    print(f"  {'':<16}{'BPF us a sample':<26}{'all CPU, % of load':<28}"
          f"{'memory, MB':<22}complete, %")
    for name, rounds in results.items():
        bpf, cpu, memory, complete = zip(*rounds)
        print(f"  {name:<16}{spread(bpf) if any(bpf) else '':<26}{spread(cpu, 3):<28}"
              f"{spread(memory, 0):<22}{'' if None in complete else spread(complete, 0)}")
    for name, rounds in results.items():
        if name not in ("pilotlight", "without names", "empty BPF") and "pilotlight" in results:
            pairs = list(zip(results["pilotlight"], rounds))
            ratios = [rounds[0][i] and statistics.median(a[i] / b[i] for a, b in pairs)
                      for i in range(3)]
            print(f"  pilotlight / {name}: " + ", ".join(
                f"{what} {ratio:.2f}" for what, ratio in zip(("BPF", "CPU", "memory"), ratios)
                if ratio), flush=True)


def main():
    enter_own_pid_namespace()
    enable_statistics()
    contenders = {name: CONTENDERS[name] for name in chosen("CONTENDERS", CONTENDERS)}
    for name in [name for name, kind in contenders.items() if not getattr(kind, "path", True)]:
        print(f"{name} is left out: no binary was given")
        del contenders[name]
    with tempfile.TemporaryDirectory() as scratch:
        folder = pathlib.Path(scratch)
        for load in chosen("LOADS", LOADS):
            for frequency in chosen("FREQUENCIES", (19, 997)):
                results = collections.defaultdict(list)
                for _ in range(int(os.environ.get("ROUNDS", 3))):
                    for name, kind in contenders.items():
                        results[name].append(
                            run_once(kind, LOADS[load], frequency, folder / "run", folder))
                print(f"\n{load} at {frequency} Hz: median (range)")
                print_results(results)


if __name__ == "__main__":
    main()
