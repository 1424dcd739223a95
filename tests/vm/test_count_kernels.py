"""Both ways of counting are exact on each kernel. Before 6.6 a probe is a perf event."""

from cases import GuestCase, on_each_kernel
from harness import program
from machines import X86
from test_count import INSTRUMENT, hits, plain


class Counting(GuestCase):
    script = """
        pilotlight count --probe 'counted:hit_*' --probe 'other:hit_b' --probe 'refused:*' \\
            -o probes.txt -- \\
            sh -c 'counted threads 100; counted children 100; other plain 1; refused'
        pilotlight count -o library.txt -- instrumented threads 100000
    """

    @classmethod
    def programs(cls):
        machine = cls.machine
        return [machine.build / "libpilotlight-count.so.0", machine.program("counted.c"),
                machine.program("counted.c", name="other"),
                machine.program("counted.c", INSTRUMENT, name="instrumented"),
                machine.program("refused.c")]

    def test_by_probes(self):
        self.assertEqual(hits(self.text("probes.txt")), {**plain(700), "hit_b": 1402})

    def test_by_the_library(self):
        self.assertEqual(hits(self.text("library.txt")), plain(400000))

    def test_function_that_the_kernel_cannot_probe_is_reported(self):
        self.assertIn("locked is not counted", self.text("output"))


class CountingAllOfAProgram(GuestCase):
    machines = [X86]  # the cross-compiler is for C alone
    script = "pilotlight count --probe 'words:*' -o words.txt -- words"

    @classmethod
    def programs(cls):
        return [program("counted_words.cc", "-fno-ipa-cp", name="words", compiler="g++")]

    def test_cxx_functions_are_counted_beside_one_that_cannot_be(self):
        self.assertRegex(self.text("words.txt"),
                         r"(?ms)^ *5 .*shop::price$.*^ *3 .*shop::price$.*^ *1 [^\n]* main$")
        self.assertIn("locked is not counted", self.text("output"))


load_tests = on_each_kernel(Counting, CountingAllOfAProgram)
