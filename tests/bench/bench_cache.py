"""What knowing files by content saves: 30 overlay mounts, a warm restart, and resident DWARF."""

import pathlib
import re
import shutil
import statistics
import sys
import tempfile
import time
import typing

import harness
from meter import Group
from stacks import Stacks
from test_images import WORK, overlaid, work_of

MOUNTS = 30
ROUNDS, SECONDS = (1, 5) if "--brief" in sys.argv else (3, 6)
RESTART_SECONDS = 10  # in which a cold daemon completes its indexes
SYSTEM_DEBUG_FILES = ["--debug-dir", "/usr/lib/debug"]
# Busy for a fiftieth of the time, so that thirty leave room for the profiler.
SCRIPT = """console.log('ready'); setInterval(() => {
    for (const end = Date.now() + 2; Date.now() < end;) JSON.parse(JSON.stringify(process.versions))
}, 100)"""


def resident_megabytes(group: Group) -> dict[str, float]:
    """The anonymous memory of each process, which is where DWARF would be."""
    found = (re.search(r"Name:\t(.*)(?s:.*)RssAnon:\s+(\d+)", text)
             for text in group.files("status"))
    return {match[1]: round(int(match[2]) / 1024, 1) for match in found if match}


class Cache(harness.TestCase):
    def start_nodes(self, mounts: int) -> pathlib.Path:
        """Thirty of them, over so many mounts, in the cgroup that is returned."""
        folder = pathlib.Path(self.enterContext(tempfile.TemporaryDirectory(dir=harness.BUILD)))
        (folder / "lower").mkdir()
        shutil.copy("/usr/bin/node", folder / "lower")
        cgroup = self.make_cgroup()
        script = f'for n in $(seq {MOUNTS}); do $((n % {mounts}))/node -e "$0" & done; wait'
        nodes = self.start_in(cgroup, *overlaid(folder, mounts), "sh", "-c", script, SCRIPT)
        harness.wait_until(lambda: nodes.output.count("ready") == MOUNTS, "every node")
        return cgroup

    def daemon_cost(self, cgroup: pathlib.Path, cold: bool,
                    seconds: int = SECONDS) -> tuple[float, dict[str, int]]:
        """The CPU seconds of a daemon and its helpers, from start to exit, and the work done."""
        if cold:
            shutil.rmtree(self.cache / "compiled", ignore_errors=True)
        with Group(self.folder / "group") as group:
            daemon = self.start_daemon("--cgroup", cgroup, "--interval", "2s", *SYSTEM_DEBUG_FILES,
                                       "--verbose", frequency=99, prefix=group.prefix)
            time.sleep(seconds)
            stacks = Stacks.from_profiles(daemon.stop())
            assert stacks.where(lambda stack: "node::Start" in stack.user).total > 20, stacks
            return group.cpu(), {**work_of(daemon.stats), "again": daemon.log.count(" again for")}

    def cold_cost(self, mounts: int) -> float:
        cgroup = self.start_nodes(mounts)
        return statistics.median(self.daemon_cost(cgroup, True)[0] for _ in range(ROUNDS))

    def restart(self) -> None:
        cgroup = self.start_nodes(1)
        rounds = [[self.daemon_cost(cgroup, cold, RESTART_SECONDS) for cold in (True, False)]
                  for _ in range(ROUNDS)]
        cold, warm = (statistics.median(cost for cost, _ in runs) for runs in zip(*rounds))
        print(f"restart beside node: {cold:.2f} s of CPU cold and {warm:.2f} s warm, "
              f"{warm / cold:.2f} times; the last {', '.join(WORK)} and parsed again:",
              *(list(work.values()) for _, work in rounds[-1]))
        assert warm <= cold * 2 / 3, "a warm restart costs too much"
        assert not rounds[-1][1][1]["again"], "a warm restart parsed a file again"

    def memory(self) -> None:
        """The DWARF is the C library's, and seq spends most of its time there."""
        target = self.start("sh", "-c", "exec seq -f %g 1e15 > /dev/null")
        with Group(self.folder / "group") as group:
            daemon = self.start_daemon("-p", target.pid, "--interval", "2s", *SYSTEM_DEBUG_FILES,
                                       frequency=99, prefix=group.prefix)
            daemon.await_windows(2)
            early = resident_megabytes(group)
            harness.wait_until(lambda: "pl-names" not in resident_megabytes(group),
                               "the parser to exit", patience=90)
            daemon.await_windows(3)
            steady = resident_megabytes(group)
            frames = [frame for sample in daemon.stop()[-2].samples for frame in sample.frames]
        print(f"anonymous MiB while parsing: {early}; steady: {steady}")
        assert any(frame.line for frame in frames), "the steady window has no lines"
        assert "pl-names" not in steady, "the parser has come back"


def measure(method: typing.Callable[..., typing.Any], *arguments: int) -> typing.Any:
    case = Cache()
    case.setUp()
    try:
        return method(case, *arguments)
    finally:
        case.doCleanups()


def main() -> None:
    one, many = measure(Cache.cold_cost, 1), measure(Cache.cold_cost, MOUNTS)
    print(f"{MOUNTS} nodes: {one:.2f} s of CPU from one overlay mount and {many:.2f} s from "
          f"{MOUNTS}, {many / one:.2f} times", flush=True)
    measure(Cache.restart)
    measure(Cache.memory)
    assert many <= 2 * one, "many mounts cost too much"


if __name__ == "__main__":
    main()
