"""OTLP: what a request holds, which replies are tried again, and the OTEL_* variables."""

import base64
import os
import ssl

import synthetic
from backends import accept, answer, hang, web_page
from collectors import HTTP_TYPE, Otlp, OtlpGrpc, grpc_failure
from harness import wait_until
from synthetic import message
from test_upload import SECRET, UploadTestCase, stacks_of
from workloads import FIRST, build_id, named

TRANSPORTS = Otlp, OtlpGrpc


def exporter_settings(**variables):
    return {**os.environ, **{name if name.startswith("OTEL_") else "OTEL_EXPORTER_OTLP_" + name:
                             str(value) for name, value in variables.items()}}


def samples_of(server):
    return [sample for series in server.accepted for sample in series.profile.samples]


class Content(UploadTestCase):
    def check_live(self, kind):
        server = self.server(kind)
        self.assertEqual(self.upload_live(server, 200)["retries"], 0)
        first = [series.profile for series in server.accepted
                 if series.labels == {"service.name": "first", "host.name": "here", "env": "test"}]
        self.assertEqual(first[0].types, [("samples", "count"), ("cpu", "nanoseconds")])
        self.assertEqual({(frame.type, frame.mapping.build_id) for profile in first
                          for sample in profile.samples for frame in sample.frames
                          if frame.name == FIRST[-1]}, {("native", build_id(named("first")))})

    def test_http_carries_every_sample(self):
        self.check_live(Otlp)

    def test_grpc_carries_every_sample(self):
        self.check_live(OtlpGrpc)

    def test_labels_and_frames_follow_the_conventions(self):
        labels = {"service_name": "shop/cart", "namespace": "shop", "pod": "cart-0", "pid": 7,
                  "container": "c0ffee", "container_name": "app", "executable": "/opt/app",
                  "unit": "a\udcff", "thread": "worker", "tid": 8, "cpu": 0}
        stack = "[incomplete: bad frame];main>inlined#12;[jit]!hot;[kernel.kallsyms]!read"
        self.stored(60, synthetic.Encoder().add(stack, 2, **labels, other="a")
                    .add(stack, 3, **labels, other="b"))
        server = self.server(Otlp)
        self.drain(self.uploader(server, "--upload-labels", ",".join(labels)))
        (series,), (sample,) = server.accepted, samples_of(server)
        self.assertEqual(series.labels, {
            "service.name": "shop/cart", "k8s.namespace.name": "shop", "k8s.pod.name": "cart-0",
            "process.pid": 7, "container.id": "c0ffee", "k8s.container.name": "app", "unit": "a?",
            "process.executable.path": "/opt/app", "process.executable.name": "app"})
        self.assertEqual((sample.values["samples"], sample.labels),
                         (5, {"thread.name": "worker", "thread.id": 8, "cpu.logical_number": 0}))
        self.assertEqual([(frame.name, frame.type) for frame in sample.frames],
                         [("[incomplete: bad frame]", None), ("main", "native"),
                          ("inlined", "native"), ("hot", None), ("read", "kernel")])
        self.assertEqual((sample.frames[2].file, sample.frames[2].line), ("src/code.c", 12))

    def test_frames_have_the_type_of_their_language(self):
        for age, source in (70, "main.go"), (60, "lib.rs"):
            encoder = synthetic.profile({"main;[python]!a;[php]!b;[ruby]!c": 1})
            encoder.strings = {text.replace("src/code.c", source): number
                               for text, number in encoder.strings.items()}
            self.stored(age, encoder)
        server = self.server(Otlp)
        self.drain(self.uploader(server))
        self.assertEqual([[frame.type for frame in sample.frames] for sample in samples_of(server)],
                         [[native, "cpython", "php", "ruby"] for native in ("go", "rust")])

    def test_large_window_is_cut(self):
        encoder = synthetic.profile({f"main;{i:08000}": 2 for i in range(300)})
        for kind in TRANSPORTS:
            self.store = self.folder / kind.protocol
            path, server = self.stored(60, encoder), self.server(kind)
            self.drain(self.uploader(server, env=exporter_settings(COMPRESSION="none")))
            self.assert_arrived(server, path)
            self.assertGreater(sum(len(request.body) > 2**19 for request in server.requests), 2)

    def test_time_off_the_cpu_is_a_profile_of_its_own(self):
        server = self.server(Otlp)
        self.stored(60, waiting_window())
        self.drain(self.uploader(server))
        running, waiting = sorted((series.profile for series in server.accepted),
                                  key=lambda profile: not profile.period)
        self.assertEqual(stacks_of([running]), {("main", "work"): 3})
        self.assertEqual((waiting.types, waiting.period), ([("off_cpu", "nanoseconds")], 0))
        self.assertEqual([(sample.frames[-1].name, sample.values["off_cpu"], sample.labels)
                          for sample in waiting.samples],
                         [("lock", 700, {"state": "blocked"}),
                          ("rest", 900, {"state": "blocked", "idle": "true"})])


