"""What must hold for any version of HotSpot, be it Debian's or another."""

import pathlib
import re
import shutil
import time

import pprof
from harness import PILOTLIGHT, PROGRAMS, built, library, output_of, wait_until
from interpreter_checks import Seen, describe, total

SOURCE = PROGRAMS / "Chains.java"
# These come of a busy machine, and say nothing of the steps.
BACKLOG = "[incomplete: no room to defer]", "[incomplete: table not ready]"


def classes():
    return built("classes", [SOURCE], lambda path: [
        "javac", "-J-XX:TieredStopAtLevel=1", "--release", 11, "-d", path, SOURCE.name])


def native_method():
    include = pathlib.Path(shutil.which("javac")).resolve().parents[1] / "include"
    return library("chains_jni.c", f"-I{include}", f"-I{include}/linux", name="libchains.so")


def seen_in(profile):
    """Only the program's own frames count as managed, and their names lack "Chains"."""
    for sample in profile.samples:
        frames = [frame for frame in sample.frames if re.match(r"Chains[.$]|Made\d", frame.name)]
        everything = [frame.name for frame in sample.frames]
        if everything and everything[0] not in BACKLOG:
            yield Seen(frames, " ".join(re.sub(r"^Chains[.$]", "", each.name) for each in frames),
                       everything, everything[0].startswith("[incomplete"),
                       sample.values["samples"])


def not_inlined(*methods):
    """Options by which these keep frames of their own, so that all above them is exact."""
    return ["-XX:CompileCommand=quiet",
            *(f"-XX:CompileCommand=dontinline,Chains::{method}" for method in methods)]


class JavaChecks:
    """For a TestCase that has `java()`, the path of the command, and `version`."""

    RUN = "main run once"
    STEADY = (rf"{RUN} steady( checkout( (Book|Ink)\.price| Pen\.price( tax)?)?| compare| copy)?")

    def run_chains(self, milliseconds, *scenarios, first=(), flags=(), **options):
        """Records the scenarios, after the `first`. The process outlives the recording."""
        target = self.start(self.java(), *flags, "-cp", classes(), "Chains", milliseconds, *first,
                            "at-start", *scenarios, "at-end")
        target.wait_for("at-start")
        return self.record_until_end(target, target.pid, **options)

    def record_until_end(self, target, pid, **options):
        def run():
            target.proceed()
            target.wait_for("at-end")
        self.recording = self.record_during(run, "-p", pid, **options)
        target.end()
        return list(seen_in(self.recording.profile))

    def assert_exact(self, stacks, pattern, share=0.9, at_least=30):
        """This share has exactly such a chain, and the rest are marked."""
        false = [stack for stack in stacks
                 if not stack.is_marked and not re.fullmatch(pattern, stack.names)]
        marked = [stack for stack in stacks if stack.is_marked]
        self.assertEqual(total(false), 0, f"chains that never were: {describe(false)}")
        self.assertGreaterEqual(total(stacks) - total(marked), max(at_least, share * total(stacks)),
                                f"of {total(stacks)} for {pattern}: {describe(marked)}")

    def assert_scenario(self, stacks, witness, pattern, **options):
        """Judges the samples in spin() that pass through the witness."""
        chosen = [stack for stack in stacks if re.search(rf"{witness} (.* )?spin$", stack.names)]
        self.assert_exact(chosen, pattern, **options)
        return [stack for stack in chosen if not stack.is_marked]

    def assert_callers_lines(self, stacks, *callees):
        """Each of these is called from a line that has its name."""
        lines = SOURCE.read_text().splitlines()
        calls = {(caller.file, caller.line, name) for stack in stacks
                 for caller, name in zip(stack.frames, stack.names.split()[1:]) if name in callees}
        self.assertEqual({name for *_, name in calls}, set(callees))
        for file, line, name in calls:
            self.assertEqual(file, SOURCE.name)
            self.assertIn(f"{name}(", lines[line - 1], f"line {line}")

    def check_steady(self, *flags):
        """Every marked sample counts against it, whichever thread it is of."""
        stacks = self.run_chains(500, "steady", first=["steady"], flags=flags, frequency=2999)
        own = [stack for stack in stacks if "steady" in stack.names or stack.is_marked]
        self.assert_exact(own, self.STEADY, share=0.95, at_least=200)
        self.assertIn(f"{self.RUN} steady checkout Pen.price", {stack.names for stack in own})
        self.assertEqual([stack for stack in stacks
                          if "[jit]" in stack.everything and not stack.is_marked], [])

    def test_steady_program_has_only_true_chains(self):
        self.check_steady()

    def test_depth_lambdas_native_calls_and_deoptimised_frames_from_the_first_sample(self):
        target = self.start("sh", "-c", 'read _; exec "$@"', "sh", self.java(), "-Xbatch",
                            *not_inlined("spin", "descend", "surprise"), "-cp", classes(), "Chains",
                            150, native_method(), "lambda", "text", "jni", "deoptimised", "deep",
                            "at-end")
        stacks = self.record_until_end(target, target.pid)
        chosen = [
            *self.assert_scenario(stacks, "deep", f"{self.RUN} deep( descend){{500}} spin"),
            *self.assert_scenario(stacks, "lambda", rf"{self.RUN} lambda \$Lambda\.applyAsInt "
                                  r"lambda\$lambda\$0 spin"),
            *self.assert_scenario(stacks, "größe𠮷", f"{self.RUN} größe𠮷 spin"),
            *self.assert_scenario(stacks, "surprise", "main deoptimised trusting surprise spin")]
        for stack in self.assert_scenario(stacks, "back", f"{self.RUN} jni down back spin"):
            self.assertRegex(" ".join(stack.everything),
                             r"Chains\.down Java_Chains_down .+ Chains\.back Chains\.spin")
        self.assert_callers_lines(chosen, "spin", "descend", "surprise", "trusting", "once")

    def test_class_that_takes_the_place_of_an_unloaded_one_has_its_own_name(self):
        """The first batch is unloaded only once its samples are done, deferred ones too."""
        target = self.start(self.java(), *not_inlined("spin"), "-cp", classes(), "Chains", 1,
                            "at-start", "unloading", "at-middle", "unloading", "at-end")
        target.wait_for("at-start")
        daemon = self.start_daemon("-p", target.pid, "--interval", "250ms", frequency=2999)
        target.proceed()
        target.wait_for("at-middle")
        middle = time.time_ns()
        wait_until(lambda: any(pprof.read(path).time > middle for path in daemon.windows()[-1:]),
                   "a later window")
        target.proceed()
        target.wait_for("at-end")
        stacks = [stack for window in daemon.stop() for stack in seen_in(window)]
        made = self.assert_scenario(stacks, "unloading",
                                    rf"{self.RUN} unloading Made\d+\.applyAsInt (even|odd) spin",
                                    share=0, at_least=15)
        self.assertTrue(any(re.search(r"Made0+1\d\d\.", stack.names) for stack in made))
        for stack in made:
            number, witness = re.search(r"Made(\d+)\S+ (\w+)", stack.names).groups()
            self.assertEqual(witness, ("even", "odd")[int(number).bit_count() % 2], stack.names)

    def test_check_names_the_version(self):
        target = self.start(self.java(), "-cp", classes(), "Chains", 0, "at-start")
        target.wait_for("at-start")
        report = output_of(PILOTLIGHT, "check", "-p", target.pid)
        self.assertRegex(report, f"ok +HotSpot {self.version}: its functions are named")
        self.assertNotIn("PreserveFramePointer", report)
