"""Runs cmocka programs and a folder of unittest modules, and ends with one line of totals.

A test that is skipped counts as failed: what cannot run has not passed. Failures are printed as
they happen, and their first lines again at the end, where a log that has been cut still has them.
"""

import argparse
import collections
import os
import re
import signal
import subprocess
import sys
import time
import unittest

UNIT_TIMEOUT = 600  # seconds; only a hang should reach it
RECAP_BYTES = 2000  # of each failure
recap = []


def show_failure(title, text):
    print(f"---- {title}\n{text}")
    recap.append(f"---- {title}\n{text[:RECAP_BYTES]}")


def report(passed, name, started):
    print(f"{'ok  ' if passed else 'FAIL'} {time.monotonic() - started:5.1f}s  {name}", flush=True)


def run_unit(program, totals):
    started = time.monotonic()
    result = subprocess.run(["timeout", str(UNIT_TIMEOUT), program], text=True, errors="replace",
                            stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    begun = len(re.findall(r"\[ RUN +\]", result.stdout))
    passed = len(re.findall(r"\[ +OK \]", result.stdout))
    # A program can also fail outside its tests, as when the leak checker speaks at exit.
    failed = max(begun - passed, int(result.returncode != 0 or passed == 0))
    if failed:
        said = re.sub(r"(?m)^\[ +(RUN|OK) +\].*\n(?=\[ +(RUN|OK) )", "", result.stdout)
        show_failure(f"exit status {result.returncode}: {program}", said)
    report(not failed, f"{program} ({passed} of {begun})", started)
    totals.update(passed=passed, failed=failed)


class Result(unittest.TestResult):
    """Prints each failure as it happens, and counts a test once however many subtests fail."""

    def __init__(self, totals):
        super().__init__()
        self.totals = totals
        self.started = None
        self.shown = collections.Counter()

    def show_new_faults(self):
        kinds = {"error": self.errors, "failure": self.failures, "skipped": self.skipped}
        new = [(kind, *fault) for kind in kinds for fault in kinds[kind][self.shown[kind]:]]
        for kind, test, text in new:
            show_failure(f"{kind}: {test}", text)
            self.shown[kind] += 1
        return len(new)

    def count_faults_between_tests(self):
        self.totals["failed"] += self.show_new_faults()

    def startTest(self, test):
        super().startTest(test)
        self.count_faults_between_tests()
        self.started = time.monotonic()

    def stopTest(self, test):
        super().stopTest(test)
        failed = self.show_new_faults()
        report(not failed, test.id(), self.started)
        self.totals["failed" if failed else "passed"] += 1


def run_suite(folder, pattern, totals):
    loader = unittest.TestLoader()
    loader.testNamePatterns = [f"*{pattern}*"]
    result = Result(totals)
    loader.discover(folder).run(result)
    result.count_faults_between_tests()


def forget_how_we_were_started():
    """nohup, or a shell's `&`, leaves signals ignored in every program that a test starts."""
    for number in signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM:
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)  # unlike SIG_IGN, a handler ends at exec
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    os.umask(0o022)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--suite", metavar="FOLDER", help="run the folder's test_*.py too")
    parser.add_argument("--pattern", default="", help="of those, the tests whose name has this")
    parser.add_argument("programs", nargs="*", help="cmocka programs")
    arguments = parser.parse_args()

    forget_how_we_were_started()
    totals = collections.Counter()
    for program in arguments.programs:
        run_unit(program, totals)
    if arguments.suite:
        run_suite(arguments.suite, arguments.pattern, totals)
    for failure in recap:
        print(failure)
    print(f"{totals['passed']} passed, {totals['failed']} failed")
    return 0 if totals["passed"] and not totals["failed"] else 1


if __name__ == "__main__":
    sys.exit(main())
