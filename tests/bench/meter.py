"""What a group of processes costs, as the kernel tells it: CPU, BPF run time and memory."""

import collections
import contextlib
import ctypes
import json
import os
import pathlib
import re
import statistics
import sys
import time
import typing

from harness import PID_NAMESPACE, PILOTLIGHT, Process, cgroup_root, output_of, wait_until

EARLIER = os.environ.get("EARLIER")  # another build, to compare with
SYS_BPF = 321
BPF_ENABLE_STATS = 32
OUTER_MAP_TYPES = "12", "13"  # arrays and hashes of maps
AREA = re.compile(r"^\w+-\w+ (.*)\n(?:[A-Z].*\n)*?Rss: +(\d+).*\n(?:[A-Z].*\n)*?Anonymous: +(\d+)",
                  re.MULTILINE)

# Seconds, but for the last.
Reading = collections.namedtuple("Reading", "time cpu bpf wakeups")


def enable_statistics():
    """They stay on while this process lives, and no sysctl is changed."""
    libc = ctypes.CDLL(None, use_errno=True)
    run_time = ctypes.c_uint32(0)
    if libc.syscall(SYS_BPF, BPF_ENABLE_STATS, ctypes.byref(run_time), 4) < 0:
        raise SystemExit(f"cannot enable BPF statistics: {os.strerror(ctypes.get_errno())}")


def enter_own_pid_namespace():
    """Starts this script again where profiling everything means only what it starts."""
    if os.getpid() != 1:
        os.execvp(PID_NAMESPACE[0], [*PID_NAMESPACE, sys.executable, "-B", *sys.argv])


def spread(values, digits=2):
    low, middle, high = min(values), statistics.median(values), max(values)
    return f"{middle:.{digits}f} ({low:.{digits}f}-{high:.{digits}f})"


def beside_earlier(what: str, cost: typing.Callable[[typing.Any], float], rounds: int = 7) -> None:
    """Prints this build's cost against the earlier one's, if there is one. Each leads in turn."""
    if not EARLIER:
        return
    ratios = []
    for turn in range(rounds):
        costs = {build: cost(build) for build in [PILOTLIGHT, EARLIER][::(-1) ** turn]}
        ratios.append(costs[PILOTLIGHT] / costs[EARLIER])
    print(f"  {what}, against the earlier build: {spread(ratios)}", flush=True)


def since(before, now):
    return Reading(*(b - a for a, b in zip(before, now)))


class Group:
    """A cgroup, which also accounts for those of its processes that have exited."""

    def __init__(self, stem):
        self.stem = stem
        self.path = cgroup_root() / f"pilotlight-bench-{os.urandom(4).hex()}"
        self.prefix = ["sh", "-c", 'echo 0 > "$0/cgroup.procs" && exec "$@"', self.path]
        self.processes = []

    def __enter__(self):
        self.path.mkdir()
        return self

    def __exit__(self, *_):
        self.end()
        wait_until(lambda: "populated 0" in (self.path / "cgroup.events").read_text(), "the end")
        self.path.rmdir()

    def start(self, *command, **options):
        self.processes.append(Process([*self.prefix, *command], f"{self.stem}{len(self.processes)}",
                                      **options))
        return self.processes[-1]

    def end(self):
        for process in self.processes:
            process.end()

    def files(self, pattern):
        """The text of /proc/PID/pattern, for each of its processes."""
        for pid in (self.path / "cgroup.procs").read_text().split():
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                for path in pathlib.Path(f"/proc/{pid}").glob(pattern):
                    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                        yield path.read_text()

    def descriptors(self, key):
        """The fdinfo of each distinct BPF object that has this key, such as map_id."""
        infos = (dict(re.findall(r"(\w+):\s+(\S+)", text)) for text in self.files("fdinfo/*"))
        return {info[key]: info for info in infos if key in info and "memlock" in info}

    def cpu(self):
        return int(re.search(r"usage_usec (\d+)", (self.path / "cpu.stat").read_text())[1]) / 1e6

    def read(self):
        bpf = sum(int(info["run_time_ns"]) for info in self.descriptors("prog_id").values())
        wakeups = re.findall(r"\nvoluntary_ctxt_switches:\s+(\d+)",
                             "".join(self.files("task/*/status")))
        return Reading(time.monotonic(), self.cpu(), bpf / 1e9, sum(map(int, wakeups)))

    def map_bytes(self):
        maps = self.descriptors("map_id")
        sizes = {int(number): int(info["memlock"]) for number, info in maps.items()}
        for number, info in maps.items():
            if info["map_type"] in OUTER_MAP_TYPES:
                for entry in json.loads(output_of("bpftool", "-j", "map", "dump", "id", number)):
                    if isinstance(entry.get("value"), list) or "inner_map_id" in entry:
                        inner = entry.get("inner_map_id") or int.from_bytes(
                            bytes(int(byte, 16) for byte in entry["value"]), "little")
                        with contextlib.suppress(AssertionError):  # it has just been evicted
                            shown = json.loads(output_of("bpftool", "-j", "map", "show", "id",
                                                         int(str(inner), 0)))
                            sizes[shown["id"]] = shown["bytes_memlock"]
        return sum(sizes.values())

    def megabytes(self):
        """Resident memory and BPF maps. A page that is shared, or mapped twice, counts once."""
        private, shared = 0, collections.Counter()
        for smaps in self.files("smaps"):
            for area, rss, anonymous in AREA.findall(smaps):
                if "bpf-map" in area:
                    continue
                private += int(anonymous)
                if "perf_event" in area:
                    private += int(rss)
                else:
                    shared[area] = max(shared[area], int(rss) - int(anonymous))
        return ((private + shared.total()) * 1024 + self.map_bytes()) / 1e6

    def summed_megabytes(self):
        """Each process's VmRSS, and BPF maps. Libraries count many times, and the ring three."""
        kilobytes = re.findall(r"VmRSS:\s+(\d+)", "".join(self.files("status")))
        return (sum(map(int, kilobytes)) * 1024 + self.map_bytes()) / 1e6
