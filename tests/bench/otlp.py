"""Just enough of a gRPC server, on loopback, to receive OpenTelemetry's profiles."""

import collections
import contextlib
import gzip
import socket
import struct
import threading

from pprof import Message

DATA, HEADERS, SETTINGS, PING, WINDOW_UPDATE = 0, 1, 4, 6, 8
END_STREAM, ACK, END_HEADERS = 1, 1, 4
PREFACE_SIZE = 24


def frame(kind, flags, stream, payload=b""):
    return struct.pack(">IBI", len(payload) << 8 | kind, flags, stream) + payload


def header(name, value):
    return bytes([0, len(name)]) + name + bytes([len(value)]) + value


def empty_reply(stream):
    opening = header(b":status", b"200") + header(b"content-type", b"application/grpc")
    return (frame(HEADERS, END_HEADERS, stream, opening) + frame(DATA, 0, stream, bytes(5)) +
            frame(HEADERS, END_HEADERS | END_STREAM, stream, header(b"grpc-status", b"0")))


class Collector:
    def __init__(self):
        self.requests = []
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self.listener.getsockname()[1]}"
        threading.Thread(target=self.serve, daemon=True).start()

    def serve(self):
        with self.listener, self.listener.accept()[0] as peer, contextlib.suppress(OSError):
            source, bodies = peer.makefile("rb"), collections.defaultdict(bytes)
            source.read(PREFACE_SIZE)
            peer.sendall(frame(SETTINGS, 0, 0))
            while len(start := source.read(9)) == 9:
                size_and_kind, flags, stream = struct.unpack(">IBI", start)
                kind, payload = size_and_kind & 0xff, source.read(size_and_kind >> 8)
                if kind in (SETTINGS, PING) and not flags & ACK:
                    peer.sendall(frame(kind, ACK, 0, payload if kind == PING else b""))
                if kind == DATA and payload:
                    bodies[stream] += payload
                    for window in (0, stream):
                        peer.sendall(frame(WINDOW_UPDATE, 0, window, len(payload).to_bytes(4)))
                if kind == DATA and flags & END_STREAM:
                    self.requests.append(bodies.pop(stream))
                    peer.sendall(empty_reply(stream))

    def stacks(self):
        """Pairs of a count and its frames, as (file, address) from the root."""
        for body in self.requests:
            request = Message(gzip.decompress(body[5:]) if body[0] else body[5:])
            tables = Message(request[2])
            strings = [text.decode(errors="replace") for text in tables.fields[5]]
            files = [strings[mapping[4]] for mapping in tables.messages(1)]
            places = [(files[location[1]], location[2]) for location in tables.messages(2)]
            stacks = [[places[n] for n in stack.integers(1)][::-1] for stack in tables.messages(7)]
            for resource in request.messages(1):
                for scope in resource.messages(2):
                    for sample in (s for profile in scope.messages(2) for s in profile.messages(2)):
                        times = sum(len(t) // 8 if isinstance(t, bytes) else 1
                                    for t in sample.fields[5])
                        yield times or sum(sample.integers(4)), stacks[sample[1]]
