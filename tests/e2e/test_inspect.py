"""pilotlight inspect, against readelf and on bad input."""
import bisect
import os
import re
import subprocess

from harness import PILOTLIGHT, TestCase, output_of, program

LIBC = "/usr/lib/x86_64-linux-gnu/libc.so.6"


class Inspect(TestCase):
    def inspect(self, *arguments):
        return output_of(PILOTLIGHT, "inspect", *arguments, cwd=self.folder)

    def fields(self, *arguments):
        return dict(re.findall(r"^ *([^:\n]+): +(.*)$", self.inspect(*arguments), re.M))

    def test_gives_the_identity_that_readelf_gives(self):
        fields = self.fields(LIBC)
        self.assertEqual(fields["Type"], "x86-64 shared library")
        self.assertIn(f"Build ID: {fields['Build ID']}\n", output_of("readelf", "-n", LIBC))

    def test_counts_the_bytes_that_fdes_cover(self):
        ranges = re.findall(r"FDE .* pc=(\w+)\.\.(\w+)", output_of("readelf", "-wNf", LIBC))
        covered = sum(int(end, 16) - int(start, 16) for start, end in ranges)
        fields = self.fields(LIBC)
        self.assertEqual(int(fields[".eh_frame"].split()[0]), covered)
        self.assertAlmostEqual(float(fields["Bytes a row"]),
                               int(fields["Table bytes"]) / int(fields["Rows"]), places=2)

    def test_tells_where_names_come_from(self):
        demo = program("demo.c", "-g")
        self.assertRegex(self.fields(demo)["Names from"], r"^DWARF, \.symtab")
        output_of("strip", "-o", self.folder / "stripped", demo)
        self.assertNotRegex(self.fields("stripped")["Names from"], "DWARF|symtab")

    def test_tells_where_rules_come_from(self):
        demo = program("demo.c", "-g", "-fno-asynchronous-unwind-tables")
        self.assertIn(".debug_frame", self.fields(demo))
        self.assertNotIn(".debug_frame", self.fields(program("demo.c", "-g")))

    def test_lists_rows_by_the_addresses_that_readelf_uses(self):
        demo = program("demo.c", "-no-pie", "-fuse-ld=lld")
        rows = [line.split(maxsplit=1) for line in self.inspect("--rows", demo).splitlines()]
        starts = [int(span.split("-")[0], 16) for span, _ in rows]
        theirs = re.findall(r"^(0+[1-9a-f]\w+) (r[sb]p\+\d+) .* c-8 *$",
                            output_of("readelf", "-wF", demo), re.M)
        self.assertGreater(len(theirs), 3)
        for address, cfa in theirs:
            rule = rows[bisect.bisect(starts, int(address, 16)) - 1][1]
            self.assertTrue(rule.startswith(f"step cfa={cfa} ra=[cfa-8]"), (address, rule))

    def test_takes_no_constants_for_code_when_they_share_its_segment(self):
        function = "push %rbx\npop %rbx\nret\n"
        output_of("as", "-o", self.folder / "mixed.o",
                  input=f".globl _start\n_start: hlt\n{function * 100}"
                        f".section .rodata\n{function * 20000}")
        output_of("ld", "-z", "noseparate-code", "-o", "mixed", "mixed.o", cwd=self.folder)
        fields = self.fields("mixed")
        self.assertEqual(fields["Code"].split()[0], "301")
        self.assertIn(int(fields["instructions"].split()[0]), range(150, 301))
        rows = re.findall(r"^(\w+)-(\w+) (\w+)", self.inspect("--rows", "mixed"), re.M)
        self.assertEqual([end for _, end, _ in rows[:-1]], [start for start, _, _ in rows[1:]])
        self.assertEqual(sum(int(end, 16) - int(start, 16) for start, end, kind in rows
                             if kind == "derived"), int(fields["instructions"].split()[0]))

    def test_describes_a_file_that_it_cannot_unwind(self):
        output_of("as", "--x32", "-o", self.folder / "old.o", input=".globl _start\n_start: hlt\n")
        output_of("ld", "-m", "elf32_x86_64", "-o", self.folder / "old", self.folder / "old.o")
        fields = self.fields("old")
        self.assertRegex(fields["Type"], " executable$")
        self.assertRegex(fields["Unwind coverage"], "^none")
        self.assert_refused(self.pilotlight("inspect", "--rows", "old"), 1, "only x86-64")

    def test_prints_no_control_characters_from_a_name(self):
        self.copy(program("demo.c"), "-a\x1b[2Jb")
        self.assertEqual(self.fields("--", "-a\x1b[2Jb")["File"], "-a?[2Jb")

    def test_refuses_what_is_no_binary(self):
        (self.folder / "text").write_text("#!/bin/sh\n" * 20)
        (self.folder / "cut").write_bytes(program("demo.c").read_bytes()[:100])
        os.mkfifo(self.folder / "fifo")
        for name, cause in [("text", "not an ELF file"), ("fifo", "not an ELF file"),
                            (".", "not an ELF file"), ("cut", "broken ELF headers"),
                            ("absent", "No such file")]:
            with self.subTest(name):
                self.assert_refused(self.pilotlight("inspect", name), 1, name, cause)

    def test_wants_exactly_one_file(self):
        for files in [(), (LIBC, LIBC), (LIBC, "--", LIBC)]:
            self.assert_refused(self.pilotlight("inspect", *files), 2, "one FILE")

    def test_reports_output_that_cannot_be_written(self):
        with open("/dev/full", "w") as full:
            result = subprocess.run([PILOTLIGHT, "inspect", LIBC], stdout=full,
                                    stderr=subprocess.PIPE, text=True)
        self.assert_refused(result, 1, "No space left")

    def test_reads_the_file_in_a_sandbox(self):
        with subprocess.Popen([PILOTLIGHT, "inspect", "--rows", LIBC],
                              stdout=subprocess.PIPE) as process:
            process.stdout.readline()  # the rest does not fit in the pipe, so it is still there
            with open(f"/proc/{process.pid}/status") as status:
                self.assertRegex(status.read(), r"(?s)CapEff:\s+0+\n.*Seccomp:\s+2")
            process.stdout.read()
