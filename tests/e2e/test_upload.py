"""Uploads: what each protocol carries, how outages are ridden out, and where secrets go."""

import base64
import collections
import os
import pathlib
import signal
import ssl
import threading
import time

import harness
import pprof
import synthetic
from backends import (NameServer, Parca, Plain, Pyroscope, accept, answer, grpc_trailer, hang,
                      limited, reset, web_page)
from harness import wait_until
from stacks import Stacks
from test_daemon import DaemonTestCase
from workloads import FIRST, SECOND

SECRET = "s3cr3t-t0ken"


def stacks_of(profiles):
    counts = collections.Counter()
    for profile in profiles:
        for sample in profile.samples:
            counts[tuple(frame.name for frame in sample.frames)] += sample.values["samples"]
    return counts


def assert_confined(test, pid):
    status = pathlib.Path(f"/proc/{pid}/status").read_text()
    for line in (r"Uid:(\t65534){4}", r"Gid:(\t65534){4}", r"Groups:\s*", r"CapPrm:\t0+",
                 r"CapAmb:\t0+", r"NoNewPrivs:\t1", r"Seccomp:\t2"):
        test.assertRegex(status, f"(?m)^{line}$")


class UploadTestCase(DaemonTestCase):
    def setUp(self):
        super().setUp()
        self.store = self.folder / "store"
        self.now = int(time.time()) - synthetic.START

    def server(self, kind, *script, **options):
        server = kind(*script, **options)
        self.addCleanup(lambda: self.assertEqual(server.faults, []))
        self.addCleanup(server.close)
        return server

    def uploader(self, server, *options, **more):
        return self.daemon("--output-dir", self.store, "--interval", "100ms", "--keep-free", "0",
                           "--upload-url", server.url, "--upload-protocol", server.protocol,
                           *options, **more)

    def stored(self, age, encoder=None):
        """A window from `age` seconds ago, which an earlier daemon might have left."""
        encoder = encoder or synthetic.profile({f"main;aged_{age}": 1})
        return synthetic.write_window(self.store, self.now - age, encoder)

    def drain(self, daemon):
        """Stops the daemon once it has dealt with the windows that are there now."""
        goal = daemon.stats["windows_written"] + 2
        wait_until(lambda: (stats := daemon.stats)["windows_written"] >= goal and
                   stats["uploads"]["queued"] <= 1, "the queue to empty")
        daemon.stop(windows_kept=False)
        return daemon.stats["uploads"]

    def certificate(self, name, alias="IP:127.0.0.1"):
        stem = self.folder / name
        harness.output_of("openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj",
                          f"/CN={name}", "-addext", f"subjectAltName={alias}", "-keyout",
                          f"{stem}.key", "-out", f"{stem}.pem")
        return f"{stem}.pem", f"{stem}.key"

    def assert_arrived(self, server, *paths):
        self.assertEqual(stacks_of(series.profile for series in server.accepted),
                         stacks_of(map(pprof.read, paths)))

    def upload_live(self, server, milliseconds):
        """Runs two programs, all of whose time must arrive. Returns the counters of uploads."""
        daemon = self.uploader(server, "--label", "env=test", "--label", "host=here")
        for process in self.spin("first", milliseconds), self.spin("second", milliseconds):
            process.finish()
        uploads = self.drain(daemon)

        windows = [pprof.read(path) for path in daemon.windows()]
        self.assert_arrived(server, *daemon.windows())
        self.assertEqual(server.total("cpu"), sum(window.total("cpu") for window in windows))
        self.assertLessEqual({(series.profile.time, series.profile.duration)
                              for series in server.accepted},
                             {(window.time, window.duration) for window in windows})
        return uploads


