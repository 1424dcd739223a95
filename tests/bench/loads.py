"""The workloads that profilers are compared on. Each starts in a group, and names its programs."""

import contextlib
import os
import pathlib
import shutil
import sys
import threading

from harness import PROGRAMS, Process, built, output_of, program, wait_until
from test_real_programs import CPLUSPLUS
from workloads import frames

HOUR = 3600 * 1000  # milliseconds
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


@contextlib.contextmanager
def fork_storm(group, folder):
    """180 times a second, a program that does nothing."""
    churner = program("churner.c")
    group.start(churner, "storm", 180, located("true")).wait_for("ready")
    yield [churner, located("true")]


@contextlib.contextmanager
def jit(group, folder):
    """A busy loop that makes one of its pages executable a thousand times a second."""
    churner = program("churner.c")
    group.start(churner, "jit", 1000).wait_for("ready")
    yield [churner]


@contextlib.contextmanager
def deep_stacks(group, folder):
    """900 frames that are never the same twice, frames of 70 KB, and nested signal handlers."""
    maze = program("maze.c")
    group.start(maze)
    for shape in "frame_of_70k", "in_nested_handler":
        group.start(frames(), shape, HOUR)
    yield [maze, frames()]


@contextlib.contextmanager
def python_service(group, folder):
    group.start(sys.executable, PROGRAMS / "scripts/service.py").wait_for("ready")
    yield [located(sys.executable)]


@contextlib.contextmanager
def jvm(group, folder):
    """With no options."""
    classes = built("classes", [PROGRAMS / "Hot.java"],
                    lambda path: ["javac", "-d", path, "Hot.java"])
    group.start("java", "-cp", classes, "Hot", HOUR)
    yield [located("java"), located("java").parent.parent / "lib/server/libjvm.so"]


@contextlib.contextmanager
def three_runtimes(group, folder):
    group.start("node", "-e", "const f = n => n < 2 ? n : f(n - 1) + f(n - 2); for (;;) f(25)")
    with python_service(group, folder) as python, jvm(group, folder) as java:
        yield [located("node"), *python, *java]


@contextlib.contextmanager
def containers(group, folder, count=30):
    """Each has its own mounts, with an overlay on /usr, and is busy for a moment each second."""
    jobs = [["python3", "-c", "import time\nwhile True: sum(range(500000)); time.sleep(1)"],
            ["perl", "-e", "while (1) { $n += $_ for 1 .. 200000; sleep 1 }"],
            ["node", "-e", "setInterval(() => JSON.stringify(Array(1e5).fill({})), 1000)"],
            ["sh", "-c", "while sleep 1; do seq 20000 | sort -r | gzip > /dev/null; done"],
            ["ruby", "-e", "loop { 100000.times.sum { |n| n * n }; sleep 1 }"]]
    (folder / "empty").mkdir(exist_ok=True)
    script = 'mount -t overlay -o "lowerdir=$0:/usr" overlay /usr && exec "$@"'
    for number in range(count):
        group.start("unshare", "--mount", "sh", "-c", script, folder / "empty",
                    *jobs[number % len(jobs)])
    yield [*map(located, ("python3", "perl", "node", "sh", "ruby", "seq", "sort", "gzip"))]


LOADS = {"hot loop": hot_loop, "redis": redis, "build": build, "300 idle": idle_crowd,
         "deep stacks": deep_stacks, "fork storm": fork_storm, "JIT": jit,
         "Python": python_service, "JVM": jvm, "three runtimes": three_runtimes,
         "30 containers": containers}
