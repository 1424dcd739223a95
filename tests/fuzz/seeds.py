"""Makes the first inputs of each fuzz target, from our own sources.

Usage: seeds.py FOLDER TARGET...

They are as small as can be, so that a random change is likely to hit something that is parsed.
"""

import gzip
import itertools
import os
import pathlib
import shutil
import struct
import subprocess
import sys

import chain_seeds
import hotspot_seeds
import v8_seeds
import synthetic
from harness import ROOT, output_of

UNWIND = ROOT / "tests/unit/binary/unwind/fixtures"
SYMBOL = ROOT / "tests/unit/binary/symbol"
PACKED = ["-Wl,-z,noseparate-code,-z,norelro,-z,max-page-size=16,-z,common-page-size=16"]
FROM_MEMORY = 0x40  # as in bpf/table.h
SEEDS = ROOT / "tests/fuzz/seeds"
FOR_ARM64 = ("clang", "--target=aarch64-linux-gnu", "-nostdlib", "-fuse-ld=lld", "-s")
LAYOUT = struct.pack("<II64s3Q360x", 4, 1, b"\xab\xcd\xef\x01", 0x1000, 0x1000, 0x1000)


def linked(*options, source=None, compiler=("gcc",)):
    output_of(*compiler, *PACKED, "-o", "linked", *options,
              *(["-x", "assembler", "-"] if source else []), input=source or "")
    return pathlib.Path("linked").read_bytes()


def copied(data, *options):
    pathlib.Path("copied").write_bytes(data)
    output_of("llvm-objcopy", *options, "copied")
    return pathlib.Path("copied").read_bytes()


def cfi():
    rules = (UNWIND / "rules.s").read_text().replace("70000", "300")
    debug_frame = (UNWIND / "debug_frame.s").read_text() + rules
    program = linked("-O2", "-s", "-D_GNU_SOURCE", ROOT / "tests/programs/named.c")
    return {
        "rules.lld": linked("-nostdlib", "-pie", "-fuse-ld=lld", source=rules),
        "no_header": linked("-nostdlib", "-static", "-s", "-Wl,--no-eh-frame-hdr", source=rules),
        "debug_frame": linked("-nostdlib", "-static", source=debug_frame),
        "broken": linked("-nostdlib", "-shared", "-fuse-ld=lld", UNWIND / "broken.s"),
        "program": program,
        "sectionless": copied(program, "--strip-sections"),
    }


def cfi_arm64():
    rules = ROOT / "tests/programs/assembly_arm64.S"
    return {"rules": linked("-static", "-e", "cfa_on_stack", rules, compiler=FOR_ARM64),
            "stubs": linked("-shared", "-Wl,-soname,linux-vdso.so.1,-z,lazy",
                            SEEDS / "stubs_arm64.s", compiler=FOR_ARM64)}


def text_of(data):
    return copied(data, "--output-target=binary", "--only-section=.text")


def derive():
    assembly = (UNWIND / "no_cfi.s").read_text().replace("10000", "2")
    return {"assembly": text_of(linked("-nostdlib", "-shared", source=assembly)),
            "compiled": text_of(cfi()["program"])}


def derive_arm64():
    return {name: text_of(data) for name, data in cfi_arm64().items()}


def gopclntab(compiler=("gcc", "-nostdlib", "-fuse-ld=lld", "-s")):
    return {"old": linked("-static", "-DMODERN=0", SEEDS / "gopher.S", compiler=compiler),
            "relocated": linked("-pie", "-DMODERN=1", SEEDS / "gopher.S", compiler=compiler)}


def gopclntab_arm64():
    return gopclntab(FOR_ARM64)


def split(*source):
    """A program that is its own .dwo."""
    output_of("clang", "-O2", "-fPIC", "-g", "-gsplit-dwarf", "-c", "-o", "split.o",
              SYMBOL / "fixture.c")
    program = linked(*(word for word in source if word != SYMBOL / "fixture.c"), "split.o")
    names = [f".debug_{name}.dwo" for name in ("info", "abbrev", "str", "str_offsets")]
    output_of("llvm-objcopy", *(f"--dump-section={name}={name}" for name in names), "split.dwo")
    return copied(program, *(f"--add-section={name}={name}" for name in names))


