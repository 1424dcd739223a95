"""What naming costs: the files that a steady window opens, and memory beside rustc and node."""

import collections
import contextlib
import pathlib
import re
import signal

import harness
from stacks import Stacks
from workloads import Stripped, inlined

WARM_WINDOWS = 12
STEADY_WINDOWS = 10
MEMORY_LIMIT = 64 * 10 ** 6
SYSTEM_DEBUG_FILES = ["--debug-dir", "/usr/lib/debug"]

HOT_SCRIPT = """function hot(n) { let sum = 0; while (n--) sum += Math.sqrt(n); return sum }
for (;;) hot(1e6)"""
BUSY_SCRIPT = """for (let i = 0; ; i++) {
    const make = new Function(`return Array.from({length: 2e4}, (_, n) => n * ${i})`)
    JSON.parse(JSON.stringify(make()))
}"""
CRATE = "".join(f"pub fn f{i}(v: &[u32]) -> std::collections::BTreeMap<u32, String> "
                f'{{ v.iter().map(|n| (n * {i}, format!("{{}}{i}", n))).collect() }}\n'
                for i in range(120))


def helpers_of(daemon):
    lines = harness.run("pgrep", "--list-name", "--parent", daemon.pid).stdout.splitlines()
    return {int(pid): name for pid, name in map(str.split, lines)}


def peak_memory(pid):
    status = pathlib.Path(f"/proc/{pid}/status").read_text()
    return int(re.search(r"VmHWM:\s+(\d+)", status)[1]) << 10


class Names(harness.TestCase):
    def start_node(self, cgroup, script):
        node = self.start_in(cgroup, "node", "--perf-basic-prof", "-e", script)
        self.addCleanup(pathlib.Path(f"/tmp/perf-{node.pid}.map").unlink, missing_ok=True)

    def steady_windows(self):
        cgroup = self.make_cgroup()
        self.start_in(cgroup, Stripped(inlined(), self.folder).path, 10 ** 6)
        self.start_node(cgroup, HOT_SCRIPT)
        daemon = self.start_daemon("--cgroup", cgroup, "--interval", "1s", *SYSTEM_DEBUG_FILES,
                                   "--runtimes", "none", frequency=19)
        daemon.await_windows(WARM_WINDOWS)
        pids = [daemon.pid, *helpers_of(daemon)]
        tracer = self.start("strace", "-f", "-y", "-o", "trace", "-e", "open,openat,openat2",
                            "-p", ",".join(map(str, pids)))
        tracer.wait_for("attached")
        daemon.await_windows(STEADY_WINDOWS)
        tracer.send_signal(signal.SIGINT)
        tracer.wait()
        stacks = Stacks.from_profiles(daemon.stop()[-STEADY_WINDOWS:])
        assert stacks.through("shapes::innermost"), stacks
        assert any("JS:" in str(stack) for stack in stacks), stacks

        trace = (self.folder / "trace").read_text()
        opens = re.findall(r'open\w*\((?:\w+<[^>]*>, )?"([^"]*)"', trace)
        own = [path for path in opens if path.startswith(str(self.folder))
               and "inlined" not in path]
        # The daemon looks at each cgroup that anyone makes on the host, whatever it is profiling.
        cgroups = [path for path in opens if path.startswith(f"{cgroup.parent}/")
                   and not path.startswith(str(cgroup))]
        others = collections.Counter(path for path in opens if path not in own + cgroups)
        print(f"{STEADY_WINDOWS} steady windows of C++ and node: {len(own)} opens of the daemon's "
              f"own output, {len(cgroups)} of others' new cgroups, {others.total()} of any other "
              "file", dict(others) or "")
        assert own, "the trace saw nothing"
        return not others

    def memory(self):
        cgroup = self.make_cgroup()
        daemon = self.start_daemon("--cgroup", cgroup, "--interval", "2s", *SYSTEM_DEBUG_FILES,
                                   frequency=99)
        (self.folder / "crate.rs").write_text(CRATE)
        self.start_node(cgroup, BUSY_SCRIPT)
        self.start_in(cgroup, "sh", "-c", "while rustc -O --crate-type lib crate.rs; do :; done")
        peaks = collections.Counter()
        for _ in range(15):
            daemon.await_windows(1)
            for pid, name in {daemon.pid: "daemon", **helpers_of(daemon)}.items():
                with contextlib.suppress(OSError, TypeError):  # a helper may have just ended
                    peaks[name] = max(peaks[name], peak_memory(pid))
        stacks = Stacks.from_profiles(daemon.stop())
        whole = stacks.where(lambda stack: not stack.reason).total
        in_node = stacks.of("node").total
        assert 0.1 < in_node / stacks.total < 0.9, stacks
        print(f"rustc and node for 30 s, {stacks.total} samples, {whole / stacks.total:.1%} whole; "
              "peak resident MiB:",
              ", ".join(f"{name} {size / 2 ** 20:.1f}" for name, size in peaks.items()))
        return peaks["daemon"] < MEMORY_LIMIT


def main():
    for measure in Names.steady_windows, Names.memory:
        case = Names()
        case.setUp()
        try:
            assert measure(case), f"{measure.__name__} is beyond its limit"
        finally:
            case.doCleanups()


if __name__ == "__main__":
    main()
