"""Stand-ins for OTLP servers. Their decoder shares nothing with the product's encoder, and holds
each request to the schema's rules."""

import collections
import gzip
import struct
import time

import http2
import pprof
from backends import MIB, Plain, Request, Series, require

MAPPINGS, LOCATIONS, FUNCTIONS, LINKS, STRINGS, ATTRIBUTES, STACKS = range(1, 8)
HTTP_TYPE = "application/x-protobuf"

Frame = collections.namedtuple("Frame", [*pprof.Frame._fields, "type"])


def value_of(data):
    value = pprof.Message(data)
    require(list(value.fields) in ([1], [3]), "neither text nor a number")
    return value[1].decode() if 1 in value.fields else value[3]


def distinct(pairs):
    pairs = list(pairs)
    require(len(dict(pairs)) == len(pairs), "a key twice")
    return dict(pairs)


class Dictionary:
    def __init__(self, data):
        self.tables, self.unused = pprof.Message(data).fields, set()
        for table in range(MAPPINGS, STACKS + 1):
            entries = self.tables[table]
            require(entries[:1] == [b""], f"table {table} must begin with an empty entry")
            require(len(set(entries)) == len(entries), f"table {table} has duplicates")
            self.unused.update((table, index) for index in range(1, len(entries)))

    def entry(self, table, index):
        require(index < len(self.tables[table]), f"table {table} has no entry {index}")
        self.unused.discard((table, index))
        data = self.tables[table][index]
        return data.decode() if table == STRINGS else pprof.Message(data)

    def text(self, index):
        return self.entry(STRINGS, index)

    def attributes(self, message, number):
        entries = (self.entry(ATTRIBUTES, index) for index in message.integers(number))
        return distinct((self.text(entry[1]), value_of(entry[2])) for entry in entries)

    def type(self, data):
        return tuple(self.text(pprof.Message(data)[number]) for number in (1, 2))

    def frames(self, index):
        """Of a location, outermost first."""
        location = self.entry(LOCATIONS, index)
        entry = self.entry(MAPPINGS, location[1])
        require(entry[1] < entry[2] or not entry[1] | entry[2], "an empty mapping")
        mapping = pprof.Mapping(entry[1], entry[2], entry[3], self.text(entry[4]), self.attributes(
            entry, 5).get("process.executable.build_id.gnu", "")) if location[1] else None
        kind = self.attributes(location, 4).get("profile.frame.type")
        for line in reversed(location.messages(3) or [pprof.Message(b"")]):
            name, _, file = (self.text(self.entry(FUNCTIONS, line[1])[n]) for n in (1, 2, 3))
            yield Frame(name, location[2], mapping, file, line[2], kind)

    def profile(self, message):
        """As a pprof.Profile, whose types end with that of the period if it has one."""
        types = [self.type(data) for data in message.fields[1] + message.fields[5]]
        distinct(((sample[1], frozenset(sample.integers(2))), 0) for sample in message.messages(2))
        samples = []
        for sample in message.messages(2):
            (value,) = sample.integers(4)
            stack = list(self.entry(STACKS, sample[1]).integers(1))
            require(value > 0 and len(stack) <= 1000, "an empty or too deep sample")
            samples.append(pprof.Sample(
                [frame for index in reversed(stack) for frame in self.frames(index)],
                collections.Counter({types[0][0]: value, "cpu": value * message[6]}),
                self.attributes(sample, 2)))
        require(0 < len(samples) <= 16000, "no samples, or too many")
        return pprof.Profile(types, samples, [], [], message[3], message[4], message[6])


def decode(data):
    """A Series for each profile: its resource's attributes, itself, and the whole request."""
    request = pprof.Message(data)
    dictionary = Dictionary(request[2])
    series = [Series(distinct((pair[1].decode(), value_of(pair[2]))
                              for pair in pprof.Message(resource[1]).messages(1)),
                     dictionary.profile(profile), data)
              for resource in request.messages(1) for scope in resource.messages(2)
              for profile in scope.messages(2)]
    require(series and not dictionary.unused, f"no profile, or orphans: {dictionary.unused}")
    require(len(data) <= 2 * MIB, "above Pyroscope's burst")
    return series


class Otlp(Plain):
    protocol = "otlp"
    path = "/v1development/profiles"

    def decode(self, request):
        require(request.path == self.path, request.path)
        require(request.headers["Content-Type"] == HTTP_TYPE, "content type")
        is_gzip = request.headers["Content-Encoding"] == "gzip"
        return decode(gzip.decompress(request.body) if is_gzip else request.body)

    def acknowledge(self, handler, response=b""):
        handler.reply(200, response, Content_Type=HTTP_TYPE)


class GrpcHandler(http2.Handler):
    def on_request(self, path, headers, body):
        self.seen = Request(time.monotonic(), path, headers, body)
        with self.server.lock:
            step = self.server.script.pop(0) if self.server.script else self.server.otherwise
            self.server.requests.append(self.seen)
        step(self)

    def reply(self, status, body=b""):
        self.respond({":status": status}, body)


GRPC_HEADERS = {":status": 200, "content-type": "application/grpc"}


def grpc_failure(status, **more):
    """In the only block of headers, as servers send it."""
    return lambda handler: handler.respond({**GRPC_HEADERS, "grpc-status": status, **{
        "grpc-" + name.replace("_", "-"): value for name, value in more.items()}})


class OtlpGrpc(Plain):
    protocol = "otlp-grpc"
    path = "/opentelemetry.proto.collector.profiles.v1development.ProfilesService/Export"

    def finish_request(self, request, client):
        GrpcHandler(request, client, self)

    def decode(self, request):
        headers, (is_gzip, size) = request.headers, struct.unpack_from(">BI", request.body)
        require(request.path == self.path, request.path)
        require(headers["content-type"] == "application/grpc", "content type")
        require(headers["te"] == "trailers", "no trailers asked for")
        require(size == len(request.body) - 5, "bad frame")
        require(is_gzip == (headers["grpc-encoding"] == "gzip"), "encoding")
        return decode(gzip.decompress(request.body[5:]) if is_gzip else request.body[5:])

    def acknowledge(self, handler, response=b""):
        """Like Go's server, it compresses what it has to say."""
        message = response and gzip.compress(response)
        handler.respond(GRPC_HEADERS, struct.pack(">BI", bool(message), len(message)) + message,
                        {"grpc-status": 0})
