"""The workloads that profilers are compared on. Each starts in a group, and names its programs."""

import contextlib
import os
import pathlib
import shutil
import threading

from harness import Process, output_of, program, wait_until
from test_real_programs import CPLUSPLUS

FILTERS = [["gzip", "-1"], ["bzip2", "-1"], ["xz", "-0"], ["zstd"], ["sha256sum"], ["base64"],
           ["openssl", "dgst"], ["perl", "-ne", "$n += split"], ["sed", "s/[0-9]*7/x/"],
           ["grep", "-E", "(12|34)+5"], ["awk", "{ n += $1 }"], ["wc", "-w"], ["tr", "1-5", "a-e"],
           ["cut", "-c2-"], ["od"]]


def located(name):
    return pathlib.Path(shutil.which(name)).resolve()


@contextlib.contextmanager
def hot_loop(group, folder):
    """On every CPU, a loop under 64 distinct functions."""
    tower = program("tower.c", "-fno-omit-frame-pointer")
    group.start(tower).wait_for("ready")
    yield [tower]


@contextlib.contextmanager
def redis(group, folder):
    """Debian's redis-server and its benchmark, which is profiled too."""
    socket = folder / "redis.socket"
    socket.unlink(missing_ok=True)
    group.start("redis-server", "--port", 0, "--unixsocket", socket, "--save", "")
    wait_until(socket.exists, "redis to listen")
    group.start("redis-benchmark", "-s", socket, "-q", "-l", "-n", 50000, "-P", 8, "-r", 50000,
                "-t", "set,get,incr,sadd,zadd,mset")
    yield [located("redis-server"), located("redis-benchmark")]


@contextlib.contextmanager
def build(group, folder):
    """On every CPU, g++ compiles one file again and again."""
    (folder / "count.cc").write_text(CPLUSPLUS)
    for _ in range(os.cpu_count()):
        group.start("sh", "-c", "while g++ -O1 -pipe -c -o /dev/null count.cc; do :; done",
                    cwd=folder)
    compiler = pathlib.Path(output_of("g++", "-print-prog-name=cc1plus").strip())
    yield [compiler, *map(located, ("g++", "as", "sh"))]


@contextlib.contextmanager
def idle_crowd(group, folder, processes=300, copies=4):
    """Filters from 60 distinct files, each given a little text in turn: a tenth of a CPU or so."""
    commands = []
    for number in range(copies):
        for name, *arguments in FILTERS:
            path = folder / f"{name}.{number}"
            if not path.exists():
                shutil.copy(located(name), path)
            commands.append([path, *arguments])
    crowd = [group.start("sh", "-c", 'exec "$@" > /dev/null', "sh", *commands[n % len(commands)])
             for n in range(processes)]
    text = "".join(f"{n * 7919} {n}\n" for n in range(4000)).encode()
    done = threading.Event()

    def feed(turn=0):
        while not done.wait(0.008):
            member: Process = crowd[turn % len(crowd)]
            os.write(member.stdin.fileno(), text)
            turn += 1
    feeder = threading.Thread(target=feed)
    feeder.start()
    try:
        yield [located("sh"), *(command[0] for command in commands)]
    finally:
        done.set()
        feeder.join()


LOADS = {"hot loop": hot_loop, "redis": redis, "build": build, "300 idle": idle_crowd}
