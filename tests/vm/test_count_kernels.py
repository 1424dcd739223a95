"""Both ways of counting are exact on each kernel. Before 6.6 a probe is a perf event."""

from cases import GuestCase, on_each_kernel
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
        program = cls.machine.program
        return [cls.machine.build / "libpilotlight-count.so.0", program("counted.c"),
                program("counted.c", name="other"),
                program("counted.c", INSTRUMENT, name="instrumented"),
                program("refused.c")]

    def hits_in(self, name):
        self.assertTrue((self.results / name).exists(), self.text("output"))
        return hits(self.text(name))

    def test_by_probes(self):
        self.assertEqual(self.hits_in("probes.txt"), {**plain(700), "hit_b": 1402})

    def test_by_the_library(self):
        self.assertEqual(self.hits_in("library.txt"), plain(400000))

    def test_function_that_the_kernel_cannot_probe_is_reported(self):
        self.assertIn("locked is not counted", self.text("output"))


load_tests = on_each_kernel(Counting)
