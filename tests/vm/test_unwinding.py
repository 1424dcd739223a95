"""The frames of tests/e2e/test_frames.py, on each machine and kernel."""

import functools
import json
import re

from cases import GuestCase, on_each_kernel
from harness import ROOT
from machines import Arm64
from stacks import ANY, MAIN, Stacks, chain, fits, libc
from workloads import OUTER, SECOND, naming

GOROUTINE = chain(re.compile(r"runtime\.goexit(\.abi0)?"), "runtime.main main.main")
FRAME_POINTERS = "-fno-omit-frame-pointer"
NO_EH_FRAME = ["-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]
IN_KERNEL_ALONE = 40  # of each part

together = {}  # by the name of the process
alone = []


def running(program, arguments, environment=""):
    """Gives a test the stacks of a process. Its name is that of a link to the program."""
    def decorate(test):
        name = f"case{len(together)}"
        together[name] = program, f"{environment} /tmp/{name} {arguments}"
        return functools.wraps(test)(lambda self: test(self, self.all.stacks.of(name)))
    return decorate


def running_alone(command, parts=1):
    """Gives a test a recording of its own, whose counters show that the kernel did the walking.

    If the program has several parts of equal length, they show that for each.
    """
    def decorate(test):
        name, wanted = test.__name__, parts * IN_KERNEL_ALONE
        alone.append(f"record {name} '{wanted} + {parts - 1} * deferred' 700 '-- {command}';")

        @functools.wraps(test)
        def run(self):
            deferred = json.loads(self.text(f"{name}.json"))["deferred"]
            test(self, self.recording(name, wanted + (parts - 1) * deferred).stacks)
        return run
    return decorate


class Frames(GuestCase):
    """A recording takes seconds to start in a guest, so most programs share one, side by side.

    Those that run alone take each of the BPF program's ways through a frame.
    """

    @classmethod
    def programs(cls):
        machine = cls.machine
        library = machine.program("calls.c", "-shared", "-fPIC", "-DPLUGIN",
                                  "-Wl,-soname,libempty.so", name="libempty.so")
        return [machine.frames(), machine.frames("-static", name="static"),
                machine.frames(FRAME_POINTERS, name="framed"), library,
                machine.program("calls.c", library, "-Wl,-z,lazy,-rpath,/usr/local/bin"),
                machine.program("sort.c"), machine.program("life.c"),
                machine.program("named.c", *naming("second"), name="second"),
                machine.program("named.c", *NO_EH_FRAME, FRAME_POINTERS, name="no_cfi"),
                machine.frames(*NO_EH_FRAME, name="bare"),
                machine.program("named.c", "-Wl,-z,max-page-size=65536,-z,separate-code",
                                name="aligned"),
                machine.go("gopher", "-ldflags=-s -w", files=["main.go"]),
                machine.go("cgopher", files=["main.go", "cgo.go"])]

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.all = cls.recording("all", in_kernel=IN_KERNEL)

    def assert_all_under(self, stacks, root):
        """For programs whose leaves are in libraries: whole stacks that begin with this chain."""
        self.assert_true_to(stacks, chain(root, ANY))
        self.assert_share(stacks.where(lambda stack: not stack.kernel_only),
                          lambda stack: stack.complete, 0.99)
        self.assertGreaterEqual(stacks.through(root[-1]).total, 15, stacks)

    def test_most_are_walked_in_the_kernel(self):
        self.assertLess(self.all.stats["deferred"], self.all.stats["samples"] / 2, self.all.stats)

    def test_capture_replays_the_same(self):
        def user_sides(stacks):  # by then, the sampler's own code in the kernel has no names
            return [(stack.process, stack.reason, *stack.user)
                    for stack in stacks for _ in range(stack.count)]
        self.assertCountEqual(user_sides(Stacks.parse(self.text("replayed.folded"))),
                              user_sides(self.all.stacks))

    @running_alone("frames in_thread $MS")
    def test_thread_is_whole_from_clone(self, stacks):
        self.assert_chains(stacks, chain(self.machine.thread, "worker outer inner spin"))

    @running_alone("life exec_from_thread $MS /usr/local/bin/second", parts=2)
    def test_exec_from_a_thread(self, stacks):
        self.assert_chains(stacks.of("life"), chain(MAIN, "exec_from_thread spin"))
        self.assert_chains(stacks.of("second"), SECOND)

    @running("aligned", "$MS")
    def test_segments_aligned_for_pages_of_64k(self, stacks):
        self.assert_chains(stacks, OUTER)

    @running("frames", "read_clock $MS")
    def test_vdso(self, stacks):
        caller = chain(MAIN, "read_clock", libc("clock_gettime"))
        self.assert_all_under(stacks, caller[:-1])
        in_vdso = stacks.where(lambda stack: re.search("vdso|clock_gettime",
                                                       str(stack.user[len(caller):])))
        self.assert_share(in_vdso, lambda stack: fits(stack.user[:len(caller)], caller), 1)

    @running("sort", "$MS")
    def test_callback_from_libc(self, stacks):
        self.assert_all_under(stacks, chain(MAIN, "sort"))

    @running("calls", "$((3 * MS))")
    def test_plt_and_a_leaf_without_a_frame(self, stacks):
        self.assert_chains(stacks, chain(MAIN, "call_library empty@plt"),
                           chain(MAIN, "call_library empty"), at_least=3)

    @running("calls", "$MS", environment="LD_BIND_NOT=1")
    def test_lazy_binding_trampoline(self, stacks):
        self.assert_all_under(stacks, chain(MAIN, "call_library"))

    @running("static", "in_handler $MS")
    def test_signal_in_a_static_program(self, stacks):
        self.assert_chains(stacks, chain(MAIN, "in_handler interrupted", self.machine.signal,
                                         "on_signal spin"))

    @running_alone("frames in_nested_handler $MS")
    def test_nested_signals(self, stacks):
        signal = self.machine.signal
        self.assert_chains(stacks, chain(MAIN, "in_nested_handler interrupted", signal,
                                         "on_first_signal", signal, "on_signal spin"))

    @running("frames", "after_fault $MS")
    def test_signal_at_the_first_instruction_of_a_leaf(self, stacks):
        self.assert_chains(stacks, chain(MAIN, "after_fault faults_at_once", self.machine.signal,
                                         "on_signal spin"))

    @running("frames", "on_alternate_stack $MS")
    def test_signal_on_an_alternate_stack(self, stacks):
        self.assert_chains(stacks, chain(MAIN, "on_alternate_stack interrupted",
                                         self.machine.signal, "on_signal spin"))

    @running("frames", "never_returning $MS")
    def test_call_that_never_returns_ends_its_function(self, stacks):
        self.assert_chains(stacks, chain(MAIN, "never_returning ends_with_call spin_and_exit spin"))

    @running("frames", "realigning $MS")
    def test_realigned_stack(self, stacks):
        self.assert_chains(stacks, chain(MAIN, "realigning realigned spin"))

    @running_alone("frames through_assembly $MS", parts=4)
    def test_cfa_in_other_registers_or_on_the_stack(self, stacks):
        self.assert_chains(stacks, *(chain(MAIN, "through_assembly", rest) for rest in (
            "cfa_in_rbx clobber spin", "cfa_on_stack clobber spin", "cfa_in_rax", "cfa_indexed")))

    @running("frames", "through_expression $MS")
    def test_rule_that_only_libunwind_can_follow(self, stacks):
        self.assert_chains(stacks, chain(MAIN, "through_expression cfa_by_arithmetic spin"))

    @running("frames", "frame_of_70k $MS")
    def test_frames_larger_than_any_page(self, stacks):
        self.assert_chains(stacks, chain(MAIN, "frame_of_70k frame_of_40k spin"))

    @running_alone("frames recurse $MS 1000")
    def test_a_thousand_frames(self, stacks):
        self.assert_chains(stacks, chain(MAIN, ["recurse"] * 1000, "spin"))

    @running("frames", "in_fiber $MS")
    def test_fiber_ends_at_its_entry(self, stacks):
        self.assert_chains(stacks.through("spin"), chain(libc("start_?context"), "fiber_main spin"))

    @running("no_cfi", "$MS")
    def test_frame_pointers_are_followed(self, stacks):
        self.assert_chains(stacks, OUTER)

    @running_alone("bare realigning $MS")
    def test_rows_are_derived_without_cfi_or_frame_pointers(self, stacks):
        self.assert_chains(stacks, chain(MAIN, "realigning realigned spin"))

    @running_alone("framed through_jit $MS")
    def test_generated_code_is_crossed_by_its_frame_pointer(self, stacks):
        self.assert_chains(stacks, chain(MAIN, "through_jit", re.compile(r"\[jit\]"), "spin"))

    @running("gopher", "outer $MS")
    def test_go_leaf_keeps_its_caller(self, stacks):
        self.assert_chains(stacks.through("main.spin"), chain(GOROUTINE, "main.outer main.spin"))

    @running("gopher", "clock $((2 * MS))")
    def test_go_reading_the_clock(self, stacks):
        self.assert_switch(stacks.through("time.now"), "main.clock")

    @running("gopher", "callers $((2 * MS))")
    def test_go_on_the_system_stack(self, stacks):
        self.assert_switch(stacks.through("runtime.callers.func1"), "main.callers")

    @running("cgopher", "intoC $((2 * MS))")
    def test_go_in_c(self, stacks):
        self.assert_switch(stacks.through("c_spin"), "main.intoC")
        self.assert_share(stacks.through("c_spin"),
                          lambda stack: stack.ends_with(["c_outer", "c_spin"]), 0.99)

    def assert_switch(self, stacks, function):
        """Only the first samples may be cut: they are finished from a copy of one stack alone."""
        root = chain(GOROUTINE, function)
        self.assert_true_to(stacks.through(function), chain(root, ANY))
        self.assert_share(stacks.where(lambda stack: stack.reason != "beyond stack copy"),
                          lambda stack: stack.complete and fits(stack.user[:len(root)], root), 0.97)
        self.assert_share(stacks, lambda stack: stack.complete, 0.5)


IN_KERNEL = 80 * len(together)
LINKS = "".join(f"ln -s /usr/local/bin/{program} /tmp/{name}\n"
                for name, (program, _) in together.items())
ALL = "".join(f"{command} & " for _, command in together.values())
# Without pre-emption by signal, a Go program's chains are its only ones.
Frames.script = f"""{LINKS}
    export GODEBUG=asyncpreemptoff=1
    all='renice -n 19 $$; {ALL} wait'
    record all 'deferred < {IN_KERNEL} ? {IN_KERNEL} : deferred + 1' 1000 \\
        '-o /tmp/all.data -- sh -c "$all"'
    ({" ".join(alone[0::2])}) &
    {" ".join(alone[1::2])}
    pilotlight report /tmp/all.data -o replayed.folded
    wait
"""


class EveryInstruction(GuestCase):
    """See tests/oracle/step.c. An emulator samples only where a block of instructions starts."""

    machines = [Arm64]  # tests/e2e/test_oracle.py does this for the host's own
    script = "env -i /usr/local/bin/step /usr/local/bin/tour > counts.json"

    @classmethod
    def programs(cls):
        return [cls.machine.build / "tests/oracle/step",
                cls.machine.program(ROOT / "tests/oracle/tour.c", "-static",
                                    "-DCLOCK=CLOCK_THREAD_CPUTIME_ID")]

    def test_stack_is_true_in_prologues_epilogues_and_stubs(self):
        details = self.text("output")[:6000]
        counts = json.loads(self.text("counts.json") or self.fail(details))
        self.assertEqual([counts[kind] for kind in ("wrong", "guessed", "incomplete")], [0, 0, 0],
                         details)
        self.assertGreater(counts["complete"], 3000)
        # Those of longjmp, setcontext and swapcontext, for each of their callers.
        self.assertLess(counts["between_stacks"], 300, details)


load_tests = on_each_kernel(Frames, EveryInstruction)
