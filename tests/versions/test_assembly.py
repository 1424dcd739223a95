"""Whole stacks through the assembly of current codecs, and rows for all of a large library."""

import test_derived
import toolchains
from harness import TestCase
from test_oracle import OracleCase

PICTURES = ["-f", "lavfi", "-i", "testsrc2=size=1280x720:duration=2"]


class Ffmpeg(TestCase):
    def check(self, *arguments):
        ffmpeg = toolchains.conda("ffmpeg", "7.1") / "bin/ffmpeg"
        stacks = self.record("--", ffmpeg, "-nostdin", "-loglevel", "error", *arguments).stacks
        self.assert_share(stacks.where(lambda stack: not stack.kernel_only),
                          lambda stack: stack.complete, 0.99, 500)

    def test_encoding_with_x264(self):
        self.check(*PICTURES, "-c:v", "libx264", "out.mkv")

    def test_encoding_with_x265(self):
        self.check(*PICTURES, "-c:v", "libx265", "-preset", "fast", "out.mkv")

    def test_encoding_av1_and_decoding_it_with_dav1d(self):
        self.check(*PICTURES, "-c:v", "libsvtav1", "-preset", "12", "out.mkv")
        self.check("-stream_loop", "9", "-c:v", "libdav1d", "-i", "out.mkv", "-f", "null", "-")


class AgreeWithCfi(OracleCase):
    def test_all_of_libllvm(self):
        test_derived.AgreeWithCfi.check(self, test_derived.libllvm())
