"""The size of a very large library's unwind table, and the CPU time to make it, beside readelf's.

`pilotlight inspect` also reads the symbols, so its time is an upper bound.
"""

import os
import pathlib
import re
import subprocess

from harness import PILOTLIGHT, output_of, words

ROUNDS = 3


def cpu_seconds(*command):
    before = os.times()
    subprocess.run(words(*command), stdout=subprocess.DEVNULL, check=True)
    after = os.times()
    return sum(after[2:4]) - sum(before[2:4])


def main():
    library = max(pathlib.Path("/usr/lib/x86_64-linux-gnu").glob("libLLVM*.so.*"))
    fields = dict(re.findall(r"^(.+?): +(.*)$", output_of(PILOTLIGHT, "inspect", library), re.M))
    ours = min(cpu_seconds(PILOTLIGHT, "inspect", library) for _ in range(ROUNDS))
    theirs = min(cpu_seconds("readelf", "-wNF", library) for _ in range(ROUNDS))
    print(f"{library.name}: {fields['Rows']} rows, {fields['Rules']} rules, "
          f"{fields['Bytes a row']} bytes a row")
    print(f"CPU time: pilotlight inspect {ours:.2f} s, readelf -wF {theirs:.2f} s, "
          f"ratio {ours / theirs:.2f}")


if __name__ == "__main__":
    main()
