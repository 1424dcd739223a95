"""Runs cmocka programs and a folder of unittest modules side by side, and ends with their totals.

Each program is a job, and so is each class of tests; classes with equal `job` attributes share one.
A test that is skipped counts as failed: what cannot run has not passed. Failures are printed as
they happen, and their first lines again at the end, where a log that has been cut still has them.
"""

import argparse
import collections
import concurrent.futures
import functools
import multiprocessing
import os
import re
import signal
import subprocess
import sys
import time
import unittest

UNIT_TIMEOUT = 600  # seconds; only a hang should reach it
RECAP_BYTES = 2000  # of each failure
jobs = []  # the workers inherit these, since tests cannot be sent to them


class Outcome:
    """What one job's tests came to."""

    def __init__(self):
        self.passed, self.failed, self.recap = 0, 0, []

    def show_failure(self, title, text):
        print(f"---- {title}\n{text}\n", end="", flush=True)
        self.recap.append(f"---- {title}\n{text[:RECAP_BYTES]}")

    def count(self, name, started, passed, failed):
        print(f"{'FAIL' if failed else 'ok  '} {time.monotonic() - started:5.1f}s  {name}\n",
              end="", flush=True)
        self.passed += passed
        self.failed += failed


def run_unit(program, outcome):
    started = time.monotonic()
    result = subprocess.run(["timeout", str(UNIT_TIMEOUT), program], text=True, errors="replace",
                            stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    begun = len(re.findall(r"\[ RUN +\]", result.stdout))
    passed = len(re.findall(r"\[ +OK \]", result.stdout))
    # A program can also fail outside its tests, as when the leak checker speaks at exit.
    failed = max(begun - passed, int(result.returncode != 0 or passed == 0))
    if failed:
        said = re.sub(r"(?m)^\[ +(RUN|OK) +\].*\n(?=\[ +(RUN|OK) )", "", result.stdout)
        outcome.show_failure(f"exit status {result.returncode}: {program}", said)
    outcome.count(f"{program} ({passed} of {begun})", started, passed, failed)


class Result(unittest.TestResult):
    """Prints each failure as it happens, and counts a test once however many subtests fail."""

    def __init__(self, outcome):
        super().__init__()
        self.outcome = outcome
        self.started = None
        self.shown = collections.Counter()

    def show_new_faults(self):
        kinds = {"error": self.errors, "failure": self.failures, "skipped": self.skipped}
        new = [(kind, *fault) for kind in kinds for fault in kinds[kind][self.shown[kind]:]]
        for kind, test, text in new:
            self.outcome.show_failure(f"{kind}: {test}", text)
            self.shown[kind] += 1
        return len(new)

    def count_faults_between_tests(self):
        self.outcome.failed += self.show_new_faults()

    def startTest(self, test):
        super().startTest(test)
        self.count_faults_between_tests()
        self.started = time.monotonic()

    def stopTest(self, test):
        super().stopTest(test)
        failed = bool(self.show_new_faults())
        self.outcome.count(test.id(), self.started, not failed, failed)


def run_tests(tests, outcome):
    result = Result(outcome)
    unittest.TestSuite(tests).run(result)
    result.count_faults_between_tests()


def flattened(suite):
    for test in suite:
        yield from flattened(test) if isinstance(test, unittest.TestSuite) else [test]


def jobs_in(folder, patterns):
    """Shared jobs come first: they are the long ones, and should not be left for last."""
    loader = unittest.TestLoader()
    loader.testNamePatterns = [f"*{pattern}*" for pattern in patterns.split() or [""]]
    groups = collections.defaultdict(list)
    for test in sorted(flattened(loader.discover(folder)), key=lambda t: not hasattr(t, "job")):
        groups[getattr(test, "job", type(test))].append(test)
    return [functools.partial(run_tests, tests) for tests in groups.values()]


def run_job(number):
    outcome = Outcome()
    jobs[number](outcome)
    return outcome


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
    parser.add_argument("--pattern", default="",
                        help="of those, the tests whose name has one of these words")
    # Two for each CPU, since most tests spend much of their time waiting.
    parser.add_argument("--jobs", type=int, help="how many to run at once",
                        default=int(os.environ.get("JOBS", 2 * len(os.sched_getaffinity(0)))))
    parser.add_argument("programs", nargs="*", help="cmocka programs")
    arguments = parser.parse_args()

    forget_how_we_were_started()
    if arguments.suite:
        jobs.extend(jobs_in(arguments.suite, arguments.pattern))
    jobs.extend(functools.partial(run_unit, program) for program in arguments.programs)
    with concurrent.futures.ProcessPoolExecutor(arguments.jobs,
                                                multiprocessing.get_context("fork")) as workers:
        outcomes = list(workers.map(run_job, range(len(jobs))))

    for failure in (failure for outcome in outcomes for failure in outcome.recap):
        print(failure)
    passed = sum(outcome.passed for outcome in outcomes)
    failed = sum(outcome.failed for outcome in outcomes)
    print(f"{passed} passed, {failed} failed")
    return 0 if passed and not failed else 1


if __name__ == "__main__":
    sys.exit(main())
