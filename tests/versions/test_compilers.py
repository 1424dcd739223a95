"""Whole stacks, names, inlined calls and lines, from the newest compilers."""

import json

import toolchains
from harness import PROGRAMS, TestCase, built, output_of
from perf import PerfCase
from test_symbolizer_oracle import Frame, ours
from toolchain_checks import GO_CHAIN, CplusplusChecks, LineChecks, go_program


class Gcc(CplusplusChecks, TestCase):
    @property
    def compiler(self):
        return toolchains.conda("gxx", "16") / "bin/g++"

    def test_link_time_optimization(self):
        self.check_inlined(self.build("inlined.cc", "-O3", "-flto"))


class Clang(CplusplusChecks, TestCase):
    @property
    def compiler(self):
        return toolchains.conda("clangxx", "23") / "bin/clang++"

    def test_dwarf_in_zstd(self):
        self.check_inlined(self.build("inlined.cc", "-Wl,--compress-debug-sections=zstd"))


class Rust(LineChecks, TestCase):
    def check(self, work, *flags):
        rustc = str(toolchains.conda("rust", "1.96") / "bin/rustc")
        path = built("inlined", [PROGRAMS / "inlined.rs"],
                     lambda path: [rustc, "-O", "-g", "-Clinker=gcc", *flags, "-o", path,
                                   "inlined.rs"])
        recording = self.record("--", path, 1_000_000_000)
        self.assert_share(recording.stacks, lambda stack: stack.complete and
                          stack.user[0] == "_start" and "std::rt::lang_start_internal" in stack.user
                          and stack.ends_with(["inlined::main", work, "inlined::innermost"]), 0.9)
        self.assert_lines(recording, "inlined.rs", {"inlined::innermost": "BURN",
                                                    work: "innermost(", "inlined::main": "work("})

    def test_default_mangling(self):
        self.check("<inlined::Counter as inlined::Work>::work")

    def test_v0_mangling(self):
        self.check("<inlined::Counter as inlined::Work>::work", "-Csymbol-mangling-version=v0")


class GoChecks(LineChecks):
    STRIPPED = "-ldflags=-s -w"

    def setUp(self):
        super().setUp()
        self.go = toolchains.go(self.VERSION)

    def test_inlined_calls_and_lines_however_it_is_linked(self):
        for flags in ([], [self.STRIPPED], [self.STRIPPED, "-buildmode=pie"],
                      [f"{self.STRIPPED} -linkmode=external"]):
            with self.subTest(flags):
                recording = self.record("--", "env", "GODEBUG=asyncpreemptoff=1",
                                        go_program(self.go, *flags), 300)
                self.assert_chains(recording.stacks.through("main.work"), GO_CHAIN)
                self.assert_lines(recording, "inlined.go", {
                    "main.innermost": "BURN", "main.middle": "innermost(", "main.work": "middle("})

    def test_names_and_lines_are_those_of_gos_own_runtime(self):
        path = self.folder / "callers"
        output_of(self.go, "build", self.STRIPPED, "-o", path, PROGRAMS / "symbol_callers.go")
        expected = {int(address): [Frame(*frame) for frame in frames]
                    for address, frames in json.loads(output_of(path)).items()}
        self.assertGreater(sum(len(frames) > 1 for frames in expected.values()), 500)
        for (address, frames), mine in zip(expected.items(), ours(expected, path, style="short")):
            self.assertEqual([mine[0], mine[-1].name], [frames[0], frames[-1].name], hex(address))

    def test_profile_guided_optimization_takes_a_recording(self):
        path = self.record("--", go_program(self.go, self.STRIPPED), 300).path
        edges = output_of(self.go, "tool", "preprofile", "-i", path)
        # An edge has the line of its call, counted from the start of the caller.
        self.assertRegex(edges, r"main.work\nmain.middle\n1 \d+\n")
        self.assertRegex(edges, r"main.middle\nmain.innermost\n1 \d+\n")

    def test_perf_data_has_names(self):
        path = self.perf_record("--no-buildid-cache", "-g", "--", go_program(self.go), 300)
        self.assert_share(self.folded(path), lambda stack: stack.ends_with(GO_CHAIN[-3:]), 0.8)


class Go126(GoChecks, PerfCase):
    VERSION = "1.26.8"


class Go127(GoChecks, PerfCase):
    VERSION = "1.27.1"
