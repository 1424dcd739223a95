"""What must hold for any version of Node.js."""

import functools
import os
import re
import unittest.mock

import pprof
from harness import BUILD, PILOTLIGHT, output_of, wait_until
from interpreter_checks import SCRIPTS, InterpreterChecks, Seen, describe, total
from workloads import await_cpu

SCRIPT = SCRIPTS / "chains.js"
# Node's own functions, by which it runs the promise's callbacks, depend on its version.
MAIN = r"(\S+ )*main"
CALLBACK = "  [1].forEach(() => { settle(); shop.価格(); });"
CLOCK = r"( now( (cpuUsage|get)( \S+)*)?)?"
SPIN = f"spin{CLOCK}"
# Builtins have frames, which optimised code does without.
STEADY = (rf"{MAIN} steady({CLOCK}| round( Shop| checkout( tax( price)?)?| \[Symbol.iterator\]|"
          r"( next)?( items( price)?)?|( map)?( key( price)?| Array| get_\S+)?)?)")


def seen_in(profile):
    """As for interpreters, with no space inside a name."""
    for sample in profile.samples:
        frames = [frame for frame in sample.frames
                  if frame.mapping and frame.mapping.file == "[v8]"]
        everything = [frame.name for frame in sample.frames]
        yield Seen(frames, " ".join(frame.name.replace(" ", "_") for frame in frames), everything,
                   everything[0].startswith("[incomplete"), sample.values["samples"])


