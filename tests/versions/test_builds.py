"""pilotlight itself, built with a newer clang than Debian's."""

import os
import sys

import toolchains
from harness import BUILD, PATIENCE, ROOT, TestCase, make, output_of


class NewestClang(TestCase):
    """It takes more stack and newer instructions, which the oldest verifiers refuse."""

    def check(self, goal, kernel):
        build = os.path.relpath(BUILD / "newest-clang", ROOT)
        clang = toolchains.conda("clangxx", "23") / "bin/clang"
        make(f"BUILD={build}", f"CLANG={clang}", f"-j{os.cpu_count()}", goal)
        output = output_of(sys.executable, "-B", ROOT / "tests/vm/guest.py", kernel,
                           "pilotlight check && pilotlight record --off-cpu -o a.folded -- sleep 1"
                           " && echo loaded", env={**os.environ, "BUILD": build}, cwd=ROOT,
                           timeout=10 * PATIENCE)
        self.assertIn("loaded", output.splitlines())

    def test_x86_64(self):
        self.check("all", "5.10")

    def test_arm64(self):
        self.check("arm64", "6.1-arm64")
