"""The frames of Debian's Python, PHP and Ruby, and their way to every output."""

import functools
import re

import harness
from backends import Parca, Plain, Pyroscope
from collectors import Otlp
from harness import output_of, program, wait_until
from interpreter_checks import PhpChecks, PythonChecks, RubyChecks, seen_in, total
from test_upload import UploadTestCase


def version_of(*command):
    return re.search(r"\d+\.\d+", output_of(*command, "--version"))[0]


class Python(PythonChecks, harness.TestCase):
    version = property(lambda _: version_of("python3"))

    def command(self):
        return ["python3"]

    def test_function_that_is_known_by_its_address_does_not_name_the_next_one_there(self):
        _, stacks = self.run_script(2400, "replaced")
        for age in "old", "new":
            self.assert_scenario(stacks, f"replaced {age}",
                                 f"<module> replaced {age} outer_{age} inner_{age} spin")


class Php(PhpChecks, harness.TestCase):
    version = property(lambda _: version_of("php"))

    def command(self):
        return ["php", "-n"]


class Ruby(RubyChecks, harness.TestCase):
    version = property(lambda _: version_of("ruby"))

    def command(self):
        return ["ruby", "--disable-gems"]


class Outputs(harness.TestCase):
    COMMAND = ["--", "python3", PythonChecks.script, 150, "steady"]

    def report(self, *arguments):
        return output_of(harness.PILOTLIGHT, "report", *arguments, cwd=self.folder)

    def test_report_chooses_the_frames(self):
        path = self.record(*self.COMMAND, frequency=9973).path  # some chains below are rare
        usual, every, managed, native = (
            self.report(path, "--format", "folded", *options)
            for options in ([], ["--frames", "all"], ["--frames", "managed"],
                            ["--frames", "native"]))
        self.assertIn(";PyEval_EvalCode;<module>;steady;key", usual)
        self.assertRegex(every, ";_PyEval_EvalFrameDefault;<module>;steady;.+;key")
        self.assertRegex(managed, r"(?m)^python3;<module>;steady;key;price \d+$")
        self.assertRegex(managed, r"(?m)^python3;\[native code\] \d+$")
        self.assertIn("_PyEval_EvalFrameDefault", native)
        self.assertNotIn("steady", native)
        self.assertRegex(self.report(path, "--by", "line"), r"chains\.py:\d+ +Shop\.checkout")
        self.assertRegex(self.report(path, "--format", "svg"), r">Python<")

    def test_diff_and_top_have_them(self):
        before = self.record(*self.COMMAND).path
        after = self.record(*self.COMMAND[:-1], "größe").path
        self.assertIn("価格", self.pilotlight("diff", before, after).stdout)
        self.assertRegex(self.pilotlight("top", before).stdout, r"\[python\] +steady\n")

    def test_runtimes_can_be_left_out(self):
        for choice in "none", "php,ruby":
            recording = self.record("--runtimes", choice, *self.COMMAND)
            self.assertFalse(any(stack.frames for stack in seen_in(recording.profile)))
            self.assert_mostly_complete(recording, at_least=100)
            self.assertRegex(recording.stderr, "Python code has no names.*--runtimes")
        self.assert_refused(self.pilotlight("record", "--runtimes", "python,cobol"), 2,
                            "python,php,ruby")

    def test_capture_says_that_it_has_only_native_frames(self):
        recording = self.record("-o", "cpu.data", *self.COMMAND)
        self.assertIn("a capture cannot hold the frames of an interpreter", recording.stderr)
        self.assertGreater(recording.stacks.through("steady").total, 50)
        replayed = self.report("cpu.data", "--format", "folded")
        self.assertIn("PyEval_EvalCode;_PyEval_EvalFrameDefault", replayed)
        self.assertNotIn("steady", replayed)

    def test_python_linked_into_a_program_that_exports_nothing(self):
        version = version_of("python3")
        host = program("embeds_python.c", "-s", "-no-pie",
                       f"-l:libpython{version}.a", "-lm", "-lz", "-lexpat")
        stacks = list(seen_in(self.record("--", host, *self.COMMAND[2:-1], "größe").profile))
        self.assertGreater(total(stack for stack in stacks if not stack.is_marked and
                                 stack.names == "<module> größe 価格 𠮷 spin"), 100)


class Uploads(UploadTestCase):
    def test_each_protocol_carries_their_names_files_and_lines(self):
        servers = [self.server(kind) for kind in (Plain, Pyroscope, Parca, Otlp)]
        for server in servers:
            self.daemon("--interval", "500ms", "--keep-free", "0", "--upload-url", server.url,
                        "--upload-protocol", server.protocol)
        self.start_in(self.cgroup, "python3", PythonChecks.script, 150, "größe").finish()
        lines = PythonChecks.script.read_text().splitlines()

        def calls_at(server):
            return {(caller.name, caller.file, lines[caller.line - 1].strip())
                    for series in list(server.accepted) for sample in series.profile.samples
                    for caller, callee in zip(sample.frames, sample.frames[1:])
                    if callee.name == "価格" and caller.name != "[missing frames]"}
        for server in servers:
            self.assertEqual(wait_until(functools.partial(calls_at, server), server.protocol),
                             {("größe", str(PythonChecks.script), "価格()")})
