"""Names for generated code: real runtimes, whose map counts, and the advice when there is none."""

import os
import pathlib
import re
import time

import harness
from harness import PILOTLIGHT, PROGRAMS, built, output_of, program
from stacks import Stacks
from workloads import await_cpu

ADDRESS = 0x7e5700000000  # of generated.c's code
USER, OTHER_USER = 54321, 54322

SCRIPT = """function hot(n) { let sum = 0; while (n--) sum += Math.sqrt(n); return sum }
for (const end = process.cpuUsage().user + 5e5; process.cpuUsage().user < end;) hot(1e6)"""
MAP_AT_EXIT = ["-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit"]


def java(*options):
    classes = built("classes", [PROGRAMS / "Hot.java"],
                    lambda path: ["javac", "-d", path, "Hot.java"])
    return ["java", "-XX:-Inline", "-XX:+PreserveFramePointer", *options, "-cp", classes, "Hot"]


class Runtimes(harness.TestCase):
    def remove_maps(self, *pids):
        for pid in pids:
            pathlib.Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)

    def record(self, *options, **more):
        recording = super().record(*options, frequency=499, **more)
        self.remove_maps(*{sample.labels["pid"] for sample in recording.profile.samples})
        return recording

    def assert_named(self, recording, *patterns):
        frames = list(map(re.compile, patterns))
        hot = recording.stacks.where(lambda stack: stack.ends_with(frames[-1:]))
        self.assert_share(hot, lambda stack: stack.complete and stack.ends_with(frames), 0.5, 100)
        self.assertNotIn("no names", recording.stderr)

    def test_node_by_its_map_and_by_its_jitdump(self):
        for switch in "--perf-basic-prof", "--perf-prof":
            with self.subTest(switch):
                recording = self.record("--runtimes", "none", "--", "node", switch, "-e", SCRIPT)
                self.assert_named(recording, r"JS:hot .*")

    def test_jvm_that_writes_its_map_as_it_exits(self):
        self.assert_named(self.record("--runtimes", "none", "--", *java(*MAP_AT_EXIT), 700),
                          r"long Hot\.outer\(long\)", r"long Hot\.spin\(long\)")

    def test_jvm_that_is_asked_for_its_map_during_the_recording(self):
        target = self.start(*java(), 100000)
        self.addCleanup(self.remove_maps, target.pid)

        def lists_hot_code():
            output_of("jcmd", target.pid, "Compiler.perfmap")
            return "Hot.outer" in pathlib.Path(f"/tmp/perf-{target.pid}.map").read_text()

        def run_and_ask():
            await_cpu(target, 0.3)
            harness.wait_until(lists_hot_code, "compiled code")
        await_cpu(target, 0.5)
        stacks = self.record_during(run_and_ask, "--runtimes", "none", "-p", target.pid).stacks
        self.assertGreater(stacks.through("long Hot.spin(long)").total, 200, stacks)
        self.assertRegex(output_of(PILOTLIGHT, "check", "-p", target.pid), "ok +HotSpot")

    def test_summary_names_each_runtime_with_its_switch(self):
        script = 'node -e "$0"; "$@"'
        summary = self.record("--runtimes", "none", "--", "sh", "-c", script, SCRIPT, *java(),
                              300).stderr
        for advice in ("Node.js code has no names.*--perf-basic-prof",
                       "Java code has no names.*PreserveFramePointer.*DumpPerfMapAtExit"):
            self.assertRegex(summary, advice)

    def test_check_warns_of_nothing_in_node(self):
        target = self.start("node", "-e", "console.log('ready'); process.stdin.resume()")
        target.wait_for("ready")
        report = output_of(PILOTLIGHT, "check", "-p", target.pid).split("\nProcess")[1]
        self.assertNotRegex(report, "warning (Node.js|V8)")
        self.assertNotRegex(report, "warning .*/(lib)?node.*-fasynchronous")


