"""What counting a call costs, beside a hook that makes one atomic addition to a shared counter."""

import statistics

from harness import PILOTLIGHT, ROOT, library, output_of, program
from meter import beside_earlier

ROUNDS = 7
CALLS = 5_000_000
PROBED_CALLS = 50_000


def nanoseconds(*command, expected=None):
    """The loop's own figure, which comes first. A report must follow it if a count is expected."""
    lines = output_of(*command).splitlines()
    if expected:
        words = lines[2].split()
        assert (int(words[0]), words[-1]) == (expected, "tiny"), lines
    return float(lines[0])


def main():
    source = ROOT / "tests/bench/call_loop.c"
    loop = program(source, "-finstrument-functions")
    baseline = library(ROOT / "tests/bench/atomic_hook.c", name="libatomic_hook.so")
    print(f"CPU time a call, median of {ROUNDS}, with the call itself:")
    for threads, limit in (1, 1), (2, 0.5):
        rounds = [(nanoseconds(loop, threads, CALLS),
                   nanoseconds("env", f"LD_PRELOAD={baseline}", loop, threads, CALLS),
                   nanoseconds(PILOTLIGHT, "count", "--", loop, threads, CALLS,
                               expected=threads * CALLS)) for _ in range(ROUNDS)]
        empty, atomic, ours = (statistics.median(times) for times in zip(*rounds))
        print(f"  {threads} thread(s): empty hooks {empty:.1f} ns, baseline {atomic:.1f} ns, "
              f"ours {ours:.1f} ns, ratio {ours / atomic:.2f} (aim: at most {limit}); "
              f"less the empty hooks, {(ours - empty) / (atomic - empty):.2f}")
        beside_earlier("a call", lambda build: nanoseconds(build, "count", "--", loop, threads,
                                                           CALLS), 3 * ROUNDS)

    bare = program(source, name="probed_loop")

    def probed(build):
        return nanoseconds(build, "count", "--probe", f"{bare}:tiny", "--", bare, 1, PROBED_CALLS,
                           expected=PROBED_CALLS)
    print(f"  a probe: {statistics.median(probed(PILOTLIGHT) for _ in range(ROUNDS)):.0f} ns")
    beside_earlier("a probe", probed, 3 * ROUNDS)


if __name__ == "__main__":
    main()
