"""Debian's own programs, as they are shipped: nearly every stack is complete."""

import random
import re

import harness
from harness import GO, ROOT, output_of
from stacks import MAIN, fits
from workloads import REPORT_CPU, cpu_seconds_reported, frames, named

CPLUSPLUS = """
#include <map>
#include <regex>
#include <string>
int count(const std::string &text) {
    std::map<std::string, int> seen;
    std::regex word("[a-z]+");
    for (std::sregex_iterator i(text.begin(), text.end(), word), end; i != end; ++i)
        seen[i->str()]++;
    return seen.size();
}
"""

MIX = """
python3 -c 'import json; [json.loads(json.dumps(list(range(999)))) for _ in range(1500)]'
perl -e 'my %h; $h{$_ % 9973} .= "x" for 1..2500000'
sqlite3 :memory: 'with recursive n(i) as (select 1 union all select i + 1 from n where i < 400000)
                  select count(distinct i * i % 65521) from n'
gcc -O2 -c -D_GNU_SOURCE "$0/frames.c" "$0/life.c"
gzip -9c words words words > words.gz; bzip2 -k words; xz -1k -T2 words; zstd -qk -12 words
"""


class RealPrograms(harness.TestCase):
    def assert_rooted(self, stacks, share):
        """Complete stacks really do begin at the program's or a thread's entry."""
        self.assert_share(
            stacks.where(lambda stack: stack.complete),
            lambda stack: fits(stack.user[1:3], MAIN[1:3]) or
            re.match(r"_*(GI_+)?clone|libc\.so", stack.user[0]), share)

    def test_redis_under_its_benchmark(self):
        socket = self.folder / "redis.socket"
        server = self.start("redis-server", "--port", 0, "--unixsocket", socket, "--save", "")
        harness.wait_until(socket.exists, "redis to listen")
        recording = self.record("-p", server.pid, "--", "redis-benchmark", "-s", socket, "-q",
                                "-n", 60000, "-P", 8, "-r", 50000,
                                "-t", "set,get,incr,lpush,sadd,zadd,mset")
        self.assert_mostly_complete(recording)
        self.assert_rooted(recording.stacks, 1)
        self.assert_share(recording.stacks, lambda stack: "aeMain" in stack.user, 0.95)

    def test_clang_compiling_cplusplus(self):
        (self.folder / "count.cc").write_text(CPLUSPLUS)
        recording = self.record("--", "clang++", "-O1", "-c", "count.cc", frequency=499)
        self.assert_mostly_complete(recording)
        self.assert_rooted(recording.stacks, 0.9)  # the rest are in ld.so, before _start

    def test_interpreters_compilers_and_compressors(self):
        generator = random.Random(1)
        vocabulary = [generator.randbytes(4).hex() for _ in range(5000)]
        (self.folder / "words").write_text(" ".join(generator.choices(vocabulary, k=400000)))
        recording = self.record("--", "sh", "-ec", MIX, harness.PROGRAMS)
        self.assert_mostly_complete(recording)
        for name in ("python3", "perl", "sqlite3", "cc1", "gzip", "bzip2", "xz", "zstd"):
            with self.subTest(name):
                self.assert_share(recording.stacks.of(name), lambda stack: not stack.reason, 0.95,
                                  at_least=20)
                self.assert_rooted(recording.stacks.of(name), 0.8)

    def test_building_a_part_of_this_project(self):
        """It takes every tool that the whole does."""
        build = self.folder / "build"
        objects = [build / path.relative_to(ROOT).with_suffix(".o")
                   for path in ROOT.glob("src/base/*.c")]
        recorder = self.start_record("--", "make", "-j2", "-C", ROOT, f"BUILD={build}", *objects,
                                     build / "libpilotlight-count.so", frequency=199)
        recorder.wait(10 * harness.PATIENCE)
        self.assert_mostly_complete(recorder.result())


class GooglesPprof(harness.TestCase):
    def test_opens_the_profile_and_its_cpu_time_matches_getrusage(self):
        recording = self.record("--", "bash", "-c", f'"$0" 1200 & "$1" read_zeros 800; wait\n'
                                f"{REPORT_CPU}", named(), frames())
        top = output_of(GO, "tool", "pprof", "-top", "-unit=ms", "-symbolize=none", recording.path)
        self.assertIn("Type: cpu", top)
        self.assertRegex(top, r"cum%\n.* spin\n")
        used = cpu_seconds_reported(recording.stdout)
        self.assertAlmostEqual(float(re.search(r"of ([\d.]+)ms total", top)[1]) / 1000, used,
                               delta=0.05 * used)
