"""The daemon and its net program, which must be of one build."""

import os
import re
import signal
import urllib.request

import harness
from backends import Plain
from harness import BUILD, PILOTLIGHT, wait_until
from test_daemon import DaemonTestCase


class NetProgram(DaemonTestCase):
    def setUp(self):
        super().setUp()
        self.server = Plain()
        self.addCleanup(self.server.close)
        self.command = (self.copy(PILOTLIGHT), "daemon", "--cgroup", self.cgroup, "--interval",
                        "100ms", "--output-dir", self.folder / "store", "--socket",
                        self.folder / "socket")
        self.listen = "--listen", "127.0.0.1:0"
        self.upload = "--upload-url", self.server.url, "--upload-protocol", "http"

    def install_another_build(self):
        """As a package manager does it: under another name, and then in place of the old."""
        notes = harness.output_of("readelf", "--notes", PILOTLIGHT)
        build_id = bytes.fromhex(re.search(r"Build ID: (\w+)", notes)[1])
        draft = self.copy(BUILD / "pilotlight-net", "draft")
        draft.write_bytes(draft.read_bytes().replace(build_id, build_id[::-1]))
        draft.rename(self.folder / "pilotlight-net")

    def test_one_that_is_missing_or_of_another_build_is_refused_at_the_start(self):
        for cause in "pilotlight-net is not in libexec", "pilotlight-net is of another build":
            for options in self.listen, self.upload:
                result = harness.run(*self.command, *options)
                self.assertNotEqual(result.returncode, 0)
                self.assertIn(cause, result.stderr)
            self.install_another_build()

    def test_upgrade_under_a_running_daemon_changes_nothing(self):
        self.copy(BUILD / "pilotlight-net")
        daemon = self.start(*self.command, *self.listen, *self.upload)
        wait_until(lambda: self.server.accepted, "an upload")
        self.install_another_build()
        for role in "upload", "listen":
            os.kill(harness.Daemon.helper(daemon, role), signal.SIGKILL)
        daemon.send_signal(signal.SIGHUP)
        daemon.wait_for("reloaded")
        daemon.wait_for("work again")
        address = re.search(r"listening on (\S+)", daemon.log)[1]
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
                f"http://{address}/healthz", timeout=harness.PATIENCE) as page:
            self.assertEqual(page.read(), b"ok\n")
