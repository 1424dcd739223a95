"""32-bit processes."""

import harness
from harness import program
from stacks import chain


class I386(harness.TestCase):
    def check(self, frames, *flags):
        recording = self.record("--", program("i386.c", "-m32", "-nostdlib", "-static", *flags))
        self.assert_chains(recording.stacks.through("spin"), chain(frames))
        return recording.stats["guessed"]

    def test_cfi_needs_no_frame_pointer(self):
        self.assertEqual(self.check("_start outer plain spin"), 0)

    def test_realigned_frame(self):
        self.check("_start outer realigned spin", "-DREALIGNS")

    def test_debug_frame(self):
        self.assertEqual(self.check("_start outer plain spin", "-fno-asynchronous-unwind-tables",
                                    "-g1"), 0)

    def test_frame_pointers_need_no_cfi(self):
        self.assertGreater(self.check("_start outer plain spin", "-fno-omit-frame-pointer",
                                      "-fno-asynchronous-unwind-tables"), 150)