def waiting_window():
    encoder = synthetic.Encoder([*synthetic.CPU_TYPES, ("off_cpu", "nanoseconds")])
    encoder.add("main;work", [3, 3 * synthetic.PERIOD, 0], process="app")
    encoder.add("main;lock", [0, 0, 700], process="app", state="blocked")
    return encoder.add("main;rest", [0, 0, 900], process="app", state="blocked", idle="true")


def partial_success(rejected, words):
    return lambda handler: handler.server.acknowledge(
        handler, message(message(rejected, words.encode())))


def retry_info(seconds):
    detail = message(b"type.googleapis.com/google.rpc.RetryInfo", message(message(seconds)))
    return base64.b64encode(message(8, b"slow down", [message(b"a/Other", b"x"), detail])).decode()


class Replies(UploadTestCase):
    def test_http_keeps_a_window_through_an_outage_but_not_through_a_500(self):
        kept, _, last = (self.stored(age) for age in (90, 80, 70))
        server = self.server(Otlp, answer(401), answer(404), web_page, answer(429, Retry_After=1),
                             accept, answer(500, message(13, b"no good"), Content_Type=HTTP_TYPE))
        daemon = self.uploader(server)
        uploads = self.drain(daemon)
        self.assert_arrived(server, kept, last)
        self.assertEqual((uploads["retries"], uploads["refused"]), (4, 1))
        self.assertGreaterEqual(server.requests[4].time - server.requests[3].time, 1)
        self.assertIn("not sent again: HTTP 500: no good\n", daemon.log)

    def test_grpc_waits_for_room_only_if_it_is_told_how_long(self):
        kept, _, last = (self.stored(age) for age in (90, 80, 70))
        server = self.server(OtlpGrpc, grpc_failure(16), answer(502), grpc_failure(14),
                             grpc_failure(8, status_details_bin=retry_info(1)), accept,
                             grpc_failure(8, message="too large"))
        daemon = self.uploader(server)
        uploads = self.drain(daemon)
        self.assert_arrived(server, kept, last)
        self.assertEqual((uploads["retries"], uploads["refused"]), (4, 1))
        self.assertGreaterEqual(server.requests[4].time - server.requests[3].time, 1)
        self.assertIn("not sent again: gRPC status 8: too large\n", daemon.log)

    def test_partial_success_is_told_and_never_sent_again(self):
        for kind in TRANSPORTS:
            self.store = self.folder / kind.protocol
            *_, last = (self.stored(age) for age in (90, 80, 70))
            server = self.server(kind, partial_success(1, f"{SECRET} is over quota" + "." * 5000),
                                 partial_success(0, "upgrade soon"))
            daemon = self.uploader(server, env=exporter_settings(HEADERS=f"key={SECRET}"))
            uploads = self.drain(daemon)
            self.assert_arrived(server, last)
            self.assertEqual((uploads["retries"], uploads["refused"]), (0, 1))
            self.assertRegex(daemon.log, r"with 1 rejected: \*+ is over quota")
            self.assertIn("warns: upgrade soon", daemon.log)


