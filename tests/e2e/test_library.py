"""libpilotlight, as `make install` leaves it, outside the checkout."""

import collections
import os
import pathlib
import re
import shutil
import tempfile

import harness
import pprof
from harness import PROGRAMS, output_of, program, run, wait_until
from stacks import Stacks
from workloads import OUTER, named


def cpu_ticks(process):
    return sum(map(int, pathlib.Path(f"/proc/{process.pid}/stat").read_text().split()[13:15]))


class Installed(harness.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.prefix = pathlib.Path(tempfile.mkdtemp(prefix="pilotlight-test-"))
        cls.addClassCleanup(shutil.rmtree, cls.prefix)
        cls.prefix.chmod(0o755)
        harness.make("install", f"PREFIX={cls.prefix}")

    def build(self, source, compiler="cc"):
        flags = output_of("pkg-config", "--cflags", "--libs", "pilotlight",
                          env={**os.environ, "PKG_CONFIG_PATH": self.prefix / "lib/pkgconfig"})
        output_of(*compiler.split(), "-O2", "-Wall", "-Wextra", "-Werror", source, *flags.split(),
                  "-o", self.folder / "user")
        return self.folder / "user"

    def example(self, *arguments, prefix=None, before=()):
        example = self.build(self.prefix / "share/doc/pilotlight/examples/profile_self.c")
        return run(*before, "env", f"LD_LIBRARY_PATH={prefix or self.prefix}/lib", example,
                   *arguments, cwd=self.folder)

    def test_the_example_builds_with_pkg_config_and_prints_a_named_stack(self):
        result = self.example("page.html")
        self.assertEqual((result.returncode, result.stderr), (0, ""))
        self.assertRegex(result.stdout, r"(?m)^ *\d+  user > _start > .* > main > do_some_work$")
        self.assertIn("do_some_work", (self.folder / "page.html").read_text())

    def test_without_privileges_the_error_says_so(self):
        self.assert_refused(self.example(before=["setpriv", "--reuid=65534"]), 1, "run as root")

    def test_a_missing_program_or_one_of_another_build_is_refused(self):
        moved = shutil.copytree(self.prefix, self.folder / "moved", symlinks=True)
        shutil.copy(named(), moved / "bin/pilotlight")
        self.assert_refused(self.example(prefix=moved), 1, "different builds")
        (moved / "bin/pilotlight").unlink()
        self.assert_refused(self.example(prefix=moved), 1, "needs the pilotlight program")

    def profile_twice(self, target):
        """Returns the embedder, once it has left 0.folded, 0.pb.gz, 1.folded and 1.pb.gz."""
        user = self.start("env", f"LD_LIBRARY_PATH={self.prefix}/lib",
                          self.build(PROGRAMS / "embedder.c", "cc -D_GNU_SOURCE"), target.pid)
        for number in 0, 1:
            user.wait_for(f"awaiting {number}")
            goal = cpu_ticks(target) + 30
            wait_until(lambda: cpu_ticks(target) >= goal, "the target to run")
            user.proceed()
        user.finish()
        self.assertEqual(user.log, "")
        return user

    def test_walking_and_writing_agree_and_the_process_is_left_as_it_was(self):
        user = self.profile_twice(self.start(named(), 600000))
        for number, total in enumerate(user.output.splitlines()[2:]):
            folded = (self.folder / f"{number}.folded").read_text()
            self.assert_chains(Stacks.parse(folded), OUTER)
            walked, written = collections.Counter(), collections.Counter()
            for stack, count in (line.rsplit(" ", 1) for line in folded.splitlines()):
                walked[tuple(stack.replace("_[k]", "").split(";")[1:])] += int(count)
            for sample in pprof.read(self.folder / f"{number}.pb.gz").samples:
                written[tuple(frame.name for frame in sample.frames)] += sample.values["samples"]
            self.assertEqual(walked, written)
            self.assertEqual(walked.total(), int(total))

    def test_an_interpreter_s_frames_are_walked_with_the_native_ones(self):
        target = self.start("python3", PROGRAMS / "scripts/chains.py", 600000, "announce", "größe")
        target.wait_for("ready")
        self.profile_twice(target)
        self.assertRegex((self.folder / "1.folded").read_text(),
                         r"(?m)^python3;_start;.*;<module>;größe;価格;𠮷;spin \d+$")

    def test_it_exports_the_header_s_functions_and_no_others_and_suits_cxx(self):
        header = (self.prefix / "include/pilotlight.h").read_text()
        declared = set(re.findall(r"(?m)^(?!typedef)\w.*\b(pilotlight_\w+)\(", header))
        exported = output_of("nm", "-D", "--defined-only", self.prefix / "lib/libpilotlight.so.0")
        self.assertEqual(set(re.findall(r" [^A] (\w+)", exported)), declared)

        source = self.folder / "user.cc"
        source.write_text("#include <pilotlight.h>\n"
                          "int main() { try { throw pilotlight_version(); }\n"
                          "             catch (const char *text) { puts(text); } }\n")
        version = output_of("env", f"LD_LIBRARY_PATH={self.prefix}/lib", self.build(source, "c++"))
        self.assertEqual(f"pilotlight {version}",
                         output_of(self.prefix / "bin/pilotlight", "--version"))

    def test_count_finds_its_library(self):
        report = output_of(self.prefix / "bin/pilotlight", "count", "--",
                           program("counted.c", "-finstrument-functions"), "plain", 7)
        self.assertRegex(report, r"(?m)^ *7 .* hit_a$")
