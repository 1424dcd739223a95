"""Each version of Python, PHP and Ruby that has a layout, and that can be installed."""

import pathlib
import re

import harness
import releases
import toolchains
from harness import output_of
from interpreter_checks import PhpChecks, PythonChecks, RubyChecks, seen_in


def compare_with_peer(test, scenario, ask, pattern, has_lines=True):
    """Our frames and lines for a process that stays in spin() are those of an independent tool."""
    target = test.start(*test.command(), test.script, 60_000, "announce", scenario)
    target.wait_for("ready")
    recording = test.record("-p", target.pid, "-d", "500ms")
    theirs = [(name, has_lines and int(line))
              for name, line in re.findall(pattern, ask(target.pid), re.M)]
    if theirs[0][0] != test.root:
        theirs.reverse()
    callers = theirs[:[name for name, _ in theirs].index("spin")]
    ours = {tuple((frame.name, has_lines and frame.line)
                  for frame in stack.frames[:len(callers)])
            for stack in seen_in(recording.profile) if "spin" in stack.names}
    test.assertGreater(len(callers), 1)
    test.assertEqual(ours, {tuple(callers)})


class Python(PythonChecks):
    def prefix(self):
        package = "python-freethreading" if self.version.endswith("t") else "python"
        return toolchains.conda(package, self.version.removesuffix("t"))

    def command(self):
        return [self.prefix() / "bin/python3"]

    def test_trampolines_for_perf_cost_no_frame(self):
        recording, stacks = self.run_script(150, "callback", "shallow", flags=["-X", "perf"])
        for pid in {sample.labels["pid"] for sample in recording.profile.samples}:
            pathlib.Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)
        self.assert_scenario(stacks, "compare", "<module> callback compare spin", share=0.95)
        self.assert_scenario(stacks, "shallow", "<module> shallow( descend){50} spin", share=0.95)
        self.assert_share(recording.stacks.through("shallow").through("spin"),
                          lambda stack: not any("py::" in name for name in stack.user[:-1]), 0.95)

    def test_py_spy_agrees(self):
        spy = toolchains.conda("py-spy", "0.4") / "bin/py-spy"
        compare_with_peer(self, "shallow", lambda pid: output_of(spy, "dump", "-p", pid),
                          r"^ +(\S+) \(chains\.py:(\d+)\)")


class Php(PhpChecks):
    def prefix(self):
        return toolchains.conda("php", self.version)

    def command(self):
        return [self.prefix() / "bin/php", "-n"]

    def test_layout_is_that_of_the_headers(self):
        folder = next(self.prefix().glob("include/php/**/main/php.h")).parents[1]
        self.assert_layout(folder, folder / "main", folder / "Zend", folder / "TSRM")


class Php_8_4(Php, harness.TestCase):
    """conda-forge lacks it."""
    version = "8.4"

    def prefix(self):
        return releases.unpacked("trixie", "php8.4-cli", bare=["php8.4-dev"]) / "usr"

    def command(self):
        (extensions,) = self.prefix().glob("lib/php/2*")
        return [*releases.command(self.prefix().parent, "usr/bin/php8.4"), "-n",
                f"-dextension_dir={extensions}"]


class Ruby(RubyChecks):
    def command(self):
        return [toolchains.conda("ruby", self.version) / "bin/ruby", "--disable-gems"]

    def test_rbspy_agrees(self):
        """It gives the line of the instruction after each call, so lines are not compared."""
        spy = toolchains.conda("rbspy", "0.45") / "bin/rbspy"
        compare_with_peer(self, "deep", lambda pid: output_of(spy, "snapshot", "-p", pid),
                          r"^(?:\S+#)?(\S+) - \S*chains\.rb:(\d+)", has_lines=False)


VERSIONS = {Python: "3.9 3.10 3.11 3.12 3.13 3.13t 3.14 3.14t 3.15", Php: "8.0 8.1 8.5",
            Ruby: "3.2 3.3 3.4 4.0"}
NOT_FOR = {"test_trampolines_for_perf_cost_no_frame": "3.9 3.10 3.11",
           "test_py_spy_agrees": "3.13t 3.14t 3.15", "test_rbspy_agrees": "4.0",
           "test_yjit": "3.2"}

for checks, versions in VERSIONS.items():
    for version in versions.split():
        title = f"{checks.__name__}_{version.replace('.', '_')}"
        globals()[title] = type(title, (checks, harness.TestCase), {"version": version} | {
            test: None for test, lacking in NOT_FOR.items() if version in lacking.split()})


class Unsupported(harness.TestCase):
    def test_unknown_version_has_native_frames_and_a_reason(self):
        command = [toolchains.conda("python", "3.8") / "bin/python3", PythonChecks.script]
        recording = self.record("--", *command, 200, "steady")
        self.assertFalse(any(stack.frames for stack in seen_in(recording.profile)))
        self.assert_mostly_complete(recording, at_least=100)
        self.assertRegex(recording.stderr, "is Python 3.8, .* only these versions are read: 3.9")
        self.assertIn("Python code has no names", recording.stderr)

        target = self.start(*command, 60_000, "announce", "steady")
        target.wait_for("ready")
        self.assertRegex(self.pilotlight("check", "-p", target.pid).stdout,
                         "warning Python 3.8: it shows only its native frames")
