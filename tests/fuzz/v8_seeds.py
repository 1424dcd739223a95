"""Seeds for v8_fuzz.c: a small heap of V8 11.3, and a stack with a frame of each kind."""

import struct

BASE = 0x10000
SHARED, SCOPE, SCRIPT, CODE, BYTECODE, DEBUG_INFO, STREAM, REGEXP, OTHER = range(200, 209)
BASELINE, OPTIMISED = 11, 13
BYTECODE_START = 54
RELEASE = bytes([11, 3, 20, 32, 16, 48, 56, 32, 2, 6, 14, 0, 0, 0, 0, 0])
CONSTANTS = [8, SHARED, SCOPE, SCRIPT, CODE, BYTECODE, DEBUG_INFO, BASELINE, 24, BYTECODE_START,
             CODE, STREAM, 0, 16, REGEXP, 0, 32, 0]
# A frame that is built and left, and a return address that is moved.
BUILTINS = bytes.fromhex("554889e5e800000000488be55dc21000" "5b505374f9ffe1")


def small(number):
    return number << 32


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


class Heap:
    def __init__(self):
        self.bytes = bytearray(BUILTINS.ljust(64, b"\xcc"))
        self.map_of_maps = self.words(BASE + len(self.bytes) + 1, 0)

    def words(self, *words, rest=b""):
        """Gives a tagged pointer to them."""
        start = len(self.bytes)
        self.bytes += struct.pack(f"<{len(words)}Q", *words) + rest + bytes(-len(rest) % 8)
        return BASE + start + 1

    def new(self, kind, *words, rest=b""):
        return self.words(self.words(self.map_of_maps, small(kind)), *words, rest=rest)

    def string(self, text):
        return self.new(0, small(len(text)), rest=text.encode("utf-16-le"))

    def array(self, *words, rest=b""):
        return self.new(OTHER, small(len(words) or len(rest)), *words, rest=rest)

    def code(self, kind, data, positions):
        """Gives the address of its instructions."""
        exits = struct.pack("<BBiBBi", 14 << 2 | 3, 24, 3, 15 << 2 | 3, 0, 0)[::-1]
        safepoints = struct.pack("<4I4B", 1, 1 | 1 << 4 | 1 << 7, 0, 0, 9, 1, 25, 0)
        code = self.new(CODE, self.array(rest=exits), data, positions, 0, 0, kind, 32)
        its_map = self.words(self.map_of_maps, small(STREAM))
        self.bytes += bytes((16 - len(self.bytes)) % 32)
        return self.words(its_map, code, rest=b"\x90" * 32 + safepoints) - 1 + 16


def seeds():
    heap = Heap()
    joined = heap.new(1, small(7), heap.new(8, small(4), rest=b"app/"), heap.string("a.j"))
    source = heap.new(3, small(9), heap.string("..a\nb\r\nc\u2028d."), small(2))
    script = heap.new(SCRIPT, source, joined, 0, 0, 0, 0, 0, small(7))
    positions = heap.array(rest=varint(2) + varint(2 * 6))
    bytecode = heap.new(BYTECODE, small(8), 0, 0, positions, 0, 0, rest=bytes(range(8)))
    scope = heap.new(SCOPE, small(1 << 12 | 1 << 14), 0, 0, heap.string(""), 0,
                     heap.new(5, small(4), heap.string("größ")), small(2), small(8))
    shared = heap.new(SHARED, bytecode, scope, 0, script, 0, small(1))
    closure = heap.new(OTHER, 0, 0, shared)
    calls = heap.array(rest=struct.pack("<Qii", 4, 0, 0))
    data = heap.array(0, 0, heap.array(shared | 2), 0, 0, 0, shared, calls, small(24))
    optimised = heap.code(OPTIMISED, data, heap.array(rest=varint(2) + varint(2 * (1 << 31 | 8))))
    maglev = heap.code(BASELINE + 1, data, heap.array())
    baseline = heap.code(BASELINE, bytecode, heap.array(rest=bytes([2, 2, 2, 20])))
    regexp = heap.new(REGEXP, 0, 0, 0, heap.string("a|b"))

    first = BASE + len(heap.bytes) + 40
    for kind, caller in (closure, baseline + 9), (closure, BASE + 9), (closure, optimised + 9), \
            (closure, maglev + 9), (closure, optimised + 24), (54, BASE + 9), (2, 0):
        next_frame = BASE + len(heap.bytes) + 80 + 40
        heap.words(small(BYTECODE_START + 1), bytecode, 0, closure, kind, next_frame, caller, 0, 0,
                   regexp)
    layout = RELEASE + struct.pack(f"<{len(CONSTANTS)}H4x3Q", *CONSTANTS, 0x70, 0, 48)
    return {"frames": layout + struct.pack("<2Q", first, optimised + 4) + heap.bytes}
