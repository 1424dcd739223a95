"""What must hold for any version of Python, PHP and Ruby, be it Debian's or another."""

import collections
import linecache
import re
import signal

from harness import PILOTLIGHT, PROGRAMS, ROOT, output_of

SCRIPTS = PROGRAMS / "scripts"

# `frames` are the managed ones, from the root; `names` theirs; `everything` the names of all.
Seen = collections.namedtuple("Seen", "frames names everything is_marked count")


def is_managed(frame):
    return bool(frame.mapping) and frame.mapping.file in ("[python]", "[php]", "[ruby]")


def seen_in(profile):
    for sample in profile.samples:
        frames = [frame for frame in sample.frames if is_managed(frame)]
        yield Seen(frames, " ".join(frame.name for frame in frames),
                   [frame.name for frame in sample.frames],
                   bool(sample.frames) and sample.frames[0].name.startswith("[incomplete"),
                   sample.values["samples"])


def total(stacks):
    return sum(stack.count for stack in stacks)


def describe(stacks):
    counts = collections.Counter()
    for stack in stacks:
        counts[f"{stack.names[-200:]} ({stack.everything[0]} .. {stack.everything[-3:]})"] += \
            stack.count
    return "".join(f"\n{count:6} {text}" for text, count in counts.most_common(8))


def python_line_calls(caller, callee, library):
    """Whether the text of the caller's line shows that it leads to the callee."""
    frozen = re.fullmatch("<frozen (.*)>", caller.file)
    path = f"{library}/{frozen[1].replace('.', '/')}.py" if frozen else caller.file
    name = callee.name.rpartition(".")[2]
    word = {"_find_and_load": "import", "<module>": "exec("}.get(name, name)
    text = linecache.getline(path, caller.line)
    return word in text or "f(*args" in text


class InterpreterChecks:
    """For a TestCase that has `command()`, the words before the script, and `version`."""

    script = root = title = evaluator = None
    steady_names = r"\b(steady|checkout|price|items|round)\b"

    def run_script(self, milliseconds, *scenarios, flags=(), **options):
        recording = self.record("--", *self.command(), *flags, self.script, milliseconds,
                                *scenarios, **options)
        return recording, list(seen_in(recording.profile))

    def run_once_known(self, milliseconds, *scenarios):
        """A first run has no chains until the interpreter is read, which may outlast a scenario."""
        self.run_script(10, "steady")
        return self.run_script(milliseconds, "steady", *scenarios)[1]

    def assert_exact(self, stacks, pattern, share=0.99, at_least=30):
        """This share has exactly such a chain, and the rest are marked."""
        others = [stack for stack in stacks if not re.fullmatch(pattern, stack.names)]
        false = [stack for stack in others if not stack.is_marked]
        marked = [stack for stack in stacks if stack.is_marked]
        self.assertGreaterEqual(total(stacks), at_least, f"too few for {pattern}")
        self.assertEqual(total(false), 0, f"chains that never were: {describe(false)}")
        self.assertLessEqual(total(marked), max((1 - share) * total(stacks), 1),
                             f"of {total(stacks)}, too many are marked: {describe(marked)}")

    def assert_scenario(self, stacks, witness, pattern, **options):
        """Judges the samples in spin() that pass through the witness."""
        chosen = [stack for stack in stacks if re.search(rf"{witness} (.* )?spin\b", stack.names)]
        self.assert_exact(chosen, pattern, **options)
        return chosen

    def assert_callers_lines(self, stacks, *callees):
        """Each of these is called from a line that has its name."""
        lines = self.script.read_text().splitlines()
        calls = {(caller.file, caller.line, callee.name) for stack in stacks
                 for caller, callee in zip(stack.frames, stack.frames[1:])
                 if callee.name in callees and caller.name != self.root}
        self.assertEqual({name for *_, name in calls}, set(callees))
        for file, line, name in calls:
            self.assertEqual(file, str(self.script))
            self.assertIn(name, lines[line - 1], f"line {line}")

    def check_steady(self, pattern, jit=()):
        """At 10 kHz. A sample without a chain must be marked, or else outside the evaluator.

        With the flags of a JIT it runs for longer, since samples of the compiler may be marked.
        """
        _, stacks = self.run_script(1500 if jit else 500, "steady", flags=jit, frequency=9973)
        own = [stack for stack in stacks if re.search(self.steady_names, stack.names) or
               "torn" in stack.everything[0]]
        # At this rate the native stacks of a large file's first moments may find no room.
        own = [stack for stack in own if "no room" not in stack.everything[0]]
        self.assert_exact(own, pattern, at_least=1000)
        silent = [stack for stack in stacks if not stack.frames and not stack.is_marked and
                  any(re.match(self.evaluator, name) for name in stack.everything[:-1])]
        self.assertLess(total(silent), total(own) / 200, describe(silent))
        if jit:
            self.assertGreater(total(stack for stack in own if "[jit]" in stack.everything), 1000)
        return own

    def assert_layout(self, *includes):
        """The row of layouts.h for this version is what its own headers say."""
        flags = [f"-I{folder}" for folder in (ROOT, *includes)]
        output_of("gcc", "-w", "-D_GNU_SOURCE", f"-DOF_{self.title.upper()}", *flags, "-o",
                  self.folder / "layouts", PROGRAMS / "layouts.c")
        self.assertEqual(output_of(self.folder / "layouts"), "")

    def test_check_names_the_version(self):
        target = self.start(*self.command(), self.script, 60_000, "announce", "deep")
        target.wait_for("ready")
        target.send_signal(signal.SIGSTOP)
        self.assertRegex(output_of(PILOTLIGHT, "check", "-p", target.pid),
                         rf"ok +{self.title} {re.escape(self.version)}: its functions are named")


