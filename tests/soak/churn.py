"""A workload of short-lived processes, files, runtimes and containers, on a third of one core.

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
from java_checks import classes
from workloads import frames, life, named, plugin

DUTY = 0.33
LIBRARIES = 24
LIBRARY_ROWS = 60000  # about 240 KB of table
SHAPES = ("read_zeros read_clock in_thread in_nested_handler on_alternate_stack through_expression "
          "vforking frame_of_70k in_fiber many_paths through_jit").split()
# Each makes a function that no run has had before, and spends a moment in it.
SCRIPTS = [["python3", "-c", "exec('def f{n}(): sum(range(5000000))'); f{n}()"],
           ["php", "-r", "function f{n}() {{ for ($i = 0; $i < 1e7; $i++); }} f{n}();"],
           ["ruby", "--disable-gems", "-e", "def f{n} = 1500000.times {{ }}; f{n}"],
           ["node", "-e", "(function f{n}() {{ for (let i = 0; i < 2e8; i++); }})()"]]


def build():
    classes()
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
        self.runtimes = itertools.cycle([*SCRIPTS, None])
        (folder / "empty").mkdir()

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

    def runtime(self):
        """In a container with an overlay on /usr, so that all of its files are new."""
        serial = next(self.serials)
        java = ["java", "-Xmx32m", "-cp", str(classes()), "Chains", "300", "unloading"]
        command = next(self.runtimes) or java
        cgroup = self.cgroup / f"docker-{serial:064x}.scope"
        cgroup.mkdir()
        script = ('echo 0 > "$0/cgroup.procs" && mount -t overlay -o "lowerdir=$1:/usr" none /usr '
                  '&& shift && exec "$@"')
        try:
            run("unshare", "--mount", "sh", "-c", script, cgroup, self.folder / "empty",
                *(word.format(n=serial) for word in command))
        finally:
            cgroup.rmdir()

    def go(self, seconds):
        """Each round has every act once, so that any two stretches of time are alike."""
        acts = [self.new_binaries, self.large_libraries, self.odd_stacks, self.odd_starts,
                self.forks, self.pipeline, self.killed, self.container, self.runtime]
        start = time.monotonic()
        while time.monotonic() < start + seconds:
            for act in self.random.sample(acts, len(acts)):
                act()
                time.sleep(max(0, start + sum(os.times()[:4]) / DUTY - time.monotonic()))


if __name__ == "__main__":
    Churn(pathlib.Path(sys.argv[1]), pathlib.Path(sys.argv[2])).go(float(sys.argv[3]))
