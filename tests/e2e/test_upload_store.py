"""Where uploads meet the disk: roll-ups, and a file system that stalls."""

import os
import pathlib
import random
import signal
import sys

import synthetic
from backends import Plain, accept, answer
from harness import wait_until
from test_upload import UploadTestCase


class Disk(UploadTestCase):
    def test_window_is_rolled_up_once_it_is_sent_and_never_before(self):
        sent, chance = 9, random.Random(1)  # an hour and a half
        paths = [synthetic.profile({chance.randbytes(10 if number < sent else 30000).hex(): 1})
                 .write(synthetic.window_path(self.store, 600 * number), 600 * number, 600)
                 for number in range(60)]
        contents = [path.read_bytes() for path in paths]
        server = self.server(Plain, *[accept] * sent, otherwise=answer(503))
        # So nearly full that all is merged that may be, and yet nothing is deleted.
        daemon = self.uploader(server, "--retain-time", "9999d", "--retain-size",
                               sum(map(len, contents)) * 106 // 100, "--interval", "250ms")
        wait_until(lambda: not paths[0].exists(), "a roll-up of what has been sent")
        daemon.await_windows(2)
        self.assertEqual([path for path in paths[sent:] if not path.exists()], [])

        server.otherwise = accept
        daemon.send_signal(signal.SIGHUP)  # which cuts the back-off short
        wait_until(lambda: len(server.accepted) >= len(paths), "the uploads")
        self.assertTrue([each.compressed for each in server.accepted[:len(paths)]] == contents)
        wait_until(lambda: not paths[sent].exists(), "a roll-up of the rest")
        self.assertEqual(daemon.stats["uploads"]["deleted"], 0)

    def test_reload_that_stops_uploads_does_not_wait_for_a_stalled_disk(self):
        token, mount, config = (self.folder / name for name in ("token", "mount", "config"))
        token.write_text("secret")
        mount.mkdir()
        disk = self.start("unshare", "--mount", sys.executable,
                          pathlib.Path(__file__).with_name("stalling_fs.py"), mount, token, "-")
        disk.wait_for("mounted")
        server = self.server(Plain)
        config.write_text(f"upload-url = {server.url}")
        daemon = self.daemon("-c", config, "--interval", "100ms", "--upload-protocol", "http",
                             "--upload-token-file", f"/proc/{disk.pid}/root{mount}/token")
        self.addCleanup(disk.end)
        wait_until(lambda: server.requests, "an upload")
        os.kill(disk.pid, signal.SIGSTOP)
        wait_until(lambda: daemon.stats["uploads"]["queued"] > 3, "the queue to stall")

        config.write_text("")
        daemon.send_signal(signal.SIGHUP)
        daemon.wait_for("reloaded")
        daemon.await_windows(2)
        os.kill(disk.pid, signal.SIGCONT)
        daemon.stop()
        self.assertNotIn("cannot upload", daemon.log)
