"""Whatever a file or its file system does costs only that module's names."""

import os
import pathlib
import random
import re
import signal
import struct
import sys
import time

import harness
from harness import output_of, wait_until
from stacks import MAIN, Stacks, chain, unnamed
from workloads import FIRST, INLINED, OUTER, Stripped, await_cpu, frames, inlined, named, plugin


class Bystander(harness.TestCase):
    """A daemon profiles a cgroup, in which each test makes trouble."""

    def setUp(self):
        super().setUp()
        self.cgroup = self.make_cgroup()
        self.daemon = self.start_daemon("--cgroup", self.cgroup, "--interval", "1h")

    def run_to_end(self, *command):
        self.start_in(self.cgroup, *command).finish()

    def snapshot(self):
        """Returns the seconds that it took."""
        count, start = len(self.daemon.snapshots()), time.monotonic()
        self.daemon.send_signal(signal.SIGUSR1)
        wait_until(lambda: len(self.daemon.snapshots()) > count, "a snapshot")
        return time.monotonic() - start

    def stacks_beside_a_healthy_process(self):
        """Runs a program that the daemon has never seen, and demands its stacks and names."""
        healthy = self.start_in(self.cgroup, self.copy(named(), "healthy"), 300)
        # A busy machine may hold up any one of them.
        self.assertTrue(any(self.snapshot() < 1 for _ in range(5)), "no snapshot in a second")
        healthy.finish()
        stacks = Stacks.from_profiles(self.daemon.stop())
        self.assert_chains(stacks.of("healthy"), OUTER, at_least=200)
        return stacks

    def assert_whole(self, stacks, *leaves):
        self.assert_share(stacks, lambda stack: stack.complete and stack.ends_with(leaves), 0.8)


class Files(Bystander):
    def test_library_truncated_or_overwritten_under_the_profiler(self):
        for name, content in ("truncated", b""), ("overwritten", plugin("second").read_bytes()):
            library = self.copy(plugin("first"), f"lib{name}.so")
            script = "import ctypes, sys; ctypes.CDLL(sys.argv[1]).plugin_run(100); print('ran', " \
                     "flush=True); sys.stdin.read()"
            target = self.start_in(self.cgroup, sys.executable, "-c", script, library)
            target.wait_for("ran")
            library.write_bytes(content)
        stacks = self.stacks_beside_a_healthy_process()
        in_library = re.compile(r"first_spin|lib(truncated|overwritten)\.so\+0x[0-9a-f]+")
        self.assertGreater(stacks.where(lambda stack: stack.ends_with([in_library])).total, 150)
        self.assertFalse(stacks.through("second_spin") + stacks.through("second_outer"))

    def test_corrupt_dwarf_leaves_the_symbols(self):
        sections = re.findall(r"\.debug_\w+ +PROGBITS +\w+ (\w+) (\w+)",
                              output_of("readelf", "-SW", named("first", "-g")))
        self.assertGreater(len(sections), 3)
        for seed in range(4):
            generator, content = random.Random(seed), bytearray(named("first", "-g").read_bytes())
            for offset, size in ((int(offset, 16), int(size, 16)) for offset, size in sections):
                for _ in range(size >> (2 * seed)):
                    content[offset + generator.randrange(size)] = generator.randrange(256)
            target = self.folder / f"{seed}/corrupt"
            target.parent.mkdir()
            target.write_bytes(content)
            target.chmod(0o755)
            self.run_to_end(target, 60)
        self.assert_share(self.stacks_beside_a_healthy_process().of("corrupt"),
                          lambda stack: stack.complete and FIRST[-1] in stack.user, 0.8)

    def test_fifo_device_or_link_in_place_of_a_debug_file(self):
        makers = {"fifo": os.mkfifo, "device": lambda path: path.symlink_to("/dev/zero"),
                  "loop": lambda path: path.symlink_to(path), "folder": os.mkdir}
        for name, make in makers.items():
            stripped = Stripped(inlined(), self.folder, name)
            stripped.debug_file.unlink()
            make(stripped.debug_file)
            self.run_to_end(stripped.path, 100)
        stacks = self.stacks_beside_a_healthy_process()
        for name in makers:
            self.assert_whole(stacks.of(name), unnamed(name))


class Helpers(Bystander):
    def test_killed_or_stopped_helpers_are_replaced(self):
        for number in signal.SIGKILL, signal.SIGSTOP:
            target = Stripped(inlined(), self.folder, number.name).path
            process = self.start_in(self.cgroup, target, 500)
            self.snapshot()
            for role in "opener", "tables", "names":
                os.kill(self.daemon.helper(role), number)
            process.finish()
        stacks = self.stacks_beside_a_healthy_process()
        for name in "SIGKILL", "SIGSTOP":
            self.assert_whole(stacks.of(name), *INLINED[-3:])

    def test_workers_are_confined(self):
        self.start_in(self.cgroup, named(), 100000)
        for role in "tables", "names":
            process = pathlib.Path(f"/proc/{self.daemon.helper(role)}")
            wait_until(lambda: "Seccomp:\t2" in (process / "status").read_text(), "seccomp")
            for line in r"Uid:\t65534\t65534", r"CapPrm:\t0+\n", r"NoNewPrivs:\t1":
                self.assertRegex((process / "status").read_text(), line)
            self.assertRegex((process / "limits").read_text(), r"address space +\d+")


