"""The profilers that are compared. Each profiles its whole pid namespace, from its own group.

start() returns once it is sampling. stop() ends it, and returns pairs of a count and its frames, as
(file, address) from the root; or None if it has no stacks to judge.
"""

import gzip
import os
import re
import signal
import time

import pprof
from harness import BUILD, PILOTLIGHT, output_of, wait_until
from meter import EARLIER
from otlp import Collector

DEBUGFS = "/sys/kernel/debug"


def mount_tracefs():
    """Both peers look for it inside debugfs. The benchmark has a mount namespace of its own."""
    if not os.path.ismount(DEBUGFS):
        output_of("mount", "-t", "debugfs", "none", DEBUGFS)


def pprof_stacks(data):
    profile = pprof.decode(data if data[:2] == b"\x1f\x8b" else gzip.compress(data, 1))
    for sample in profile.samples:
        yield (sample.values[profile.types[0][0]],
               [(frame.mapping.file if frame.mapping else "", frame.address)
                for frame in sample.frames])


class Contender:
    warm_up = None  # seconds of the workload before its cost counts as steady
    measured = None  # a whole number of the periods in which it does its work

    def __init__(self, group, folder, frequency):
        self.group, self.folder, self.frequency = group, folder, frequency
        self.process = None
        if self.measured is None:
            self.warm_up, self.measured = (6, 10) if frequency < 100 else (2, 5)

    def await_ticks(self):
        def ticking():
            assert self.process.poll() is None, self.process.log
            return any(int(info["run_cnt"]) and info["prog_type"] == "7"  # perf_event
                       for info in self.group.descriptors("prog_id").values())
        wait_until(ticking, f"{type(self).__name__} to sample")

    def interrupt(self, number=signal.SIGINT):
        self.process.send_signal(number)
        self.process.wait(120)


class FramePointers(Contender):
    """bpf_get_stack into a ring. Nothing is named or stored."""
    warm_up, measured, program = 0.5, 2, "on_sample"

    def start(self):
        baseline = BUILD / "tests/bench/baseline"
        self.process = self.group.start(baseline, f"{baseline}.bpf.o", 0, self.frequency,
                                        self.program)
        self.await_ticks()

    def stop(self):
        self.process.proceed()
        self.process.finish()


class Empty(FramePointers):
    measured, program = 1, "on_nothing"


class Pilotlight(Contender):
    """The daemon, with its defaults, but with one window to a measurement."""
    path, options = PILOTLIGHT, ()

    def start(self):
        self.process = self.group.start(
            self.path, "daemon", "-F", self.frequency, "--interval", self.measured, "--output-dir",
            self.folder / "windows", "--socket", self.folder / "socket", *self.options)
        self.process.wait_for("profiling")

    def stop(self):
        self.interrupt()
        return [stack for path in (self.folder / "windows").glob("cpu-*")
                for stack in pprof_stacks(path.read_bytes())]


class Cold(Pilotlight):
    """As on the first run ever. The others keep their cache from round to round."""

    @property
    def options(self):
        return "--cache-dir", self.folder / "cache"


class Earlier(Pilotlight):
    """Another build, to compare with."""
    path = EARLIER


class Nameless(Pilotlight):
    """Like the BPF peers, it leaves the names to someone else."""
    options = "--symbols", "none"


class Perf(Contender):
    """perf record --call-graph dwarf, and then perf script, whose cost is counted too."""
    warm_up, measured = 0, 2

    def start(self):
        self.process = self.group.start(
            "perf", "record", "-e", "cpu-clock", "-F", self.frequency, "--call-graph", "dwarf",
            "-N", "-a", "-G", self.scope, "-o", self.folder / "perf.data")
        wait_until(lambda: "perf_event" in "".join(self.group.files("maps")), "perf to sample")

    def stop(self):
        self.interrupt()
        script = self.group.start("perf", "script", "--no-inline", "-F", "ip,sym,dso", "-i",
                                  self.folder / "perf.data")
        script.finish()
        return [(1, [(file, int(address, 16)) for address, file in
                     reversed(re.findall(r"^\s*(\w+) .*\((.*)\)$", text, re.MULTILINE))])
                for text in script.output.split("\n\n")]


class Lightswitch(Contender):
    """Without names, which by default it works out only when it exits."""
    path = os.environ.get("LIGHTSWITCH")

    def start(self):
        mount_tracefs()
        self.process = self.group.start(
            self.path, "--sample-freq", self.frequency, "--symbolizer", "none", "--sender",
            "local-disk", "--profile-format", "pprof", "--profile-path", self.folder,
            "--cache-dir-base", self.folder, cwd=self.folder)
        self.await_ticks()

    def stop(self):
        self.interrupt()
        return list(pprof_stacks((self.folder / "profile.pb").read_bytes()))


class OpenTelemetry(Contender):
    """It sends addresses, and leaves the names to a back end."""
    path = os.environ.get("OTEL_PROFILER")

    def start(self):
        mount_tracefs()
        self.collector = Collector()
        self.process = self.group.start(
            self.path, "-samples-per-second", self.frequency, "-collection-agent",
            self.collector.address, "-disable-tls", "-reporter-jitter", 0)
        self.await_ticks()

    def stop(self):
        reports, deadline = len(self.collector.requests), time.monotonic() + 6
        while len(self.collector.requests) == reports and time.monotonic() < deadline:
            time.sleep(0.05)  # it sends nothing when it exits
        self.interrupt()
        return list(self.collector.stacks())


CONTENDERS = {"empty BPF": Empty, "frame pointers": FramePointers, "pilotlight": Pilotlight,
              "earlier": Earlier, "cold cache": Cold, "without names": Nameless, "perf": Perf,
              "lightswitch": Lightswitch, "OpenTelemetry": OpenTelemetry}


def chosen(variable, everything):
    wanted = os.environ.get(variable)
    return [name for name in everything if not wanted or str(name) in wanted.split(",")]


def chosen_contenders(*names):
    """Those that CONTENDERS asks for, and whose binaries are at hand."""
    kinds = {name: CONTENDERS[name] for name in chosen("CONTENDERS", names or CONTENDERS)}
    for name in [name for name, kind in kinds.items() if not getattr(kind, "path", True)]:
        print(f"{name} is left out: no binary was given")
        del kinds[name]
    return kinds
