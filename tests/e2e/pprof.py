"""A decoder of pprof files that shares nothing with the product's encoder."""

import collections
import dataclasses
import gzip
import pathlib

Mapping = collections.namedtuple("Mapping", "start limit offset file build_id")
# An inlined call gives several frames with one address. `mapping` may be None.
Frame = collections.namedtuple("Frame", "name address mapping file line")
# `frames` runs from the root to the leaf; `values` and `labels` are keyed by name.
Sample = collections.namedtuple("Sample", "frames values labels")


def read_varint(data, position):
    value = shift = 0
    while True:
        byte = data[position]
        position += 1
        value |= (byte & 0x7f) << shift
        shift += 7
        if byte < 0x80:
            return value, position


class Message:
    """The fields of a protocol buffer, by number."""

    def __init__(self, data):
        self.fields = collections.defaultdict(list)
        position = 0
        while position < len(data):
            key, position = read_varint(data, position)
            if key & 7 == 1:
                value = int.from_bytes(data[position:position + 8], "little")
                position += 8
            else:
                value, position = read_varint(data, position)
            if key & 7 == 2:
                value, position = data[position:position + value], position + value
            elif key & 7 > 2:
                raise ValueError(f"no field of wire type {key & 7} is expected")
            self.fields[key >> 3].append(value)
        if position != len(data):
            raise ValueError("the message is cut short")

    def __getitem__(self, number):
        return self.fields[number][-1] if self.fields[number] else 0

    def messages(self, number):
        return [Message(data) for data in self.fields[number]]

    def integers(self, number):
        """A repeated field, packed or not."""
        for value in self.fields[number]:
            if isinstance(value, int):
                yield value
                continue
            position = 0
            while position < len(value):
                integer, position = read_varint(value, position)
                yield integer


@dataclasses.dataclass
class Profile:
    types: list  # of (name, unit)
    samples: list
    mappings: list
    comments: list
    time: int  # nanoseconds, as are the next two
    duration: int
    period: int

    def total(self, name="samples"):
        return sum(sample.values[name] for sample in self.samples)


def decode_locations(top, strings, mappings):
    """The frames of each location, outermost first."""
    functions = {function[1]: function for function in top.messages(5)}
    locations = {}
    for location in top.messages(4):
        where = location[3], mappings[location[2]] if location[2] else None
        locations[location[1]] = [
            Frame(strings[functions[line[1]][2]], *where, strings[functions[line[1]][4]], line[2])
            for line in reversed(location.messages(4))] or [Frame("", *where, "", 0)]
    return locations


def decode(compressed):
    top = Message(gzip.decompress(compressed))
    strings = [data.decode() for data in top.fields[6]]
    if strings[0]:
        raise ValueError("the first string must be empty")
    types = [(strings[kind[1]], strings[kind[2]]) for kind in top.messages(1)]
    mappings = {m[1]: Mapping(m[2], m[3], m[4], strings[m[5]], strings[m[6]])
                for m in top.messages(3)}
    locations = decode_locations(top, strings, mappings)
    samples = [
        Sample([frame for key in reversed(list(sample.integers(1))) for frame in locations[key]],
               dict(zip((name for name, _ in types), sample.integers(2), strict=True)),
               {strings[label[1]]: strings[label[2]] or label[3] for label in sample.messages(3)})
        for sample in top.messages(2)]
    return Profile(types, samples, list(mappings.values()),
                   [strings[index] for index in top.integers(13)], top[9], top[10], top[12])


def read(path):
    return decode(pathlib.Path(path).read_bytes())