class Protocols(UploadTestCase):
    def check_live_series(self, kind):
        server = self.server(kind)
        self.upload_live(server, 300)
        for name, frames in ("first", FIRST), ("second", SECOND):
            labels = {"__name__": "process_cpu", "service_name": name, "host": "here",
                      "env": "test"}
            stacks = stacks_of(series.profile for series in server.accepted
                               if series.labels == labels)
            self.assertGreater(sum(count for stack, count in stacks.items()
                                   if stack[-3:] == tuple(frames[-3:])), 100, stacks)

    def test_pyroscope_gets_a_series_for_each_service(self):
        self.check_live_series(Pyroscope)

    def test_parca_gets_a_series_for_each_service(self):
        self.check_live_series(Parca)

    def test_plain_http_gets_each_file_as_it_is_and_no_snapshot(self):
        server = self.server(Plain)
        daemon = self.uploader(server, "--upload-url", server.url + "/in/?key=1")
        self.spin("first", 200).finish()
        self.snapshot(daemon)
        self.drain(daemon)
        self.assertEqual([(request.path, request.headers.get_filename(), request.body)
                          for request in server.requests],
                         [("/in/?key=1", path.name, path.read_bytes())
                          for path in daemon.windows()])

    def test_longer_interval_merges_windows_but_not_across_a_gap(self):
        for kind in Pyroscope, Plain:
            with self.subTest(kind.protocol):
                self.store = self.folder / kind.protocol
                paths = [self.stored(age) for age in (500, 490, 480, 470, 100)]
                server = self.server(kind)
                daemon = self.uploader(server, "--interval", "10s", "--upload-interval", "30s")
                wait_until(lambda: len(server.accepted) >= 2, "the whole batches")
                daemon.stop(windows_kept=False)
                self.assertEqual([(series.profile.total(), series.profile.duration // 10**9)
                                  for series in server.accepted[:3]], [(3, 30), (1, 10), (1, 10)])
                self.assert_arrived(server, *paths)

    def test_pause_sends_a_batch_that_is_not_full(self):
        server = self.server(Pyroscope)
        path = self.stored(60)
        daemon = self.uploader(server, "--interval", "10s", "--upload-interval", "30m")
        daemon.pause_file.touch()
        wait_until(lambda: server.accepted, "an upload during the pause")
        self.assert_arrived(server, path)


class Limits(UploadTestCase):
    def test_series_of_many_stacks_is_cut(self):
        path = self.stored(60, synthetic.profile({f"a{i % 150};b{i // 150}": 1
                                                  for i in range(16001)}))
        server = self.server(Pyroscope)
        self.assertEqual(self.drain(self.uploader(server))["refused"], 0)
        self.assert_arrived(server, path)

    def test_large_window_is_cut_into_pieces_that_share_its_time(self):
        encoder = synthetic.Encoder()
        for i in range(700):
            encoder.add(f"main;{i:08000}", 2, service_name="wordy")
        for kind in Pyroscope, Parca:
            with self.subTest(kind.protocol):
                self.store = self.folder / kind.protocol
                path, server = self.stored(60, encoder), self.server(kind)
                self.assertEqual(self.drain(self.uploader(server))["refused"], 0)
                self.assert_arrived(server, path)
                self.assertGreater(len(server.requests), 1)
                end = pprof.read(path).time
                for series in sorted(server.accepted, key=lambda series: series.profile.time):
                    self.assertEqual(series.profile.time, end)
                    end += series.profile.duration
                self.assertEqual(end, pprof.read(path).time + 10**10)

    def test_stack_too_deep_or_too_wordy_keeps_its_leaf_and_says_so(self):
        deep, wordy = [f"f{i}" for i in range(1024)], [f"{i}" + "x" * 60000 for i in range(50)]
        self.stored(60, synthetic.Encoder().add(deep, 3).add(wordy, 5))
        server = self.server(Pyroscope)
        self.drain(self.uploader(server))
        stacks = {count: list(stack) for stack, count in
                  stacks_of(series.profile for series in server.accepted).items()}
        self.assertEqual(stacks[3], ["[incomplete: too deep]", *deep[-999:]])
        self.assertEqual(stacks[5], ["[incomplete: too deep]", *wordy[1 - len(stacks[5]):]])
        self.assertGreater(len(stacks[5]), 8)

    def test_labels_are_made_acceptable(self):
        labels = {"process": "a\udcff{,\n}", "my-key": "x" + "é" * 2000, "my.key": "second",
                  "9": "nine", "__name__": "mine", "pid": 7, "thread": "left out"}
        self.stored(60, synthetic.Encoder().add("main;bad\udcc3", 1, **labels))
        server = self.server(Pyroscope)
        self.drain(self.uploader(server, "--upload-labels",
                                 "service_name, my-key,my.key,9,__name__,pid,absent,service_name"))
        (series,) = server.accepted
        self.assertEqual(series.labels, {"__name__": "process_cpu", "service_name": "a?{,?}",
                                         "my_key": "x" + "é" * 1023 + "?", "_9": "nine",
                                         "_name__": "mine", "pid": "7"})


class Outages(UploadTestCase):
    def test_every_window_arrives_in_order_but_the_one_that_is_refused(self):
        server = self.server(Plain, hang, reset, accept, answer(429, Retry_After=1), answer(503),
                             answer(400, b"no\n  such \x1b[31mthing\n"))
        daemon = self.uploader(server, "--upload-timeout", "1s")
        self.spin("first", 200).finish()
        uploads = self.drain(daemon)

        first, refused, *rest = daemon.windows()
        self.assertEqual(list(dict.fromkeys(series.compressed for series in server.accepted)),
                         [path.read_bytes() for path in (first, *rest)])
        self.assertGreaterEqual(server.requests[4].time - server.requests[3].time, 1)
        self.assertEqual((uploads["sent"], uploads["refused"]), (len(rest) + 1, 1))
        self.assertGreaterEqual(uploads["retries"], 4)
        self.assertIn(f"refused {refused.name}, which is not sent again: "
                      "HTTP 400: no such ?[31mthing\n", daemon.log)
        self.assertEqual(daemon.stats["lost"], 0)

    def test_killed_daemon_is_resumed_at_the_very_request_that_was_in_flight(self):
        large = synthetic.profile({f"main;{i:08000}": 1 for i in range(200)})
        paths = self.stored(90), self.stored(80, large), self.stored(70)
        server = self.server(Pyroscope, accept, accept, hang)
        daemon = self.uploader(server)
        wait_until(lambda: len(server.requests) == 3, "the hang")
        daemon.end()

        self.drain(self.uploader(server))
        self.assertEqual(server.requests[3].body, server.requests[2].body)
        self.assert_arrived(server, *paths)
        self.drain(self.uploader(server))
        self.assert_arrived(server, *paths)

    def test_killed_helper_is_replaced(self):
        path, server = self.stored(60), self.server(Pyroscope, hang)
        daemon = self.uploader(server)
        wait_until(lambda: server.requests, "the hang")
        os.kill(daemon.helper("upload"), signal.SIGKILL)
        self.drain(daemon)
        self.assert_arrived(server, path)

    def test_server_that_hangs_holds_up_neither_windows_nor_the_end(self):
        daemon = self.uploader(self.server(Plain, otherwise=hang), "--upload-timeout", "5m")
        daemon.await_windows(3)
        daemon.stop()
        self.assertEqual(daemon.stats["uploads"]["queued"], len(daemon.windows()))

    def test_windows_that_are_too_old_deleted_or_damaged_are_counted(self):
        _, first, deleted, damaged, last = (self.stored(age) for age in (3400, 90, 80, 70, 60))
        damaged.write_bytes(damaged.read_bytes()[:-20])
        server = self.server(Pyroscope, lambda handler: (deleted.unlink(), accept(handler)))
        uploads = self.drain(self.uploader(server))
        self.assert_arrived(server, first, last)
        self.assertEqual([uploads[fate] for fate in ("too_old", "deleted", "unreadable")], [1] * 3)

    def test_grpc_failures_are_seen_behind_status_200(self):
        retried, _, last = (self.stored(age) for age in (90, 80, 70))
        server = self.server(Parca, answer(200, grpc_status=14), grpc_trailer(2), accept,
                             answer(200, grpc_status=3, grpc_message="bad labels"))
        daemon = self.uploader(server)
        uploads = self.drain(daemon)
        self.assert_arrived(server, retried, last)
        self.assertEqual((uploads["retries"], uploads["refused"]), (2, 1))
        self.assertIn("gRPC status 3: bad labels", daemon.log)


class Queue(UploadTestCase):
    def test_cursor_of_version_1_is_obeyed_and_any_other_loses_nothing(self):
        for version, sent in (1, 1), (2, 0):
            self.store = self.folder / str(version)
            paths, server = (self.stored(70), self.stored(60)), self.server(Pyroscope)
            (self.store / ".upload-cursor").write_text(
                f"pilotlight upload cursor {version}\ndone {pprof.read(paths[0]).time:020}\n" +
                "".join(f"{key} {0:020}\n" for key in ("batch-end", "requests", "checksum")))
            daemon = self.uploader(server)
            self.drain(daemon)
            self.assert_arrived(server, *paths[sent:])
            self.assertEqual("another version" in daemon.log, version != 1)
            # Were it ever shorter, a kill could leave the old last line below the new ones.
            self.assertTrue((self.store / ".upload-cursor").read_text()
                            .endswith(f"\nahead {0:020}\n"))

    def test_windows_written_after_the_clock_was_set_back_are_not_skipped(self):
        paths, server = (self.stored(70), self.stored(60)), self.server(Pyroscope)
        ahead = pprof.read(paths[0]).time + 3600 * 10**9
        (self.store / ".upload-cursor").write_text(
            f"pilotlight upload cursor 1\ndone {ahead:020}\n" +
            "".join(f"{key} {0:020}\n" for key in ("batch-end", "requests", "checksum")))
        daemon = self.uploader(server)
        self.drain(daemon)
        self.assert_arrived(server, *paths)
        self.assertIn("clock has been set back", daemon.log)

    def test_reload_moves_the_queue_to_another_server_or_stops_uploads(self):
        path, config = self.stored(60), self.folder / "config"
        down, up = self.server(Plain, otherwise=answer(503)), self.server(Plain)

        def reload(text):
            count = daemon.log.count("reloaded")
            config.write_text(text)
            daemon.send_signal(signal.SIGHUP)
            wait_until(lambda: daemon.log.count("reloaded") > count, "the reload")

        config.write_text(f"upload-url = {down.url}")
        daemon = self.daemon("-c", config, "--output-dir", self.store, "--interval", "200ms",
                             "--upload-protocol", "http")
        wait_until(lambda: down.requests, "a failure")
        reload(f"upload-url = {up.url}")
        wait_until(lambda: up.accepted, "the upload")
        self.assert_arrived(up, path)
        reload("")
        daemon.await_windows(2)
        daemon.stop(windows_kept=False)
        self.assertNotIn(daemon.windows()[-1].read_bytes(), [each.body for each in up.requests])

    def test_full_disk_is_counted_and_outlived(self):
        self.store.mkdir()
        server = self.server(Plain)
        daemon = self.uploader(server, prefix=[
            "unshare", "--mount", "sh", "-c",
            'mount -t tmpfs -o size=1m none "$0" && fallocate -l 1m "$0/filler" && exec "$@"',
            self.store])
        daemon.folder = pathlib.Path(f"/proc/{daemon.pid}/root{self.store}")
        self.spin("first", 200).finish()
        wait_until(lambda: daemon.stats["samples_dropped"] > 100, "losses")
        self.assertIn("No space left on device", daemon.log)
        wait_until(lambda: os.listdir(daemon.folder) == ["filler"], "every draft to be discarded")

        (daemon.folder / "filler").unlink()
        daemon.await_windows(1)
        self.spin("second", 200).finish()
        uploads, stats = self.drain(daemon), daemon.stats
        self.assertEqual(uploads["sent"], stats["windows_written"])
        harness.check_sum(stats, server.total() + stats["samples_dropped"])
        self.assert_chains(Stacks.from_profiles([each.profile for each in server.accepted])
                           .of("second"), SECOND)


class Replies(UploadTestCase):
    def services(self, age, *names):
        encoder = synthetic.Encoder()
        for name in names:
            encoder.add(f"main;{name}_{age}", 1, service_name=name)
        return self.stored(age, encoder)

    def test_outage_that_passes_through_401_404_and_a_web_page_loses_no_window(self):
        for kind, *more in (Pyroscope, web_page), (Parca, web_page), (Plain,):
            with self.subTest(kind.protocol):
                self.store = self.folder / kind.protocol
                paths = [self.stored(age) for age in (90, 80, 70)]
                server = self.server(kind, answer(401), answer(404), *more)
                daemon = self.uploader(server)
                self.assertEqual(self.drain(daemon)["refused"], 0)
                self.assert_arrived(server, *paths)

    def test_series_over_its_quota_holds_up_no_other_and_nothing_is_sent_twice(self):
        quota = "limit of 1.0 GiB/day reached for usage group b, next reset at 2030-01-01T00:00:00Z"
        self.services(90, "a", "b", "c"), self.services(80, "b"), self.services(70, "c", "b")
        server = self.server(Pyroscope, otherwise=limited(
            lambda series: series.labels["service_name"] == "b" and quota))
        daemon = self.uploader(server)
        wait_until(lambda: len(server.accepted) >= 3, "three series")
        self.assertEqual(stacks_of(series.profile for series in server.accepted),
                         {("main", name): 1 for name in ("a_90", "c_90", "c_70")})
        uploads = self.drain(daemon)
        self.assertEqual((uploads["refused"], uploads["retries"], len(server.accepted)), (3, 0, 3))
        self.assertIn("usage group b", daemon.log)

    def test_series_that_must_wait_is_sent_alone_even_after_a_restart(self):
        path = self.services(90, *(f"s{i}" for i in range(20)))
        server = self.server(Pyroscope, otherwise=limited(
            lambda series: series.labels["service_name"] == "s3" and "push rate limit exceeded"))
        daemon = self.uploader(server)
        wait_until(lambda: len(server.accepted) >= 19, "the others")
        daemon.stop(windows_kept=False)
        server.otherwise = accept
        self.assertEqual(self.drain(self.uploader(server))["refused"], 0)
        self.assert_arrived(server, path)

    def test_series_go_side_by_side(self):
        path, together = self.services(90, "a", "b", "c"), threading.Barrier(3)
        server = self.server(Pyroscope, otherwise=lambda handler: (
            together.wait(harness.PATIENCE), accept(handler)))
        self.drain(self.uploader(server))
        self.assert_arrived(server, path)


class Access(UploadTestCase):
    def setUp(self):
        super().setUp()
        self.token = self.folder / "token"
        self.token.write_text(f"\ufeff{SECRET}\r\n")
        self.folder.chmod(0o700)  # windows, token and keys are for root alone

    def test_tls_is_verified_both_ways(self):
        ours, theirs = self.certificate("client"), self.certificate("server")
        tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=ours[0])
        tls.load_cert_chain(*theirs)
        tls.verify_mode = ssl.CERT_REQUIRED
        path, server = self.stored(60), self.server(Pyroscope, tls=tls)
        client = "--upload-cert-file", ours[0], "--upload-key-file", ours[1]
        trust = "--upload-ca-file", theirs[0]
        misnamed = "--upload-url", server.url.replace("127.0.0.1", "localhost")

        for options in client, trust, (*client, *trust, *misnamed):
            daemon = self.uploader(server, *options)
            daemon.wait_for("cannot upload")
            daemon.stop(windows_kept=False)
            self.assertEqual(server.requests, [])
        self.drain(self.uploader(server, *client, *trust))
        self.assert_arrived(server, path)

    def test_names_and_authorities_are_those_of_the_system(self):
        certificate, key = self.certificate("server", "DNS:back.end.test")
        tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        tls.load_cert_chain(certificate, key)
        path, server = self.stored(60), self.server(Pyroscope, tls=tls)
        names = self.enterContext(NameServer())
        self.addCleanup(names.shutdown)
        (self.folder / "resolv.conf").write_text(f"nameserver {names.address}\n")
        (self.folder / "nsswitch.conf").write_text("hosts: files dns\n")
        script = """set -e; umask 022
                    mount -t tmpfs -o mode=755 none /etc/ssl/certs
                    cat "$0" > /etc/ssl/certs/ca-certificates.crt
                    for name in *.conf; do chmod 644 $name; mount --bind $name /etc/$name; done
                    exec "$@" """
        self.drain(self.uploader(
            server, "--upload-url", server.url.replace("127.0.0.1", "back.end.test"),
            prefix=["unshare", "--mount", "sh", "-c", script, certificate]))
        self.assert_arrived(server, path)

    def test_token_is_sent_with_the_tenant_and_may_be_replaced(self):
        server = self.server(Plain, lambda handler: (self.token.write_text("new"), accept(handler)))
        self.drain(self.uploader(server, "--upload-token-file", self.token, "--upload-tenant", "a"))
        self.assertEqual([(request.headers["Authorization"], request.headers["X-Scope-OrgID"])
                          for request in server.requests[:2]],
                         [(f"Bearer {SECRET}", "a"), ("Bearer new", "a")])

    def test_secrets_reach_no_log_and_no_redirect(self):
        def echo(handler):
            handler.reply(401, f"{SECRET}? {handler.headers['Authorization']}".encode())

        elsewhere = self.server(Plain)
        server = self.server(Plain, echo, answer(307, Location=elsewhere.url))
        daemon = self.uploader(server, "--upload-token-file", self.token, "--upload-user", "me",
                               "--upload-url", server.url + "/?key=hidden", "--verbose")
        self.assertEqual(self.drain(daemon)["retries"], 2)
        encoded = base64.b64encode(f"me:{SECRET}".encode()).decode()
        self.assertEqual(server.requests[0].headers["Authorization"], f"Basic {encoded}")
        self.assertIn("HTTP 401: ***", daemon.log)
        self.assertNotRegex(daemon.log, f"{SECRET}|{encoded[:12]}|hidden")
        self.assertEqual(elsewhere.requests, [])

    def test_proxy_is_used_only_if_it_is_configured(self):
        proxy, server = self.server(Plain), self.server(Plain)
        self.drain(self.uploader(server, env={**os.environ, "http_proxy": proxy.url}))
        self.assertEqual(proxy.requests, [])
        self.drain(self.uploader(server, "--upload-proxy", proxy.url))
        self.assertEqual({request.path for request in proxy.requests}, {server.url + "/"})

    def test_network_is_left_to_a_process_without_privileges(self):
        daemon = self.uploader(self.server(Plain))
        wait_until(lambda: daemon.stats["uploads"]["sent"], "an upload")
        self.assertNotRegex(pathlib.Path(f"/proc/{daemon.pid}/maps").read_text(),
                            "libcurl|libssl|libgnutls|libmicrohttpd")
        assert_confined(self, daemon.helper("upload"))

    def test_mistakes_are_refused_at_the_start(self):
        url = self.server(Plain).url
        (self.folder / "empty").write_text("\n")
        for status, pattern, *options in [
                (2, "http://", "--upload-url", "127.0.0.1"),
                (2, "password", "--upload-url", url.replace("//", f"//me:{SECRET}@")),
                (2, "pyroscope, parca, otlp", "--upload-protocol", "ftp"),
                (2, "one line", "--upload-tenant", "a\r\nHost: b"),
                (2, "needs --upload-token-file", "--upload-user", "me"),
                (2, "too old", "--upload-interval", "1h"),
                (2, "at most 24", "--upload-labels", ",".join("abcdefghijklmnopqrstuvwxy")),
                (1, "is empty", "--upload-token-file", "empty"),
                (1, "No such file", "--upload-ca-file", "absent")]:
            result = self.pilotlight("daemon", "--cgroup", self.cgroup, "--output-dir", self.store,
                                     "--upload-url", url, *options)
            self.assert_refused(result, status, pattern)
            self.assertNotIn(SECRET, result.stderr)
