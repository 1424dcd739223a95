"""Our functions, lines and inlined frames, against other symbolizers' at sampled addresses."""

import collections
import json
import os
import random
import re
import shutil

from harness import BUILD, GO, PROGRAMS, ROOT, TestCase, built, output_of, program

SYMBOLIZE = BUILD / "tests/unit/binary/symbol/symbolize"
SAMPLES = 10000
AGREEMENT = 0.999

Frame = collections.namedtuple("Frame", "name file line")


def frame(name, file, line):
    """Tools join directories differently, and a file means nothing without a line."""
    return Frame(name, os.path.basename(file) if int(line) else "", int(line))


def functions(path):
    """Maps (start, size) to the names of that function."""
    found = collections.defaultdict(set)
    for line in output_of("nm", "--defined-only", "--print-size", path).splitlines():
        words = line.split(maxsplit=3)
        if len(words) == 4 and words[2] in "tTWi":
            found[int(words[0], 16), int(words[1], 16)].add(words[3].partition("@")[0])
    return found


def sample(path):
    """Maps distinct addresses, spread evenly over the functions' bytes, to those names."""
    found = functions(path)
    places = random.Random(1).sample(sorted(found), SAMPLES, counts=[n for _, n in sorted(found)])
    chosen = {}
    for (start, size), count in collections.Counter(places).items():
        for offset in random.Random(start).sample(range(size), count):
            chosen[start + offset] = found[start, size]
    return chosen


def as_input(addresses):
    return "".join(f"{address:#x}\n" for address in addresses)


def ours(addresses, *files, style="none", kind="elf"):
    chains = [[]]
    for line in output_of(SYMBOLIZE, style, kind, *files, input=as_input(addresses)).splitlines():
        if line:
            chains[-1].append(Frame(*line.split("\t")))
        else:
            chains.append([])
    return chains[:-1]


def llvms(addresses, path):
    text = output_of("llvm-symbolizer", "--no-demangle", "--output-style=JSON", f"--obj={path}",
                     input=as_input(addresses))
    return [[Frame(f["FunctionName"].partition("@")[0], f["FileName"], f["Line"])
             for f in json.loads(line)["Symbol"]] for line in text.splitlines()]


def c_library(compiler, *flags):
    """Some of our own code, as an ordinary C library."""
    sources = sorted([*ROOT.glob("src/base/*.c"), *ROOT.glob("src/binary/elf/*.c"),
                      *ROOT.glob("src/binary/symbol/[ls]*.c")])
    return built("libown.so", sources,
                 lambda path: [compiler, "-O3", "-D_GNU_SOURCE", "-shared", "-fPIC", "-iquote",
                               str(ROOT / "src"), "-iquote", str(ROOT), "-o", path, *flags,
                               *map(str, sources)])


def rust_program(*flags):
    return built("words", [PROGRAMS / "symbol_words.rs"],
                 lambda path: ["rustc", "-O", "-g", *flags, "-o", path, "symbol_words.rs"])


def cplusplus_program(compiler, *flags):
    return built("words", [PROGRAMS / "symbol_words.cc"],
                 lambda path: [compiler, "-O2", "-g", *flags, "-o", path, "symbol_words.cc"])


