"""What the end-to-end tests share: building programs, running pilotlight, judging its output.

Every recording is checked for the sum of samples, whatever else its test asserts. Tests profile
only processes that they start: one that wants no scope runs in a pid namespace of its own.
"""

import contextlib
import datetime
import fcntl
import hashlib
import json
import os
import pathlib
import shlex
import shutil
import signal
import subprocess
import tempfile
import time
import unittest.mock

import pprof
from stacks import Stacks

ROOT = pathlib.Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("BUILD", "build")
PILOTLIGHT = BUILD / "pilotlight"
PROGRAMS = ROOT / "tests/programs"

GO = "/usr/bin/go"
FREQUENCY = 997
PATIENCE = 120  # seconds; only a hang should reach it
PID_NAMESPACE = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc"]
# An installed libc6-dbg would add inlined frames to the chains that tests know.
NO_DEBUG_FILES = ["--debug-dir", "/nonexistent"]

# No frame pointers, and one frame for each call in the source. No -g: it could add inlined frames.
CFLAGS = ["-O2", "-fomit-frame-pointer", "-fno-optimize-sibling-calls",
          "-fno-reorder-blocks-and-partition", "-D_GNU_SOURCE", "-pthread"]

# Debian's tools, whatever else is on the PATH, and no setting of the person who runs the tests.
os.environ["PATH"] = f"/usr/sbin:/usr/bin:/sbin:/bin:{BUILD}/servers/usr/bin"
os.environ.update(LC_ALL="C.UTF-8", GOCACHE=str(BUILD / "go-cache"), GOFLAGS="-buildvcs=false")
for variable in list(os.environ):
    if variable.startswith(("PILOTLIGHT_", "DEBUGINFOD_", "MAKE", "MFLAGS", "GOROOT", "SUDO_",
                            "OTEL_EXPORTER_", "OTEL_RESOURCE_", "OTEL_SERVICE_", "NOTIFY_SOCKET",
                            "WATCHDOG_", "LINES", "COLUMNS")):
        del os.environ[variable]
os.environ.update(PILOTLIGHT_CONFIG="/dev/null", CACHE_DIRECTORY=str(BUILD / "tests/cache"))


def words(*command):
    return [str(word) for word in command]


def run(*command, timeout=PATIENCE, **options):
    """Runs a command to its end, and returns its status and output."""
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    return subprocess.run(words(*command), capture_output=True, text=True, errors="replace",
                          timeout=timeout, **options)


def output_of(*command, **options):
    """The standard output of a command that must succeed."""
    result = run(*command, **options)
    if result.returncode:
        raise AssertionError(f"status {result.returncode} from {shlex.join(result.args)}\n"
                             f"{result.stdout[-2000:]}{result.stderr[-4000:]}")
    return result.stdout


def wait_until(condition, what, patience=PATIENCE):
    """Returns the first true value of condition()."""
    deadline = time.monotonic() + patience
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {patience} s in vain for {what}")
        time.sleep(0.01)
    return value


@contextlib.contextmanager
def locked(folder):
    """Makes the folder, and keeps the other jobs' calls waiting meanwhile."""
    folder.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def make(*arguments):
    """Runs the project's Makefile, in one job at a time."""
    with locked(BUILD):
        return output_of("make", "-s", f"BUILD={os.path.relpath(BUILD, ROOT)}", *arguments,
                         cwd=ROOT, timeout=10 * PATIENCE)


def built(name, sources, command):
    """The file `name`, made by command(path) unless those sources and that command made it."""
    digest = hashlib.sha256(repr(command(name)).encode())
    for source in sources:
        digest.update(source.read_bytes())
    path = BUILD / "tests/programs" / digest.hexdigest()[:12] / name
    with locked(path.parent):  # or one test could replace the program that another is running
        if not path.exists():
            with tempfile.TemporaryDirectory(dir=path.parent) as folder:
                output_of(*command(f"{folder}/{name}"), cwd=PROGRAMS)
                os.rename(f"{folder}/{name}", path)
    return path


