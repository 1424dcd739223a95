"""Scopes by unit, container and pod, and exclusions. `first` is wanted, and `second` never."""

import ctypes
import os
import struct

from harness import PID_NAMESPACE, run, wait_until
from test_labels import CONTAINER, HostTestCase
from workloads import FIRST, named, plugin, run_to_end


class ScopeTestCase(HostTestCase):
    def setUp(self):
        super().setUp()
        self.name = self.top.name  # of units, so that no other test's match

    def assert_only_first(self, stacks, at_least=100):
        self.assert_chains(stacks.of("first"), FIRST, at_least=at_least)
        self.assertEqual(stacks.of("second").total + stacks.through("second_spin").total, 0, stacks)


class Scopes(ScopeTestCase):
    def start_record(self, *options, **more):
        self.recorder = super().start_record(*options, **more)
        return self.recorder

    def noticed(self, cgroup):
        """Waits until the recorder watches the cgroup, which it does once it has judged it."""
        wait_until(lambda: run("grep", "-rq", f"^inotify .* ino:{cgroup.stat().st_ino:x} ",
                               f"/proc/{self.recorder.pid}/fdinfo").returncode == 0, cgroup)
        return cgroup

    def test_unit_is_followed_from_before_its_start_and_across_restarts(self):
        def restart():
            for _ in range(3):
                unit = self.cgroup("system.slice", f"{self.name}@1.service")
                self.run_in(unit, "first", 350)
                unit.rmdir()
            self.run_in(self.cgroup("system.slice", f"{self.name}.service"), "second")

        recording = self.record_during(restart, "--unit", f"{self.name}@*")
        self.assert_only_first(recording.stacks, 600)  # more than the ticks alone would find
        self.assertIn("no unit matches", recording.stderr)

    def test_cgroup_is_followed_when_it_is_made_again(self):
        wanted = self.cgroup("job")

        def remake():
            wanted.rmdir()
            self.run_in(self.noticed(self.cgroup("job")), "first")
            self.run_in(self.cgroup("job2"), "second")

        self.assert_only_first(self.record_during(remake, "--cgroup", f"{self.name}/job/").stacks)

    def test_container_by_the_start_of_its_id(self):
        wanted, other = os.urandom(32).hex(), os.urandom(32).hex()
        cgroups = {"first": self.cgroup(f"docker-{wanted}.scope", "below"),
                   "second": self.cgroup("docker", other)}
        for text in (wanted[:12], f"containerd://{wanted}"):
            self.assert_only_first(self.record_during(
                lambda: [self.run_in(cgroup, name) for name, cgroup in cgroups.items()],
                "--container", text).stacks)

    def test_pod_that_starts_later(self):
        def start():
            self.run_in(self.noticed(self.pod("shop", self.name, "app")), "first")
            self.run_in(self.cgroup("kubepods", "pod" + "0" * 32, "1" + CONTAINER[1:]), "second")

        self.assert_only_first(
            self.record_during(start, "--pod", f"shop/{self.name}", prefix=self.with_logs).stacks)

    def test_what_could_never_match_is_refused(self):
        for option, text in (("--container", "nginx"), ("--pod", "cart"), ("--unit", "a/b")):
            self.assert_refused(self.pilotlight("record", option, text), 2, option, "expected")


class Openers:
    """Asks fanotify which processes open some files."""

    def __init__(self, *paths):
        libc = ctypes.CDLL(None, use_errno=True)
        fan_cloexec_nonblock, fan_mark_add, fan_open, at_fdcwd = 3, 1, 0x20, -100
        self.fd = libc.fanotify_init(fan_cloexec_nonblock, os.O_RDONLY)
        for path in paths:
            if libc.fanotify_mark(self.fd, fan_mark_add, ctypes.c_uint64(fan_open), at_fdcwd,
                                  bytes(path)):
                raise OSError(ctypes.get_errno(), "cannot use fanotify")

    def pids(self):
        pids = set()
        for *_, fd, pid in struct.iter_unpack("IBBHQii", os.read(self.fd, 24 * 500)):
            os.close(fd)
            pids.add(pid)
        os.close(self.fd)
        return pids


class Exclusions(ScopeTestCase):
    def test_excluded_unit_gives_no_sample_and_has_no_file_opened(self):
        """Whether it is older than the profiler, is new, or is joined by a running process."""
        old = self.cgroup(f"{self.name}-old.service")
        first, second, late = map(self.copy, (named("first"), named("second"), plugin("second")))
        wanted, unwanted = Openers(first), Openers(second, late)
        own = []

        def start(cgroup, *command):
            own.append(self.start_in(cgroup, *command))
            return own[-1]

        older = start(old, second, 100, "wait")
        older.wait_for("ready")

        def work():
            run_to_end(older)
            for i in range(10):
                start(self.cgroup(f"{self.name}-{i}.service"), second, 10).finish()
            mover = start(self.top, "python3", "-c", """if True:
                import ctypes, sys
                sum(range(5 * 10**6))
                with open(sys.argv[1] + "/cgroup.procs", "w") as file: file.write("0")
                ctypes.CDLL(sys.argv[2])
                sum(range(5 * 10**6))""", old, late)
            mover.finish()
            start(self.top, first, 150).finish()

        stacks = self.record_during(work, "--cgroup", self.top,
                                    "--exclude-unit", f"{self.name}-*").stacks
        self.assert_only_first(stacks)
        own_pids = {process.pid for process in own}
        self.assertTrue(wanted.pids() - own_pids, "the test cannot see pilotlight open a file")
        self.assertEqual(unwanted.pids() - own_pids, set())

    def test_exclusion_from_everything(self):
        script = '"$0" 150; echo 0 > "$2/cgroup.procs"; "$1" 150'
        excluded = self.cgroup("secret")
        recording = self.record("-a", "--exclude-cgroup", excluded, "--", "sh", "-c", script,
                                named("first"), named("second"), excluded, prefix=PID_NAMESPACE)
        self.assert_only_first(recording.stacks)

    def test_exclusion_leaves_the_command_as_the_scope(self):
        self.start(named("second"), 60000)
        self.assert_only_first(
            self.record("--exclude-cgroup", self.top, "--", named("first"), 150).stacks)
