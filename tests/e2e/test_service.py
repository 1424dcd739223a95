"""The daemon as a service: its socket, its pause file, and what it tells a service manager."""

import os
import pathlib
import signal
import socket

import harness
import pprof
from harness import PILOTLIGHT
from stacks import Stacks
from test_daemon import DaemonTestCase
from workloads import FIRST, await_cpu, in_plugin, life, plugin

OWN_RUN = "unshare", "--mount", "sh", "-c", 'mount --bind "$0" /run && exec "$@"'


class Snapshots(DaemonTestCase):
    def test_path_is_printed_once_the_file_is_whole(self):
        daemon = self.daemon("--interval", "1h", "--output-dir", "relative")
        self.spin("first", 300).finish()

        def snapshot():
            path = harness.output_of(PILOTLIGHT, "snapshot", "--socket", daemon.socket).strip()
            self.assertEqual(pathlib.Path(path).parent, self.folder / "relative")
            return Stacks.from_profiles([pprof.read(pathlib.Path(path))]).of("first")

        # A snapshot does not wait long for these.
        harness.wait_until(lambda: snapshot().where(lambda stack: stack.is_whole(FIRST)),
                           "tables and names")
        self.assert_chains(snapshot(), FIRST)

        result = self.pilotlight("snapshot", "--socket", daemon.socket, "-o", "now.folded")
        self.assertEqual(result.stdout, "now.folded\n", result.stderr)
        self.assert_chains(Stacks.parse((self.folder / "now.folded").read_text()).of("first"),
                           FIRST)

    def test_each_of_many_is_answered_whatever_other_clients_do(self):
        daemon = self.daemon()
        for request in (None, b"snapshot", b"\xff" * 5000):
            client = self.enterContext(socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET))
            client.connect(str(daemon.socket))
            if request:
                client.send(request)
                client.close()
        for client in [self.start(PILOTLIGHT, "snapshot", "--socket", daemon.socket)
                       for _ in range(6)]:
            client.finish()
            self.assertIn(pathlib.Path(client.output.strip()), daemon.snapshots())
        daemon.stop()
        self.assert_refused(self.pilotlight("snapshot", "--socket", daemon.socket), 1,
                            "cannot reach the daemon")

    def test_other_users_may_not_ask(self):
        daemon = self.daemon(umask=0)
        self.assert_refused(harness.run("setpriv", "--reuid=65534", self.copy(PILOTLIGHT),
                                        "snapshot", "--socket", daemon.socket), 1, "sudo")

    def test_socket_is_taken_from_a_dead_daemon_and_not_from_a_live_one(self):
        first = self.daemon()
        second = "daemon", "--cgroup", self.cgroup, "--output-dir", "second", "--socket"
        self.assert_refused(self.pilotlight(*second, first.socket), 1, "in use")
        (self.folder / "notes").write_text("mine")
        self.assert_refused(self.pilotlight(*second, "notes"), 1, "exists")
        first.end()
        self.daemon("--socket", first.socket)
        harness.output_of(PILOTLIGHT, "snapshot", "--socket", first.socket)

    def test_daemon_runs_without_the_default_socket(self):
        prefix = *OWN_RUN, self.folder
        first, second = (self.daemon("--socket", "/run/pilotlight/control", prefix=prefix)
                         for _ in range(2))
        self.assertIn("warning: cannot listen", second.log)
        second.stop()
        self.assertIn(str(first.folder), self.pilotlight("snapshot", prefix=prefix).stdout)


class Pausing(DaemonTestCase):
    def test_no_sample_is_taken_while_the_file_exists(self):
        daemon = self.daemon()
        process = self.start_in(self.cgroup, "sh", "-c", 'read _; exec "$@"', "sh", life(),
                                "loading", 60000, plugin("first"), plugin("second"))
        daemon.pause_file.touch()
        daemon.wait_for("paused")
        process.proceed()
        self.spin("second", 200).finish()
        daemon.pause_file.unlink()
        daemon.wait_for("resumed")
        await_cpu(process, 0.5)
        stacks = Stacks.from_profiles(daemon.stop())
        self.assertEqual(stacks.of("second").total, 0)
        self.assert_chains(stacks.of("life"), in_plugin("loading", "first"))

    def test_daemon_starts_paused(self):
        (self.folder / "off").touch()
        process = self.spin("first")
        daemon = self.daemon("--pause-file", "off")
        await_cpu(process, 0.2)
        daemon.stop()
        self.assertEqual(daemon.stats["samples"], 0)


class Manager(DaemonTestCase):
    def test_readiness_watchdog_reloading_and_stopping_are_told(self):
        manager = self.enterContext(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
        manager.bind(str(self.folder / "notify"))
        manager.settimeout(harness.PATIENCE)

        def next_news():
            while (news := manager.recv(256)) == b"WATCHDOG=1":
                pass
            return news

        daemon = self.daemon(env=os.environ | {"NOTIFY_SOCKET": manager.getsockname(),
                                               "WATCHDOG_USEC": "600000"})
        self.assertEqual(next_news(), b"READY=1")
        self.assertEqual([manager.recv(256), manager.recv(256)], [b"WATCHDOG=1"] * 2)
        daemon.send_signal(signal.SIGHUP)
        self.assertRegex(next_news(), rb"^RELOADING=1\nMONOTONIC_USEC=\d+$")
        self.assertEqual(next_news(), b"READY=1")
        daemon.terminate()
        self.assertEqual(next_news(), b"STOPPING=1")
        manager.close()
        daemon.finish()

    def test_journal_gets_priorities(self):
        script = 'exec 2> log; JOURNAL_STREAM=$(stat -c %d:%i log) exec "$@"'
        self.pilotlight("daemon", "--check-config", "--interval", "x",
                        prefix=["sh", "-c", script, "sh"])
        self.assertRegex((self.folder / "log").read_text(), "^<3>--interval")
