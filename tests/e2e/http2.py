"""Just enough of an HTTP/2 server for backends.py's steps. libnghttp2 unpacks the headers."""

import ctypes
import email.message
import socketserver
import struct

DATA, HEADERS, SETTINGS, PING, WINDOW_UPDATE = 0, 1, 4, 6, 8
END_STREAM, ACK, END_HEADERS = 1, 1, 4
PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
INFLATE_FINAL, INFLATE_EMIT = 1, 2

nghttp2 = ctypes.CDLL("libnghttp2.so.14")


class Field(ctypes.Structure):
    _fields_ = [("name", ctypes.c_char_p), ("value", ctypes.c_char_p),
                ("sizes_and_flags", ctypes.c_size_t * 3)]


def unpack_headers(inflater, block):
    headers, field, flags = email.message.Message(), Field(), ctypes.c_int()
    while not flags.value & INFLATE_FINAL:
        used = nghttp2.nghttp2_hd_inflate_hd2(inflater, ctypes.byref(field), ctypes.byref(flags),
                                              block, ctypes.c_size_t(len(block)), 1)
        if used < 0:
            raise ValueError("bad HPACK")
        if flags.value & INFLATE_EMIT:
            headers[field.name.decode()] = field.value.decode()
        block = block[used:]
    nghttp2.nghttp2_hd_inflate_end_headers(inflater)
    return headers


def pack_headers(headers):
    """As literals of under 255 bytes."""
    def text(value):
        data = str(value).encode()
        return bytes([len(data)] if len(data) < 127 else [127, len(data) - 127]) + data
    return b"".join(b"\0" + text(name) + text(value) for name, value in headers.items())


class Handler(socketserver.StreamRequestHandler):
    """Calls self.on_request(path, headers, body), which calls self.respond()."""

    def send(self, kind, flags, stream, payload=b""):
        self.wfile.write(struct.pack(">IBI", len(payload) << 8 | kind, flags, stream) + payload)

    def respond(self, headers, body=None, trailers=None):
        self.send(HEADERS, END_HEADERS | END_STREAM * (body is None), self.stream,
                  pack_headers(headers))
        if body is not None:
            self.send(DATA, END_STREAM * (not trailers), self.stream, body)
        if trailers:
            self.send(HEADERS, END_HEADERS | END_STREAM, self.stream, pack_headers(trailers))

    def handle(self):
        if self.rfile.read(len(PREFACE)) != PREFACE:
            return
        inflater, requests = ctypes.c_void_p(), {}
        nghttp2.nghttp2_hd_inflate_new(ctypes.byref(inflater))
        self.send(SETTINGS, 0, 0)
        while len(start := self.rfile.read(9)) == 9:
            size_and_kind, flags, self.stream = struct.unpack(">IBI", start)
            kind, payload = size_and_kind & 0xff, self.rfile.read(size_and_kind >> 8)
            if kind in (SETTINGS, PING) and not flags & ACK:
                self.send(kind, ACK, 0, payload if kind == PING else b"")
            if kind == HEADERS:
                requests[self.stream] = unpack_headers(inflater, payload), bytearray()
            if kind == DATA and payload:
                requests[self.stream][1].extend(payload)
                for window in 0, self.stream:
                    self.send(WINDOW_UPDATE, 0, window, struct.pack(">I", len(payload)))
            if kind == DATA and flags & END_STREAM:
                headers, body = requests.pop(self.stream)
                self.on_request(headers[":path"], headers, bytes(body))
