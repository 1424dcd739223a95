"""However a program was linked, its samples have the exact chain from _start."""

import re
import struct

import harness
from harness import output_of, program
from stacks import BEFORE_MAIN, MAIN, chain, unnamed
from workloads import FIRST, OUTER, SECOND, frames, in_plugin, life, named, plugin

MODES = ["-pie", "-no-pie", "-static", "-static-pie"]


class Linking(harness.TestCase):
    def check(self, path, expected=OUTER):
        recording = self.record("--", path, 250)
        self.assert_chains(recording.stacks.of(path.name), expected, at_least=150)
        self.assertEqual(recording.stats["guessed"], 0)

    def check_modes(self, modes, *flags):
        for mode in modes:
            with self.subTest(mode):
                self.check(named(None, mode, *flags))

    def test_gnu_ld(self):
        self.check_modes(MODES, "-fuse-ld=bfd")

    def test_gold(self):
        self.check_modes(MODES[:3], "-fuse-ld=gold")  # it cannot link a static PIE

    def test_lld(self):
        self.check_modes(MODES, "-fuse-ld=lld")

    def test_without_eh_frame_hdr(self):
        self.assertNotIn("GNU_EH_FRAME",
                         output_of("readelf", "-l", named(None, "-pie", "-Wl,--no-eh-frame-hdr")))
        self.check_modes(["-pie", "-static"], "-Wl,--no-eh-frame-hdr")

    def test_without_section_headers_frames_are_addresses_in_the_right_functions(self):
        original = named()
        output_of("llvm-objcopy", "--strip-sections", original, self.folder / "bare")
        symbols = [line.split() for line in output_of("nm", "-S", original).splitlines()]

        def name_of(match):
            return next((symbol[3] for symbol in symbols if len(symbol) == 4 and
                         0 <= int(match[1], 16) - int(symbol[0], 16) < int(symbol[1], 16)), "?")

        stacks = self.record("--", self.folder / "bare", 250).stacks.of("bare")
        for stack in stacks:
            stack.user[:] = [re.sub(r"bare\+(0x\w+)", name_of, name) for name in stack.user]
        self.assert_chains(stacks, OUTER, at_least=150)

    def test_two_executable_segments_with_different_biases(self):
        for linker in ("bfd", "lld"):
            with self.subTest(linker):
                path = frames(f"-fuse-ld={linker}", "-Wl,--section-start=.far=0x4000000")
                self.assertEqual(output_of("readelf", "-lW", path).count(" R E "), 2)
                self.assert_chains(self.record("--", path, "through_far_segment", 250).stacks,
                                   chain(MAIN, "through_far_segment in_far_segment spin"))

    def test_library_linked_for_a_fixed_address(self):
        prelinked = plugin("first", "-Wl,-Ttext-segment=0x30000000")
        self.assert_chains(self.record("--", life(), "loading", 250, prelinked).stacks,
                           in_plugin("loading", "first"))

    def test_programs_with_one_build_id_or_none_are_told_apart(self):
        for build_id in ("0xdeadbeef", "none"):
            with self.subTest(build_id):
                both = [named(name, f"-Wl,--build-id={build_id}") for name in ("first", "second")]
                stacks = self.record("--", "sh", "-c", '"$0" 200; "$1" 200', *both).stacks
                self.assert_chains(stacks.of("first"), FIRST)
                self.assert_chains(stacks.of("second"), SECOND)

    def test_stripped_copy_does_not_hide_the_names_of_the_original(self):
        output_of("strip", "-o", self.folder / "stripped", named())
        stacks = self.record("--", "sh", "-c", './stripped 200; "$0" 200', named()).stacks
        self.assert_chains(stacks.of("named"), OUTER)
        nameless = unnamed("stripped")
        self.assert_share(stacks.of("stripped"), lambda stack: stack.is_whole(OUTER) or
                          stack.is_whole(chain(nameless, BEFORE_MAIN[1:], [nameless] * 3)), 0.95)


class CorruptFiles(harness.TestCase):
    """The loader reads none of the damaged parts, so the damaged programs still run."""

    def damaged(self, path, section, data):
        listing = output_of("readelf", "-SW", path)
        offset, size = (int(field, 16) for field in re.search(
            rf" {re.escape(section)} +\w+ +\w+ (\w+) (\w+)", listing).groups())
        return self.patched(path, offset, (data * size)[:size])

    def patched(self, path, offset, data):
        self.started += 1
        copy = self.copy(path, f"bad{self.started}")
        with copy.open("r+b") as file:
            file.seek(offset)
            file.write(data)
        return copy

    def test_corrupt_program_costs_only_its_own_frames(self):
        first = named("first")
        damaged = [self.damaged(first, section, data)
                   for section in (".eh_frame", ".eh_frame_hdr", ".symtab", ".strtab")
                   for data in (b"\xff", b"\x10\0\0\0\x01")]
        damaged += [self.patched(first, 0x28, struct.pack("<Q", 2**63)),  # e_shoff
                    self.patched(first, 0x3c, b"\xff\xff\xfe\xff")]  # e_shnum, e_shstrndx
        stacks = self.record("--", "sh", "-c", 'for bad; do "$bad" 60; done; "$0" 200',
                             named("second"), *damaged).stacks
        self.assert_chains(stacks.of("second"), SECOND)
        for path in damaged:
            self.assertGreater(stacks.of(path.name).total, 20, path.name)
        for path in damaged[:4]:
            self.assert_true_to(stacks.of(path.name), FIRST)

    def test_corrupt_library_costs_the_process_no_other_stack(self):
        bad = self.damaged(plugin("second"), ".eh_frame", b"\xff")
        stacks = self.record("--", life(), "loading", 200, bad, plugin("first")).stacks
        good = in_plugin("loading", "first")
        self.assert_true_to(stacks, good, in_plugin("loading", "second", caller="first"))
        self.assert_chains(stacks.through("first_spin"), good)
        self.assertGreater(stacks.through("second_spin").total, 100)

    def test_unknown_cfi_opcode_costs_only_its_function(self):
        path = program("frames.c", "assembly.S", "-DUNKNOWN_OPCODE")
        stacks = self.record("--", "sh", "-c", '"$0" through_expression 200; "$0" outer 200',
                             path).stacks.of("frames")
        healthy = chain(MAIN, "outer inner spin")
        self.assert_true_to(stacks, healthy,
                            chain(MAIN, "through_expression cfa_by_arithmetic spin"))
        self.assertGreater(stacks.through("cfa_by_arithmetic").total, 100)
        self.assert_chains(stacks.through("inner"), healthy)
