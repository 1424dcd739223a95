"""Frames that other unwinders stop at, or get wrong. Each right answer is known from the source."""

import re

import harness
from harness import GO, PROGRAMS, built, library, output_of, program
from stacks import ANY, MAIN, SIGNAL, THREAD, chain, fits, libc
from waiting import assert_between, stolen
from workloads import OUTER, frames, named

# Until its tables are ready, each sample of a large or foreign stack carries a copy of up to 196
# KiB. At this frequency the copies stay within their budget, however long that takes.
LARGE_COPIES = {"frequency": 263, "milliseconds": 800}


class FramesTestCase(harness.TestCase):
    def stacks_of(self, scenario, *more, path=None, milliseconds=300, **options):
        self.recording = self.record("--", path or frames(), scenario, milliseconds, *more,
                                     **options)
        return self.recording.stacks.of("frames")

    def check(self, scenario, *rest, **options):
        """The scenario has the chain from main() through it to `rest`, with no guessing."""
        self.assert_chains(self.stacks_of(scenario, **options), chain(MAIN, scenario, *rest),
                           at_least=150)
        self.assertEqual(self.recording.stats["guessed"], 0)

    def assert_all_under(self, stacks, root, share=0.99):
        """For programs whose leaves are in libraries: whole stacks that begin with this chain."""
        self.assert_true_to(stacks, chain(root, ANY))
        stacks = stacks.where(lambda stack: not stack.kernel_only)
        self.assert_share(stacks, lambda stack: stack.complete, share)
        self.assert_share(stacks, lambda stack: fits(stack.user[:len(root)], root), 0.9)


class Ordinary(FramesTestCase):
    def test_thread_is_whole_from_clone(self):
        self.assert_chains(self.stacks_of("in_thread"), chain(THREAD, "worker outer inner spin"))

    def test_sample_in_a_system_call_has_kernel_frames_on_the_user_stack(self):
        stacks = self.stacks_of("read_zeros").where(lambda stack: "vfs_read" in stack.kernel)
        self.assert_chains(stacks, chain(MAIN, "read_zeros"), at_least=150)
        self.assert_share(stacks, lambda stack: stack.kernel[0].startswith("entry_SYSCALL"), 0.99)

    def test_vdso_is_unwound(self):
        # Bound lazily, the first call would go through the loader.
        stacks = self.stacks_of("read_clock", path=frames("-Wl,-z,now"))
        self.assert_all_under(stacks, chain(MAIN, "read_clock"))
        in_vdso = [sample for sample in self.recording.profile.samples
                   if any(frame.mapping and "vdso" in frame.mapping.file
                          for frame in sample.frames)]
        self.assertGreater(sum(sample.values["samples"] for sample in in_vdso), 50)
        caller = chain(MAIN, "read_clock", libc("clock_gettime"))
        self.assert_share(stacks.through("read_clock").where(
            lambda stack: len(stack.user) > len(caller)),
            lambda stack: fits(stack.user[:len(caller)], caller), 1)

    def test_callback_from_libc(self):
        self.assert_all_under(self.record("--", program("sort.c"), 300).stacks.of("sort"),
                              chain(MAIN, "sort"))

    def test_many_distinct_stacks_are_neither_lost_nor_mixed(self):
        stolen_before = stolen()
        stacks = self.stacks_of("many_paths", milliseconds=1000)
        assert_between(self, self.recording.cpu_seconds, 1, 1 + (stolen() - stolen_before) / 1e9,
                       0.1)
        ends = stacks.through("path_end")
        self.assertGreater(len({tuple(stack.user) for stack in ends}), 0.9 * ends.total)
        path = chain(MAIN, "many_paths", [re.compile("left|right")] * 17, "path_end")
        self.assert_share(ends, lambda stack: stack.is_whole(path), 0.99)
        self.assert_share(ends.where(lambda stack: stack.complete),
                          lambda stack: stack.user.count("left") % 2 == 0, 1)


class Signals(FramesTestCase):
    def test_handler(self):
        self.check("in_handler", "interrupted", SIGNAL, "on_signal spin")

    def test_handler_in_a_static_program(self):
        self.check("in_handler", "interrupted", SIGNAL, "on_signal spin", path=frames("-static"))

    def test_nested_handlers(self):
        self.check("in_nested_handler", "interrupted", SIGNAL, "on_first_signal", SIGNAL,
                   "on_signal spin")

    def test_interrupted_pc_is_not_taken_for_a_return_address(self):
        self.check("after_fault", "faults_at_once", SIGNAL, "on_signal spin")

    def test_alternate_stack(self):
        self.check("on_alternate_stack", "interrupted", SIGNAL, "on_signal spin", **LARGE_COPIES)

    def test_musl_handler_whose_trampoline_has_no_cfi(self):
        for mode in ("-pie", "-static"):
            with self.subTest(mode):
                stacks = self.stacks_of("in_handler", path=frames(mode, compiler="musl-gcc"))
                known = chain(ANY, "main in_handler interrupted", ANY, "on_signal spin")
                self.assert_share(stacks.through("spin"),
                                  lambda s: s.complete and s.ends_with(known), 0.99)
                self.assert_true_to(stacks, chain("_start", known), chain("_start", ANY, known))


