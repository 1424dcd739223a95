"""First inputs for chains_fuzz.c: the memory of an interpreter that runs one function."""

import struct
import subprocess

START = 0x10000
THREAD = START + 1024  # on x86-64
PYTHON_3_13, PHP_8_2, RUBY_3_4 = 5, 12, 19  # rows of layouts.h


def memory(layout, objects):
    """`objects` has, for each offset, its fields by offset: words, or bytes."""
    image = bytearray(2048)
    for start, fields in objects.items():
        for offset, value in fields.items():
            data = value if isinstance(value, bytes) else struct.pack("<Q", value)
            image[start + offset:start + offset + len(data)] = data
    return bytes([layout]) + image


def python(layout):
    state, frame, entry, code, kind, name, lines = 8, 200, 280, 360, 600, 800, 860
    return memory(layout, {
        0: {0: START + state}, state: {72: START + frame, 152: THREAD},
        frame: {0: START + code, 8: START + entry, 56: START + code + 202}, entry: {70: b"\3"},
        code: {8: START + kind, 16: 8, 68: b"\7", 112: START + name, 128: START + name,
               136: START + lines},
        kind: {32: 200, 168: 3 << 27}, name: {8: START + kind, 16: 4, 32: 0x64, 40: b"work"},
        lines: {8: START + kind, 16: 8, 32: b"\x80\0\xd8\4\5\xe9\2\xf8"}})


def php():
    frame, function, name, opcodes = 8, 80, 280, 320
    return memory(PHP_8_2, {
        0: {0: START + frame}, frame: {0: START + opcodes, 24: START + function, 40: 1 << 17},
        function: {0: 2, 8: START + name, 80: 1, 88: START + opcodes, 152: START + name, 160: 3},
        name: {4: b"\6", 16: 4, 24: b"work"}, opcodes: {24: 4}})


def ruby():
    context, frame, flags, iseq, body, name, lines, index = 8, 40, 96, 104, 128, 288, 328, 360
    return memory(RUBY_3_4, {
        0: {0: START + context}, context: {0: START + frame, 8: 7, 16: START + frame},
        frame: {0: 16, 16: START + iseq, 32: START + flags}, flags: {0: 0x11110021},
        iseq: {0: 0x701a, 16: START + body},
        body: {0: b"\1", 4: b"\x60", 64: START + name, 80: START + name, 112: START + lines, 128: 2,
               136: START + index},
        name: {0: 5, 16: 4, 24: b"work"}, lines: {0: 3, 12: 4}, index: {0: 0x101, 64: 5}})


def description(layout):
    pieces = b"w\xf6rk", b"", b"a.py", b"\2\1\4\x80\6\xff", b""
    return struct.pack("<QQI5H5BBI", 0, 0, 3, *map(len, pieces), 1, 0, 1, 0, 0, layout,
                       sum(map(len, pieces))) + b"".join(pieces)


def library():
    source = ('const char ruby_version[] = "3.4.1", suffix[] = ".cpython-313-x";'
              "static __attribute__((noinline)) int run(int n) { return n * n; }"
              "int rb_iseq_eval(int n) { return run(n + 1); }")
    subprocess.run(["gcc", "-xc", "-O2", "-s", "-shared", "-nostdlib", "-Wl,-z,noseparate-code",
                    "-o", "interpreter.so", "-"], input=source, text=True, check=True)
    with open("interpreter.so", "rb") as file:
        return file.read()


def chains():
    return {"python": python(PYTHON_3_13), "guess": python(0), "php": php(), "ruby": ruby(),
            "lnotab": description(1), "linetable": description(2), "library": library()}
