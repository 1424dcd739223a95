"""A real server gives back what was uploaded. PARCA names its program."""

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

    def ask(self, path):
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(self.url + path) as reply:
            return reply.read()

    def is_ready(self):
        try:
            return self.ask(self.ready_path)
        except OSError:
            return False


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
    def check(self, server, protocol):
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
        self.assertEqual(server.totals(OFF_CPU), totals_of(windows, "off_cpu"))
        self.assertEqual(server.totals(OFF_CPU, '{idle=""}'),
                         totals_of(windows, "off_cpu", lambda labels: "idle" not in labels))
        self.assertEqual(server.totals(OFF_CPU, '{state="blocked"}'),
                         totals_of(windows, "off_cpu",
                                   lambda labels: labels.get("state") == "blocked"))
        self.assertEqual(server.types() - {"process_cpu:samples:count:cpu:nanoseconds"},
                         {CPU, OFF_CPU})


class RealParca(BackEnd):
    def test_both_kinds_of_time_are_kept_whole_and_apart(self):
        self.check(Parca(), "parca")


def load_tests(_, tests, *__):
    return tests if os.environ.get("PARCA") else unittest.TestSuite()
