"""The stacks of tests/e2e/test_detours.py and test_i386.py, on each machine and kernel."""

import re

from cases import GuestCase, on_each_kernel
from detour_checks import DetourChecks
from machines import X86
from stacks import MAIN, chain, fits

SCENARIOS = "inheriting hopping forging probing through_frameless through_one_frame".split()


class Detours(DetourChecks, GuestCase):
    """The programs share one recording, each under the name of its scenario."""

    script = f"""
        for name in {" ".join(SCENARIOS)}; do
            ln -s /usr/local/bin/detours /tmp/$name
            all="$all /tmp/$name $name \\$MS &"
        done
        all="renice -n 19 \\$\\$; $all GODEBUG=asyncpreemptoff=1 callback callBack \\$MS; wait"
        record all 'deferred + 500' 1500 '-- sh -c "$all"'
    """

    @classmethod
    def programs(cls):
        # On arm64, the caller of generated code must keep a frame pointer.
        flags = [] if cls.machine is X86 else ["-fno-omit-frame-pointer"]
        return [cls.machine.program("detours.c", "detours.S", *flags),
                cls.machine.go("callback", files=["main.go", "callback.go", "caller.go"])]

    def stacks_of(self, scenario):
        return self.recording("all").stacks.of(scenario[:15])

    def test_generated_code_without_a_frame_pointer(self):
        marked = chain(MAIN, "through_frameless", ["[missing frames]"], "[jit] spin")
        self.assert_share(self.stacks_of("through_frameless").through("spin"),
                          lambda stack: fits(stack.user, marked), 0.99)

    def test_generated_code_with_an_epilogue_that_fits(self):
        stacks = self.stacks_of("through_one_frame").through("spin")
        self.assert_chains(stacks.where(lambda stack: stack.reason != "frames missing"),
                           chain(MAIN, "through_one_frame [jit] spin"))

    def test_c_calls_back_into_go(self):
        stacks = self.stacks_of("callback").where(lambda stack: stack.reason != "beyond stack copy")
        for leaf, rest in ("main.spin", "calledBack .* main.calledBack "), ("c_afterwards", ""):
            pattern = rf"runtime\.goexit.* main\.callC .* runtime\.cgocall .* c_calls_back {rest}"
            self.assert_share(stacks.through(leaf), lambda stack, pattern=pattern + leaf:
                              stack.complete and re.match(pattern, " ".join(stack.user)), 0.99, 5)


class I386(GuestCase):
    machines = [X86]
    script = "record all 40 1 '-- sh -c \"for _ in \\$(seq \\$MS); do i386; done\"'"

    @classmethod
    def programs(cls):
        return [cls.machine.program("i386.c", "-m32", "-nostdlib", "-static", "-DMILLISECONDS=900")]

    def test_is_whole(self):
        self.assert_chains(self.recording("all", in_kernel=40).stacks.through("spin"),
                           chain("_start outer plain spin"))


load_tests = on_each_kernel(Detours, I386)
