"""The machines that guests emulate, and how to build programs for each."""

import functools
import pathlib
import re

from harness import BUILD, GO, PROGRAMS, built, output_of, program, run
from kernels import architecture_of
from stacks import SIGNAL, THREAD, chain, libc


class X86:
    qemu = ["qemu-system-x86_64", "-M", "q35", "-cpu", "max"]
    console = "ttyS0"
    root = pathlib.Path("/")  # of its libraries
    build = BUILD
    pilotlight = build / "pilotlight"
    compiler = "gcc"
    flags = []
    assembly = "assembly.S"
    go_settings = []
    signal = SIGNAL  # the frame to which a handler returns
    thread = THREAD

    @classmethod
    def program(cls, source, *flags, name=None):
        return program(source, *cls.flags, *flags, name=name, compiler=cls.compiler)

    @classmethod
    def frames(cls, *flags, name=None):
        return cls.program("frames.c", cls.assembly, *flags, name=name)

    @classmethod
    def go(cls, name, *flags, files):
        sources = [PROGRAMS / "go" / file for file in files]
        return built(name, sources, lambda path: ["env", *cls.go_settings, GO, "build", "-o", path,
                                                  *flags, *sources])

    @staticmethod
    def libraries_of(path):
        return re.findall(r"(/\S+) \(0x", run("ldd", path).stdout)


class Arm64(X86):
    # The architected algorithm for signing pointers would take three times as long to emulate.
    qemu = ["qemu-system-aarch64", "-M", "virt", "-cpu", "max,pauth-impdef=on"]
    console = "ttyAMA0"
    build = BUILD / "arm64"
    root = build / ".sysroot"
    pilotlight = build / "pilotlight"
    compiler = "aarch64-linux-gnu-gcc"
    flags = ["-mbranch-protection=pac-ret"]
    assembly = "assembly_arm64.S"
    go_settings = ["GOARCH=arm64", "CGO_ENABLED=1", f"CC={compiler}"]
    signal = re.compile("__kernel_rt_sigreturn")
    thread = chain(libc("thread_start"), libc("start_thread"))

    @classmethod
    @functools.cache
    def libraries_of(cls, path):
        headers = output_of("readelf", "--wide", "--segments", "--dynamic", path)
        found = set(re.findall(r"interpreter: (\S+)\]", headers))
        for name in re.findall(r"Shared library: \[(\S+)\]", headers):
            library = f"lib/aarch64-linux-gnu/{name}"
            if (cls.root / library).exists():  # a test brings its own libraries as programs
                found |= {f"/{library}", *cls.libraries_of(cls.root / library)}
        return found


def machine_of(kernel):
    return Arm64 if architecture_of(kernel) == "arm64" else X86
