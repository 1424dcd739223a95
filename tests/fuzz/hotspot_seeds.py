"""Small JVMs, laid out as hotspot_fuzz.c expects."""

import struct

START = 0x10000
METHOD, FIXED, POOL, CLASS, SYMBOLS = 0x100, 0x140, 0x200, 0x280, 0x300
STACK, BLOCK, STUB, INTERPRETER, CALL_STUB = 0x400, 0x800, 0xc00, 0xe00, 0xf80
BLOB, CODE = BLOCK + 16, BLOCK + 0x180


class Memory(bytearray):
    def put(self, offset, form, *values):
        struct.pack_into(f"<{form}", self, offset, *values)

    def point(self, offset, *targets):
        self.put(offset, f"{len(targets)}Q", *(START + target for target in targets))


def add_method(memory):
    memory.point(METHOD + 8, FIXED)
    memory.point(FIXED + 8, POOL)
    memory.put(FIXED + 28, "H2xHH", 1, 8, 1)
    memory.put(FIXED + 56, "6B", 0xff, 0, 20, 0x11, 0x1a, 0)
    memory.point(POOL + 24, CLASS)
    memory.put(POOL + 54, "H4xI", 2, 3)
    memory.point(POOL + 80, SYMBOLS + 0x40, SYMBOLS + 0x80)
    memory.point(CLASS + 24, SYMBOLS)
    for i, text in enumerate([b"a/B$$Lambda$1+0x10", b"f\xed\xa1\x82\xed\xbe\xb7", b"B.java"]):
        memory.put(SYMBOLS + 0x40 * i + 4, f"H{len(text)}s", len(text), text)


def add_blobs(memory):
    memory.put(0x40, "10B", *range(8), 0, 1)
    memory.put(BLOCK + 8, "B", 1)
    memory.put(BLOB + 12, "5I", 0x3f0, 352, 12, 0, 4)
    memory.point(BLOB + 32, CODE)
    memory.point(BLOB + 112, METHOD, BLOB + 0x280)
    memory.put(BLOB + 252, "6I", 0x200, 0, 0x240, 0, 0x250, 0x270)
    memory.put(CODE, "24s", bytes.fromhex("89842400c0feff554883ec10e8000000004883c4105dc3"))
    memory.point(BLOB + 0x240, METHOD)
    memory.put(BLOB + 0x250, "i12xii", -1, 17, 4)
    memory.put(BLOB + 0x280, "7B", 0xff, 0, 1, 3, 1, 1, 2)
    memory.put(STUB + 8, "B19xII", 1, 0xf0, 104)
    memory.point(STUB + 112, SYMBOLS + 0xc0)
    memory.put(SYMBOLS + 0xc0, "12s", b"StubRoutines")


def running_at(pc, sp=STACK):
    """A compiled frame, an interpreted one, and the call stub's."""
    memory = Memory(0x1000)
    add_method(memory)
    add_blobs(memory)
    memory.point(16, pc, sp, STACK + 0x80, METHOD)
    memory.point(STACK - 8, CODE + 17)
    memory.point(STACK + 16, STACK + 0x80, INTERPRETER + 0x80)
    memory.point(STACK + 0x40, FIXED + 50)
    memory.point(STACK + 0x68, METHOD)
    memory.point(STACK + 0x78, STACK + 0x90, STACK + 0xc0, CALL_STUB)
    return memory


def tables():
    """One field, one type and one constant."""
    memory = Memory(0x400)
    memory.put(48, "15Q", START + 0x100, 48, 0, 8, 24, 32, 40, START + 0x180, 16, 0, 8,
               START + 0x180, 16, 0, 8)
    memory.point(0x100, 0x200, 0x240)
    memory.put(0x118, "Q", 1)
    memory.point(0x128, 0x280)
    memory.point(0x180, 0x200)
    memory.put(0x200, "64s64sI", b"Abstract_VM_Version", b"_vm_major_version", 17)
    return memory


def seeds():
    return {"body": running_at(CODE + 12), "prologue": running_at(CODE + 8),
            "epilogue": running_at(CODE + 21), "stub": running_at(STUB + 0x90, STACK - 8),
            "interpreter": running_at(INTERPRETER + 0x80, STACK + 0x30),
            "entry": running_at(INTERPRETER + 4, STACK - 8), "tables": tables()}
