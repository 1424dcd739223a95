"""Real servers give back what was uploaded. PYROSCOPE and PARCA name their programs."""

import base64
import collections
import json
import os
import time
import unittest
import urllib.parse
import urllib.request

import pprof
from harness import program, wait_until
from test_opentelemetry import free_address
from test_otlp import waiting_window
from test_upload import UploadTestCase

CPU = "process_cpu:cpu:nanoseconds:cpu:nanoseconds"
OFF_CPU = "off_cpu:off_cpu:nanoseconds:off_cpu:nanoseconds"
OTLP_OFF_CPU = "off_cpu:off_cpu:nanoseconds::"
HOUR = 3600


def totals_of(profiles, kind, keep=lambda labels: True):
    totals = collections.Counter()
    for profile in profiles:
        for sample in (sample for sample in profile.samples if keep(sample.labels)):
            totals[tuple(frame.name for frame in sample.frames)] += sample.values[kind]
    return +totals


class Server:
    def __init__(self):
        self.address = free_address()
        self.url = f"http://{self.address}"
        self.span = int(time.time()) - HOUR // 2, int(time.time()) + HOUR // 2

    def ask(self, path, body=None):
        request = urllib.request.Request(self.url + path, body and json.dumps(body).encode(),
                                         {"Content-Type": "application/json"})
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
            return reply.read()

    def is_ready(self):
        try:
            return self.ask(self.ready_path)
        except OSError:
            return False


class Pyroscope(Server):
    ready_path = "/ready"

    def command(self, _):
        grpc, raft = free_address(), free_address()
        ports = {"server.http-listen": self.address, "server.grpc-listen": grpc,
                 "admin-server.http-listen": free_address(), "memberlist.bind": free_address()}
        return [os.environ["PYROSCOPE"], "-architecture.storage=v2", "-usage-stats.enabled=false",
                "-self-profiling.disable-push", "-tracing.enabled=false",
                *(f"-{name}-port={address.split(':')[1]}" for name, address in ports.items()),
                *(f"-{name}=127.0.0.1" for name in (
                    "server.http-listen-address", "server.grpc-listen-address",
                    "memberlist.bind-addr", "memberlist.advertise-addr",
                    "distributor.ring.instance-addr", "overrides-exporter.ring.instance-addr",
                    "query-frontend.instance-addr", "query-scheduler.ring.instance-addr",
                    "segment-writer.lifecycler.addr")),
                *(f"-{name}.address={grpc}" for name in ("metastore", "query-backend")),
                *(f"-metastore.raft.{name}={raft}"
                  for name in ("bind-address", "advertise-address", "server-id")),
                *(f"-{name}.min-ready-duration=0s" for name in ("metastore", "segment-writer"))]

    def query(self, method, **fields):
        return json.loads(self.ask(f"/querier.v1.QuerierService/{method}", {
            "start": self.span[0] * 1000, "end": self.span[1] * 1000, **fields}))

    def types(self):
        return {kind["ID"] for kind in self.query("ProfileTypes").get("profileTypes", [])}

    def totals(self, kind, selector="{}"):
        profile = self.query("SelectMergeProfile", profileTypeID=kind, labelSelector=selector,
                             maxNodes=1000000)
        names = {function["id"]: profile["stringTable"][int(function.get("name", 0))]
                 for function in profile.get("function", [])}
        places = {place["id"]: [names[line["functionId"]] for line in place.get("line", [])]
                  for place in profile.get("location", [])}
        totals = collections.Counter()
        for sample in profile.get("sample", []):
            totals[tuple(name for place in sample["locationId"]
                         for name in places[place])[::-1]] += int(sample["value"][0])
        return totals


class Parca(Server):
    ready_path = "/api/profiles/types"

    def command(self, folder):
        config = folder / "parca.yaml"
        config.write_text(json.dumps({"object_storage": {"bucket": {
            "type": "FILESYSTEM", "config": {"directory": str(folder / "data")}}}}))
        return [os.environ["PARCA"], "--config-path", config, "--http-address", self.address,
                "--debuginfod-upstream-servers=", "--debuginfo-cache-dir", folder,
                "--profile-share-server", free_address()]

    def types(self):
        parts = "name", "sampleType", "sampleUnit", "periodType", "periodUnit"
        return {":".join(kind[part] for part in parts)
                for kind in json.loads(self.ask("/api/profiles/types"))["types"]}

    def totals(self, kind, selector="{}"):
        start, end = (time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(edge)) for edge in self.span)
        reply = json.loads(self.ask("/api/profiles/query?" + urllib.parse.urlencode({
            "mode": "MODE_MERGE", "report_type": "REPORT_TYPE_PPROF", "merge.start": start,
            "merge.end": end, "merge.query": f"{kind}:delta{selector}"})))
        profile = pprof.decode(base64.b64decode(reply["pprof"]))
        return totals_of([profile], profile.types[0][0])


class BackEnd(UploadTestCase):
    def check(self, server, protocol, off_cpu=OFF_CPU):
        """Uploads windows with kernel frames and every sort of wait, and asks for them back."""
        server.protocol = protocol
        process = self.start(*server.command(self.folder))
        wait_until(lambda: self.assertIsNone(process.poll(), process.log[-4000:]) or
                   server.is_ready(), "the server")
        self.stored(60, waiting_window())
        daemon = self.uploader(server, "--off-cpu", "--interval", "500ms", frequency=99)
        for _ in range(2):
            for scenario in "crowd", "mixed":
                self.start_in(self.cgroup, program("waits.c"), scenario, 800).finish()
        daemon.await_windows(2)
        uploads = self.drain(daemon)
        self.assertEqual(uploads["refused"], 0, daemon.log)
        windows = [pprof.read(path) for path in daemon.windows()]

        self.assertGreater(len(totals_of(windows, "cpu")), 2)
        self.assertGreater(len(totals_of(windows, "off_cpu")), 4)
        self.assertEqual(server.totals(CPU), totals_of(windows, "cpu"))
        self.assertEqual(server.totals(off_cpu), totals_of(windows, "off_cpu"))
        self.assertEqual(server.totals(off_cpu, '{idle=""}'),
                         totals_of(windows, "off_cpu", lambda labels: "idle" not in labels))
        self.assertEqual(server.totals(off_cpu, '{state="blocked"}'),
                         totals_of(windows, "off_cpu",
                                   lambda labels: labels.get("state") == "blocked"))
        self.assertEqual(server.types() - {"process_cpu:samples:count:cpu:nanoseconds"},
                         {CPU, off_cpu})


class RealPyroscope(BackEnd):
    def test_own_protocol_keeps_both_kinds_of_time_whole_and_apart(self):
        self.check(Pyroscope(), "pyroscope")

    def test_otlp_over_http_keeps_them_too(self):
        self.check(Pyroscope(), "otlp", OTLP_OFF_CPU)

    def test_otlp_over_grpc_keeps_them_too(self):
        self.check(Pyroscope(), "otlp-grpc", OTLP_OFF_CPU)


class RealParca(BackEnd):
    def test_both_kinds_of_time_are_kept_whole_and_apart(self):
        self.check(Parca(), "parca")


def load_tests(loader, *_):
    return unittest.TestSuite(loader.loadTestsFromTestCase(case) for variable, case in
                              (("PYROSCOPE", RealPyroscope), ("PARCA", RealParca))
                              if os.environ.get(variable))
