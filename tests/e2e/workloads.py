"""Builds of tests/programs that several test modules use, and the chains that they have."""

import os
import pathlib
import re

from harness import library, output_of, program, wait_until
from stacks import MAIN, chain

PADDINGS = {"first": 300, "second": 700}

OUTER = chain(MAIN, "outer spin")  # of named()
FIRST = chain(MAIN, "first_outer first_spin")  # of named("first")
SECOND = chain(MAIN, "second_outer second_spin")
INLINED = chain(MAIN, "shapes::measure shapes::innermost")  # of inlined()

# Ends a bash script, for cpu_seconds_reported().
REPORT_CPU = "times"


def naming(name):
    return [f"-DOUTER={name}_outer", f"-DSPIN={name}_spin", f"-DPADDING={PADDINGS[name]}"]


def named(name=None, *flags):
    """named.c, as it is, or as "first" or "second": programs alike but for names and frames."""
    return program("named.c", *(naming(name) if name else []), *flags, name=name)


def plugin(name, *flags):
    return library("named.c", "-DPLUGIN", *naming(name), *flags, name=f"lib{name}.so")


def in_plugin(scenario, name, caller=None):
    """The chain of life.c's scenario while it runs plugin(name)."""
    return chain(MAIN, f"{scenario} use_{caller or name} plugin_run {name}_outer {name}_spin")


def frames(*flags, **options):
    return program("frames.c", "assembly.S", *flags, **options)


def life(*flags):
    return program("life.c", *flags)


def inlined(*flags):
    return program("inlined.cc", "-g", *flags, compiler="g++")


def build_id(path):
    return re.search(r"Build ID: (\w+)", output_of("readelf", "-n", path))[1]


def by_build_id(folder, path):
    """Where the debug file of `path` belongs in a debug folder."""
    return folder / ".build-id" / build_id(path)[:2] / f"{build_id(path)[2:]}.debug"


class Stripped:
    """A copy of a program without its symbols, linked to a debug file beside it."""

    def __init__(self, original, folder, name=None):
        self.path = folder / (name or original.name)
        self.debug_file = folder / f"{self.path.name}.debug"
        folder.mkdir(exist_ok=True)
        output_of("objcopy", "--only-keep-debug", original, self.debug_file)
        output_of("objcopy", "--strip-all", f"--add-gnu-debuglink={self.debug_file}", original,
                  self.path)

    def move_debug_file(self, path):
        path.parent.mkdir(parents=True, exist_ok=True)
        self.debug_file = self.debug_file.rename(path)


def cpu_seconds_reported(output):
    """What getrusage says of a shell and its children, from the output of REPORT_CPU."""
    return sum(60 * int(minutes) + float(seconds)
               for minutes, seconds in re.findall(r"(\d+)m([\d.]+)s", output)[-4:])


def cpu_seconds_of(process):
    fields = pathlib.Path(f"/proc/{process.pid}/stat").read_text().rsplit(")", 1)[1].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def await_cpu(process, seconds):
    """Waits until the process has run for so much longer, however busy the machine is."""
    goal = cpu_seconds_of(process) + seconds
    wait_until(lambda: cpu_seconds_of(process) >= goal, f"{seconds} s of CPU time")


def run_to_end(*processes):
    """Lets processes that wait in await_test() go on, and waits for them."""
    for process in processes:
        process.proceed()
    for process in processes:
        process.finish()
