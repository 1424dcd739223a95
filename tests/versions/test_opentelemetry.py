"""OTLP exports, judged by OpenTelemetry's own checker and by its Collector's receiver."""

import collections
import json
import pathlib
import socket
import types

import pprof
import synthetic
import toolchains
from collectors import Otlp
from harness import output_of
from test_otlp import exporter_settings, waiting_window
from test_upload import UploadTestCase, stacks_of

GO = "1.26.8"
COLLECTOR = "go.opentelemetry.io/collector/receiver/otlpreceiver@v0.165.0"
PROFCHECK = "github.com/open-telemetry/sig-profiling/profcheck@v0.0.0-20260605055552-091960d5da90"


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return f"127.0.0.1:{listener.getsockname()[1]}"


def receiver_program():
    return toolchains.go_program(GO, COLLECTOR,
                                 pathlib.Path(__file__).with_name("otlp_receiver.go"))


def received(lines):
    """Totals by type and stack, from requests in OTLP's JSON, which leaves zeros out."""
    totals = collections.defaultdict(collections.Counter)
    for request in map(json.loads, lines):
        tables = request["dictionary"]
        strings = tables["stringTable"]
        functions = [strings[entry.get("nameStrindex", 0)] for entry in tables["functionTable"]]
        places = [[functions[line["functionIndex"]] for line in entry.get("lines", [])]
                  for entry in tables["locationTable"]]
        stacks = [tuple(name for index in entry.get("locationIndices", [])
                        for name in places[index])[::-1] for entry in tables["stackTable"]]
        for profile in (profile for resource in request["resourceProfiles"]
                        for scope in resource["scopeProfiles"] for profile in scope["profiles"]):
            for sample in profile["samples"]:
                totals[strings[profile["sampleType"]["typeStrindex"]]][
                    stacks[sample.get("stackIndex", 0)]] += int(sample["values"][0])
    return totals


class OpenTelemetry(UploadTestCase):
    def export(self, server):
        """Windows with kernel frames, threads and waits. Returns them."""
        self.store = self.folder / server.protocol
        self.stored(60, waiting_window())
        daemon = self.uploader(server, "--upload-labels", "service_name,pid,thread,cpu,state")
        for process in self.spin("first", 200), self.start_in(
                self.cgroup, "dd", "if=/dev/zero", "of=/dev/null", "count=300000"):
            process.finish()
        uploads = self.drain(daemon)
        self.assertEqual((uploads["retries"], uploads["refused"]), (0, 0), daemon.log)
        return [pprof.read(path) for path in daemon.windows()]

    def test_profcheck_finds_no_fault_or_duplicate(self):
        """This version has no check for orphans, but the server here has."""
        profcheck = toolchains.go_program(GO, PROFCHECK, PROFCHECK.split("@")[0] + "/cmd/profcheck")
        server = self.server(Otlp)
        self.export(server)
        self.assertGreater(len(server.accepted), 3)
        for series in server.accepted:
            (self.folder / "request").write_bytes(series.compressed)
            output_of(profcheck, "-check-dupes", self.folder / "request")

    def test_collector_receives_every_stack_over_both_transports(self):
        for protocol in "otlp", "otlp-grpc":
            addresses = {"otlp": free_address(), "otlp-grpc": free_address()}
            receiver = self.start(receiver_program(), *addresses.values())
            receiver.wait_for("ready")
            windows = self.export(types.SimpleNamespace(url="http://" + addresses[protocol],
                                                        protocol=protocol))
            totals = received(receiver.output.splitlines()[1:])
            self.assertEqual(totals["samples"], +stacks_of(windows))
            self.assertEqual(totals["off_cpu"], {("main", "lock"): 700, ("main", "rest"): 900})

    def test_refusal_before_the_request_has_gone_is_explained_and_loses_nothing(self):
        address = free_address()
        self.start(receiver_program(), free_address(), address).wait_for("ready")
        self.stored(60, synthetic.profile({f"main;{i:08000}": 1 for i in range(100)}))
        server = types.SimpleNamespace(url=f"http://{address}/elsewhere", protocol="otlp-grpc")
        daemon = self.uploader(server, env=exporter_settings(COMPRESSION="none"))
        daemon.wait_for("cannot upload")
        self.assertRegex(daemon.log, "gRPC status 12: unknown service|has no service for profiles")
        self.assertEqual(daemon.stats["uploads"]["refused"], 0)
