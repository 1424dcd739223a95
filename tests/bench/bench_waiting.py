"""How much slower timing waits makes a pipe ping-pong, under `record`, and redis, under the daemon.

Each load fills one CPU, so its time for a round trip is CPU time. A virtual CPU's speed varies by
far more than is to be measured, so that time is divided by the time of work without switches, with
which the load takes turns many times a second. The profiler's own CPU time is added, as if it had
no other CPU. Each measurement lies between two without a profiler, and the row "nothing" shows what
noise is left.

OpenTelemetry's profiler joins if OTEL_PROFILER names its binary, and perf if it was built with
--off-cpu. ROUNDS and SECONDS set the number and the length of the measurements.
"""

import collections
import os
import pathlib
import signal
import statistics
import tempfile
import time
from collections.abc import Callable

from contenders import OpenTelemetry, mount_tracefs
from harness import PILOTLIGHT, Process, program, run, wait_until
from meter import Group, enter_own_pid_namespace
from otlp import Collector

ROUNDS = int(os.environ.get("ROUNDS", 5))
SECONDS = float(os.environ.get("SECONDS", 1.5))
REDIS_FACTOR = 4  # the daemon's gaps last up to 2 s, so redis is measured for so much longer
PEER_ROUNDS = 2  # they are slow to start, and cost too much to need more
LOAD_CPU = max(os.sched_getaffinity(0))

Starter = Callable[[Group, pathlib.Path], Process | None]
# Nanoseconds of CPU time, but for the trips.
Reading = collections.namedtuple("Reading", "switching steady trips profiler")


def nothing(*_: object) -> None:
    return None


def pilotlight(*arguments: object) -> Starter:
    def start(group: Group, folder: pathlib.Path) -> Process:
        files = (["-o", folder / "profile.pb.gz"] if arguments[0] == "record" else
                 ["--output-dir", folder / "windows", "--socket", folder / "socket"])
        process = group.start(PILOTLIGHT, *arguments, *files)
        process.wait_for("profiling")
        return process
    return start


def perf(group: Group, folder: pathlib.Path) -> Process:
    # With --off-cpu, -a would reach beyond this pid namespace.
    process = group.start("perf", "record", "--off-cpu", "-g", "-F", 99, "-N", "-o",
                          folder / "perf.data", "-p", (folder / "pids").read_text())
    wait_until(lambda: "perf_event" in "".join(group.files("maps")), "perf to sample")
    return process


def opentelemetry(group: Group, _: pathlib.Path) -> Process:
    mount_tracefs()
    process = group.start(OpenTelemetry.path, "-off-cpu-threshold", 0.01, "-disable-tls",
                          "-collection-agent", Collector().address)
    process.wait_for("Attached sched monitor")
    return process


def runs(start: Starter, folder: pathlib.Path) -> bool:
    with Group(folder / "trial") as group:
        try:
            start(group, folder)
        except AssertionError as error:
            print(f"{start.__name__} is left out: {str(error).strip().splitlines()[-1]}")
            return False
    return True


def peers(folder: pathlib.Path) -> dict[str, Starter]:
    found = {}
    trial = run("perf", "record", "--off-cpu", "-N", "-o", os.devnull, "true")
    if trial.returncode == 0 and "ignored" not in trial.stderr:
        found["perf record --off-cpu"] = perf
    else:
        print("perf is left out: this one was built without --off-cpu")
    if not OpenTelemetry.path:
        print("OpenTelemetry is left out: no binary was given")
    elif runs(opentelemetry, folder):
        found["OpenTelemetry, 1 switch in 100"] = opentelemetry
    return found


def start_load(group: Group, folder: pathlib.Path, with_redis: bool) -> Process:
    """Redis has one client and no pipelining, which is the most switches that a request takes."""
    pinned, arguments = ["taskset", "-c", LOAD_CPU], []
    if with_redis:
        socket = folder / "redis.socket"
        server = group.start(*pinned, "redis-server", "--port", 0, "--unixsocket", socket, "--save",
                             "")
        server.wait_for("to accept connections")
        arguments = [socket, server.pid]
    load = group.start(*pinned, program("switching.c"), *arguments)
    (folder / "pids").write_text(",".join(str(process.pid) for process in group.processes))
    return load


def read(load: Process, profiler: Group) -> Reading:
    lines = load.output.count("\n")
    load.proceed()
    wait_until(lambda: load.output.count("\n") > lines, "the load's counts")
    return Reading(*map(int, load.output.splitlines()[-1].split()), profiler.cpu() * 1e9)


def await_rest(profiler: Group) -> None:
    """Until start-up is over. Names are first sought at a tick, and those are a second apart."""
    time.sleep(1.1)
    for _ in range(5):
        before = profiler.cpu()
        time.sleep(1.1)
        if profiler.cpu() - before < 0.02:
            break


def measure(load: Process, start: Starter, seconds: float, folder: pathlib.Path) -> Reading:
    with Group(folder / "profiler") as group:
        if start(group, folder):
            await_rest(group)
        before = read(load, group)
        time.sleep(seconds)
        reading = Reading(*(b - a for a, b in zip(before, read(load, group))))
        for process in group.processes:
            process.send_signal(signal.SIGINT)
            process.wait(60)
    return reading


def own_share(reading: Reading) -> float:
    return reading.profiler / (reading.switching + reading.steady)


def cost(reading: Reading) -> float:
    """Of a round trip, in units of the work that does not switch."""
    return reading.switching / reading.steady * (1 + own_share(reading))


def compare(title: str, plan: list[tuple[str, Starter]], seconds: float,
            folder: pathlib.Path) -> None:
    slowdowns, shares = collections.defaultdict(list), collections.defaultdict(list)
    with Group(folder / title) as work:
        load = start_load(work, folder, title == "redis")
        measure(load, nothing, 0.2, folder)
        alone = [measure(load, nothing, SECONDS, folder)]
        for name, start in plan:
            profiled = measure(load, start, SECONDS if start is nothing else seconds, folder)
            alone.append(measure(load, nothing, SECONDS, folder))
            slowdowns[name].append(100 * (cost(profiled) / statistics.mean(map(cost, alone[-2:]))
                                          - 1))
            shares[name].append(100 * own_share(profiled))
    trip = statistics.median(reading.switching / reading.trips for reading in alone)
    print(f"\n{title}: {trip / 1000:.1f} µs a round trip alone; slower by %, mean ± standard error")
    for name, values in slowdowns.items():
        error = statistics.stdev(values) / len(values) ** 0.5 if values[1:] else float("nan")
        print(f"  {name:<34}{statistics.mean(values):6.2f} ± {error:.2f} in {len(values)} runs; "
              f"{statistics.mean(shares[name]):.2f} is its own CPU time", flush=True)


def main() -> None:
    enter_own_pid_namespace()
    os.sched_setaffinity(0, os.sched_getaffinity(0) - {LOAD_CPU} or {LOAD_CPU})
    with tempfile.TemporaryDirectory() as scratch:
        folder = pathlib.Path(scratch)
        others = list(peers(folder).items()) * min(PEER_ROUNDS, ROUNDS)
        control = "nothing", nothing
        record, daemon = ((f"{command} --off-cpu", pilotlight(command, "--off-cpu"))
                          for command in ("record", "daemon"))
        compare("ping-pong", [control, record] * ROUNDS + others, SECONDS, folder)
        compare("redis", [control, daemon, daemon] * ROUNDS + others,
                REDIS_FACTOR * SECONDS, folder)


if __name__ == "__main__":
    main()