class Variables(UploadTestCase):
    def send(self, server, *options, protocol="otlp", **variables):
        """One window, to wherever the variables say. Returns its request, and the daemon's log."""
        self.store = self.folder / f"store{self.started}"
        self.stored(60, synthetic.Encoder().add("main", 1, service_name="own", host="here"))
        count = len(server.accepted)
        daemon = self.daemon("--output-dir", self.store, "--interval", "100ms", "--upload-protocol",
                             protocol, *options, env=exporter_settings(**variables))
        wait_until(lambda: len(server.accepted) > count, "the upload")
        daemon.stop(windows_kept=False)
        return server.requests[-1], daemon.log

    def test_endpoint_is_a_base_but_that_for_profiles_is_whole(self):
        server = self.server(Otlp)
        server.path = "/base/v1development/profiles"
        self.send(server, ENDPOINT=server.url + "/base/", PROFILES_ENDPOINT="")
        server.path = "/mine"
        self.send(server, ENDPOINT=server.url, PROFILES_ENDPOINT=server.url + "/mine")

    def test_protocol_goes_with_the_endpoint(self):
        server = self.server(OtlpGrpc)
        self.send(server, ENDPOINT=server.url.removeprefix("http://"), PROTOCOL="grpc",
                  INSECURE="true")
        self.send(server, protocol="otlp-grpc", PROFILES_ENDPOINT=server.url,
                  PROTOCOL="http/protobuf")

    def test_grpc_without_a_scheme_has_tls_both_ways(self):
        ours, theirs = self.certificate("client"), self.certificate("server")
        tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=ours[0])
        tls.load_cert_chain(*theirs)
        tls.verify_mode = ssl.CERT_REQUIRED
        tls.set_alpn_protocols(["h2"])
        server = self.server(OtlpGrpc, tls=tls)
        self.send(server, protocol="otlp-grpc", ENDPOINT=server.url.removeprefix("https://"),
                  CERTIFICATE=theirs[0], CLIENT_CERTIFICATE=ours[0], CLIENT_KEY=ours[1])

    def test_headers_attributes_and_timeout(self):
        server = self.server(Otlp, hang)
        request, _ = self.send(
            server, ENDPOINT=server.url, HEADERS="Authorization=Bearer%20a%2Cb== , x-team = 1,",
            TIMEOUT=1000, OTEL_SERVICE_NAME="named",
            OTEL_RESOURCE_ATTRIBUTES="service.name=lost,host.name=n%C3%B6de,zone=a,zone=b")
        self.assertEqual([request.headers[name] for name in ("Authorization", "X-Team",
                                                             "Content-Encoding")],
                         ["Bearer a,b==", "1", "gzip"])
        self.assertEqual(server.accepted[-1].labels,
                         {"service.name": "named", "host.name": "nöde", "zone": "b"})
        self.assertLess(request.time - server.requests[0].time, 29)

        _, log = self.send(server, ENDPOINT=server.url, OTEL_RESOURCE_ATTRIBUTES="zone=a,bad=%2")
        self.assertEqual(server.accepted[-1].labels, {"service.name": "own", "host.name": "here"})
        self.assertIn("OTEL_RESOURCE_ATTRIBUTES is left out", log)

    def test_options_win_and_other_protocols_take_no_notice(self):
        server, elsewhere = self.server(Otlp), self.server(Otlp)
        (self.folder / "token").write_text(SECRET)
        variables = {"ENDPOINT": elsewhere.url, "PROTOCOL": "grpc", "TIMEOUT": "bad",
                     "HEADERS": "authorization=other,x-scope-orgid=other",
                     "OTEL_RESOURCE_ATTRIBUTES": "host.name=other", "OTEL_SERVICE_NAME": "other"}
        request, _ = self.send(server, "--upload-url", server.url, "--upload-token-file", "token",
                               "--upload-tenant", "mine", "--upload-timeout", "1m", "--label",
                               "host=here", "--service-rule", "/a=b", **variables)
        self.assertEqual([request.headers.get_all(name) for name in ("Authorization",
                                                                     "X-Scope-OrgID")],
                         [[f"Bearer {SECRET}"], ["mine"]])
        self.assertEqual(server.accepted[0].labels, {"service.name": "own", "host.name": "here"})

        daemon = self.daemon("--interval", "100ms", env=exporter_settings(**variables))
        self.spin("first", 50).finish()
        daemon.stop()
        self.assertEqual(elsewhere.requests, [])

    def test_mistakes_name_their_variable_and_no_secret(self):
        url = self.server(Otlp).url
        check = "daemon", "--upload-protocol", "otlp", "--check-config"
        for name, value in (("ENDPOINT", url.replace("//", f"//me:{SECRET}@")), ("PROTOCOL", "udp"),
                            ("HEADERS", f"a={SECRET}%0D%0Ab: c"), ("HEADERS", SECRET),
                            ("HEADERS", ",".join(f"h{i}=1" for i in range(33))),
                            ("PROFILES_COMPRESSION", "zstd"), ("TIMEOUT", "10s")):
            variables = {"ENDPOINT": url, name: value}
            result = self.pilotlight(*check, env=exporter_settings(**variables))
            self.assert_refused(result, 2, f"OTEL_EXPORTER_OTLP_{name}")
            self.assertNotIn(SECRET, result.stderr)
        self.assertIn("nothing is uploaded", self.pilotlight(*check).stderr)
