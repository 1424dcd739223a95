"""What must hold for any release of a compiler, be it Debian's or the newest."""

import pathlib
import re

from harness import PROGRAMS, built, output_of
from stacks import MAIN, chain

GO_CHAIN = chain(re.compile(r"runtime\.goexit(\.abi0)?"),
                 "runtime.main main.main main.work main.middle main.innermost")
CALLS = {"shapes::innermost": "BURN", "shapes::measure": "innermost(", "main": "measure("}


def debuggable(compiler, source, *flags):
    """Built with no flag that only one compiler has."""
    return built(pathlib.Path(source).stem, [PROGRAMS / source, *sorted(PROGRAMS.glob("*.h"))],
                 lambda path: [str(compiler), "-O2", "-g", "-fno-optimize-sibling-calls", *flags,
                               "-o", path, source])


def go_program(go, *flags):
    return built("inlined", [PROGRAMS / "inlined.go"],
                 lambda path: [str(go), "build", "-o", path, *flags, "inlined.go"])


class LineChecks:
    def assert_lines(self, recording, source, texts):
        """In samples of the first of these functions, each is at a line that has its text."""
        lines = (PROGRAMS / source).read_text().splitlines()
        hot = [sample for sample in recording.profile.samples
               if sample.frames and sample.frames[-1].name == next(iter(texts))]
        right = 0
        for sample in hot:
            frames = {frame.name: frame for frame in sample.frames}
            right += sample.values["samples"] * all(
                pathlib.Path(frames[name].file).name == source and
                text in lines[frames[name].line - 1] for name, text in texts.items())
        total = sum(sample.values["samples"] for sample in hot)
        self.assertGreaterEqual(right, max(50, 0.9 * total), hot[:3])


class CplusplusChecks(LineChecks):
    """For a class with a `compiler`."""

    def build(self, source, *flags):
        return debuggable(self.compiler, source, *flags)

    def check_inlined(self, path):
        recording = self.record("--", path, 150)
        self.assert_chains(recording.stacks, chain(MAIN, "shapes::measure shapes::innermost"))
        self.assert_lines(recording, "inlined.cc", CALLS)

    def test_inlined_calls_and_lines(self):
        self.check_inlined(self.build("inlined.cc"))

    def test_split_dwarf(self):
        path = self.folder / "split"
        output_of(self.compiler, "-O2", "-g", "-gsplit-dwarf", "-o", path, PROGRAMS / "inlined.cc",
                  cwd=self.folder)
        self.check_inlined(path)

    def test_inlined_functions_without_linkage_keep_their_scopes(self):
        stacks = self.record("--", self.build("scopes.cc"), 120).stacks
        scan = chain(MAIN, "tools::scan tools::apply")
        # Clang numbers such lambdas in a way of its own.
        lambdas = [re.compile(rf"tools::scan::(\{{lambda#{n + 1}\}}|\$_{n})::operator\(\)")
                   for n in (0, 1)]
        for frames in ([*MAIN, "(anonymous namespace)::Reader::step"],
                       [*MAIN, "(anonymous namespace)::Writer::step"],
                       chain(scan, lambdas[0]), chain(scan, lambdas[1])):
            self.assertGreater(stacks.where(lambda stack: stack.is_whole(frames)).total,
                               0.1 * stacks.total, f"{frames[-1]}: {stacks}")