class NodeChecks:
    """For a TestCase that has `command()`, the words before the script."""

    assert_exact = InterpreterChecks.assert_exact
    table_is_cached = False

    def setUp(self):
        super().setUp()
        # Compiling the table of so large a file would take most of each test.
        self.enterContext(unittest.mock.patch.dict(os.environ,
                                                   CACHE_DIRECTORY=str(BUILD / "tests/cache")))
        if not self.table_is_cached:  # or the first test's samples could find no room to wait
            self.record("--", *self.command(), SCRIPT, 30, "steady")
            type(self).table_is_cached = True

    def flags_for(self, tier):
        has_maglev = not output_of(*self.command(), "--version").startswith("v18")
        return {"interpreter": ["--jitless"], "all": [],
                "baseline": ["--always-sparkplug", "--no-opt", *["--no-maglev"][:has_maglev]]}[tier]

    def start_script(self, milliseconds, *scenarios, flags=()):
        """Stops at the start and at the end, so that it is there to be asked for every name."""
        target = self.start(*self.command(), "--expose-gc", "--no-memory-reducer", *flags, SCRIPT,
                            milliseconds, "announce", "pause", *scenarios, "done", "pause")
        target.wait_for("ready")
        return target

    def run_script(self, milliseconds, *scenarios, flags=(), **more):
        target = self.start_script(milliseconds, *scenarios, flags=flags)

        def run():
            target.proceed()
            target.wait_for("done")
        self.recording = self.record_during(run, "-p", target.pid, **more)
        return list(seen_in(self.recording.profile))

    def assert_mostly_exact(self, stacks, pattern):
        """How many are deferred, and so may lose a closure, depends on the machine's load."""
        deferred = self.recording.stats["deferred"]
        self.assert_exact(stacks, pattern, 0.95 - deferred / max(total(stacks), 1))

    def assert_scenario(self, stacks, witness, pattern):
        """Judges the samples that pass through the witness."""
        chosen = [stack for stack in stacks if re.search(rf"(^| ){witness}( |$)", stack.names)]
        self.assert_mostly_exact(chosen, pattern)
        return [stack for stack in chosen if not stack.is_marked]

    def assert_lines(self, stacks):
        """A caller has the true line or its own first. Gives the calls that have the former."""
        lines = SCRIPT.read_text().splitlines()
        exact = set()
        for caller, callee in {pair for stack in stacks
                               for pair in zip(stack.frames, stack.frames[1:])}:
            if caller.file == str(SCRIPT) and caller.name != "main" and callee.file == caller.file:
                text = lines[caller.line - 1]
                self.assertRegex(text, rf"{callee.name}\b|^ *(function\*? )?{caller.name}\(",
                                 f"{caller.name} calls {callee.name}")
                if callee.name in text:
                    exact.add((caller.name, callee.name))
        return exact

    def test_every_tier_has_only_true_chains_down_to_main(self):
        for tier in "interpreter", "baseline", "all":
            with self.subTest(tier):
                stacks = self.run_script(400, "steady", flags=self.flags_for(tier), frequency=4999)
                whole = self.assert_scenario(stacks, "steady", STEADY)
                self.assertEqual({stack.everything[0] for stack in whole}, {"_start"})
                self.assertTrue(any(stack.names.endswith("checkout tax price") for stack in whole))
                exact = self.assert_lines(whole)
                if tier == "all":
                    self.assertLessEqual({("round", "checkout"), ("tax", "price")}, exact)
                # A sample that had lost all its frames would have passed so far.
                silent = [stack for stack in stacks if not stack.frames and not stack.is_marked and
                          any(re.match(r"\[jit\]|Builtins_.*Handler", name)
                              for name in stack.everything)]
                self.assertEqual(total(silent), 0, describe(silent))

    def test_inlined_calls_have_frames_and_lines(self):
        pattern = rf"{MAIN} inlined({CLOCK}| loop( outer( middle( inner( imul)?)?)?)?)"
        stacks = self.assert_scenario(self.run_script(400, "inlined"), "inlined", pattern)
        hot = [stack for stack in stacks if "loop outer middle inner" in stack.names]
        self.assertGreater(total(hot), total(stacks) / 2, describe(stacks))
        self.assertLessEqual({("loop", "outer"), ("outer", "middle"), ("middle", "inner")},
                             self.assert_lines(hot))

    def test_callbacks_threads_depth_and_names(self):
        stacks = self.run_script(150, "callback", "reenter", "deep", "abyss", "größe", "handler",
                                 "worker", "abandon")
        self.assert_scenario(stacks, "spoil spin", f"{MAIN} abandon trusting relay spoil {SPIN}")
        self.assert_scenario(stacks, "compare", f"{MAIN} callback sort compare( {SPIN})?")
        for stack in self.assert_scenario(stacks, "revive", f"{MAIN} reenter revive( {SPIN})?"):
            self.assertRegex(" ".join(stack.everything), "^_start .* reenter .*Json.* revive")
        self.assertIn("'main', 'reenter', 'revive', 'spin'",
                      str([stack.user for stack in self.recording.stacks.through("revive")]))
        self.assert_scenario(stacks, "deep( descend)* spin", f"{MAIN} deep( descend){{500}} {SPIN}")
        abyss = [stack for stack in stacks if stack.names.count("descend") > 500 and
                 "abyss" not in stack.names]
        self.assertTrue(all(stack.is_marked for stack in abyss), describe(abyss))
        self.assertIn("[incomplete: too deep]", {stack.everything[0] for stack in abyss})
        line = SCRIPT.read_text().splitlines().index(CALLBACK) + 1
        self.assert_scenario(stacks, "𠮷",
                             rf"{MAIN} größe forEach \(anonymous_chains.js:{line}\) "
                             rf"shop\.価格 𠮷( {SPIN})?")
        self.assert_scenario(stacks, "handler spin", rf"(\S+ )*handler {SPIN}")
        self.assert_scenario(stacks, "inThread spin", f"{MAIN} inThread {SPIN}")

    def test_regular_expression_by_its_text_and_webassembly_by_none(self):
        stacks = self.run_script(200, "search", "assembly")
        self.assert_scenario(stacks, r"RegExp\S*", rf"{MAIN} search (\S+ )*" +
                             re.escape("RegExp:_^(?:a|b)*größe$"))
        hot = [stack for stack in stacks if stack.everything[-1] == "[jit]" and
               "search" not in stack.names]
        self.assert_mostly_exact(hot, f"{MAIN} assembly( 0)?")

    def test_functions_that_are_moved_and_freed_never_get_anothers_name(self):
        target = self.start_script(600_000, "made", flags=["--compact-on-every-full-gc"])
        daemon = self.start_daemon("-p", target.pid, "--interval", "200ms")
        target.proceed()

        # How many are read before they are freed depends on the machine. The rest are marked.
        @functools.cache
        def named_in(window):
            return total(stack for stack in seen_in(pprof.read(window)) if "made_" in stack.names)
        wait_until(lambda: sum(map(named_in, daemon.windows())) > 300, "enough named functions")
        stacks = [stack for window in daemon.stop() for stack in seen_in(window)]
        hot = [stack for stack in stacks if re.search(r"witness_\d spin", stack.names)]
        self.assert_exact(hot, rf"{MAIN} made made_\d+ witness_\d {SPIN}", share=0)
        calls = {(function.name, function.file, witness.name) for stack in hot
                 for function, witness in zip(stack.frames, stack.frames[1:])
                 if function.name.startswith("made_") and witness.name.startswith("witness")}
        self.assertTrue(calls, describe(stacks))
        for name, *rest in calls:
            number = int(name.removeprefix("made_"))
            self.assertEqual(rest, [f"made-{number}.js", f"witness_{number % 3}"])

    def test_native_stack_is_whole_without_the_runtime(self):
        target = self.start_script(60_000, "steady")
        target.proceed()
        await_cpu(target, 0.3)
        recording = self.record_during(lambda: await_cpu(target, 0.5), "-p", target.pid,
                                       "--runtimes", "none")
        self.assertFalse(any(stack.frames for stack in seen_in(recording.profile)))
        self.assertLessEqual(recording.stacks.where(lambda stack: stack.reason).total,
                             recording.stats["deferred"] + recording.stacks.total / 10)
        self.assertRegex(recording.stderr, "Node.js code has no names.*--runtimes")

    def test_check_names_the_version(self):
        version = output_of(*self.command(), "-p", "process.versions.v8").split(".")
        self.assertRegex(output_of(PILOTLIGHT, "check", "-p", self.start_script(0).pid),
                         rf"ok +V8 {version[0]}\.{version[1]}: its functions are named")

    def test_nodes_own_anonymous_functions_have_names(self):
        target = self.start(*self.command(), "-e", "function hot() { for (;;); } hot()")
        await_cpu(target, 0.3)
        self.recording = self.record_during(lambda: await_cpu(target, 0.3), "-p", target.pid)
        self.assert_scenario(list(seen_in(self.recording.profile)), "hot",
                             r"\(anonymous\S+ (\S+ )+hot")
