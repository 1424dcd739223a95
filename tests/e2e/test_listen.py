"""What the daemon serves with --listen."""

import base64
import contextlib
import http.client
import os
import re
import select
import signal
import socket

import harness
import pprof
from backends import Plain, answer
from harness import wait_until
from stacks import Stacks
from test_daemon import DaemonTestCase
from test_upload import assert_confined
from workloads import SECOND, await_cpu

TOKEN = "open-sesame"
BEARER = {"Authorization": f"Bearer {TOKEN}"}
PROFILE = "/debug/pprof/profile"


class ListenTestCase(DaemonTestCase):
    def listener(self, *options, token=TOKEN, **more):
        if token:
            (self.folder / "token").write_text(token + "\n")
            (self.folder / "token").chmod(0o600)
            options += "--listen-token-file", "token"
        daemon = self.daemon("--listen", "127.0.0.1:0", "--interval", "200ms", *options, **more)
        self.address = re.search(r"listening on (\S+)", daemon.log)[1]
        return daemon

    def ask(self, path, headers={}, method="GET"):
        connection = http.client.HTTPConnection(self.address, timeout=harness.PATIENCE)
        self.addCleanup(connection.close)
        connection.request(method, path, headers=headers)
        return connection

    def status(self, *request):
        return self.ask(*request).getresponse().status

    def metrics(self):
        text = self.ask("/metrics").getresponse().read().decode()
        return text, {name: float(value) for name, value in re.findall(r"(?m)^([^#].*) (.+)", text)}


class Pages(ListenTestCase):
    def test_promtool_accepts_the_metrics_and_they_agree_with_the_stats(self):
        server = Plain(answer(400), answer(503))
        self.addCleanup(server.close)
        daemon = self.listener("--upload-url", server.url, "--upload-protocol", "http")
        self.spin("first", 300).finish()
        daemon.await_windows(3)
        wait_until(lambda: daemon.stats["uploads"]["sent"], "an upload")
        text, metrics = self.metrics()
        daemon.stop()

        harness.output_of("promtool", "check", "metrics", input=text)
        self.assertGreater(daemon.stats["complete"], 200)
        self.assertEqual(metrics['pilotlight_samples_total{outcome="complete"}'],
                         daemon.stats["complete"])
        self.assertEqual(metrics["pilotlight_samples_taken_total"],
                         sum(value for name, value in metrics.items()
                             if name.startswith("pilotlight_samples_total")))
        self.assertEqual(metrics['pilotlight_upload_windows_total{outcome="refused"}'], 1)
        self.assertEqual(metrics["pilotlight_upload_retries_total"], 1)
        for name in ("pilotlight_table_bytes", "pilotlight_windows_written_total",
                     "process_cpu_seconds_total", "pilotlight_helper_cpu_seconds_total"):
            self.assertGreater(metrics[name], 0, name)

    def test_go_tool_pprof_fetches_with_the_token_as_a_password(self):
        self.listener()
        await_cpu(self.spin("first"), 0.1)
        self.assertRegex(harness.output_of(
            "env", f"PPROF_TMPDIR={self.folder}", harness.GO, "tool", "pprof", "-top",
            f"http://anyone:{TOKEN}@{self.address}{PROFILE}?seconds=1"), r"first_spin")

    def test_profile_holds_just_the_coming_seconds_and_windows_are_undisturbed(self):
        daemon = self.listener("--snapshot-window", "200ms")
        self.spin("first", 200).finish()
        await_cpu(self.spin("second"), 0.1)
        profile = pprof.decode(self.ask(PROFILE + "?seconds=1", BEARER).getresponse().read())
        windows = daemon.stop()

        stacks = Stacks.from_profiles([profile])
        self.assertEqual(stacks.of("first").total, 0)
        self.assert_chains(stacks.of("second"), SECOND)
        self.assertGreaterEqual(profile.duration, 1e9)
        start, end = profile.time, profile.time + profile.duration
        within = sum(each.total() for each in windows if start <= each.time <= end - each.duration)
        touched = sum(each.total() for each in windows if start - each.duration < each.time < end)
        self.assertTrue(within <= profile.total() <= touched, (within, profile.total(), touched))

    def test_profile_is_refused_without_the_token(self):
        self.listener()
        as_user = "Basic " + base64.b64encode(f"{TOKEN}:".encode()).decode()
        for value in "", "Bearer ", f"Bearer {TOKEN[:-1]}", f"Bearer {TOKEN}x", as_user, "Basic !":
            self.assertEqual(self.status(PROFILE, {"Authorization": value}), 401, value)
        self.assertEqual(self.status(PROFILE), 401)
        (self.folder / "token").write_text("another")
        self.assertEqual(self.status(PROFILE, BEARER), 401)
        (self.folder / "token").write_text("")
        self.assertEqual(self.status(PROFILE, {"Authorization": "Basic Og=="}), 503)

        self.listener(token=None)
        self.assertEqual(self.status(PROFILE, BEARER), 403)