def symbols():
    source = ["-O2", "-shared", "-fPIC", "-nostdlib", "-Wl,--build-id", SYMBOL / "fixture.c",
              f"-Wl,--version-script={SYMBOL}/fixture.map"]
    plain = linked(*source)
    pathlib.Path("mini").write_bytes(copied(plain, "--only-keep-debug"))
    output_of("xz", "-0", "--force", "--check=none", "mini")
    return {
        "plain": plain,
        "dwarf": linked(*source, "-g"),
        "compressed": linked(*source, "-gdwarf-4", "-gz"),
        "zstd": linked(*source, "-g", "-Wl,--compress-debug-sections=zstd"),
        "split": split(*source),
        "sysv": linked(*source, "-s", "-Wl,--hash-style=sysv,-z,ibtplt"),
        "sectionless": copied(plain, "--strip-sections"),
        "mini": copied(plain, "--strip-all", "--add-section=.gnu_debugdata=mini.xz",
                       "--add-gnu-debuglink=mini.xz"),
        "mangled": copied(plain, "--redefine-sym=unsized=_ZN3app5StackIiE4pushEOi.cold",
                          "--redefine-sym=sized=_ZN4core3fmt5write17h0123456789abcdefE",
                          "--redefine-sym=private_function=_RNvCs1234_5crate4main"),
    }


def table(sp=7, bx=3, cfa=17):
    """Code in 0..0x100 has a frame of 16 bytes; then a root, a signal's return, and a gap."""
    rule = struct.Struct("<6Bh4i")
    saved = FROM_MEMORY | cfa
    rules = [bytes(rule.size), rule.pack(1, sp, 0, saved, saved, bx, 0, 16, -8, -16, 0),
             rule.pack(7, *[0] * 10), rule.pack(6, *[0] * 10)]
    rows = [1 << 12, 2 << 12 | 0x100, 3 << 12 | 0x110, 0x120]
    return struct.pack("<4I", 0, 1, 4, 4) + b"".join(rules) + struct.pack("<6I", 0, 4, *rows)


def walker():
    def start(pc):
        return struct.pack("<18QII", *[0] * 6, 16, 0, *[0] * 8, pc, 0, 0x1ffff, 0)
    code = b"\x55\x48\x89\xe5\x90\xff\xd0\xe8\xf4\xff\xff\xff\xc3"
    memory = struct.pack("<8Q", 16, 0x20, 32, 0x187, 48, 0x18c, 64, 0x101).ljust(0x180, b"\0")
    return {f"{pc:x}": start(pc) + (memory + code).ljust(512, b"\0") + table()
            for pc in (0x10, 0x110, 0x180, 0x184, 0x100000)}


def walker_arm64():
    def start(pc):
        return struct.pack("<34QQ", *[0] * 29, 16, 0x190, 0, pc, 0, (1 << 33) - 1)
    # stp x29, x30, [sp, #-16]!; mov x29, sp; blr x0; bl .-12; ret
    code = struct.pack("<5I", 0xa9bf7bfd, 0x910003fd, 0xd63f0000, 0x97fffffd, 0xd65f03c0)
    memory = struct.pack("<8Q", 16, 0x20, 32, 0x18c, 48, 0x190, 64, 0x101).ljust(0x180, b"\0")
    return {f"{pc:x}": start(pc) + (memory + code).ljust(512, b"\0") + table(31, 19, 33)
            for pc in (0x10, 0x110, 0x180, 0x188, 0x100000)}


def kallsyms():
    return {"text": b"0000000000000000 A fixed_percpu_data\n"
                    b"ffffffff81000000 T _stext\nffffffff81000000 T _text\n"
                    b"ffffffff81000100 t __pfx_read\nffffffff81000110 W read\n"
                    b"ffffffff81e00000 T _etext\nffffffff82000000 D data\n"
                    b"ffffffffc0000000 t probe\t[module]\n"
                    b"ffffffffc0100000 t bpf_prog_0123456789abcdef_sample\t[bpf]\n"}


def jit():
    def record(kind, *words, rest=b""):
        body = struct.pack(f"<QII{len(words)}Q", 0, 1, 1, *words) + rest
        return struct.pack("<II", kind, 8 + len(body)) + body
    return {
        "map": b"1000 40 first\n0x1020 0x10 JS:*inner a.js:1\r\n2000 8 last \n1000 8 again\n",
        "dump": struct.pack("<6I2Q", 0x4a695444, 1, 40, 62, 0, 1, 0, 0)
        + record(0, 0x1000, 0x1000, 4, 1, rest=b"first\0\x90\x90\x90\xc3") + record(2, 0)
        + record(1, 0x2000, 0x1000, 0x2000, 4, 1),
    }


def pprof():
    encoder = synthetic.profile({"main;parse>next#7;libc.so.6!@0x20": 3,
                                 "[incomplete: too deep];[kernel.kallsyms]!read": 2})
    data = encoder.add("main;[jit]!run", 1, pid=7, service_name="web").encode()
    return {"plain": data, "packed": gzip.compress(data, mtime=0)}


