"""Test cases that judge what a script did in a guest. Those of one `guest` share its boot."""

import collections
import functools
import os
import pathlib
import re
import shlex
import shutil
import unittest

import harness
from guest import run_in_guest
from harness import Recording
from machines import X86, Arm64, machine_of

# A busy host makes an emulated CPU miss ticks, and slows the compiling of tables. So a recording is
# made longer until enough of its samples were walked in the kernel. Only that count decides.
FUNCTIONS = """
counter() { sed -n "s/.*\\"$1\\": *\\([0-9]*\\).*/\\1/p" $name.json; }
record() {
    name=$1 wanted=$2
    for MS in $3 $(($3 * 3)) $(($3 * 9)) $(($3 * 27)); do
        export MS
        eval pilotlight record -F 199 -o $name.pb.gz -o $name.folded --stats $name.json "$4" ||
            break
        deferred=$(counter deferred)
        [ $(($(counter complete) - deferred)) -lt $(($wanted)) ] || break
    done
}
"""

chosen = collections.defaultdict(list)  # for each boot, the cases that have a test to run


class GuestCase(harness.TestCase):
    """Its `script` runs in a folder of its own, with `programs()` and pilotlight on the PATH.

    It may call `record NAME SAMPLES MILLISECONDS OPTIONS`, where OPTIONS give a command $MS to run.
    SAMPLES is an expression, in which `deferred` is the number of those that were.
    """

    kernel = machine = script = None
    guest = "ordinary"
    machines = [X86, Arm64]

    @classmethod
    def programs(cls):
        return []

    @classmethod
    def setUpClass(cls):
        results = results_of(cls.kernel, cls.guest)
        if isinstance(results, Exception):
            raise results
        cls.results = results / cls.__name__

    @classmethod
    def text(cls, name):
        if not (cls.results / name).exists():
            output = (cls.results / "output").read_text(errors="replace")
            raise AssertionError(f"the script left no {name}:\n{output[-2000:]}")
        return (cls.results / name).read_text(errors="replace")

    @classmethod
    def recording(cls, name, in_kernel=0):
        cls.text(f"{name}.json")
        recording = Recording(cls.results / name)
        if in_kernel and recording.stats["complete"] - recording.stats["deferred"] < in_kernel:
            raise AssertionError(f"too few were walked in the kernel: {recording.stats}")
        return recording

    def assert_share(self, stacks, predicate, share, at_least=15):
        super().assert_share(stacks, predicate, share, at_least)

    def assert_chains(self, stacks, *chains, at_least=15):
        super().assert_chains(stacks, *chains, at_least=at_least)

    def assert_kernel_log_is_clean(self):
        self.assertNotRegex(self.text("../dmesg"), r"BUG:|WARNING: CPU|Oops|soft lockup")


@functools.cache
def results_of(kernel, guest):
    """The folder that the guest filled, or the reason why there is none."""
    results = harness.BUILD / "guests/results" / f"{pathlib.Path(kernel).name}-{guest}"
    shutil.rmtree(results, ignore_errors=True)
    results.mkdir(parents=True)
    script = "".join(f"mkdir {case.__name__}; cd {case.__name__}\n"
                     f"sh -c {shlex.quote(FUNCTIONS + case.script)} > output 2>&1; cd ..\n"
                     for case in chosen[kernel, guest])
    try:
        programs = {path for case in chosen[kernel, guest] for path in case.programs()}
        if len({path.name for path in programs}) < len(programs):
            raise ValueError(f"two programs have one name: {programs}")
        run_in_guest(kernel, script, programs, results)
    except Exception as error:
        return error
    return results


def on_each_kernel(*cases):
    """A module's load_tests, which has each case run on each kernel in KERNELS."""
    def load_tests(loader, *_):
        suite = unittest.TestSuite()
        for kernel in os.environ["KERNELS"].split():
            for case in (case for case in cases if machine_of(kernel) in case.machines):
                title = re.sub(r"\W", "_", f"{case.__name__}_on_{kernel}")
                bound = type(title, (case,), {"kernel": kernel, "machine": machine_of(kernel),
                                              "job": (kernel, case.guest),
                                              "__module__": case.__module__})
                tests = loader.loadTestsFromTestCase(bound)
                if tests.countTestCases():
                    chosen[kernel, case.guest].append(bound)
                suite.addTests(tests)
        return suite
    return load_tests