class PythonChecks(InterpreterChecks):
    script, root, title, evaluator = SCRIPTS / "chains.py", "<module>", "Python", "_PyEval_EvalFr"
    STEADY = (r"<module> steady( (Shop\.)?__init__| (Shop\.)?checkout( price)?| items( price)?|"
              r" key( price)?)?")

    @property
    def minor(self):
        return int(re.match(r"3\.(\d+)", self.version)[1])

    def test_steady_program_has_only_true_chains(self):
        stacks = self.check_steady(self.STEADY)
        self.assert_callers_lines(stacks, "price")
        method = "Shop.checkout" if self.minor >= 11 else "checkout"
        self.assertIn(f"<module> steady {method} price", {stack.names for stack in stacks})

    def test_frames_lie_in_their_order_among_native_ones(self):
        recording, stacks = self.run_script(100, "callback", "coroutines", "threads", "forks")
        for stack in self.assert_scenario(stacks, "compare", "<module> callback compare spin"):
            if not stack.is_marked:
                self.assertRegex(" ".join(stack.everything),
                                 "^_start .* callback .*ffi_call .*qsort.* compare .*spin")
        in_spin = recording.stacks.through("compare").through("spin")
        self.assertRegex(str(max(in_spin, key=lambda stack: stack.count).user),
                         "'<module>', 'callback', .*qsort.*'compare', 'spin'")
        self.assert_scenario(stacks, "handler",
                             r"<module> coroutines run .*run_forever \S*_run_once \S*_run "
                             "serve handler spin")
        self.assert_scenario(stacks, "worker", "<module> forks worker spin", share=0.9)
        thread = r"\S*_bootstrap \S*_bootstrap_inner \S*run"
        self.assert_scenario(stacks, "_bootstrap", f"{thread} spin")
        without_gil = [stack for stack in stacks if stack.names.endswith("digest")]
        self.assert_exact(without_gil, f"{thread} digest")

    def test_deep_and_generated_code_and_names_that_are_not_ascii(self):
        _, stacks = self.run_script(120, "deep", "abyss", "made", "größe")
        # Before 3.11 each call takes several native frames, so that stack is cut, and marked.
        deep = self.assert_scenario(stacks, "deep", "<module> deep( descend){600} spin",
                                    share=0.99 if self.minor >= 11 else 0)
        self.assertEqual({stack.names.count("descend") for stack in deep}, {600})
        abyss = [stack for stack in stacks if stack.names.count("descend") > 600 and
                 stack.names.endswith("spin")]
        self.assertTrue(all(stack.is_marked for stack in abyss), describe(abyss))
        self.assertIn("[incomplete: too deep]", {stack.everything[0] for stack in abyss})

        made = self.assert_scenario(stacks, "made", r"<module> made made_\d+ witness_\d spin")
        for function, witness in {tuple(stack.frames[2:4]) for stack in made}:
            number = int(function.name.removeprefix("made_"))
            self.assertEqual((function.file, witness.name),
                             (f"<made {number}>", f"witness_{number % 3}"))
        self.assertGreater(len({stack.frames[2].name for stack in made}), 40)
        self.assert_scenario(stacks, "größe", "<module> größe 価格 𠮷 spin")
        self.assert_callers_lines(stacks, "spin", "descend", "価格")

    def test_layout_is_that_of_the_headers(self):
        folder = output_of(*self.command(), "-c",
                           "import sysconfig; print(sysconfig.get_path('include'))").strip()
        self.assert_layout(folder, f"{folder}/internal")

    def is_true_of_a_short_script(self, stack, library):
        """Python's own start counts too: in C it has no chain, and its imports fit their source."""
        if stack.is_marked:
            return False
        if not stack.frames:
            return not any(re.match(self.evaluator, name) for name in stack.everything)
        if stack.frames[0].file == str(self.script) and "_find_and_load" not in stack.names:
            return bool(re.fullmatch("<module>( worker( spin)?)?", stack.names))
        return all(python_line_calls(caller, callee, library)
                   for caller, callee in zip(stack.frames, stack.frames[1:]))

    def test_short_scripts_from_their_first_run(self):
        """Of all samples, from each script's exec to its exit."""
        library = output_of(*self.command(), "-c",
                            "import sysconfig; print(sysconfig.get_path('stdlib'))").strip()
        recording = self.record("--", "sh", "-c", 'for _ in 1 2 3 4 5 6 7 8; do "$@"; done', "sh",
                                *self.command(), self.script, 400, "worker")
        stacks = list(seen_in(recording.profile))
        others = [stack for stack in stacks if not self.is_true_of_a_short_script(stack, library)]
        self.assertLess(total(others) + recording.stats["lost"], 0.1 * recording.stats["samples"],
                        describe(others))
        self.assertGreater(total(stack for stack in stacks if stack.names.endswith("worker spin")),
                           max(total(stacks) / 4, 100), describe(stacks))


