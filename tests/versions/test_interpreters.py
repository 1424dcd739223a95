"""Each version of Python, PHP and Ruby that has a layout, from conda-forge."""

import harness
import toolchains
from interpreter_checks import PhpChecks, PythonChecks, RubyChecks


class Python(PythonChecks):
    def prefix(self):
        package = "python-freethreading" if self.version.endswith("t") else "python"
        return toolchains.conda(package, self.version.removesuffix("t"))

    def command(self):
        return [self.prefix() / "bin/python3"]


class Php(PhpChecks):
    def prefix(self):
        return toolchains.conda("php", self.version)

    def command(self):
        return [self.prefix() / "bin/php", "-n"]


class Ruby(RubyChecks):
    def command(self):
        return [toolchains.conda("ruby", self.version) / "bin/ruby", "--disable-gems"]


VERSIONS = {Python: "3.9 3.10 3.11 3.12 3.13 3.13t 3.14 3.14t 3.15", Php: "8.0 8.1 8.5",
            Ruby: "3.2 3.3 3.4 4.0"}

for checks, versions in VERSIONS.items():
    for version in versions.split():
        title = f"{checks.__name__}_{version.replace('.', '_')}"
        globals()[title] = type(title, (checks, harness.TestCase), {"version": version})
