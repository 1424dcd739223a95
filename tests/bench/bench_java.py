"""BPF run time for a sample of Java, and the daemon's memory while classes come and go.

The first has 65 methods, each a frame of its own, compiled or interpreted. OTEL_PROFILER, ROUNDS,
FREQUENCIES and LOADS are as in bench_interpreters.py. The load `unloading` runs for MINUTES.
"""

import os
import pathlib
import tempfile
import time

from bench_contest import chosen
from bench_interpreters import FRAMES, WithoutRuntimes, compare
from contenders import OpenTelemetry, Pilotlight
from harness import output_of
from java_checks import classes
from meter import Group, enable_statistics, enter_own_pid_namespace

FLOORS = "".join(f"static void floor{n}() {{ floor{n + 1}(); }}\n" for n in range(1, FRAMES - 1))
TOWER = f"""class Tower {{
    static volatile int sink;
    {FLOORS}
    static void floor{FRAMES - 1}() {{ for (int i = 0; i < 2000; i++) sink = i; }}
    public static void main(String[] words) {{
        for (long i = 0; ; i++) {{
            floor1();
            if (i == 20000) System.out.println("ready");
        }}
    }}
}}"""
READINGS = 10


def tower(folder, option):
    if not (folder / "Tower.class").exists():
        (folder / "Tower.java").write_text(TOWER)
        output_of("javac", "Tower.java", cwd=folder)
    return "java", option, "-cp", folder, "Tower"


def compiled(folder):
    return tower(folder, "-XX:-Inline")


def bytecode(folder):
    return tower(folder, "-Xint")


def watch_unloading(minutes, folder):
    print("Megabytes of the daemon, its helpers and its maps, at 997 Hz, while classes come and go")
    with Group(folder / "load") as work, Group(folder / "profiler") as profiler:
        daemon = Pilotlight(profiler, folder, 997)
        daemon.scope = work.path.name
        daemon.start()
        work.start("java", "-Xmx64m", "-cp", classes(), "Chains", 10 ** 9, "unloading")
        for reading in range(1, READINGS + 1):
            time.sleep(60 * minutes / READINGS)
            print(f"{minutes * reading / READINGS:6.1f} min {profiler.megabytes():7.1f}",
                  flush=True)


def main():
    enter_own_pid_namespace()
    enable_statistics()
    other = OpenTelemetry if OpenTelemetry.path else WithoutRuntimes
    loads = {"compiled": compiled, "bytecode": bytecode}
    with tempfile.TemporaryDirectory() as folder:
        if chosen("LOADS", loads):
            print("BPF run time a sample, in microseconds: median (range)")
            print(f"{'load':8}{'Hz':>5}  {'pilotlight':<22}{'beside':<39}ratio")
        for name in chosen("LOADS", loads):
            for frequency in chosen("FREQUENCIES", [997, 19]):
                compare(loads[name], other, frequency, pathlib.Path(folder) / "run")
        if chosen("LOADS", ["unloading"]):
            watch_unloading(float(os.environ.get("MINUTES", 10)), pathlib.Path(folder))


if __name__ == "__main__":
    main()
