"""Runs fuzz targets, a core each, on their seeds and on the inputs that once broke them."""

import argparse
import concurrent.futures
import os
import pathlib
import re
import shutil
import subprocess
import sys
import time

FOUND = pathlib.Path(__file__).parent / "found"
RUNS = 10000
# For the slow targets.
FEWER_RUNS = {"config": 5000, "counts": 3000, "folded": 3000, "perf_data": 3000, "symbols": 5000,
              "gperftools": 3000, "perf_script": 3000}
LIMITS = ["-timeout=60", "-rss_limit_mb=2048", "-malloc_limit_mb=1024"]


def fuzz(build, target, seconds):
    """Returns whether all went well, and what to say."""
    corpus, log = build / "corpus" / target, build / f"{target}.log"
    if seconds:
        length = [f"-max_total_time={seconds}"]
    else:
        length = ["-seed=1", f"-runs={FEWER_RUNS.get(target, RUNS)}"]
        corpus = build / "brief" / target
        shutil.rmtree(corpus, ignore_errors=True)
    corpus.mkdir(parents=True, exist_ok=True)
    command = [build / f"tests/fuzz/{target}_fuzz", *length, *LIMITS, "-print_final_stats=1",
               f"-artifact_prefix={build}/{target}-", corpus, build / "seeds" / target,
               *FOUND.glob(target)]

    start = time.monotonic()
    with log.open("w") as output:
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
    _, process.returncode, usage = os.wait4(process.pid, 0)
    text = log.read_text(errors="replace")
    runs, edges = (["0", *re.findall(rf"{key}: (\d+)", text)][-1]
                   for key in ("executed_units", "cov"))
    line = (f"{'FAIL' if process.returncode else 'ok':4} {target:15} {runs:>9} runs {edges:>5} "
            f"edges {time.monotonic() - start:6.1f} s, "
            f"{usage.ru_utime + usage.ru_stime:6.1f} s of CPU")
    if process.returncode:
        return False, "\n".join([line, *(said for said in text.splitlines()
                                         if not re.match(r"#\d+\t|\tNEW_FUNC", said))])
    return True, line


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int)
    parser.add_argument("build", type=pathlib.Path)
    parser.add_argument("targets", nargs="+")
    options = parser.parse_args()
    os.environ.setdefault("UBSAN_OPTIONS", "print_stacktrace=1")

    passed = 0
    with concurrent.futures.ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for ok, words in pool.map(lambda target: fuzz(options.build, target, options.seconds),
                                  options.targets):
            print(words, flush=True)
            passed += ok
    print(f"{passed} passed, {len(options.targets) - passed} failed")
    return passed != len(options.targets)


if __name__ == "__main__":
    sys.exit(main())
