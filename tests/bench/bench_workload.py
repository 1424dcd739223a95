"""What the workload itself pays for a profiler at 19 Hz: in fork and exec, and in mprotect.

Each round runs both without a profiler and then under each. ROUNDS and CONTENDERS are as in
bench_contest.py.
"""

import collections
import contextlib
import os
import pathlib
import tempfile
import time

from contenders import Contender, chosen_contenders
from harness import output_of, program, wait_until
from loads import located
from meter import Group, enable_statistics, enter_own_pid_namespace, spread

ACTS = {"fork and exec": ["forks", 500, located("true")],
        "making a page executable and back": ["flips", 30000]}
SETTLING = 1  # seconds


class RecordsAlone(Contender):
    """The floor: the kernel writes its records of forks and mappings, and nobody reads them."""

    def start(self):
        self.group.start("perf", "record", "-a", "-e", "dummy", "--overwrite", "--synth=no", "-N",
                         "--no-bpf-event", "-m", "256K", "-o", self.folder / "perf.data")
        wait_until(lambda: "perf_event" in "".join(self.group.files("maps")), "perf to listen")


def nanoseconds_each():
    return [int(output_of(program("churner.c"), *arguments)) for arguments in ACTS.values()]


@contextlib.contextmanager
def profiled_by(kind):
    with tempfile.TemporaryDirectory() as folder, Group(f"{folder}/profiler") as group:
        contender = kind(group, pathlib.Path(folder), 19)
        contender.start()
        time.sleep(SETTLING)
        yield


def main():
    enter_own_pid_namespace()
    contenders = chosen_contenders("pilotlight", "earlier", "lightswitch", "OpenTelemetry")
    if contenders.keys() - {"pilotlight", "earlier"}:
        enable_statistics()  # by which the peers are seen to have started
    contenders["records alone"] = RecordsAlone
    ratios = collections.defaultdict(list)
    for _ in range(int(os.environ.get("ROUNDS", 5))):
        for name, kind in contenders.items():
            before = nanoseconds_each()
            with profiled_by(kind):
                during = nanoseconds_each()
            for act, *alone, under in zip(ACTS, before, nanoseconds_each(), during):
                ratios[act, name].append(2 * under / sum(alone))
    print("The workload's CPU time, against no profiler just before and after: median (range)")
    for (act, name), values in sorted(ratios.items()):
        print(f"  {act:<36}{name:<16}{spread(values)}")


if __name__ == "__main__":
    main()