class Memory(harness.TestCase):
    def limited_cgroup(self, limit):
        """A cgroup whose parent has the limit, on either version."""
        own = re.search(r":memory:/(.*)", pathlib.Path("/proc/self/cgroup").read_text())
        parent = self.make_cgroup(pathlib.Path("/sys/fs/cgroup/memory", own[1]) if own else None)
        (parent / ("memory.limit_in_bytes" if own else "memory.max")).write_text(str(limit))
        return self.make_cgroup(parent)

    def test_file_too_large_for_the_cgroup_kills_nothing(self):
        limited = self.limited_cgroup(160 << 20)
        large = self.copy(named("first", "-g"), "large")
        # .debug_str is stretched over a hole of 200 MB.
        index = int(re.search(r"(\d+)\] \.debug_str ", output_of("readelf", "-SW", large))[1])
        content = bytearray(large.read_bytes())
        headers, = struct.unpack_from("<Q", content, 0x28)
        struct.pack_into("<Q", content, headers + 64 * index + 0x20, 200 << 20)
        large.write_bytes(content)
        os.truncate(large, 201 << 20)
        stacks = self.record("--", "sh", "-c", '"$0" 200; "$1" 200', large, named(), prefix=[
            "sh", "-c", 'echo 0 > "$0/cgroup.procs" && exec "$@"', limited]).stacks
        events = next(path for name in ("memory.oom_control", "../memory.events")
                      if (path := limited / name).exists())
        self.assertIn("oom_kill 0\n", events.read_text())
        self.assert_chains(stacks.of("named"), OUTER)
        self.assert_share(stacks.of("large"), lambda stack: stack.complete, 0.9)


class Stalls(Bystander):
    def mount(self, file, stop_for):
        """Returns the server, and the start of a command that can see its folder."""
        (self.folder / "mount").mkdir()
        server = self.start("unshare", "--mount", sys.executable,
                            pathlib.Path(__file__).with_name("stalling_fs.py"), "mount", file,
                            stop_for)
        server.wait_for("mounted")
        return server, ["nsenter", f"--mount=/proc/{server.pid}/ns/mnt"]

    def stall(self, helper):
        server, inside = self.mount(named("first"), helper)
        # They stay, or a second opener would find their files gone instead of stalled.
        targets = [self.start(*inside, self.folder / f"mount/stalled{i}", 100, "wait", "stay")
                   for i in range(6)]
        for target in targets:
            target.wait_for("ready")
        for target in targets:
            (self.cgroup / "cgroup.procs").write_text(str(target.pid))
            target.proceed()
        server.wait_for("stopping")
        return server

    def check_stall_of(self, helper):
        self.stall(helper)
        self.run_to_end(self.copy(named("first"), "meanwhile"), 200)
        self.daemon.wait_for("left alone for a minute")
        self.assert_chains(self.stacks_beside_a_healthy_process().of("meanwhile"), FIRST)
        # One for each kind of helper at most, and not one for each file.
        self.assertLessEqual(self.daemon.log.count("stalled, and is replaced"), 3, self.daemon.log)

    def test_stall_while_opening(self):
        self.check_stall_of("pl-opener")

    def test_stall_while_reading_unwind_rules(self):
        self.check_stall_of("pl-tables")

    def test_stall_while_reading_names(self):
        self.check_stall_of("pl-names")

    def test_stalled_debug_files_hold_up_no_reading_of_mappings(self):
        server, inside = self.mount(inlined(), "pl-opener")
        # It stays, since a stall takes a moment to be noticed, and mappings go with their process.
        older = self.start(self.copy(named("first"), "older"), 500, "wait", "stay")
        older.wait_for("ready")
        linked = []
        for i in range(4):
            stripped = Stripped(inlined(), self.folder, f"linked{i}")
            stripped.debug_file.unlink()
            stripped.debug_file.symlink_to("mount/debug")
            linked.append(self.start_in(self.cgroup, *inside, stripped.path, 100000))
        server.wait_for("stopping")
        (self.cgroup / "cgroup.procs").write_text(str(older.pid))
        older.proceed()
        for process in linked:
            await_cpu(process, 0.1)
            process.send_signal(signal.SIGSTOP)
        older.wait_for("done")
        stacks = self.stacks_beside_a_healthy_process()
        self.assert_chains(stacks.of("older"), FIRST, at_least=400)
        self.assert_whole(stacks.of("linked0"), unnamed("linked0"))

    def test_stalled_debug_file_leaves_code_that_runs_later_its_symbols(self):
        server, inside = self.mount(inlined(), "pl-opener")
        path, link = self.copy(frames()), self.copy(inlined(), "debug")
        output_of("objcopy", f"--add-gnu-debuglink={link}", path)
        link.unlink()
        link.symlink_to("mount/debug")
        earlier = self.start_in(self.cgroup, *inside, path, "outer", 100000)
        server.wait_for("stopping")
        earlier.send_signal(signal.SIGSTOP)
        self.run_to_end(path, "realigning", 150)
        self.assert_chains(Stacks.from_profiles(self.daemon.stop()).through("realigning"),
                           chain(MAIN, "realigning realigned spin"))

    def test_daemon_answers_and_stops_during_a_stall(self):
        self.stall("pl-opener")
        self.stacks_beside_a_healthy_process()
