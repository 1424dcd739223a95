"""Each release of Node.js that is read, from conda-forge; and tsc, beside Node's own profiler."""

import collections
import json
import math
import os
import pathlib

import harness
import toolchains
from harness import locked, output_of
from interpreter_checks import describe, total
from node_checks import SCRIPT, STEADY, NodeChecks, seen_in

RELEASES = "18 20 22 24 26"
UNREAD_RELEASE = "25"
TYPESCRIPT = "typescript@5.9.3"
# It stays until the test has every name.
WRAPPER = """
const fs = require("fs");
const pause = text => { fs.writeSync(1, text); fs.readSync(0, Buffer.alloc(1)); };
pause("ready");
process.exit = () => {};
require(process.env.TSC);
pause("done");
"""
WITHOUT_MAGLEV = {"test_maglev_has_the_lines_of_its_inlined_callers": None}
HOTTEST = 10
# Node's profiler takes an instruction for the one before it, and inlined leaves are short.
SKEW = 0.005


def node(release):
    return toolchains.conda("nodejs", release) / "bin/node"


class Node(NodeChecks):
    def command(self):
        return [node(self.release)]

    def test_maglev_has_the_lines_of_its_inlined_callers(self):
        stacks = self.run_script(400, "steady", flags=["--maglev", "--no-turbofan"], frequency=4999)
        whole = self.assert_scenario(stacks, "steady", STEADY)
        self.assertIn(("round", "checkout"), self.assert_lines(whole))

    def test_lines_of_the_interpreter_and_of_baseline_code(self):
        for tier in "interpreter", "baseline":
            with self.subTest(tier):
                stacks = self.run_script(200, "steady", frequency=4999, flags=[
                    *self.flags_for(tier), "--no-enable-lazy-source-positions"])
                self.assertLessEqual({("steady", "round"), ("round", "checkout"),
                                      ("checkout", "tax"), ("tax", "price")},
                                     self.assert_lines(stacks))


for release in RELEASES.split():
    members = {"release": release} | (WITHOUT_MAGLEV if release < "22" else {})
    globals()[f"Node_{release}"] = type(f"Node_{release}", (Node, harness.TestCase), members)


def typescript():
    folder = toolchains.FOLDER / TYPESCRIPT
    library = folder / "node_modules/typescript/lib"
    with locked(folder):
        if not (folder / "installed").exists():
            output_of(node("24").with_name("npm"), "install", "--no-audit", "--prefix", folder,
                      TYPESCRIPT, timeout=toolchains.INSTALL_PATIENCE,
                      env={**os.environ, "PATH": f"{node('24').parent}:{os.environ['PATH']}"})
            (folder / "installed").touch()
    return library


def their_leaves(path, script):
    counts = collections.Counter()
    for each in json.loads(path.read_text())["nodes"]:
        function = each["callFrame"]
        if function["url"].endswith(script):
            anonymous = f"(anonymous {script}:{function['lineNumber'] + 1})"
            counts[function["functionName"] or anonymous] += each["hitCount"]
    return counts


def our_leaves(stacks, script):
    """As Node counts: builtins and C++ are their caller's, and the collector is nobody's."""
    counts = collections.Counter()
    for stack in stacks:
        files = [frame for frame in stack.frames if frame.file]
        is_apart = any("CollectGarbage" in name or "RegExp: " in name for name in stack.everything)
        if files and pathlib.Path(files[-1].file).name == script and not is_apart:
            counts[files[-1].name] += stack.count
    return counts


class Applications(harness.TestCase):
    def test_hottest_functions_of_tsc_are_those_of_nodes_own_profiler(self):
        library = typescript()
        (self.folder / "tsc.js").write_text(WRAPPER)
        self.record("--", node("24"), SCRIPT, 100, "steady")  # so that its table is in the cache
        target = self.start(node("24"), "--cpu-prof", "--cpu-prof-name=theirs", "tsc.js",
                            "--noEmit", "--lib", "es2020", library / "typescript.d.ts",
                            env={**os.environ, "TSC": str(library / "_tsc.js")})
        target.wait_for("ready")

        def run():
            target.proceed()
            target.wait_for("done")
        recording = self.record_during(run, "-p", target.pid, frequency=1999)
        target.proceed()
        target.finish()

        stacks = [stack for stack in seen_in(recording.profile) if stack.frames]
        marked = [stack for stack in stacks if stack.is_marked]
        self.assertLessEqual(total(marked), 0.02 * total(stacks) + recording.stats["deferred"],
                             describe(marked))
        ours = our_leaves(stacks, "_tsc.js")
        theirs = their_leaves(self.folder / "theirs", "_tsc.js")
        self.assertGreater(min(ours.total(), theirs.total()), 500)
        for name in {name for counts in (ours, theirs) for name, _ in counts.most_common(HOTTEST)}:
            shares = [counts[name] / counts.total() for counts in (ours, theirs)]
            noise = math.sqrt(max(shares) * (1 / ours.total() + 1 / theirs.total()))
            self.assertAlmostEqual(*shares, delta=5 * noise + SKEW, msg=name)


class Unsupported(harness.TestCase):
    def test_unknown_release_has_a_reason_and_the_names_of_its_perf_map(self):
        target = self.start(node(UNREAD_RELEASE), "--perf-basic-prof", SCRIPT, 300, "announce",
                            "pause", "inlined", "done", "pause")
        self.addCleanup(pathlib.Path(f"/tmp/perf-{target.pid}.map").unlink, missing_ok=True)
        target.wait_for("ready")
        self.assertRegex(self.pilotlight("check", "-p", target.pid).stdout,
                         r"warning V8 14\.1: it shows only its native frames: only .* 18, 20")

        def run():
            target.proceed()
            target.wait_for("done")
        recording = self.record_during(run, "-p", target.pid)
        self.assertFalse(any(stack.frames for stack in seen_in(recording.profile)))
        self.assertRegex(recording.stderr, r"is V8 14\.1, which shows only its native frames")
        self.assert_share(recording.stacks.where(lambda stack: "JS:" in "".join(stack.user[-1:])),
                          lambda stack: stack.user[0] == "_start" or stack.reason, 1)
