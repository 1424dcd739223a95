"""`report` on a `--call-graph dwarf` recording of clang, beside `perf script`; and how it scales.

The larger recording holds the smaller one ten times over, each time later, and so has no new
stacks. It goes through a pipe, as it would take gigabytes of disk.
"""

import os
import pathlib
import statistics
import struct
import subprocess
import tempfile

import perf
from harness import PILOTLIGHT, output_of, words
from meter import beside_earlier
from stacks import Stacks

ROUNDS = 5
SAMPLE, FIRST_OF_PERFS_OWN, FINISHED_ROUND = 9, 64, 68
SOURCE = """
#include <map>
#include <regex>
int count(std::string text) { std::map<std::string, std::regex> all; all[text] = std::regex(text);
                              return std::regex_match(text, all[text]); }
"""


def cost_of(*command, env, chunks=()):
    """CPU seconds, with those of its helpers, and the largest of their peaks in MB."""
    with tempfile.NamedTemporaryFile("r") as usage:
        with subprocess.Popen(words("time", "-f", "%U %S %M", "-o", usage.name, *command), env=env,
                              stdin=subprocess.PIPE, stdout=subprocess.DEVNULL,
                              stderr=subprocess.DEVNULL) as process:
            process.stdin.writelines(chunks)
        assert process.returncode == 0, command
        user, system, memory = map(float, usage.read().split())
    return user + system, memory / 1024


def repeated(data, times):
    """A recording in pipe form, followed by its timed records again and again."""
    yield data
    for turn in range(1, times):
        for offset, kind, size in perf.records(data):
            record = bytearray(data[offset:offset + size])
            place = 24 if kind == SAMPLE else size - 8
            time, = struct.unpack_from("<Q", record, place)
            if kind < FIRST_OF_PERFS_OWN and time:
                struct.pack_into("<Q", record, place, time + turn * 3600 * 10**9)
            if kind == FINISHED_ROUND or (kind < FIRST_OF_PERFS_OWN and time):
                yield record


def medians(rounds):
    return [statistics.median(values) for values in zip(*rounds)]


def record(path, output, env):
    """As perf does by default: 4,000 samples a second, each with 8 KB of stack."""
    output_of("sh", "-c", 'perf record -e cpu-clock --call-graph dwarf -m 8M --no-bpf-event '
              '-o "$1" clang++ -O2 -c words.cc > "$0"', path if output == "-" else "/dev/null",
              output, cwd=path.parent, env=env)


def compare(path, folded, env):
    record(path, path, env)
    ours, memory, theirs, their_memory = medians(
        (*cost_of(PILOTLIGHT, "report", path, "-o", folded, env=env),
         *cost_of("perf", "script", "--no-inline", "-i", path, env=env)) for _ in range(ROUNDS))
    count = Stacks.parse(folded.read_text()).total
    print(f"{count} samples of clang, {path.stat().st_size / 1e6:.0f} MB; median of {ROUNDS}")
    print(f"  report {ours:.2f} s of CPU and {memory:.0f} MB, perf script {theirs:.2f} s and "
          f"{their_memory:.0f} MB; ratio {ours / theirs:.3f} (goal: at most 0.333)")
    beside_earlier("report", lambda build: cost_of(build, "report", path, "-o", folded, env=env)[0])


def scale(path, folded, env):
    record(path, "-", env)
    data, seconds, counts = path.read_bytes(), [], []
    for times in 1, 10:
        cpu, memory = cost_of(PILOTLIGHT, "report", "-", "-o", folded, env=env,
                              chunks=repeated(data, times))
        seconds.append(cpu)
        counts.append(Stacks.parse(folded.read_text()).total)
        print(f"  {counts[-1]} samples, {times * len(data) / 1e6:.0f} MB: {cpu:.2f} s of CPU and "
              f"{memory:.0f} MB")
    assert counts[1] == 10 * counts[0]
    print(f"  ten times the samples take {seconds[1] / seconds[0]:.1f} times as long "
          "(goal: at most 11)")


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = pathlib.Path(name)
        env = {"HOME": name, "PATH": os.environ["PATH"]}
        (folder / "words.cc").write_text(SOURCE)
        compare(folder / "perf.data", folder / "out.folded", env)
        scale(folder / "perf.data", folder / "out.folded", env)


if __name__ == "__main__":
    main()