def folded():
    return {"text": "app;main;work 12\napp;[incomplete: too deep];libc.so.6+0x1f;read_[k] 3\r\n"
                    "# note\nidle 1.5\nb;<é>;\"q\",&_[j] 2 7\n".encode()}


def perf_script():
    return {"text": b"#\nan app 5/6 [001] 1.5: 10 cpu_core/cycles/P:\n\t1f f()+0x1 (inlined)\n"
                    b"\t1f g (/a (deleted))\n  a.c:3\n\tff [unknown] ([kernel.kallsyms])\n\n"
                    b"app -1 2.5: 10 cycles:P: 20 main (/a)\napp 5 cpu-clock:\n"}


def gperftools():
    words = 0, 3, 0, 10000, 0, 2, 3, 0x1010, 0x1021, 0x9000, 1, 1, 0x2010, 0, 1, 0
    maps = b"1000-2000 r-xp 1000 00:00 12 /a\n2000-3000 r-xp 0 00:00 0 [vdso]\n"
    return {f"words-{size}": struct.pack(f"<16{size}", *words) + maps for size in "IQ"}


def perf_record(kind, body, misc=2):
    body += bytes(-len(body) % 8)
    return struct.pack("<IHH", kind, misc, 8 + len(body)) + body


def perf_records():
    """A process's life. Its samples have a call chain, three registers and a copy of the stack."""
    times = itertools.count(10**9, 4 * 10**8)

    def event(kind, body, pid=5, **options):
        trailer = struct.pack("<IIQ", pid, pid, next(times))
        return perf_record(kind, body + bytes(-len(body) % 8) + trailer, **options)

    def sample(pid, abi):
        chain = struct.pack("<QqQq2Q", 5, -128, 2**64 - 2**30, -512, 0x1010, 0x9020)
        registers = struct.pack("<4Q", abi, 0x7010, 0x7000, 0x1010) if abi else bytes(8)
        return perf_record(9, struct.pack("<QIIQQ", 0x1010, pid, pid, next(times), 10**6) + chain
                           + registers + struct.pack("<6Q", 32, 1, 2, 0x7020, 0x9020, 32))

    def deferred():
        chain = struct.pack("<QqQqQ", 4, -128, 2**64 - 2**24, -640, 9)
        return (perf_record(9, struct.pack("<QIIQQ", 0, 5, 5, next(times), 1) + chain + bytes(16))
                + event(22, struct.pack("<4Q", 9, 2, 0x1010, 0x9020)))

    def mmap(start, path):
        return event(10, struct.pack("<2I3Q2I2Q2I", 5, 5, start, 4096, 0, 8, 1, 7, 0, 5, 2) + path)

    def task(kind):
        return event(kind, struct.pack("<4IQ", 6, 5, 6, 5, next(times)), pid=6)

    return b"".join([
        event(1, struct.pack("<ii3Q", -1, 0, 2**64 - 2**31, 2**31 - 1, 2**64 - 2**31)
              + b"[kernel.kallsyms]_text\0", misc=1),
        event(3, struct.pack("<II", 5, 5) + b"app\0", misc=0x2000), mmap(0x1000, b"/app\0"),
        mmap(0x9000, b"//anon\0"), sample(5, 2), task(7), perf_record(68, b""), sample(6, 0),
        event(2, struct.pack("<2Q", 0, 3)), task(4), sample(5, 2),
        event(1, struct.pack("<ii3Q", -1, 0, 2**64 - 2**24, 4096, 0) + b"[wifi]\0", misc=1),
        deferred()])


def perf_data():
    attr = struct.pack("<II5Q32xQI", 1, 96, 0, 1000, 0x3127, 0, 1 << 18 | 1 << 10, 0x1c0, 32)
    attr = attr.ljust(96, b"\0")
    features = {2: perf_record(0, struct.pack("<i24s", -1, b"\xab" * 20) + b"/app\0"),
                6: struct.pack("<I8s", 8, b"x86_64"),
                12: struct.pack("<4I12s", 1, 0, 0, 12, b"cpu-clock"),
                29: struct.pack("<IIQQ", 1, 1, 17 * 10**17, 10**9)}
    records = perf_records()
    pipe = b"PERFILE2" + struct.pack("<Q", 16) + perf_record(64, attr + bytes(8)) + b"".join(
        perf_record(80, struct.pack("<Q", number) + body) for number, body in features.items())
    packed = subprocess.run(["zstd", "-1"], input=records, capture_output=True, check=True).stdout

    starts = itertools.accumulate(map(len, features.values()),
                                  initial=216 + len(records) + 16 * len(features))
    file = b"".join([
        b"PERFILE2", struct.pack("<6Q16xQ24x", 104, 112, 104, 112, 216, len(records),
                                 sum(1 << number for number in features)), attr, bytes(16), records,
        *(struct.pack("<2Q", start, len(body)) for start, body in zip(starts, features.values())),
        *features.values()])
    return {"file": file, "pipe": pipe + records,
            "packed": pipe + perf_record(83, struct.pack("<Q", len(packed)) + packed)}


