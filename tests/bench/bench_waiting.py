"""How much slower timing waits makes a pipe ping-pong, under `record`, and redis, under the daemon.

Each workload runs on while profilers come and go, and each measurement lies between two without
one. OpenTelemetry's profiler joins if OTEL_PROFILER names its binary, and perf if it was built with
--off-cpu. ROUNDS and SECONDS set the number and the length of the measurements.
"""

import collections
import contextlib
import os
import pathlib
import re
import signal
import tempfile
import time
from collections.abc import Callable, Iterator

from contenders import mount_tracefs
from harness import PILOTLIGHT, Process, output_of, program, run, wait_until
from meter import Group, enter_own_pid_namespace, spread
from otlp import Collector

ROUNDS = int(os.environ.get("ROUNDS", 5))
SECONDS = float(os.environ.get("SECONDS", 1))
REDIS_FACTOR = 4  # the daemon's gaps last up to 2 s, so redis is measured for so much longer

Rate = Callable[[], float]
Starter = Callable[[Group, pathlib.Path], Process]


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
                          folder / "perf.data", "-p", (folder / "pid").read_text())
    wait_until(lambda: "perf_event" in "".join(group.files("maps")), "perf to sample")
    return process


def opentelemetry(group: Group, _: pathlib.Path) -> Process:
    mount_tracefs()
    process = group.start(os.environ["OTEL_PROFILER"], "-off-cpu-threshold", 0.01, "-disable-tls",
                          "-collection-agent", Collector().address)
    process.wait_for("Attached sched monitor")
    return process


def peers() -> dict[str, Starter]:
    found = {}
    trial = run("perf", "record", "--off-cpu", "-N", "-o", os.devnull, "true")
    if trial.returncode == 0 and "ignored" not in trial.stderr:
        found["perf record --off-cpu"] = perf
    else:
        print("perf is left out: this one was built without --off-cpu")
    if "OTEL_PROFILER" in os.environ:
        found["OpenTelemetry, 1 switch in 100"] = opentelemetry
    else:
        print("OpenTelemetry is left out: no binary was given")
    return found


def rate_of(count: Callable[[], int], seconds: float) -> Rate:
    def rate() -> float:
        start, before = time.monotonic(), count()
        time.sleep(seconds)
        return (count() - before) / (time.monotonic() - start)
    return rate


@contextlib.contextmanager
def ping_pong(group: Group, folder: pathlib.Path) -> Iterator[Rate]:
    """Two threads on one CPU, which do nothing but wake each other."""
    process = group.start(program("waits.c"), "ping_pong", 3600000)
    (folder / "pid").write_text(str(process.pid))

    def switches() -> int:
        return sum(map(int, re.findall(r"ctxt_switches:\s+(\d+)",
                                       "".join(group.files("task/*/status")))))
    yield rate_of(switches, SECONDS)


@contextlib.contextmanager
def redis(group: Group, folder: pathlib.Path) -> Iterator[Rate]:
    """One client without pipelining, which is the most switches that a request can take."""
    socket = folder / "redis.socket"
    server = group.start("redis-server", "--port", 0, "--unixsocket", socket, "--save", "")
    (folder / "pid").write_text(str(server.pid))
    wait_until(socket.exists, "redis to listen")
    group.start("redis-benchmark", "-s", socket, "-q", "-c", 1, "-n", 2 * 10**9, "-t", "get")

    def commands() -> int:
        text = output_of("redis-cli", "-s", socket, "info", "stats")
        return int(re.search(r"total_commands_processed:(\d+)", text)[1])
    yield rate_of(commands, REDIS_FACTOR * SECONDS)


def compare(load: Callable, starters: dict[str, Starter], folder: pathlib.Path) -> None:
    slowdowns = collections.defaultdict(list)
    with Group(folder / "load") as work, load(work, folder) as rate:
        time.sleep(0.3)
        alone = [rate()]
        for _ in range(ROUNDS):
            for name, start in starters.items():
                with Group(folder / "profiler") as group:
                    profiler = start(group, folder)
                    time.sleep(0.7)  # for its tables, and the daemon's first count of switches
                    profiled = rate()
                    profiler.send_signal(signal.SIGINT)
                    profiler.wait(60)
                alone.append(rate())
                slowdowns[name].append(100 * ((alone[-2] + alone[-1]) / 2 / profiled - 1))
    print(f"\n{load.__name__}: {spread(alone, 0)} a second alone; slower by %, median (range)")
    for name, values in slowdowns.items():
        print(f"  {name:<34}{spread(values, 1)}", flush=True)


def main() -> None:
    enter_own_pid_namespace()
    others = peers()
    with tempfile.TemporaryDirectory() as scratch:
        folder = pathlib.Path(scratch)
        compare(ping_pong, {"record": pilotlight("record"),
                            "record --off-cpu": pilotlight("record", "--off-cpu"), **others},
                folder)
        compare(redis, {"daemon --off-cpu": pilotlight("daemon", "--off-cpu"), **others}, folder)


if __name__ == "__main__":
    main()
