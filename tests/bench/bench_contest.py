"""pilotlight beside other profilers, on each workload at two frequencies, in alternate rounds.

The BPF peers run if LIGHTSWITCH and OTEL_PROFILER name their binaries, and another build if EARLIER
does. ROUNDS, LOADS, FREQUENCIES and CONTENDERS (lists with commas) choose a part of the whole. With
TOGETHER=1 the builds of pilotlight run at once, so a busy machine treats them alike, and then the
peers do. docs/performance.md has the method.
"""

import collections
import contextlib
import functools
import os
import pathlib
import re
import statistics
import tempfile
import time

from contenders import Perf, Pilotlight, chosen, chosen_contenders
from harness import output_of
from loads import LOADS
from meter import Group, enable_statistics, enter_own_pid_namespace, since, spread

LIBC = pathlib.Path("/lib/x86_64-linux-gnu/libc.so.6")
LOADER = pathlib.Path("/lib64/ld-linux-x86-64.so.2").resolve()
ENTRY_STUB = 128  # bytes

# Microseconds a sample; percent of the workload's CPU time; megabytes, twice; percent.
Result = collections.namedtuple("Result", "bpf cpu memory summed complete")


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


def result_of(contender, cost, worked, memory, work, programs):
    stacks = contender.stop()
    if isinstance(contender, Perf):  # nearly all of its work comes afterwards
        cost, worked = contender.group.read()._replace(bpf=0), work.cpu()
    complete = stacks and 100 * count_complete(stacks, programs) / contender.frequency / work.cpu()
    return Result(cost.bpf / (worked * contender.frequency) * 1e6,
                  100 * (cost.cpu + cost.bpf) / worked, *memory, complete if stacks else None)


def run_once(kinds, load, frequency, shared):
    """Those contenders at once, for the first one's times."""
    with contextlib.ExitStack() as stack:
        def new_folder():
            return pathlib.Path(stack.enter_context(tempfile.TemporaryDirectory(dir=shared)))

        work, contenders = stack.enter_context(Group(new_folder() / "load")), []
        for kind in kinds:
            folder = new_folder()
            contenders.append(kind(stack.enter_context(Group(folder / "run")), folder, frequency))
            contenders[-1].scope = work.path.name
            contenders[-1].start()
        # Or the first kernel frame, for which the kernel's symbols are read, could come later.
        output_of("dd", "if=/dev/urandom", "of=/dev/null", "bs=1M", "count=100")
        with load(work, shared) as programs:
            time.sleep(contenders[0].warm_up)
            before, worked = [each.group.read() for each in contenders], work.cpu()
            time.sleep(contenders[0].measured)
            costs = [since(then, each.group.read()) for then, each in zip(before, contenders)]
            worked = work.cpu() - worked
            memory = [(each.group.megabytes(), each.group.summed_megabytes())
                      for each in contenders]
        work.end()
        return [result_of(each, cost, worked, megabytes, work, programs)
                for each, cost, megabytes in zip(contenders, costs, memory)]


def print_results(results):
    print(f"  {'':<16}{'BPF us a sample':<26}{'all CPU, % of load':<28}"
          f"{'memory, MB':<18}{'summed, MB':<18}complete, %")
    for name, rounds in results.items():
        bpf, cpu, memory, summed, complete = zip(*rounds)
        print(f"  {name:<16}{spread(bpf) if any(bpf) else '':<26}{spread(cpu, 3):<28}"
              f"{spread(memory, 0):<18}{spread(summed, 0):<18}"
              f"{'' if None in complete else spread(complete, 0)}")
    for name, rounds in results.items():
        if name not in ("pilotlight", "cold cache", "without names", "empty BPF") and (
                "pilotlight" in results):
            pairs = list(zip(results["pilotlight"], rounds))
            ratios = [rounds[0][i] and statistics.median(a[i] / b[i] for a, b in pairs)
                      for i in range(3)]
            print(f"  pilotlight / {name}: " + ", ".join(
                f"{what} {ratio:.2f}" for what, ratio in zip(("BPF", "CPU", "memory"), ratios)
                if ratio), flush=True)


def main():
    enter_own_pid_namespace()
    enable_statistics()
    contenders = chosen_contenders()
    heats = [[name] for name in contenders]
    if os.environ.get("TOGETHER"):
        daemons = [name for name, kind in contenders.items() if kind.measured is None]
        ours = [name for name in daemons if issubclass(contenders[name], Pilotlight)]
        peers = [name for name in daemons if name not in ours]
        heats = [*filter(None, (ours, peers)), *(heat for heat in heats if heat[0] not in daemons)]
    with tempfile.TemporaryDirectory() as scratch:
        folder = pathlib.Path(scratch)
        for load in chosen("LOADS", LOADS):
            for frequency in chosen("FREQUENCIES", (19, 997)):
                results = collections.defaultdict(list)
                for _ in range(int(os.environ.get("ROUNDS", 3))):
                    for heat in heats:
                        kinds = [contenders[name] for name in heat]
                        for name, result in zip(heat, run_once(kinds, LOADS[load], frequency,
                                                               folder)):
                            results[name].append(result)
                print(f"\n{load} at {frequency} Hz: median (range)")
                print_results(results)


if __name__ == "__main__":
    main()