class Dwarf(TestCase):
    def check(self, reference, *files):
        """Compares our reading of `files`, or else of `reference`, with LLVM's of the latter."""
        aliases = sample(reference)
        mine = ours(aliases, *(files or [reference]))
        theirs = llvms(aliases, reference)
        self.assertEqual((len(mine), len(theirs)), (len(aliases), len(aliases)))
        self.assertGreater(sum(len(chain) > 1 for chain in theirs), SAMPLES / 10)

        wrong = []
        for address, a, b in zip(aliases, mine, theirs):
            a, b = [frame(*f) for f in a], [frame(*f) for f in b]
            twins = set(a[-1].name.split(" [or] ")[:4]) if a else set()
            if a and {*twins, b[-1].name} <= aliases[address]:
                b[-1] = b[-1]._replace(name=a[-1].name)
                if len(twins) > 1 and a == [Frame(a[-1].name, "", 0)]:
                    continue  # LLVM gives the lines of one of the folded functions
            # LLVM leaves out the scopes of a function without a linker's name.
            a[:len(b)] = [x._replace(name=y.name) if x.name.endswith(f"::{y.name}") else x
                          for x, y in zip(a, b)]
            if a != b:
                wrong.append(f"{address:#x}\n  ours {a}\n  LLVM {b}")
        self.assertLessEqual(len(wrong), (1 - AGREEMENT) * SAMPLES, "\n".join(wrong[:5]))

    def test_c_from_gcc_in_dwarf_5(self):
        self.check(c_library("gcc", "-gdwarf-5"))

    def test_c_from_clang_without_aranges(self):
        library = c_library("clang", "-gdwarf-5")
        self.assertNotIn(".debug_aranges", output_of("readelf", "-SW", library))
        self.check(library)

    def test_c_in_dwarf_4_however_it_is_compressed(self):
        library = c_library("gcc", "-gdwarf-4")
        for method in "none", "zlib-gabi", "zlib-gnu":
            with self.subTest(method):
                copy = self.folder / method
                output_of("objcopy", f"--compress-debug-sections={method}", library, copy)
                self.check(library, copy)

    def test_c_with_link_time_optimization(self):
        library = c_library("gcc", "-g", "-flto")
        # LLVM takes the symbols that GCC leaves in .debug_info for functions.
        output_of("objcopy", "--wildcard", "--strip-symbol=*.c.*", library, self.folder / "clean")
        self.check(self.folder / "clean", library)

    def test_debians_libc_with_its_debug_file(self):
        libc = output_of("gcc", "-print-file-name=libc.so.6").strip()
        build_id = output_of("readelf", "-n", libc).split("Build ID: ")[1].split()[0]
        debug_file = f"/usr/lib/debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug"
        self.check(debug_file, libc, debug_file)

    def test_cplusplus_from_gcc(self):
        self.check(cplusplus_program("g++"))

    def test_cplusplus_from_clang_with_discarded_functions(self):
        self.check(cplusplus_program("clang++", "-ffunction-sections", "-fuse-ld=lld",
                                     "-Wl,--gc-sections"))

    def test_cplusplus_after_dwz(self):
        original = cplusplus_program("g++")
        one, two, shared = (self.folder / name for name in ("one", "two", "shared"))
        shutil.copy(original, one)
        shutil.copy(original, two)
        output_of("dwz", "-m", shared, one, two)
        self.assertIn(".gnu_debugaltlink", output_of("readelf", "-SW", one))
        self.check(original, one, shared)

    def test_a_long_discarded_function_does_not_lend_its_lines(self):
        source, path = self.folder / "long.c", self.folder / "long"
        source.write_text("volatile int n;\nint main(void) {" + "n++;" * 50 + "}\n"
                          "void discarded(void) {\n" + "n++;\n" * 2000 + "}\n")
        for linker in "bfd", "gold", "lld":
            with self.subTest(linker):
                output_of("gcc", "-O2", "-g", "-ffunction-sections", "-Wl,--gc-sections",
                          f"-fuse-ld={linker}", "-o", path, source)
                start, size = next(at for at, names in functions(path).items() if "main" in names)
                self.assertEqual({f for chain in ours(range(start, start + size), path)
                                  for f in chain}, {Frame("main", str(source), "2")})

    def test_rust(self):
        self.check(rust_program())

    def test_short_rust_names_have_no_hashes_or_arguments(self):
        for flags, name in (((), "symbol_words::Tally::rank"),
                            (("-Csymbol-mangling-version=v0",), "<symbol_words::Tally>::rank")):
            with self.subTest(flags):
                path = rust_program(*flags)
                starts = [start for start, _ in functions(path)]
                names = {f.name for chain in ours(starts, path, style="short") for f in chain}
                self.assertIn(name, names)
                for name in names:
                    self.assertNotRegex(name, r"^_ZN|^_R|[0-9a-f]{16}|\w<|\$")


