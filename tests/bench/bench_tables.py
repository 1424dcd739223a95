"""The size of a very large library's unwind table, and the CPU time to make it beside readelf's."""

import os
import pathlib
import re
import statistics
import subprocess

from harness import PILOTLIGHT, output_of, program, words
from meter import beside_earlier

ROUNDS = 7


def cpu_seconds(*command):
    with subprocess.Popen(words(*command), stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return usage.ru_utime + usage.ru_stime


def compiler_of(build):
    """From the work tree in which that program was built."""
    folder = pathlib.Path(build).parent
    return program(folder.parent / "tests/bench/compile_table.c", f"-I{folder.parent}/src",
                   folder / "core.a", "-lelf", "-lzstd", "-lZydis", "-lz")


def main():
    library = max(pathlib.Path("/usr/lib/x86_64-linux-gnu").glob("libLLVM*.so.*"))
    compiler = compiler_of(PILOTLIGHT)
    fields = dict(re.findall(r"^(.+?): +(.*)$", output_of(PILOTLIGHT, "inspect", library), re.M))
    rounds = [(cpu_seconds(compiler, library), cpu_seconds("readelf", "-wNF", library))
              for _ in range(ROUNDS)]
    ours, theirs = (statistics.median(times) for times in zip(*rounds))
    print(f"{library.name}: {fields['Rows']} rows, {fields['Rules']} rules, "
          f"{fields['Bytes a row']} bytes a row")
    print(f"CPU time, median of {ROUNDS}: ours {ours:.3f} s, readelf -wF {theirs:.3f} s, "
          f"ratio {ours / theirs:.3f}")
    beside_earlier("compiling", lambda build: cpu_seconds(compiler_of(build), library), 3 * ROUNDS)


if __name__ == "__main__":
    main()
