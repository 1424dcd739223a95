"""Names that depend on how a file was compiled, linked or compressed."""

import re
import struct

from harness import GO, TestCase, output_of
from perf import PerfCase
from stacks import MAIN, chain
from test_symbolizer_oracle import functions, ours
from toolchain_checks import CplusplusChecks, debuggable, go_program
from workloads import INLINED, OUTER, inlined, named


def names_in(path, function, style="short"):
    """The chains of names, innermost first, at the addresses of a function."""
    start, size = next(place for place, names in functions(path).items()
                       if any(re.fullmatch(function, name) for name in names))
    return {tuple(frame.name for frame in frames)
            for frames in ours(range(start, start + size), path, style=style)}


class DebiansGcc(CplusplusChecks, TestCase):
    compiler = "g++"

    def test_scopes_survive_link_time_optimization(self):
        self.assertIn(("(anonymous namespace)::Writer::step", "main"),
                      names_in(self.build("scopes.cc", "-flto"), "main"))


class DebiansClang(CplusplusChecks, TestCase):
    compiler = "clang++"


class FoldedFunctions(TestCase):
    FOLD = "-ffunction-sections", "-Wl,--icf=all"

    def link(self, source, *flags):
        (self.folder / "source.cc").write_text(source)
        output_of("clang", "-O2", "-g", "-shared", "-fPIC", "-fuse-ld=lld", *self.FOLD, *flags,
                  "-o", "folded", "source.cc", cwd=self.folder)
        return self.folder / "folded"

    def test_are_named_together_without_the_inlined_calls_of_either(self):
        for compiler, linker in ("gcc", "gold"), ("gcc", "lld"), ("clang", "lld"), ("g++", "gold"):
            with self.subTest(compiler=compiler, linker=linker):
                path = debuggable(compiler, "twins.c", f"-fuse-ld={linker}", *self.FOLD)
                self.assert_chains(self.record("--", path, 120).stacks,
                                   chain(MAIN, ["idle [or] working"]))

    def test_instances_of_one_template_keep_one_short_name_and_their_inlined_calls(self):
        path = self.link("volatile int n; static void add() { n = n + 1; }\n"
                         "template <class T> void bump(T *) { add(); }\n"
                         "template void bump(int *); template void bump(char *);")
        self.assertIn(("add", "bump"), names_in(path, "_Z4bump.*"))
        self.assertIn(("add()", "void bump<char>(char*) [or] void bump<int>(int*)"),
                      names_in(path, "_Z4bump.*", "full"))

    def test_a_crowd_is_cut_short(self):
        path = self.link("".join(f"int {name}(int n) {{ return n * 77; }}" for name in "abcdef"))
        self.assertEqual(names_in(path, "_Z1fi"),
                         {("a [or] b [or] c [or] d [or] other folded functions",)})

    def test_aliases_are_not_taken_for_folded(self):
        path = self.link('extern "C" { int __lib_get(int n) { return n * 77; }\n'
                         'int get(int) __attribute__((alias("__lib_get")));\n'
                         'int __get_impl(int) __attribute__((alias("__lib_get")));\n'
                         'int obtain(int) __attribute__((weak, alias("__lib_get"))); }\n'
                         "struct A { int n; A(); }; A::A() : n(5) {}")
        self.assertEqual(names_in(path, "get"), {("get",)})
        self.assertEqual(names_in(path, "_ZN1AC1Ev", "full"), {("A::A()",)})


class CompressedSections(TestCase):
    def test_dwarf_in_zstd(self):
        output_of("objcopy", "--compress-debug-sections=zstd", inlined(), self.folder / "packed")
        self.assertIn("ZSTD", output_of("readelf", "-t", self.folder / "packed"))
        self.assert_chains(self.record("--", "./packed", 150).stacks, INLINED)

    def test_symbol_table(self):
        path = self.copy(named())
        output_of("eu-elfcompress", "--force", "--permissive", "--type=zlib", "--name=.symtab",
                  "--name=.strtab", path)
        self.assertIn("ZLIB", output_of("readelf", "-t", path))
        self.assert_chains(self.record("--", path, 150).stacks, OUTER)


