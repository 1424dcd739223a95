"""Loopback stand-ins for the servers that take uploads. They decode with protoc, and hold each
request to the default limits of the real ones."""

import codecs
import collections
import gzip
import http.server
import json
import os
import pathlib
import re
import socket
import socketserver
import struct
import subprocess
import threading
import time

import pprof
from harness import PATIENCE

MIB = 2**20

Series = collections.namedtuple("Series", "labels profile compressed")
Request = collections.namedtuple("Request", "time path headers body")


def require(condition, fault):
    if not condition:
        raise ValueError(fault)


def decode_series(message, data):
    """The series of a request, as protoc reads them."""
    text = subprocess.run(["protoc", f"--decode={message}", "backends.proto"], input=data,
                          cwd=pathlib.Path(__file__).parent, capture_output=True, check=True).stdout
    require(not re.search(rb"^ *\d", text, re.MULTILINE), "a field that the schema lacks")
    for series in re.split(rb"^series \{$", text, flags=re.MULTILINE)[1:]:
        names, values, profiles = (
            [codecs.escape_decode(value)[0] for value in re.findall(key + rb': "(.*)"\n', series)]
            for key in (rb"  name", rb"  value", rb"  raw_profile"))
        labels = {name.decode(): value.decode() for name, value in zip(names, values, strict=True)}
        require(len(labels) == len(names), "a label twice")
        require("__name__" in labels, "no __name__")
        require(all(re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name) for name in labels), "bad name")
        for compressed in profiles:
            yield Series(labels, pprof.decode(compressed), compressed)


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def reply(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body)

    def do_POST(self):
        size = int(self.headers["Content-Length"])
        self.seen = Request(time.monotonic(), self.path, self.headers, self.rfile.read(size))
        if len(self.seen.body) < size:
            return
        server = self.server
        with server.lock:
            step = server.script.pop(0) if server.script else server.otherwise
            server.requests.append(self.seen)
        step(self)


# The steps of a server's script.

def accept(handler):
    server = handler.server
    try:
        taken = list(server.decode(handler.seen))
    except (ValueError, subprocess.CalledProcessError) as fault:
        server.faults.append(str(fault))
        handler.reply(400, str(fault).encode())
        return
    server.accepted.extend(taken)
    server.acknowledge(handler)


def hang(handler):
    """Says nothing until the client has gone."""
    handler.close_connection = True
    handler.connection.settimeout(PATIENCE)
    handler.connection.recv(1)


def reset(handler):
    handler.close_connection = True
    handler.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    handler.rfile.close()
    handler.connection.close()


def answer(status, body=b"", **headers):
    return lambda handler: handler.reply(status, body, **headers)


web_page = answer(200, b"<html>Please sign in</html>", Content_Type="text/html")


def limited(fault_of):
    """As Pyroscope's distributor: stores each series that has no fault, and tells of the first."""
    def step(handler):
        faults = []
        for series in handler.server.decode(handler.seen):
            if fault := fault_of(series):
                faults.append(fault)
            else:
                handler.server.accepted.append(series)
        if not faults:
            return handler.server.acknowledge(handler)
        error = json.dumps({"code": "resource_exhausted", "message": faults[0]})
        handler.reply(429, error.encode(), Content_Type="application/json")
    return step


def grpc_trailer(status, message=""):
    lines = f"grpc-status: {status}\r\ngrpc-message: {message}\r\n".encode()
    return answer(200, bytes(5) + struct.pack(">BI", 0x80, len(lines)) + lines)


class Plain(http.server.ThreadingHTTPServer):
    """Follows its script, a step for each request, and then does `otherwise`."""

    protocol = "http"
    request_queue_size = 64

    def __init__(self, *script, otherwise=accept, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        self.script, self.otherwise, self.lock = list(script), otherwise, threading.Lock()
        self.requests, self.accepted, self.faults = [], [], []
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def handle_error(self, *_):
        """Clients do go away."""

    def close(self):
        self.shutdown()
        self.server_close()

    def decode(self, request):
        yield Series({}, pprof.decode(request.body), request.body)

    def acknowledge(self, handler):
        handler.reply(200)

    def total(self, name="samples"):
        return sum(series.profile.total(name) for series in self.accepted)


class Pyroscope(Plain):
    protocol = "pyroscope"

    def decode(self, request):
        require(request.path == "/push.v1.PusherService/Push", request.path)
        require(request.headers["Content-Type"] == "application/proto", "content type")
        size = 0
        for series in decode_series("PushRequest", request.body):
            labels, profile = series.labels, series.profile
            size += len(gzip.decompress(series.compressed))
            require(size <= 2 * MIB, "above the burst")
            require(len(profile.samples) <= 16000, "too many samples")
            require(all(len(sample.frames) <= 1000 for sample in profile.samples), "too deep")
            require(not any(sample.labels for sample in profile.samples), "more series")
            require(len(labels) <= 30, "too many labels")
            require(all(len(name) <= 1024 and len(value.encode()) <= 2048
                        for name, value in labels.items()), "a long label")
            require(-3600 < profile.time / 1e9 - time.time() < 600, "outside the time window")
            yield series

    def acknowledge(self, handler):
        handler.reply(200, Content_Type="application/proto")


class Parca(Plain):
    protocol = "parca"

    def decode(self, request):
        require(request.path == "/parca.profilestore.v1alpha1.ProfileStoreService/WriteRaw",
                request.path)
        require(request.headers["Content-Type"] == "application/grpc-web+proto", "content type")
        require(request.body[:5] == struct.pack(">BI", 0, len(request.body) - 5), "bad frame")
        require(len(request.body) <= 64 * MIB, "too large")
        for series in decode_series("WriteRawRequest", request.body[5:]):
            top = pprof.Message(gzip.decompress(series.compressed))
            for table in map(top.messages, (3, 4, 5)):
                require([record[1] for record in table] == list(range(1, len(table) + 1)),
                        "ids out of order")
            require(series.profile.duration > 0, "not a delta")
            yield series

    def acknowledge(self, handler):
        grpc_trailer(0)(handler)


class NameServer(socketserver.UDPServer):
    """Says that every name is 127.0.0.1. Its port is fixed, so its address is its own."""

    def __init__(self):
        self.address = "127.53.{}.{}".format(*os.urandom(2))
        super().__init__((self.address, 53), None)
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def finish_request(self, request, client):
        query = request[0]
        question = query[12:query.index(0, 12) + 5]
        is_ipv4 = question.endswith(struct.pack(">HH", 1, 1))
        record = struct.pack(">HHHIH4B", 0xc00c, 1, 1, 60, 4, 127, 0, 0, 1) if is_ipv4 else b""
        self.socket.sendto(query[:2] + struct.pack(">5H", 0x8180, 1, is_ipv4, 0, 0) + question +
                           record, client)
