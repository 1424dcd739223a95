"""The frames of Debian's Python, PHP and Ruby, and their way to every output."""

import re

import harness
from harness import output_of
from interpreter_checks import PhpChecks, PythonChecks, RubyChecks


def version_of(*command):
    return re.search(r"\d+\.\d+", output_of(*command, "--version"))[0]


class Python(PythonChecks, harness.TestCase):
    version = property(lambda _: version_of("python3"))

    def command(self):
        return ["python3"]


class Php(PhpChecks, harness.TestCase):
    version = property(lambda _: version_of("php"))

    def command(self):
        return ["php", "-n"]


class Ruby(RubyChecks, harness.TestCase):
    version = property(lambda _: version_of("ruby"))

    def command(self):
        return ["ruby", "--disable-gems"]