class Ada(TestCase):
    def test_names_are_decoded_only_in_a_file_that_uses_gnat(self):
        for callee, name in ("__gnat_malloc", "shop.total"), ("other", "shop__total"):
            output_of("gcc", "-shared", "-fPIC", "-o", self.folder / callee, "-xc", "-",
                      input=f"void {callee}(void); void shop__total(void) {{ {callee}(); }}")
            self.assertEqual(names_in(self.folder / callee, "shop__total"), {(name,)})
            self.assertEqual(names_in(self.folder / callee, "shop__total", "none"),
                             {("shop__total",)})


class GoModule(TestCase):
    """Debian's Go, with `moduledata` rewritten as a later release might have it."""

    def with_gofunc_moved(self, words):
        path = self.copy(go_program(GO))
        symbols = {fields[2]: int(fields[0], 16) for line in output_of("nm", path).splitlines()
                   if len(fields := line.split()) == 3}
        gofunc = struct.pack("<Q", symbols.get("go.func.*") or symbols["go:func.*"])
        data = bytearray(path.read_bytes())
        at = data.index(gofunc, data.index(struct.pack("<Q", symbols["runtime.pclntab"]),
                                           symbols["runtime.firstmoduledata"] - 0x400000))
        data[at + 8 * words:at + 8 * words + 8] = gofunc
        data[at:at + 8] = struct.pack("<Q", symbols["runtime.rodata"])
        path.write_bytes(data)
        return path

    def test_inlined_calls_are_found_wherever_their_word_is(self):
        path = self.with_gofunc_moved(5)
        self.assertIn(("main.innermost", "main.middle", "main.work"), names_in(path, "main.work"))
        self.assertNotIn("Inlined calls", self.pilotlight("inspect", path).stdout)

    def test_inlined_calls_that_cannot_be_read_are_marked(self):
        path = self.with_gofunc_moved(0)
        self.assertEqual(names_in(path, "main.work"), {("main.work",), ("[inlined]", "main.work")})
        self.assertRegex(self.pilotlight("inspect", path).stdout, "Inlined calls: +cannot be read")


class RecordedBuildId(PerfCase):
    def test_is_found_where_no_segment_holds_it(self):
        path = self.copy(named())
        data = bytearray(path.read_bytes())
        start, size, count = struct.unpack_from("<Q14xHH", data, 32)
        for at in range(start, start + size * count, size):
            if data[at:at + 4] == struct.pack("<I", 4):  # PT_NOTE
                data[at] = 0
        path.write_bytes(data)
        stacks = self.folded(self.perf_record("--no-buildid-cache", "--", path, 150))
        self.assert_share(stacks.where(lambda stack: stack.user),
                          lambda stack: stack.ends_with(["spin"]), 0.85)


class CutShort(TestCase):
    def test_inspect_refuses_a_file_that_is_cut_anywhere(self):
        whole = inlined().read_bytes()
        sectionless = whole[:40] + bytes(8) + whole[48:60] + bytes(4) + whole[64:]
        go = go_program(GO).read_bytes()  # its section headers come first
        for data in whole[:3000], whole[:-1], sectionless[:5000], go[:-100]:
            (self.folder / "cut").write_bytes(data)
            for options in [], ["--rows"]:
                self.assert_refused(self.pilotlight("inspect", *options, "cut"), 1,
                                    f"cut is cut short: it has {len(data)} bytes")

    def test_a_separate_debug_file_is_whole(self):
        output_of("eu-strip", "-f", "debug", self.copy(inlined()), cwd=self.folder)
        self.assertEqual(self.pilotlight("inspect", "debug").returncode, 0)