def program(source, *flags, name=None, compiler="gcc"):
    """Compiles a file of tests/programs, once. The result's name is also that of its process."""
    flags = words(*flags)
    sources = [PROGRAMS / word for word in (source, *flags) if (PROGRAMS / word).is_file()]
    return built(name or sources[0].stem, [*sources, *sorted(PROGRAMS.glob("*.h"))],
                 lambda path: [compiler, *CFLAGS, "-o", path, source, *flags])


def library(source, *flags, name):
    return program(source, "-shared", "-fPIC", *flags, name=name)


def cgroup_root():
    """Where the unified hierarchy is mounted."""
    return pathlib.Path(output_of("findmnt", "-nft", "cgroup2", "-o", "TARGET").strip())


def check_sum(stats, total):
    """Checks that every sample is accounted for, and that the output holds `total` of them."""
    written = stats["complete"] + stats["kernel_only"] + sum(stats["incomplete"].values())
    if stats["samples"] != written + stats["filtered"] + stats["lost"]:
        raise AssertionError(f"the samples do not add up: {stats}")
    if total != written:
        raise AssertionError(f"the output holds {total} samples, not {written}: {stats}")


class Recording:
    """The three files that `record` wrote under one stem, checked against each other."""

    @staticmethod
    def options(stem):
        return ["-o", f"{stem}.pb.gz", "-o", f"{stem}.folded", "--stats", f"{stem}.json"]

    def __init__(self, stem, stdout="", stderr=""):
        self.stdout, self.stderr = stdout, stderr
        self.path = pathlib.Path(f"{stem}.pb.gz")
        self.profile = pprof.read(self.path)
        self.stacks = Stacks.parse(pathlib.Path(f"{stem}.folded").read_text())
        self.stats = json.loads(pathlib.Path(f"{stem}.json").read_text())

        check_sum(self.stats, self.profile.total())
        seen = {"complete": self.stacks.where(lambda stack: stack.complete).total,
                "kernel_only": self.stacks.where(lambda stack: stack.kernel_only).total,
                "incomplete": self.stacks.reasons()}
        counted = {key: self.stats[key] for key in seen}
        counted["incomplete"] = {why: n for why, n in counted["incomplete"].items() if n}
        if seen != counted:
            raise AssertionError(f"the stacks are {seen}, but the counters say {counted}")

    @property
    def cpu_seconds(self):
        return self.profile.total("cpu") / 1e9


class Process(subprocess.Popen):
    """A background process in a group of its own, whose output can be read while it runs."""

    def __init__(self, command, stem, **options):
        self.files = pathlib.Path(f"{stem}.stdout"), pathlib.Path(f"{stem}.stderr")
        with self.files[0].open("w") as stdout, self.files[1].open("w") as stderr:
            super().__init__(words(*command), stdin=subprocess.PIPE, stdout=stdout, stderr=stderr,
                             start_new_session=True, **options)

    @property
    def output(self):
        return self.files[0].read_text(errors="replace")

    @property
    def log(self):
        return self.files[1].read_text(errors="replace")

    def wait_for(self, text):
        """Waits until the process has printed the text, on either stream."""
        def printed():
            ended = self.poll() is not None
            if text in self.output + self.log:
                return True
            if ended:
                raise AssertionError(f"status {self.returncode} before {text!r}")
        try:
            wait_until(printed, repr(text))
        except AssertionError as error:
            raise AssertionError(f"{error}\n{self.log[-4000:]}") from None

    def proceed(self):
        """Sends the line for which a test program waits in await_test()."""
        self.stdin.write(b"\n")
        self.stdin.flush()

    def finish(self, status=0):
        if self.wait(PATIENCE) != status:
            raise AssertionError(f"status {self.returncode}, not {status}, from "
                                 f"{shlex.join(self.args)}\n{self.log[-4000:]}")

    def end(self):
        # Once the process has been reaped, its number may be someone else's.
        if self.returncode is None:
            os.killpg(self.pid, signal.SIGKILL)
        self.wait()
        with contextlib.suppress(BrokenPipeError):
            self.stdin.close()


