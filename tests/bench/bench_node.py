"""BPF run time for a sample of 65 frames of Node.js, and memory while functions come and go.

OTEL_PROFILER names the binary of OpenTelemetry's profiler, as in bench_interpreters.py, whose
ROUNDS and FREQUENCIES also apply. MINUTES is how long the memory is watched.
"""

import os
import pathlib
import tempfile
import time

from bench_contest import chosen
from bench_interpreters import FRAMES, WithoutRuntimes, compare
from contenders import OpenTelemetry, Pilotlight
from meter import Group, enable_statistics, enter_own_pid_namespace
from node_checks import SCRIPT

TOWER = "".join(f"function floor_{n}() {{ floor_{n + 1}() }}\n" for n in range(1, FRAMES)) + f"""
function floor_{FRAMES}() {{
    require("fs").writeSync(1, "ready");
    for (;;);
}}
floor_1()
"""
READINGS = 10


def node(folder):
    (folder / "tower.js").write_text(TOWER)
    return "node", folder / "tower.js"


def watch_memory(folder, minutes):
    with Group(folder / "load") as work, Group(folder / "profiler") as profiler:
        daemon = Pilotlight(profiler, folder, 997)
        daemon.start()
        work.start("node", "--expose-gc", SCRIPT, 10 ** 9, "announce", "made").wait_for("ready")
        print("megabytes of the daemon and its helpers, at 997 Hz:", end="")
        for _ in range(READINGS):
            time.sleep(60 * minutes / READINGS)
            print(f" {profiler.megabytes():.0f}", end="", flush=True)
        print(f", over {minutes:g} minutes")


def main():
    enter_own_pid_namespace()
    enable_statistics()
    print("BPF run time a sample, in microseconds: median (range)")
    with tempfile.TemporaryDirectory() as folder:
        for frequency in chosen("FREQUENCIES", [997, 19]):
            compare(node, OpenTelemetry if OpenTelemetry.path else WithoutRuntimes, frequency,
                    pathlib.Path(folder) / "run")
        watch_memory(pathlib.Path(folder), float(os.environ.get("MINUTES", 10)))


if __name__ == "__main__":
    main()