class Rules(FramesTestCase):
    def test_call_that_never_returns_ends_its_function(self):
        self.check("never_returning", "ends_with_call spin_and_exit spin",
                   path=frames("-falign-functions=1"))

    def test_realigned_stack(self):
        self.assertIn("DW_CFA_def_cfa_expression (DW_OP_breg6",
                      output_of("readelf", "-wf", frames()))
        self.check("realigning", "realigned spin")

    def test_cfa_in_other_registers_or_on_the_stack(self):
        self.assert_chains(
            self.stacks_of("through_assembly", milliseconds=200),
            *(chain(MAIN, "through_assembly", rest) for rest in
              ("cfa_in_rbx clobber spin", "cfa_on_stack clobber spin", "cfa_in_rax",
               "cfa_indexed")))

    def test_rule_that_no_row_can_express(self):
        self.check("through_expression", "cfa_by_arithmetic spin")

    def test_cfa_in_a_register_that_a_callee_overwrote_is_right_or_marked(self):
        stacks = self.stacks_of("through_r12")
        self.assert_true_to(stacks, chain(MAIN, "through_r12 cfa_in_r12 clobber spin"))
        self.assertGreater(stacks.through("cfa_in_r12").total, 150)

    def test_vfork_keeps_its_return_address_in_a_register(self):
        vfork = re.compile("(__GI_)?_*(libc_)?vfork")
        for flags in ([], ["-fno-omit-frame-pointer"]):
            with self.subTest(flags):
                stacks = self.stacks_of("vforking", path=frames(*flags), milliseconds=200)
                self.assert_true_to(stacks, chain(MAIN, "vforking", ANY))
                self.assert_chains(stacks.where(lambda stack: stack.ends_with([vfork])),
                                   chain(MAIN, "vforking", vfork), at_least=30)

    def test_openssl_assembly(self):
        for algorithm in (["rsa2048"], ["-bytes", 16384, "sha512"]):
            with self.subTest(algorithm[-1]):
                recording = self.record("--", "openssl", "speed", "-elapsed", "-seconds", 1,
                                        *algorithm)
                self.assert_mostly_complete(recording, at_least=50)
                self.assert_share(recording.stacks.of("openssl").where(lambda s: s.complete),
                                  lambda stack: fits(stack.user[1:3], MAIN[1:3]), 0.9)


class Stubs(FramesTestCase):
    def calling(self, *flags):
        return program("calls.c", library("calls.c", "-DPLUGIN", name="libempty.so"), *flags)

    def test_plt_stubs_are_unwound_and_named(self):
        for flags in (["-fuse-ld=bfd"], ["-fuse-ld=lld"], ["-fuse-ld=gold"], ["-Wl,-z,now"],
                      ["-fcf-protection", "-Wl,-z,ibtplt"]):
            with self.subTest(flags):
                stacks = self.record("--", self.calling(*flags), 300, frequency=9973).stacks
                self.assert_chains(stacks.of("calls"), chain(MAIN, "call_library empty@plt"),
                                   chain(MAIN, "call_library empty"), at_least=30)

    def test_lazy_binding_trampoline(self):
        for linker in ("bfd", "lld"):
            with self.subTest(linker):
                path = self.calling(f"-fuse-ld={linker}", "-Wl,-z,lazy")
                stacks = self.record("--", "env", "LD_BIND_NOT=1", path, 300,
                                     frequency=3989).stacks.of("calls")
                root = chain(MAIN, "call_library")
                self.assert_all_under(stacks, root)
                called_by_trampoline = stacks.where(lambda stack: len(stack.user) > len(root) + 1)
                self.assert_share(called_by_trampoline, lambda stack: stack.complete, 0.99)


class LargeStacks(FramesTestCase):
    def test_frames_beyond_16_bits(self):
        self.check("frame_of_70k", "frame_of_40k spin", **LARGE_COPIES)

    def test_frame_of_megabytes(self):
        self.check("frame_of_2m", "frame_of_70k frame_of_40k spin", **LARGE_COPIES)

    def test_a_thousand_frames_are_whole(self):
        for depth in (100, 1000):
            with self.subTest(depth):
                self.assert_chains(self.stacks_of("recurse", depth),
                                   chain(MAIN, ["recurse"] * depth, "spin"))

    def test_deeper_stack_keeps_its_leaf_side_and_is_marked(self):
        kept = chain(["recurse"] * 1000, "spin")
        stacks = self.stacks_of("recurse", 5000, **LARGE_COPIES).through("spin")
        self.assert_share(stacks, lambda stack: stack.reason and stack.ends_with(kept), 0.99)
        self.assert_share(stacks, lambda stack: stack.reason, 1)

    def test_fiber_ends_at_its_entry_and_not_in_the_junk_below(self):
        stacks = self.stacks_of("in_fiber", **LARGE_COPIES).through("spin")
        self.assert_chains(stacks, chain(libc("start_context"), "fiber_main spin"))


