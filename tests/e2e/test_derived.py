"""Rows that are derived from instructions, for code that has no unwind information."""
import pathlib
import re
import struct

from harness import PILOTLIGHT, TestCase, output_of, program
from stacks import MAIN, chain
from test_oracle import STOPS, TOUR, OracleCase
from workloads import frames

LIBRARIES = pathlib.Path("/usr/lib/x86_64-linux-gnu")
PT_GNU_EH_FRAME = 0x6474e550
NO_CFI = ["-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]


def libllvm():
    return pathlib.Path(re.search(r"/\S*libLLVM\S*", output_of("ldd", "/usr/bin/llvm-mc"))[0])


def without_cfi(original, folder):
    """A copy with zeros for .eh_frame, and no header that leads there. Nothing else moves."""
    data = bytearray(original.read_bytes())
    segments, sections = struct.unpack_from("<QQ", data, 32)
    segment_count, _, section_count, names_index = struct.unpack_from("<4H", data, 56)
    names, = struct.unpack_from("<Q", data, sections + 64 * names_index + 24)
    for at in range(segments, segments + 56 * segment_count, 56):
        if struct.unpack_from("<I", data, at)[0] == PT_GNU_EH_FRAME:
            data[at:at + 4] = bytes(4)
    for at in range(sections, sections + 64 * section_count, 64):
        name, offset, size = struct.unpack_from("<I20xQQ", data, at)
        if data.startswith(b".eh_frame", names + name):
            data[offset:offset + size] = bytes(size)
            data[at:at + 4] = bytes(4)
    copy = folder / original.resolve().name
    copy.write_bytes(data)
    return copy


class AgreeWithCfi(OracleCase):
    def check(self, library, stride=1):
        counts = self.consult("rows", library, without_cfi(library, self.folder), stride)
        judged = sum(counts.values()) - counts["unjudged"]
        self.assertGreater(judged, 1_000_000)
        self.assertGreaterEqual(counts["agree"] / judged, 0.98, counts)
        self.assertLess(counts["differ"] / judged, 0.001, counts)

    def test_libc(self):
        self.check(LIBRARIES / "libc.so.6")

    def test_libcrypto(self):
        self.check(LIBRARIES / "libcrypto.so.3")

    def test_a_sixteenth_of_libllvm(self):
        self.check(libllvm(), stride=16)


class AgreeWithLibunwind(OracleCase):
    """We walk by copies without CFI, and libunwind by the originals."""

    def compare(self, libraries, *command, **variables):
        for library in LIBRARIES / "libc.so.6", *libraries:
            without_cfi(library, self.folder)
        counts = self.consult("sample", "--copies", self.folder, 2 * STOPS, *command, **variables)
        self.assertEqual(counts["falsely_complete"], 0, self.details)
        self.assertEqual(counts["judged"], 2 * STOPS, self.details)
        return counts

    def check(self, *arguments, **variables):
        counts = self.compare(*arguments, **variables)
        self.assertGreater(counts["complete"], 0.98 * counts["stops"], self.details)

    def test_libc_under_python(self):
        self.check([], "python3", "-c", "import os, time, fnmatch\n"
                   "while True: time.strftime('%c'), os.listdir('/usr/lib'), bytes(99999)")

    def test_libcrypto_signing(self):
        """SHA-512 for AVX2 moves the stack pointer in a loop, so its frame is declined."""
        signing = [LIBRARIES / "libcrypto.so.3"], "openssl", "speed", "-seconds", 1, "ed25519"
        self.compare(*signing)
        self.check(*signing, OPENSSL_ia32cap=":~0x20")

    def test_libllvm_compiling(self):
        output_of("clang", "-O1", "-D_GNU_SOURCE", "-c", "-emit-llvm", "-o", self.folder / "in.bc",
                  TOUR)
        self.check([libllvm()], "llc", "-o", "out.s", "in.bc")


class AreTrueAtEveryInstruction(OracleCase):
    def check(self, *flags, compiler="gcc"):
        counts = self.consult("step", program(TOUR, *NO_CFI, *flags, compiler=compiler))
        self.assertEqual(counts["wrong"], 0, self.details)
        self.assertGreater(counts["complete"], 4000)
        self.assertLess(counts["incomplete"], counts["complete"] / 100, self.details)

    def test_gcc(self):
        self.check()

    def test_musl(self):
        self.check("-Os", compiler="musl-gcc")


class Profiles(TestCase):
    def assert_whole(self, stacks, function):
        self.assert_share(stacks.where(lambda stack: not stack.kernel_only),
                          lambda stack: stack.complete, 0.99, 200)
        self.assert_share(stacks, lambda stack: function in stack.user, 0.9, 200)

    def test_gmp_s_assembly(self):
        stacks = self.record("--", program("multiply.c", "-lgmp"), 400).stacks
        self.assert_whole(stacks.of("multiply"), "multiply")

    def test_assembly_that_keeps_the_distance_by_which_it_realigned(self):
        stacks = self.record("--", program("exchange.c", "-lsodium"), 1000).stacks
        self.assert_whole(stacks.of("exchange"), "exchange")

    def test_a_dynamic_musl_program(self):
        stacks = self.record("--", program("sort.c", compiler="musl-gcc"), 400).stacks
        self.assert_whole(stacks.of("sort"), "main")

    def test_a_libc_without_cfi(self):
        without_cfi(LIBRARIES / "libc.so.6", self.folder)
        stacks = self.record("--", "env", f"LD_LIBRARY_PATH={self.folder}", program("sort.c"),
                             400).stacks
        self.assert_whole(stacks.of("sort"), "sort")

    def test_a_realigned_stack_without_cfi(self):
        stacks = self.record("--", frames(*NO_CFI), "realigning", 300).stacks
        self.assert_chains(stacks, chain(MAIN, "realigning realigned spin"))

    def test_the_kernel_takes_over_once_rows_are_derived(self):
        path = program("sort.c", *NO_CFI, compiler="musl-gcc")
        for milliseconds in 500, 2000, 8000, 32000:
            stats = self.record("--", path, milliseconds).stats
            if stats["deferred"] < stats["complete"] / 2:
                return
        self.fail(stats)


class Inspection(TestCase):
    def test_counts_and_lists_derived_rows(self):
        musl = "/lib/ld-musl-x86_64.so.1"
        share = re.search(r"instructions: .* ([\d.]+)%", output_of(PILOTLIGHT, "inspect", musl))
        self.assertGreater(float(share[1]), 90)
        start = re.search(r"^0{8}(\w+) T qsort$", output_of("nm", "-D", musl), re.M)[1]
        rows = re.findall(r"^(\w+)-(\w+) (.*)", output_of(PILOTLIGHT, "inspect", "--rows", musl),
                          re.M)
        self.assertEqual([rule for first, end, rule in rows if first <= start < end],
                         ["derived cfa=rsp+8 ra=[cfa-8]"])