class Recorder(Process):
    def __init__(self, options, stem, prefix=(), **more):
        self.stem = stem
        super().__init__([*prefix, PILOTLIGHT, "record", *Recording.options(stem), *NO_DEBUG_FILES,
                          *options], stem, **more)

    def result(self, status=0):
        self.finish(status)
        return Recording(self.stem, self.output, self.log)


def window_name(seconds):
    """Of the window that starts then. These names sort by time."""
    moment = datetime.datetime.fromtimestamp(seconds, datetime.timezone.utc)
    return f"cpu-{moment:%Y%m%dT%H%M%S}.{moment.microsecond // 1000:03}Z.pb.gz"


class Daemon(Process):
    def __init__(self, options, stem, prefix=(), **more):
        self.folder = pathlib.Path(f"{stem}.profiles")
        self.stats_file = pathlib.Path(f"{stem}.json")
        if "--output-dir" in options:
            self.folder = pathlib.Path(options[options.index("--output-dir") + 1])
        else:
            options = ["--output-dir", self.folder, *options]
        self.socket = pathlib.Path(f"{stem}.socket")
        self.pause_file = pathlib.Path(f"{stem}.paused")
        super().__init__([*prefix, PILOTLIGHT, "daemon", "--stats", self.stats_file, "--socket",
                          self.socket, "--pause-file", self.pause_file, *NO_DEBUG_FILES, *options],
                         stem, **more)

    @property
    def stats(self):
        """The counters as of the last window."""
        wait_until(self.stats_file.exists, "the first window")
        return json.loads(self.stats_file.read_text())

    def windows(self):
        return sorted(self.folder.glob("cpu-*.pb.gz"))

    def snapshots(self):
        return sorted(self.folder.glob("snapshot-*.pb.gz"))

    def helper(self, role):
        """The pid of the daemon's helper of this role, once there is one."""
        def find():
            return run("pgrep", "--parent", self.pid, "--runstates", "R,S,D", "--exact",
                       f"pl-{role}").stdout.split()
        return int(wait_until(find, f"the {role} helper")[0])

    def await_windows(self, count):
        """Waits until so many more windows have been written, even if others are deleted.

        Writing may lag, so all but one must begin from now on: two hold all that has happened.
        """
        now, old, new = window_name(time.time()), set(self.windows()), set()

        def written():
            new.update(set(self.windows()) - old)
            return len(new) >= count and sum(path.name > now for path in new) >= count - 1
        wait_until(written, f"{count} windows")

    def stop(self, number=signal.SIGTERM, windows_kept=True):
        """Stops the daemon, checks the sum of samples, and returns its windows, decoded."""
        self.send_signal(number)
        self.finish()
        profiles = [pprof.read(path) for path in self.windows()] if windows_kept else []
        stats = self.stats
        check_sum(stats, sum(profile.total() for profile in profiles) if windows_kept else
                  stats["samples"] - stats["filtered"] - stats["lost"])
        return profiles