def counts():
    parts = [struct.pack("<QII", 0x0100544e434c5089, 1, 2), struct.pack("<4Q4s", 1, 2, 3, 4, b"/a"),
             struct.pack("<9Q", 0, 0, 0, 1, 0x1104, 0x401104, 0, 9, 9), struct.pack("<3Q", 1, 5, 6),
             struct.pack("<3Q", 0, 7, 0)]
    return {"counters": b"".join(part.ljust(96, b"\0") for part in parts),
            "funcount": b"FUNCOUNT\nPROCMAPS\n401000-402000 r-xp 00001000 08:01 12 /a\n"
                        b"7000-8000 rw-p 00000000 00:00 0\nCOUNTS\n0x401100 5\n0x401108 2\n0x9 1\n"}


def config():
    text = ("[sampling]\nfrequency = 19 # Hz\nInterval: 1h30m\ntable_memory='64M'\nall\npid=1,2\n"
            "; scopes\nunit = app@*\nunit =\npod = a/b\ncontainer = ab12\nexclude-cgroup = /a\n"
            'label = "zone=a b"\nservice-rule = /a/*=b\ndemangle = full\ndebug-dir = /a\n')
    return {"plain": text.replace("@", "").encode(), "utf-16": text.encode("utf-16"),
            "url": b"debuginfod-url = http://user:secret@host.invalid/\r"}


def requests():
    """Every type of request with every kind of body, so that their numbers need not be known."""
    step = struct.pack("<3Q18QII6Q", 1, 0x400, 1, *[64] * 18, 0x1ffff, 0, 0, 128, 0, 0, 0, 0)
    bodies = {"step": step + bytes(128), "glob": b"*a*\0",
              "range": struct.pack("<2Q", 0x400, 0x500),
              "names": struct.pack("<Q64x4I2Q", 1, 0, 0, 0, 2, 0x400, 0x410)}
    return {name: b"".join(struct.pack("<iI", kind, len(body)) + body for kind in range(12))
            for name, body in bodies.items()}


def name_part(start=0x1000):
    text = b"\0name\0_Z4name\0a.c\0inlined\0"
    return struct.pack("<2Q4IQ4I12I", start, start, 4096, 0, 2, 2, len(text), 0, 1, 2, 2,
                       1, 6, 14, 7, 5, 0, 18, 0, 14, 9, 8, 1) + text


def name_head(link=b""):
    return struct.pack("<I", 4096) + LAYOUT + link


def table_value():
    return table() + bytes(8) + LAYOUT + bytes(4240)


def replies():
    def reply(body, error=0, descriptor=False):
        return struct.pack("<BBH", error, descriptor, len(body)) + body

    def names(head, parts=b""):
        return reply(struct.pack("<QII", 0, 0, len(head)) + head + parts)
    first = reply(table_value()) + reply(bytes(8))
    wanting = first + names(name_head(struct.pack("<II", 1, 0) + b"abcdef01\0\0"))
    candidate = reply(bytes(72) + b"/a.debug\0", descriptor=True)
    improved = names(name_head()) + names(name_head(), name_part())
    return {"plain": first + improved, "found": wanting + candidate + improved,
            "downloaded": wanting + reply(b"", error=2) + reply(b"", descriptor=True) + improved}


def hotspot():
    return hotspot_seeds.seeds()


def cache():
    return {"part": name_part() + name_part(0x2000), "head": name_head(), "table": table_value()}


def chains():
    return chain_seeds.chains()


def v8():
    return v8_seeds.seeds()


def main(folder, targets):
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "scratch").mkdir(parents=True)
    os.chdir(folder / "scratch")
    for target in targets:
        (folder / target).mkdir()
        for name, data in globals()[target.replace("-", "_")]().items():
            (folder / target / name).write_bytes(data)
    shutil.rmtree(folder / "scratch")


if __name__ == "__main__":
    main(pathlib.Path(sys.argv[1]).resolve(), sys.argv[2:])