class PhpChecks(InterpreterChecks):
    script, root, title, evaluator = SCRIPTS / "chains.php", "{main}", "PHP", "execute_ex"
    CLOCK = "( cpu_time( getrusage)?)?"
    STEADY = (rf"{{main}} steady({CLOCK}| Shop::checkout( price)?| items( price)?|"
              r" array_map( key_of( price)?)?)?")

    def test_steady_program_has_only_true_chains(self):
        self.assert_callers_lines(self.check_steady(self.STEADY), "price")

    def test_jit(self):
        flags = ["-dzend_extension=opcache"][:self.version < "8.5"] + [
            "-dopcache.enable_cli=1", "-dopcache.jit_buffer_size=16M", "-dopcache.jit=tracing",
            "-dopcache.file_update_protection=0"]
        self.check_steady(self.STEADY, jit=flags)
        _, stacks = self.run_script(1000, "callback", flags=flags)
        hot = self.assert_scenario(stacks, "compare",
                                   f"{{main}} callback usort compare spin{self.CLOCK}")
        self.assertGreater(total(stack for stack in hot if "[jit]" in stack.everything), 300)

    def test_callbacks_fibers_depth_and_names(self):
        has_fibers = self.version != "8.0"
        stacks = self.run_once_known(100, "callback", "deep", "größe", *["fibers"][:has_fibers])
        self.assert_scenario(stacks, "compare", f"{{main}} callback usort compare spin{self.CLOCK}")
        self.assert_scenario(stacks, "deep", f"{{main}} deep( descend){{600}} spin{self.CLOCK}")
        self.assert_scenario(stacks, "größe", f"{{main}} größe spin{self.CLOCK}")
        if has_fibers:
            self.assert_scenario(stacks, "in_fiber", f"in_fiber spin{self.CLOCK}")
        self.assert_callers_lines(stacks, "spin", "descend", "usort")


class RubyChecks(InterpreterChecks):
    script, root, title, evaluator = SCRIPTS / "chains.rb", "<main>", "Ruby", "(rb_)?vm_exec$"
    STEADY = r"<main> steady( round( checkout( price)?| block in round( price)?)?)?"

    def test_steady_program_has_only_true_chains(self):
        self.assert_callers_lines(self.check_steady(self.STEADY), "price")

    def test_yjit(self):
        self.check_steady(self.STEADY, jit=["--yjit"])

    def test_callbacks_threads_fibers_depth_and_names(self):
        stacks = self.run_once_known(100, "callback", "threads", "fibers", "deep", "größe",
                                     "lengthy")
        for stack in self.assert_scenario(stacks, "callback",
                                          "<main> callback block in callback spin( churn)?"):
            if not stack.is_marked:
                self.assertRegex("|".join(stack.everything),
                                 r"\|callback\|.*qsort.*\|block in callback\|spin")
        self.assert_scenario(stacks, "threads", "block in threads spin( churn)?")
        self.assert_scenario(stacks, "fibers", "block in fibers spin( churn)?")
        self.assert_scenario(stacks, "deep", "<main> deep( descend){600} spin( churn)?")
        self.assert_scenario(stacks, "größe", "<main> größe spin( churn)?")
        lengthy = self.assert_scenario(stacks, "lengthy", "<main> lengthy spin( churn)?")
        self.assertEqual({(stack.frames[1].file, stack.frames[1].line) for stack in lengthy},
                         {("lengthy.rb", 202)})
        self.assert_callers_lines([stack for stack in stacks if stack not in lengthy],
                                  "spin", "descend", "churn")
