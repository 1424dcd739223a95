"""stalling_fs.py MOUNT FILE PROCESS [OWNER]: a FUSE file system whose every name is FILE.

It stops itself, with SIGSTOP, at the first request from a process of that name. Run it in a mount
namespace of its own. With an OWNER, only that user id is let in.
"""

import contextlib
import ctypes
import errno
import os
import pathlib
import signal
import struct
import sys
import zlib

LOOKUP, GETATTR, OPEN, READ, RELEASE, FLUSH, INIT = 1, 3, 14, 15, 18, 25, 26
UNANSWERED = 2, 36, 42  # FORGET, INTERRUPT and BATCH_FORGET
HEADER = struct.Struct("<IIQQIIII")
DIRECT_IO, KEEP_CACHE = 1, 2
ROOT = 1


def name_of(pid):
    with contextlib.suppress(OSError):
        return pathlib.Path(f"/proc/{pid}/comm").read_text().strip()
    return ""


def attributes(node, size):
    mode = 0o40755 if node == ROOT else 0o100755
    return struct.pack("<6Q10I", node, size, 0, 0, 0, 0, 0, 0, 0, mode, 1, 0, 0, 0, 4096, 0)


def answer(operation, node, body, process, content):
    if operation == INIT:
        return struct.pack("<4I2H2I", 7, 26, 65536, 0, 8, 8, 65536, 1).ljust(64, b"\0")
    if operation == LOOKUP:
        node = ROOT + 1 + zlib.crc32(body)
        return struct.pack("<4Q2I", node, 0, 0, 0, 0, 0) + attributes(node, len(content))
    if operation == GETATTR:
        return bytes(16) + attributes(node, len(content))
    if operation == OPEN:  # the profiler's reads must come here, and not to the page cache
        return struct.pack("<Q2I", 0, KEEP_CACHE | DIRECT_IO * process.startswith("pl-"), 0)
    if operation == READ:
        _, offset, size = struct.unpack_from("<2QI", body)
        return content[offset:offset + size]
    return b"" if operation in (RELEASE, FLUSH) else None


def main(mount, file, stop_for, owner=None):
    content = pathlib.Path(file).read_bytes()
    device = os.open("/dev/fuse", os.O_RDWR)
    options = f"fd={device},rootmode=40000,user_id={owner or 0},group_id={owner or 0}"
    options += "" if owner else ",allow_other"
    if ctypes.CDLL(None).mount(b"stalling", mount.encode(), b"fuse", 0, options.encode()):
        sys.exit("cannot mount")
    print("mounted", flush=True)
    while request := os.read(device, 1 << 20):
        _, operation, serial, node, _, _, pid, _ = HEADER.unpack_from(request)
        process = name_of(pid)
        if process == stop_for:
            print("stopping", flush=True)
            os.kill(os.getpid(), signal.SIGSTOP)
        if operation not in UNANSWERED:
            reply = answer(operation, node, request[HEADER.size:], process, content)
            error, reply = (-errno.ENOSYS, b"") if reply is None else (0, reply)
            with contextlib.suppress(FileNotFoundError):  # its process has been killed
                os.write(device, struct.pack("<IiQ", 16 + len(reply), error, serial) + reply)


if __name__ == "__main__":
    main(*sys.argv[1:])
