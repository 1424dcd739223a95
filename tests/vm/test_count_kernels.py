"""Both ways of counting are exact on each kernel in KERNELS. Before 6.6 a probe is a perf event."""

import os

import harness
from guest import run_in_guest
from harness import BUILD, PILOTLIGHT, program
from test_count import INSTRUMENT, hits, plain

SCRIPT = """
pilotlight count --probe 'counted:hit_*' --probe 'other:hit_b' -o probes.txt -- \\
    sh -c 'counted threads 100; counted children 100; other plain 1'
pilotlight count --probe 'words:*' -o words.txt -- words
pilotlight count -o library.txt -- instrumented threads 100000
"""


class Counting(harness.TestCase):
    def test_counts_are_exact(self):
        programs = [PILOTLIGHT, BUILD / "libpilotlight-count.so.0", program("counted.c"),
                    program("counted.c", name="other"),
                    program("counted.c", INSTRUMENT, name="instrumented"),
                    program("counted_words.cc", "-fno-ipa-cp", name="words", compiler="g++")]
        for kernel in os.environ["KERNELS"].split():
            with self.subTest(kernel):
                results = self.folder / kernel
                results.mkdir()
                run_in_guest(kernel, SCRIPT, programs, results)
                output = (results / "output").read_text()
                self.assertEqual(len(list(results.glob("*.txt"))), 3, output)
                self.assertEqual(hits((results / "probes.txt").read_text()),
                                 {**plain(700), "hit_b": 1402})
                self.assertEqual(hits((results / "library.txt").read_text()), plain(400000))
                self.assertIn("locked is not counted", output)
