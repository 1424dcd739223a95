"""Files are read from any mount, and no mount is kept busy."""

import pathlib
import shutil
import sys

import harness
from harness import output_of, wait_until
from stacks import Stacks
from workloads import FIRST, INLINED, OUTER, Stripped, inlined, named

# What the systemd unit and the DaemonSet grant.
GRANTED = ["setpriv", "--bounding-set=-all,+sys_admin,+sys_ptrace,+dac_read_search,+syslog,"
           "+setuid,+setgid,+kill,+sys_chroot"]


class MountCase(harness.TestCase):
    def setUp(self):
        super().setUp()
        self.cgroup = self.make_cgroup()
        self.mount = self.folder / "mount"
        self.mount.mkdir()

    def enter(self, owner):
        self.inside = ["nsenter", f"--mount=/proc/{owner.pid}/ns/mnt"]
        self.view = pathlib.Path(f"/proc/{owner.pid}/root{self.mount}")

    def profile(self, *prefix, options=()):
        self.daemon = self.start_daemon("--cgroup", self.cgroup, "--interval", "100ms", *options,
                                        prefix=[*prefix, *GRANTED])

    def run_until_named(self, name, *command):
        """Runs a program until the daemon has read its file for rules and names."""
        target = self.start_in(self.cgroup, *self.inside, *command)
        wait_until(lambda: Stacks.from_profiles(map(harness.pprof.read, self.daemon.windows()[-3:]))
                   .through(name), f"a window with {name}", 30)
        target.end()

    def serve(self, *arguments):
        server = self.start("unshare", "--mount", sys.executable,
                            pathlib.Path(__file__).with_name("stalling_fs.py"), "mount", *arguments)
        server.wait_for("mounted")
        self.enter(server)
        return server


class Unmounting(MountCase):
    def setUp(self):
        super().setUp()
        owner = self.start("unshare", "--mount", "sh", "-c",
                           "mount --make-rshared / && mount -t tmpfs ours mount && echo mounted "
                           "&& read _")
        owner.wait_for("mounted")
        self.enter(owner)

    def unmount(self, path=None):
        output_of(*self.inside, "umount", path or self.mount)

    def test_program_and_debug_file_in_the_daemons_namespace(self):
        self.profile(*self.inside)
        Stripped(inlined(), self.view)
        self.run_until_named(INLINED[-1], self.mount / "inlined", 100000)
        self.unmount()

    def test_program_and_debug_file_seen_from_a_namespace_like_a_services(self):
        self.profile(*self.inside, "unshare", "--mount", "--propagation", "slave")
        Stripped(inlined(), self.view)
        self.run_until_named(INLINED[-1], self.mount / "inlined", 100000)
        self.unmount()

    def test_deleted_program(self):
        self.profile()
        shutil.copy(named(), self.view / "named")
        self.run_until_named(OUTER[-1], "sh", "-c",
                             'exec 3< "$0"; rm "$0"; exec /proc/self/fd/3 100000',
                             self.mount / "named")
        self.unmount()

    def test_chroot_with_a_mount_inside(self):
        self.profile()
        (self.view / "bin").mkdir()
        output_of(*self.inside, "mount", "-t", "tmpfs", "ours", self.mount / "bin")
        shutil.copy(named(None, "-static"), self.view / "bin/named")
        self.run_until_named(OUTER[-1], "chroot", self.mount, "/bin/named", 100000)
        self.unmount(self.mount / "bin")
        self.unmount()

    def test_tmp_with_a_perf_map(self):
        self.profile(options=["--runtimes", "none"])
        output_of(*self.inside, "mount", "-t", "tmpfs", "ours", "/tmp")
        self.run_until_named("JS:hot [eval]:1:13", "sh", "-c", 'cd /tmp && exec "$@"', "sh",
                             "node", "--perf-basic-prof", "-e",
                             "function hot() { for (let i = 0; i < 1e6; i++); } for (;;) hot()")
        self.unmount("/tmp")


class Fuse(MountCase):
    def test_unmounting_while_a_program_that_has_ended_is_being_read(self):
        server = self.serve(named("first"), "pl-tables")
        self.profile()
        target = self.start_in(self.cgroup, *self.inside, self.mount / "first", 100000)
        server.wait_for("stopping")
        target.end()
        output_of(*self.inside, "umount", "--no-canonicalize", "--internal-only", self.mount)

    def test_users_own_mount_which_keeps_root_out(self):
        self.serve(named("first"), "none", 4242)
        self.assertIn("denied", harness.run(*self.inside, "cat", self.mount / "first").stderr)
        self.profile()
        self.run_until_named(FIRST[-1], "setpriv", "--reuid=4242", "--regid=4242",
                             "--clear-groups", self.mount / "first", 100000)
        self.assert_chains(Stacks.from_profiles(self.daemon.stop()).through(FIRST[-1]), FIRST,
                           at_least=1)
