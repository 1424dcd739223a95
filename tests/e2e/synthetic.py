"""Writes pprof files with known contents, by an encoder that shares nothing with the product's.

A stack is text, root first: "main;parse>next_token;libc.so.6!memcpy". A frame is
[MODULE!]NAME[@ADDRESS][#LINE], ">" joins a function to one inlined into it, and a name in square
brackets is a marker. With no name, the location has no lines.
"""

import collections
import datetime
import gzip
import re

SECOND = 10**9
PERIOD = 10**7
CPU_TYPES = (("samples", "count"), ("cpu", "nanoseconds"))
START = int(datetime.datetime(2026, 1, 2, 3, 0, tzinfo=datetime.timezone.utc).timestamp())

FRAME = re.compile(r"(?:([^!]*)!)?(.*?)(?:@(0x\w+))?(?:#(\d+))?", re.DOTALL)


def varint(value):
    value &= 2**64 - 1
    data = bytearray()
    while value > 0x7f:
        data.append(value & 0x7f | 0x80)
        value >>= 7
    return bytes(data) + bytes([value])


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value


def message(*values):
    """Fields 1, 2 and so on. A list is a repeated field."""
    return b"".join(field(number, item) for number, value in enumerate(values, 1)
                    for item in (value if isinstance(value, list) else [value]) if item != 0)


class Encoder:
    """With an `id_step` above 1 the ids have gaps, as other tools' may."""

    def __init__(self, types=CPU_TYPES, id_step=1, load_address=0):
        self.types, self.id_step, self.load_address = types, id_step, load_address
        self.strings = {"": 0}
        self.tables = collections.defaultdict(dict)
        self.frames = {}
        self.samples = []

    def string(self, text):
        return self.strings.setdefault(text, len(self.strings))

    def id_of(self, number, *values):
        table = self.tables[number]
        return table.setdefault(message(0, *values), (len(table) + 1) * self.id_step)

    def file_of(self, name):
        return "src/code.c"

    def location(self, frame):
        module, names, address, line = FRAME.fullmatch(frame).groups()
        lines = [message(self.id_of(5, self.string(name), 0, self.string(self.file_of(name))),
                         int(line or 0)) for name in reversed(names.split(">")) if name]
        if names.startswith("["):
            return self.id_of(4, 0, 0, lines)
        module = module or "app"
        path = module if module.startswith("[") else f"/opt/{module}"
        mapping = self.id_of(3, self.load_address, self.load_address + 2**24, 0, self.string(path),
                             self.string(module.encode().hex()), 1)
        return self.id_of(4, mapping, self.load_address + int(address or "0x1000", 16), lines)

    def add(self, stack, count, **labels):
        ids = [self.frames.get(frame) or self.frames.setdefault(frame, self.location(frame))
               for frame in reversed(stack.split(";") if isinstance(stack, str) else stack)]
        values = count if isinstance(count, list) else [
            count * PERIOD if unit == "nanoseconds" else count for _, unit in self.types]
        self.samples.append(message(
            b"".join(map(varint, ids)), b"".join(map(varint, values)),
            [message(self.string(key), self.string(value)) if isinstance(value, str) else
             message(self.string(key), 0, value, self.string(key))
             for key, value in labels.items()]))
        return self

    def encode(self, start=0, seconds=10):
        """`start` is in seconds after START."""
        types = [message(self.string(name), self.string(unit)) for name, unit in self.types]
        records = [[field(1, key) + record for record, key in self.tables[number].items()]
                   for number in (3, 4, 5)]
        strings = [text.encode(errors="surrogateescape") for text in self.strings]
        return message(types, self.samples, *records, strings, 0, 0, (START + start) * SECOND,
                       seconds * SECOND, types[:2][-1], PERIOD)

    def write(self, path, start=0, seconds=10):
        path.write_bytes(gzip.compress(self.encode(start, seconds), 6))
        return path


def profile(counts, process="app", **options):
    encoder = Encoder(**options)
    for stack, count in counts.items():
        encoder.add(stack, count, process=process)
    return encoder


def window_path(folder, start):
    folder.mkdir(exist_ok=True)
    time = datetime.datetime.fromtimestamp(START + start, datetime.timezone.utc)
    return folder / f"cpu-{time:%Y%m%dT%H%M%S}.000Z.pb.gz"


def write_window(folder, start, encoder):
    return encoder.write(window_path(folder, start), start)
