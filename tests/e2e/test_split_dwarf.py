"""Programs built with -gsplit-dwarf, whose inlined calls are in .dwo files or in a .dwp."""

from harness import PROGRAMS, ROOT, TestCase, output_of
from test_symbolizer_oracle import functions, ours
from workloads import INLINED

SOURCES = [ROOT / "src/binary/elf/notes.c", ROOT / "src/binary/elf/dynamic.c",
           ROOT / "tests/programs/scopes.cc"]


class SameAsWhole(TestCase):
    """Every address has the answer of a whole build of the same code."""

    def build(self, name, *command):
        output_of(*command, "-O2", "-D_GNU_SOURCE", "-fPIC", "-iquote", ROOT / "src", "-c",
                  *SOURCES, cwd=self.folder)
        output_of("gcc", "-shared", "-o", self.folder / name, *sorted(self.folder.glob("*.o")))
        return self.folder / name

    def check_build(self, packer, *command):
        whole, split = self.build("whole", *command), self.build("split", *command, "-gsplit-dwarf")
        addresses = [start + n for start, size in functions(whole) for n in range(size)]
        expected = ours(addresses, whole)
        self.assertGreater(sum(len(frames) > 1 for frames in expected), 500)

        parts = sorted(self.folder.glob("*.dwo"))
        output_of(packer, "-o", self.folder / "package", *parts)
        for files in parts, [self.folder / "package"]:
            for address, mine, right in zip(addresses, ours(addresses, split, *files), expected,
                                            strict=True):
                self.assertEqual(mine, right, f"{address:#x} with {files[0].name}")

    def test_gcc_in_dwarf_4(self):
        self.check_build("dwp", "gcc", "-gdwarf-4")

    def test_gcc_in_dwarf_5(self):
        self.check_build("llvm-dwp", "gcc", "-gdwarf-5")

    def test_clang_in_dwarf_4(self):
        self.check_build("llvm-dwp", "clang", "-gdwarf-4", "-ffunction-sections")

    def test_clang_in_dwarf_5(self):
        self.check_build("llvm-dwp", "clang", "-gdwarf-5")


class Search(TestCase):
    """The hot unit is the last of many."""

    def setUp(self):
        super().setUp()
        self.objects = self.folder / "objects"
        self.objects.mkdir()
        for number in range(8):
            (self.objects / f"cold{number}.c").write_text(f"void cold{number}(void) {{}}")
        output_of("gcc", "-O2", "-gdwarf-4", "-gsplit-dwarf", "-c", *self.objects.glob("*.c"),
                  PROGRAMS / "inlined.cc", cwd=self.objects)
        output_of("gcc", "-o", self.folder / "split", *sorted(self.objects.glob("*.o")))

    def check(self, *options):
        self.assert_chains(self.record(*options, "--", "./split", 150).stacks, INLINED)

    def test_files_are_found_where_they_were_built_cold_and_warm(self):
        self.check()
        self.check()

    def test_a_missing_or_stale_file_costs_only_its_own_unit(self):
        (self.objects / "cold0.dwo").unlink()
        (self.objects / "cold3.dwo").write_text("no ELF")
        output_of("gcc", "-g", "-gsplit-dwarf", "-c", "cold5.c", cwd=self.objects)
        self.check()

    def test_files_are_found_in_a_debug_folder(self):
        self.objects.rename(self.folder / "moved")
        self.check("--debug-dir", "moved")

    def test_a_package_is_found_beside_the_program(self):
        output_of("dwp", "-e", self.folder / "split", cwd=self.objects)
        self.objects.rename(self.folder / "moved")
        self.check()