class TestCase(unittest.TestCase):
    """Gives each test a `folder` to work in and a cold `cache`, and ends what it started."""

    def setUp(self):
        self.folder = pathlib.Path(tempfile.mkdtemp(prefix="pilotlight-test-"))
        self.folder.chmod(0o755)
        self.addCleanup(shutil.rmtree, self.folder)
        self.cache = pathlib.Path(tempfile.mkdtemp(prefix="pilotlight-test-cache-"))
        self.addCleanup(shutil.rmtree, self.cache)
        self.enterContext(unittest.mock.patch.dict(os.environ, CACHE_DIRECTORY=str(self.cache)))
        self.started = 0

    def launch(self, kind, arguments, **options):
        self.started += 1
        options.setdefault("cwd", self.folder)
        process = kind(arguments, self.folder / f"run{self.started}", **options)
        self.addCleanup(process.end)
        return process

    def start(self, *command, **options):
        return self.launch(Process, command, **options)

    def start_record(self, *options, frequency=FREQUENCY, **more):
        return self.launch(Recorder, ["-F", frequency, *options], **more)

    def record(self, *options, status=0, **more):
        """Runs `pilotlight record OPTIONS`, after the words of `prefix` if there is one."""
        return self.start_record(*options, **more).result(status)

    def record_during(self, action, *options, **more):
        """Records the scope in `options` from before action() until after it."""
        recorder = self.start_record(*options, "--", "sh", "-c", "echo started; read _", **more)
        recorder.wait_for("started")
        action()
        recorder.proceed()
        return recorder.result()

    def start_daemon(self, *options, frequency=FREQUENCY, **more):
        daemon = self.launch(Daemon, ["-F", frequency, *options], **more)
        daemon.wait_for("profiling")
        return daemon

    def pilotlight(self, *arguments, prefix=(), **options):
        return run(*prefix, PILOTLIGHT, *arguments, cwd=self.folder, **options)

    def copy(self, path, name=None):
        """A copy in the test's folder: a file that the profiler has never seen."""
        return pathlib.Path(shutil.copy(path, self.folder / (name or path.name)))

    def make_cgroup(self, parent=None, path=None):
        path = path or (parent or cgroup_root()) / f"pilotlight-test-{os.urandom(4).hex()}"
        path.mkdir()

        def removed():
            with contextlib.suppress(OSError):
                path.rmdir()
            return not path.exists()
        self.addCleanup(wait_until, removed, f"{path} to empty")
        return path

    def start_in(self, cgroup, *command, **options):
        return self.start("sh", "-c", 'echo 0 > "$0/cgroup.procs" && exec "$@"', cgroup, *command,
                          **options)

    def assert_share(self, stacks, predicate, share, at_least=50):
        """Of `at_least` so many samples, this share must satisfy the predicate."""
        self.assertGreaterEqual(stacks.total, at_least, f"too few samples: {stacks}")
        others = stacks.where(lambda stack: not predicate(stack))
        self.assertLessEqual(others.total, (1 - share) * stacks.total,
                             f"of {stacks.total} samples, too many are amiss: {others}")

    def assert_none_false(self, stacks, chains):
        """No sample may show a frame that was not on the stack."""
        own = {frame for frames in chains for frame in frames if isinstance(frame, str)}
        false = stacks.where(lambda stack: not stack.is_true_to(chains, own))
        self.assertEqual(false.total, 0, f"stacks that never were: {false}")

    def assert_true_to(self, stacks, *chains):
        """No stack is false, and most show the work that the chains end in."""
        self.assert_none_false(stacks, chains)
        self.assert_share(stacks.where(lambda stack: stack.user and not stack.starts_or_ends),
                          lambda stack: any(map(stack.reaches, chains)), 0.75, at_least=10)

    def assert_chains(self, stacks, *chains, share=0.99, at_least=50):
        """No stack is false, each chain is seen, and those in the chains' leaves are whole."""
        self.assert_none_false(stacks, chains)
        for frames in chains:
            self.assertGreaterEqual(stacks.where(lambda stack: stack.is_whole(frames)).total,
                                    at_least, f"too few with the chain {frames[-12:]}: {stacks}")
        hot = stacks.where(lambda stack: any(stack.ends_with(frames[-1:]) for frames in chains))
        self.assert_share(hot, lambda stack: any(map(stack.is_whole, chains)), share, at_least)

    def assert_mostly_complete(self, recording, share=0.99, at_least=200):
        """Lost samples count against the share, and kernel-only ones do not count."""
        stats = recording.stats
        judged = stats["complete"] + sum(stats["incomplete"].values()) + stats["lost"]
        self.assertGreaterEqual(judged, at_least, f"too few samples: {stats}")
        self.assertGreaterEqual(stats["complete"], share * judged,
                                f"{stats}\n{recording.stacks.where(lambda stack: stack.reason)}")

    def assert_refused(self, result, status, *patterns):
        """The command failed with one line, which matches each pattern."""
        self.assertEqual(result.returncode, status, result.stderr)
        self.assertEqual(len(result.stderr.splitlines()), 1, result.stderr)
        for pattern in patterns:
            self.assertRegex(result.stderr, pattern)