class Serving(ListenTestCase):
    def test_low_port_is_served_without_privileges(self):
        daemon = self.listener("--listen", "127.0.0.1:80", prefix=[
            "unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"])
        assert_confined(self, daemon.helper("listen"))
        self.assertEqual(harness.output_of(
            "nsenter", f"--net=/proc/{daemon.pid}/ns/net", "bash", "-c",
            "exec 3<> /dev/tcp/127.0.0.1/80; printf 'GET /healthz HTTP/1.0\\r\\n\\r\\n' >&3; "
            "tail -n 1 <&3"), "ok\n")

    def test_health_is_that_of_the_daemons_loop(self):
        daemon = self.listener()
        daemon.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, daemon.pid, os.WSTOPPED)
        health = self.ask("/healthz")
        self.assertEqual(select.select([health.sock], [], [], 0.3)[0], [])
        daemon.send_signal(signal.SIGCONT)
        self.assertEqual(health.getresponse().status, 200)

    def test_death_of_the_server_costs_no_sample_and_turns_no_client_away(self):
        daemon = self.listener()
        work, server = self.spin("second", 300), daemon.helper("listen")
        self.ask(PROFILE + "?seconds=1", BEARER)
        self.assertEqual(self.status("/healthz"), 200)
        os.kill(server, signal.SIGKILL)
        daemon.wait_for("has died")
        self.assertEqual(self.status("/metrics"), 200)
        work.finish()
        self.assert_chains(Stacks.from_profiles(daemon.stop()).of("second"), SECOND)
        self.assertEqual(daemon.stats["lost"], 0)

    def test_flood_costs_no_sample_and_is_forgotten_once_it_has_gone(self):
        daemon = self.listener()
        work = self.spin("second", 300)
        for words in b"", b"GET /metrics HT", b"GET /metrics HTTP/1.0\r\n\r\n":
            with contextlib.ExitStack() as flood:
                for i in range(200):
                    client = flood.enter_context(socket.create_connection(
                        self.address.split(":"), source_address=(f"127.0.0.{1 + i // 40}", 0)))
                    with contextlib.suppress(ConnectionError):
                        client.send(words)
            health = self.ask("/healthz")
            health.sock.settimeout(8)  # below the 10 s after which idle clients are dropped
            self.assertEqual(health.getresponse().status, 200, words)
            health.close()
        work.finish()
        self.assert_chains(Stacks.from_profiles(daemon.stop()).of("second"), SECOND)
        self.assertEqual(daemon.stats["lost"], 0)

    def test_bad_requests_and_idle_clients_do_no_harm(self):
        daemon = self.listener()
        for noise in b"", b"GET /healthz HT", b"\xff" * 50000:
            client = self.enterContext(socket.create_connection(self.address.split(":")))
            client.send(noise)
        for seconds in "0", "301", "-1", "1.5", "", "9" * 30:
            self.assertEqual(self.status(f"{PROFILE}?seconds={seconds}", BEARER), 400, seconds)
        self.assertEqual(self.status("/"), 404)
        self.assertEqual(self.status("/metrics", {}, "POST"), 405)
        self.assertEqual(self.status("/healthz", {}, "HEAD"), 200)
        self.assertEqual(self.ask("/healthz").getresponse().read(), b"ok\n")
        daemon.stop()

    def test_profiles_at_once_are_bounded_and_do_not_delay_the_end(self):
        daemon = self.listener()
        waiting = [self.ask(PROFILE + "?seconds=300", BEARER) for _ in range(4)]
        self.assertEqual(self.status("/healthz"), 200)
        self.assertEqual(self.status(PROFILE, BEARER), 429)
        waiting.pop().close()
        daemon.stop()
        self.assertEqual([each.getresponse().status for each in waiting], [503] * 3)

    def test_address_that_is_malformed_or_taken_is_refused(self):
        self.listener()
        command = "daemon", "--cgroup", self.cgroup, "--output-dir", "other", "--listen"
        self.assert_refused(self.pilotlight(*command, self.address), 1, "in use")
        for address in "9464", "127.0.0.1", "127.0.0.1:65536", "::1:80", "[::1:80", "[]:80", "[:":
            self.assert_refused(self.pilotlight(*command, address), 2, "ADDR:PORT")