class Go(TestCase):
    def build(self, *flags):
        output_of(GO, "build", *flags, "-o", self.folder / "go", PROGRAMS / "symbol_callers.go")
        return self.folder / "go"

    def test_names_lines_and_inlines_are_those_of_gos_own_runtime(self):
        for flags in [], ["-ldflags=-s -w"], ["-ldflags=-s -w -linkmode=external"]:
            with self.subTest(flags):
                path = self.build(*flags)
                expected = {int(address): [Frame(*f) for f in chain]
                            for address, chain in json.loads(output_of(path)).items()}
                self.assertGreater(sum(len(chain) > 1 for chain in expected.values()), 500)
                for (address, chain), mine in zip(expected.items(),
                                                  ours(expected, path, style="short")):
                    self.assertEqual([mine[0], mine[-1].name],
                                     [chain[0], chain[-1].name], hex(address))


class Jit(TestCase):
    """Node writes both kinds of file, so each checks the reading of the other."""

    def test_nodes_map_and_jitdump_agree(self):
        script = ("function hot(n) { return n * n % 7 }"
                  "for (let i = 0; i < 1e7; i++) hot(i); console.log(process.pid)")
        pid = output_of("node", "--perf-basic-prof", "--perf-prof", "-e", script,
                        cwd=self.folder).split()[-1]
        perf_map = self.folder / "map"
        shutil.move(f"/tmp/perf-{pid}.map", perf_map)
        starts = [int(line.split()[0], 16) for line in perf_map.read_text().splitlines()
                  if re.search(r"[*^]hot ", line)]
        self.assertTrue(starts)

        from_map = ours(starts, perf_map, kind="jit")
        self.assertEqual(from_map, ours(starts, self.folder / f"jit-{pid}.dump", kind="jit"))
        for chain in from_map:
            self.assertRegex(chain[0].name, r"^JS:hot \[eval\]:1")


class Stubs(TestCase):
    def check(self, path, expected):
        """Every direct call or jump into a PLT lands on a stub with the name expected."""
        sections = [(int(start, 16), int(size, 16)) for start, size in re.findall(
            r"\.i?plt\S* +PROGBITS +(\w+) \w+ (\w+)", output_of("readelf", "-SW", path))]
        text = output_of("llvm-objdump", "--disassemble-symbols=calls", path)
        targets = [int(target, 16) for target in re.findall(r"\t(?:callq|bl)\t0x(\w+)", text)]
        for target in targets:
            self.assertTrue(any(0 <= target - start < size for start, size in sections))
        for offset in 0, 5:
            chains = ours([target + offset for target in targets], path, style="short")
            self.assertEqual([[f.name for f in chain] for chain in chains],
                             [[f"{name}@plt"] for name in expected])

    def test_every_linker_with_and_without_branch_tracking(self):
        for flags in (["-fuse-ld=bfd"], ["-fuse-ld=gold"], ["-fuse-ld=lld"], ["-Wl,-z,now"],
                      ["-fcf-protection", "-Wl,-z,ibtplt"],
                      ["-fcf-protection", "-fuse-ld=lld", "-Wl,-z,force-ibt"]):
            with self.subTest(flags):
                self.check(program("symbol_stubs.c", "-shared", "-fPIC", *flags),
                           ["first", "space::second", "taken", "chosen"])

    def test_arm64(self):
        for flags in [], ["-Wl,-z,force-bti,-z,pac-plt"]:
            with self.subTest(flags):
                output_of("clang", "--target=aarch64-linux-gnu", "-nostdlib", "-shared", "-fPIC",
                          "-fuse-ld=lld", *flags, "-o", self.folder / "arm",
                          PROGRAMS / "symbol_stubs.c")
                # Clang reaches the IFUNC through a register, which check() does not follow.
                self.check(self.folder / "arm", ["first", "space::second", "taken"])
