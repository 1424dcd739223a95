"""Stacks that leave the usual way from a frame to its caller, and code that has moved."""

import re

import harness
from detour_checks import DetourChecks
from harness import GO, PROGRAMS, built, output_of, program
from stacks import MAIN, chain, fits
from test_frames import LARGE_COPIES
from workloads import plugin

GAP = "[missing frames]"
ON_FOREIGN_STACKS = "hopping", "forging"


class DetourCase(harness.TestCase):
    def stacks_of(self, scenario, *files, flags=(), milliseconds=300):
        frequency = harness.FREQUENCY
        if scenario in ON_FOREIGN_STACKS:
            frequency, milliseconds = LARGE_COPIES["frequency"], 400
        self.recording = self.record("--", program("detours.c", "detours.S", *flags), scenario,
                                     milliseconds, *files, frequency=frequency)
        return self.recording.stacks.of("detours")

    def assert_whole_once_known(self, stacks, is_right):
        """For what a copy of the stack does not hold, so that first samples may be marked."""
        stats = self.recording.stats
        first = stats["deferred"] + stats["incomplete"].get("no room to defer", 0)
        self.assertLessEqual(stacks.where(lambda stack: stack.reason).total, first, stacks)
        self.assert_share(stacks.where(lambda stack: not stack.reason), is_right, 1, at_least=30)


class Rules(DetourChecks, DetourCase):
    def test_c_calls_back_into_go_whose_stack_then_moves(self):
        sources = [PROGRAMS / "go" / name for name in ("main.go", "callback.go", "caller.go")]
        path = built("gopher", sources, lambda path: [GO, "build", "-o", path, *sources])
        self.recording = self.record("--", "env", "GODEBUG=asyncpreemptoff=1", path, "callBack",
                                     700)
        to_c = (r"runtime\.goexit\S* (\S+ )?main\.callC main\._Cfunc_c_calls_back\S* "
                r"runtime\.cgocall runtime\.asmcgocall\S* (_cgo_\w+ )?c_calls_back ")
        back = r"calledBack crosscall2 runtime\.cgocallback\S* (\S+ )+main\.calledBack main\.spin"
        stacks = self.recording.stacks.where(
            lambda stack: stack.user[-1:] in (["main.spin"], ["c_afterwards"]))
        for leaf, rest in ("main.spin", back), ("c_afterwards", "c_afterwards"):
            self.assert_whole_once_known(stacks.through(leaf), lambda stack, rest=rest:
                                         re.fullmatch(to_c + rest, " ".join(stack.user)))


class GeneratedCode(DetourCase):
    def test_without_a_frame_pointer_its_callers_follow_a_marker(self):
        marked = chain(MAIN, "through_frameless", [GAP], "[jit] spin")
        for flags in [], ["-fno-omit-frame-pointer"]:
            with self.subTest(flags):
                self.assert_share(self.stacks_of("through_frameless", flags=flags).through("spin"),
                                  lambda stack: stack.reason == "frames missing" and
                                  fits(stack.user, marked), 0.99)

    def test_with_an_epilogue_that_fits_it_needs_no_marker(self):
        for scenario in "through_stub", "through_one_frame":
            with self.subTest(scenario):
                stacks = self.stacks_of(scenario, flags=["-fno-omit-frame-pointer"])
                frames = chain(MAIN, scenario, "[jit] spin")
                self.assert_whole_once_known(stacks.through("spin"),
                                             lambda stack, frames=frames: stack.is_whole(frames))


class MovedCode(DetourCase):
    def test_text_on_a_memory_file(self):
        self.assert_chains(self.stacks_of("text_on_memfd"), chain(MAIN, "text_on_memfd spin"))

    def test_library_mapped_from_within_another_file(self):
        libraries = [plugin(name, "-Wl,-z,noseparate-code") for name in ("first", "second")]
        entry = re.search(r"(\w+) T plugin_run", output_of("nm", libraries[1]))[1]
        for start in b"an archive", program("demo.c").read_bytes():
            with self.subTest(start[:4]):
                content = start
                for library in libraries:
                    base = len(content) + -len(content) % 4096
                    content = content.ljust(base, b"\0") + library.read_bytes()
                archive = self.folder / f"archive{len(start)}"
                archive.write_bytes(content)
                self.assert_chains(self.stacks_of("within_file", archive, base, int(entry, 16)),
                                   chain(MAIN, "within_file plugin_run second_outer second_spin"))

    def test_libraries_that_take_turns_at_one_address(self):
        stacks = self.stacks_of("taking_turns", plugin("first"), plugin("second"),
                                milliseconds=1000)
        self.assert_chains(stacks, *(
            chain(MAIN, f"taking_turns use_{name} plugin_run {name}_outer {name}_spin")
            for name in ("first", "second")), share=0.9)