class PerfMaps(harness.TestCase):
    """The process is number 1 of a container, as USER, so its map is root/tmp/perf-1.map."""

    def setUp(self):
        super().setUp()
        self.map = self.folder / "root/tmp/perf-1.map"
        self.map.parent.mkdir(parents=True)
        self.copy(program("generated.c", "-static"), "root/generated")

    def container(self, rounds=1):
        return ["unshare", "--pid", "--fork", "--kill-child", "chroot", f"--userspec={USER}:{USER}",
                self.folder / "root", "/generated", 200, rounds]

    def write(self, name, owner=USER, path=None, line="{:x} 100 {}\n"):
        with (path or self.map).open("a") as file:
            file.write(line.format(ADDRESS, name))
        os.chown(path or self.map, owner, owner)

    def record_after(self, prepare):
        """The process outlives the recording, so its map is found however late it is sought."""
        target = self.start(*self.container(rounds=2))
        target.wait_for("round 1")

        def run():
            prepare()
            target.proceed()
            target.wait_for("round 2")
        return self.record_during(run, "-p", target.pid)

    def assert_called(self, stacks, name):
        self.assert_share(stacks.of("generated"), lambda stack: stack.ends_with([name]), 0.8)

    def test_lines_of_dotnet_and_python_name_code_and_no_address_is_published(self):
        for name, line in (("void [App] Program::Main(string[])[Optimized]", "0x{:X} 100 {}\n"),
                           ("py::Shape.area:/srv/my app/shapes.py", "{:x} 100 {}\n")):
            self.map.unlink(missing_ok=True)
            recording = self.record_after(lambda: self.write(name, line=line))
            self.assert_called(recording.stacks, name)
            self.assertEqual({(frame.address, frame.mapping.file)
                              for sample in recording.profile.samples for frame in sample.frames
                              if frame.name == name}, {(0, "[jit]")})

    def test_code_without_names_is_one_place(self):
        recording = self.record_after(lambda: None)
        self.assert_called(recording.stacks, "[jit]")
        self.assertEqual({frame.address for sample in recording.profile.samples
                          for frame in sample.frames if frame.name == "[jit]"}, {0})
        self.assertRegex(recording.stderr, "Generated code has no names.*perf-PID.map")

    def test_map_counts_only_if_it_is_the_processes_own(self):
        def old():
            self.write("planted")
            os.utime(self.map, (0, 1e9))

        def link():
            self.write("planted", path=self.map.with_name("other"))
            self.map.symlink_to("other")
        for prepare, reason in ((lambda: self.write("planted", OTHER_USER), "another user"),
                                (old, "older than the process"), (link, "not a regular file"),
                                (lambda: os.mkfifo(self.map), "not a regular file")):
            with self.subTest(reason):
                self.map.unlink(missing_ok=True)
                recording = self.record_after(prepare)
                self.assert_called(recording.stacks, "[jit]")
                self.assertRegex(recording.stderr, f"perf-1.map .* is ignored: .*{reason}")

    def test_daemon_follows_a_map_that_grows_or_is_replaced_and_outlives_its_process(self):
        cgroup = self.make_cgroup()
        daemon = self.start_daemon("--cgroup", cgroup, "--interval", "200ms")
        target = self.start_in(cgroup, *self.container(rounds=4))
        for number, name in enumerate(("first", "appended", "replaced"), 1):
            target.wait_for(f"round {number}")
            if name == "replaced":
                self.map.unlink()
            self.write(name)
            seen = len(daemon.windows())
            target.proceed()
            target.wait_for(f"round {number + 1}")
            daemon.await_windows(2)
            self.assert_called(Stacks.from_profiles(map(harness.pprof.read,
                                                        daemon.windows()[seen:])), name)

    def test_names_outlive_the_process_and_its_files(self):
        cgroup = self.make_cgroup()
        daemon = self.start_daemon("--cgroup", cgroup, "--interval", "1h")
        target = self.start_in(cgroup, *self.container())
        target.wait_for("round 1")
        self.write("bygone")
        target.proceed()
        target.finish()
        time.sleep(8)  # until the daemon has let go of the map
        self.map.unlink()
        self.assert_called(Stacks.from_profiles(daemon.stop()), "bygone")
