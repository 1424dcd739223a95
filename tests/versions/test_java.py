"""Each long-term release of HotSpot, with each collector, and javac beside async-profiler."""

import collections
import math
import zipfile

import harness
from harness import PILOTLIGHT, output_of
from interpreter_checks import describe, total
from java_checks import JavaChecks, not_inlined
from toolchains import conda, maven


class Releases(JavaChecks):
    collectors = "Serial", "Parallel", "Z", "Shenandoah"

    def java(self):
        return conda("openjdk", self.version) / "bin/java"

    def test_interpreter_alone(self):
        self.check_steady("-Xint")

    def test_first_compiler_alone_without_inlining(self):
        self.check_steady("-XX:TieredStopAtLevel=1", "-XX:-Inline")

    def test_frame_pointers(self):
        self.check_steady("-XX:+PreserveFramePointer", "-XX:-Inline")

    def test_collectors(self):
        for collector in self.collectors:
            with self.subTest(collector):
                self.check_steady("-XX:+UnlockExperimentalVMOptions", f"-XX:+Use{collector}GC")


class WithVirtualThreads(Releases):
    def test_frozen_frames_are_a_marker(self):
        stacks = self.run_chains(100, "virtual", flags=not_inlined("spin"))
        thawed = [stack for stack in stacks if stack.names.endswith("thawed spin")]
        silent = [stack for stack in thawed if stack.names.count("frozen") != 100 and
                  not (stack.is_marked and "[missing frames]" in stack.everything)]
        self.assertGreater(total(thawed), 30)
        self.assertEqual(total(silent), 0, describe(silent))


class Java11(Releases, harness.TestCase):
    version = 11
    collectors = "Serial", "Parallel", "Z"


class Java17(Releases, harness.TestCase):
    version = 17

    def java(self):
        return "java"


class Java21(WithVirtualThreads, harness.TestCase):
    version = 21


class Java25(WithVirtualThreads, harness.TestCase):
    version = 25


class Java8(harness.TestCase):
    def test_check_says_why_it_is_not_read(self):
        (self.folder / "Waits.java").write_text(
            "class Waits { public static void main(String[] words) throws Exception {"
            ' System.out.println("ready"); System.in.read(); } }')
        output_of("javac", "--release", 8, "Waits.java", cwd=self.folder)
        target = self.start(conda("openjdk", 8) / "bin/java", "-cp", self.folder, "Waits")
        target.wait_for("ready")
        report = output_of(PILOTLIGHT, "check", "-p", target.pid)
        self.assertRegex(report, "warning HotSpot 8: .*only versions 11 to 25")
        self.assertRegex(report, r"warning Java code: .*-XX:\+PreserveFramePointer")


def innermost_methods(stacks):
    """Of the samples in javac's own thread, from pairs of a count and names from the root."""
    counts = collections.Counter()
    for count, names in stacks:
        methods = [name for name in names if name.startswith(("com.sun.", "java.", "jdk.", "sun."))]
        if "com.sun.tools.javac.Main.compile" in methods:
            counts[methods[-1]] += count
    return counts


class Javac(harness.TestCase):
    ROUNDS = """class Rounds { public static void main(String[] words) throws Exception {
        var threads = java.lang.management.ManagementFactory.getThreadMXBean();
        while (threads.getCurrentThreadCpuTime() < 5e9) com.sun.tools.javac.Main.compile(words);
        System.out.println("at-end"); System.in.read(); } }"""

    def test_hottest_methods_are_those_of_async_profiler(self):
        """Both watch one run. The agent has the compiler describe every instruction."""
        with zipfile.ZipFile(maven("tools.profiler", "async-profiler", "4.5")) as jar:
            agent = jar.extract("linux-x64/libasyncProfiler.so", self.folder)
        (self.folder / "Rounds.java").write_text(self.ROUNDS)
        output_of("javac", "Rounds.java", cwd=self.folder)
        target = self.start("sh", "-c", 'read _; exec "$@"', "sh", "java",
                            f"-agentpath:{agent}=start,event=cpu,interval=1100us,cstack=vm,dot,"
                            "collapsed,file=theirs.txt", "Rounds", "-d", "classes",
                            harness.PROGRAMS / "Chains.java")

        def run():
            target.proceed()
            harness.wait_until(lambda: "at-end" in target.output or target.poll(), "javac", 600)
        stacks = self.record_during(run, "-p", target.pid).stacks
        target.proceed()
        target.finish()
        text = (self.folder / "theirs.txt").read_text()
        lines = [line.rsplit(" ", 1) for line in text.splitlines()]
        theirs = innermost_methods((int(count), stack.split(";")) for stack, count in lines)
        ours = innermost_methods((stack.count, stack.user) for stack in stacks)

        self.assertGreater(min(ours.total(), theirs.total()), 2000)
        for name in {name for counts in (ours, theirs) for name, _ in counts.most_common(10)}:
            shares = [counts[name] / counts.total() for counts in (ours, theirs)]
            noise = math.sqrt(max(shares) * (1 / ours.total() + 1 / theirs.total()))
            self.assertLess(abs(shares[0] - shares[1]), 5 * noise, f"{name}: {shares}")
