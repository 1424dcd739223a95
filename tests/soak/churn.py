"""A workload of short-lived processes, files, mounts and cgroups, on a fifth of one core.

Usage: churn.py FOLDER CGROUP SECONDS. It fills FOLDER, and makes and removes cgroups in CGROUP.
"""

import itertools
import os
import pathlib
import random
import shutil
import subprocess
import sys
import time

from harness import words
from workloads import frames, life, named, plugin

DUTY = 0.2
LIBRARIES = 24
LIBRARY_ROWS = 60000  # about 240 KB of table
SHAPES = ("read_zeros read_clock in_thread in_nested_handler on_alternate_stack through_expression "
          "vforking frame_of_70k in_fiber many_paths through_jit").split()


def build():
    return named("first"), life(), frames(), plugin("first", "bulk.S", f"-DROWS={LIBRARY_ROWS}")


def run(*command):
    subprocess.run(words(*command), check=True, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)


class Churn:
    def __init__(self, folder, cgroup):
        self.folder, self.cgroup = folder, cgroup
        self.first, self.life, self.frames, library = build()
        self.libraries = [shutil.copy(library, folder / f"lib{n}.so") for n in range(LIBRARIES)]
        self.random = random.Random(1)
        self.serials = itertools.count()

    def new_binaries(self):
        for _ in range(4):
            path = pathlib.Path(shutil.copy(self.first, self.folder / f"new{next(self.serials)}"))
            run(path, 5)
            path.unlink()

    def large_libraries(self):
        run(self.life, "loading", 15, *self.random.sample(self.libraries, 4))

    def odd_stacks(self):
        run(self.frames, self.random.choice(SHAPES), 30)

    def odd_starts(self):
        run(self.life, self.random.choice(["exec_from_thread", "from_memfd"]), 10, self.first)

    def forks(self):
        run(self.life, "forking", 1)

    def pipeline(self):
        run("sh", "-c", "seq 20000 | sort -r | gzip | wc -c")

    def killed(self):
        with subprocess.Popen(words(self.first, 60000)) as process:
            time.sleep(self.random.uniform(0, 0.03))
            process.kill()

    def container(self):
        """A program that exists only in a mount namespace and a cgroup of its own.

        Its file goes with it, so it must outlive the 12 ms or so that the daemon takes to look.
        """
        cgroup = self.cgroup / f"job{next(self.serials)}.service"
        cgroup.mkdir()
        script = ('echo 0 > "$0/cgroup.procs" && mount -t tmpfs none "$1" && cp "$2" "$1" && '
                  'exec "$1/first" 50')
        try:
            run("unshare", "--mount", "sh", "-c", script, cgroup, self.folder, self.first)
        finally:
            cgroup.rmdir()

    def go(self, seconds):
        """Each round has every act once, so that any two stretches of time are alike."""
        acts = [self.new_binaries, self.large_libraries, self.odd_stacks, self.odd_starts,
                self.forks, self.pipeline, self.killed, self.container]
        start = time.monotonic()
        while time.monotonic() < start + seconds:
            for act in self.random.sample(acts, len(acts)):
                act()
                time.sleep(max(0, start + sum(os.times()[:4]) / DUTY - time.monotonic()))


if __name__ == "__main__":
    Churn(pathlib.Path(sys.argv[1]), pathlib.Path(sys.argv[2])).go(float(sys.argv[3]))