class WithoutEhFrame(FramesTestCase):
    NO_EH_FRAME = "-fno-asynchronous-unwind-tables"

    def check_named(self, path):
        recording = self.record("--", path, 300)
        self.assert_chains(recording.stacks.of(path.name), OUTER, at_least=150)
        return recording.stats["guessed"]

    def test_debug_frame(self):
        self.assertEqual(self.check_named(named(None, self.NO_EH_FRAME, "-g")), 0)

    def test_compressed_debug_frame(self):
        self.assertEqual(self.check_named(named(None, self.NO_EH_FRAME, "-g", "-gz")), 0)

    def test_debug_frame_in_a_separate_file(self):
        path = self.copy(named(None, self.NO_EH_FRAME, "-g"))
        output_of("objcopy", "--only-keep-debug", path, f"{path}.debug")
        output_of("objcopy", "--strip-debug", f"--add-gnu-debuglink={path}.debug", path)
        self.assertEqual(self.check_named(path), 0)

    def test_instructions_serve_with_frame_pointers_and_without(self):
        for flags in [], ["-fno-omit-frame-pointer"]:
            with self.subTest(flags):
                self.assertEqual(self.check_named(named(None, self.NO_EH_FRAME, *flags)), 0)

    def test_jit_frame_is_crossed_by_its_frame_pointer(self):
        self.assert_chains(self.stacks_of("through_jit"), chain(MAIN, "through_jit", ANY, "spin"))
        self.assertGreater(self.recording.stats["guessed"], 150)

    def test_jit_code_without_a_frame_is_counted_and_marked(self):
        stacks = self.stacks_of("half_in_frameless_jit")
        self.assert_chains(stacks, chain(MAIN, "half_in_frameless_jit spin"))
        in_jit = stacks.where(lambda stack: stack.reason and stack.ends_with(["[jit]"]))
        self.assertAlmostEqual(in_jit.total / stacks.total, 0.5, delta=0.15, msg=stacks)

    def test_gmp_assembly_is_right_or_marked(self):
        stacks = self.record("--", program("multiply.c", "-lgmp"), 400).stacks.of("multiply")
        self.assert_true_to(stacks, chain(MAIN, "multiply", ANY))
        in_gmp = stacks.where(lambda stack: not stack.starts_or_ends and "gmp" in str(stack.user))
        self.assert_share(in_gmp, lambda stack: stack.reason or "multiply" in stack.user, 1, 200)

    def test_musl_qsort_is_right_or_marked(self):
        path = program("sort.c", "-static", compiler="musl-gcc")
        stacks = self.record("--", path, 700).stacks.of("sort")
        in_qsort = stacks.where(lambda stack: {"compare", "sift", "trinkle"} & set(stack.user))
        self.assert_share(in_qsort, lambda stack: stack.reason or "sort" in stack.user, 1)
        self.assert_share(in_qsort, lambda stack: len(set(stack.user)) == len(stack.user), 1)


class Go(FramesTestCase):
    ROOT = chain(re.compile(r"runtime\.goexit(\.abi0)?"), "runtime.main main.main")
    STRIPPED = "-ldflags=-s -w"

    def stacks_in_go(self, scenario, *flags, files=("main.go",)):
        sources = [PROGRAMS / "go" / name for name in files]
        path = built("gopher", sources, lambda path: [GO, "build", "-o", path, *flags, *sources])
        # Without pre-emption by signal, the program's chains are the only ones.
        self.recording = self.record("--", "env", "GODEBUG=asyncpreemptoff=1", path, scenario,
                                     LARGE_COPIES["milliseconds"],
                                     frequency=LARGE_COPIES["frequency"])
        return self.recording.stacks.of("gopher")

    def test_leaf_without_a_frame_keeps_its_caller(self):
        for flags in ([], [self.STRIPPED], [self.STRIPPED, "-buildmode=pie"]):
            with self.subTest(flags):
                self.assert_chains(self.stacks_in_go("outer", *flags).through("main.spin"),
                                   chain(self.ROOT, "main.outer main.spin"), at_least=150)

    def check_stack_switch(self, scenario, *flags, **options):
        """Most samples are whole through the switch, and nearly none is left incomplete."""
        stacks = self.stacks_in_go(scenario, *flags, **options)
        root = chain(self.ROOT, f"main.{scenario}")
        self.assert_true_to(stacks.through(root[-1]), chain(root, ANY))
        # The first samples are finished from a copy of one stack alone.
        self.assert_share(stacks, lambda stack: stack.complete and
                          fits(stack.user[:len(root)], root), 0.7)
        return stacks

    def test_vdso_call_on_the_system_stack(self):
        self.check_stack_switch("clock", self.STRIPPED)

    def test_systemstack(self):
        self.check_stack_switch("callers", self.STRIPPED)

    def test_cgo(self):
        stacks = self.check_stack_switch("intoC", files=("main.go", "cgo.go"))
        self.assert_share(stacks.through("c_spin"),
                          lambda stack: stack.ends_with(["c_outer", "c_spin"]), 0.99, 150)
