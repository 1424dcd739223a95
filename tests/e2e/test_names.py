"""Names from debug files, from debuginfod and from the kernel, and the options that shape them."""

import csv
import io
import json
import os
import pathlib
import re
import socket
import xml.etree.ElementTree

import harness
from harness import PILOTLIGHT, output_of, program, wait_until
from stacks import ANY, MAIN, Stacks, chain, unnamed
from workloads import INLINED, OUTER, Stripped, await_cpu, build_id, by_build_id, inlined, named

NAMELESS = unnamed("inlined")


def shell_then(script, *arguments):
    """A prefix that runs the script in a mount namespace of its own, and then the command."""
    return ["unshare", "--mount", "sh", "-c", f'{script} && shift {len(arguments)} && exec "$@"',
            "sh", *arguments]


def real_pprof():
    """Built from the copy of its source that comes with Go."""
    def command(path):
        return ["sh", "-c", 'ln -s "$($1 env GOROOT)/src/cmd/vendor" "${0%/*}/src" && '
                'GO111MODULE=off GOPATH="${0%/*}" $1 build -o "$0" real_pprof.go', path, harness.GO]
    return harness.built("pprof", [harness.PROGRAMS / "real_pprof.go"], command)


class NamesTest(harness.TestCase):
    def assert_leaves(self, stacks, *frames):
        self.assert_share(stacks, lambda stack: stack.complete and stack.ends_with(frames), 0.9)


class DebugFiles(NamesTest):
    def test_found_by_build_id_in_any_debug_folder(self):
        stripped = Stripped(inlined(), self.folder)
        stripped.move_debug_file(by_build_id(self.folder / "debug", stripped.path))
        recording = self.record("--debug-dir", "elsewhere", "--debug-dir", "debug", "--",
                                stripped.path, 200)
        self.assert_chains(recording.stacks, INLINED)
        source = (harness.PROGRAMS / "inlined.cc").read_text().splitlines()
        for frame in {sample.frames[-1] for sample in recording.profile.samples}:
            if frame.name == INLINED[-1]:
                self.assertEqual(pathlib.Path(frame.file).name, "inlined.cc")
                self.assertIn("BURN", source[frame.line - 1])

    def test_found_by_link_after_a_file_of_another_build(self):
        stripped = Stripped(inlined(), self.folder)
        stripped.move_debug_file(self.folder / ".debug/inlined.debug")
        self.copy(named(None, "-g"), "inlined.debug")
        self.assert_chains(self.record("--", stripped.path, 200).stacks, INLINED)

    def test_file_that_dwz_shared_is_found_too(self):
        copies = [self.copy(inlined(), name) for name in ("inlined.full", "twin")]
        shared = self.folder / "debug/.dwz/shared.debug"
        shared.parent.mkdir(parents=True)
        output_of("dwz", "-m", shared, "-M", "/usr/lib/debug/.dwz/shared.debug", *copies)
        stripped = Stripped(copies[0], self.folder, "inlined")
        self.assert_chains(self.record("--debug-dir", "debug", "--", stripped.path, 200).stacks,
                           INLINED)

    def test_systems_debug_folder_is_the_default(self):
        folded = output_of(PILOTLIGHT, "record", "-F", 997, "--format", "folded", "-o", "-", "--",
                           named(), 200)
        self.assert_leaves(Stacks.parse(folded), "__libc_start_call_main", *OUTER[-3:])

    def record_in_root(self, root, *options):
        process = self.start("chroot", root, "/inlined", 60000)
        wait_until(lambda: os.readlink(f"/proc/{process.pid}/root") != "/", "chroot")
        return self.record_during(lambda: await_cpu(process, 0.3), "-p", process.pid,
                                  *options).stacks

    def test_found_in_the_processes_own_root(self):
        root = self.folder / "root"
        stripped = Stripped(inlined("-static"), root)
        stripped.move_debug_file(by_build_id(root / "usr/lib/debug", stripped.path))
        self.assert_leaves(self.record_in_root(root), *INLINED[-3:])

    def test_our_debug_folder_serves_a_process_with_another_root(self):
        stripped = Stripped(inlined("-static"), self.folder / "root")
        stripped.move_debug_file(by_build_id(self.folder / "debug", stripped.path))
        self.assert_leaves(self.record_in_root(self.folder / "root", "--debug-dir", "debug"),
                           *INLINED[-3:])

    def test_link_cannot_lead_out_of_the_processes_root(self):
        stripped = Stripped(inlined("-static"), self.folder / "root")
        stripped.move_debug_file(self.folder / "decoy")
        (self.folder / "root/inlined.debug").symlink_to(self.folder / "decoy")
        self.assert_leaves(self.record_in_root(self.folder / "root"), NAMELESS)


class Debuginfod(NamesTest):
    def setUp(self):
        super().setUp()
        self.stripped = Stripped(inlined(), self.folder)
        self.stripped.move_debug_file(self.folder / "served/inlined.debug")
        self.environment = dict(os.environ, CACHE_DIRECTORY=str(self.folder / "cache"))
        self.cache = self.folder / "cache/debuginfod/files"

    def serve(self):
        """Runs elfutils' server where only the loopback exists. Returns a prefix for its users."""
        server = self.start("unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh",
                            "debuginfod", "-v", "-d", ":memory:", "-p", 8002, "-c", 1, "-F",
                            "served")
        server.wait_for("started http server")
        prefix = ["nsenter", f"--net=/proc/{server.pid}/ns/net"]
        client = dict(os.environ, DEBUGINFOD_URLS=self.url)

        def is_served():
            client["DEBUGINFOD_CACHE_PATH"] = str(self.folder / os.urandom(8).hex())
            return not harness.run(*prefix, "debuginfod-find", "debuginfo", self.stripped.path,
                                   env=client).returncode
        wait_until(is_served, "the server's scan")
        return {"prefix": prefix, "env": self.environment}

    url = "http://127.0.0.1:8002"

    def test_server_names_a_stripped_program(self):
        stacks = self.record("--debuginfod-url", self.url, "--", self.stripped.path, 200,
                             **self.serve()).stacks
        self.assert_chains(stacks, INLINED)

    def test_daemons_later_windows_have_the_names_and_its_cache_is_bounded(self):
        for age in range(3):
            (self.cache / f"0{age}").mkdir(parents=True)
            with (self.cache / f"0{age}/debuginfo").open("wb") as file:
                os.posix_fallocate(file.fileno(), 0, 250 << 20)
            (self.cache / f"0{age}").chmod(0o777)
            os.utime(self.cache / f"0{age}", (0, 1000 - age))
        self.cache.chmod(0o777)
        target = self.start(self.stripped.path, 100000)
        daemon = self.start_daemon("-p", target.pid, "--interval", "300ms", "--debuginfod-url",
                                   self.url, **self.serve())
        wait_until(lambda: Stacks.from_profiles(map(harness.pprof.read, daemon.windows()[-1:]))
                   .through(INLINED[-1]), "a window with names")
        self.assertEqual({path.name for path in self.cache.iterdir() if path.is_dir()}
                         & {"00", "01", "02", build_id(self.stripped.path)},
                         {"00", "01", build_id(self.stripped.path)})

    def test_silent_server_delays_no_window_and_is_asked_without_privileges(self):
        listener = self.enterContext(socket.create_server(("127.0.0.1", 0)))
        listener.settimeout(harness.PATIENCE)
        target = self.start(self.stripped.path, 100000)
        daemon = self.start_daemon("-p", target.pid, "--interval", "100ms", "--debuginfod-url",
                                   f"http://127.0.0.1:{listener.getsockname()[1]}",
                                   env=self.environment)
        connection = self.enterContext(listener.accept()[0])
        self.assertRegex(connection.recv(4096), rb"GET /buildid/[0-9a-f]+/debuginfo")
        fetcher = daemon.helper("fetcher")
        self.assertRegex(pathlib.Path(f"/proc/{fetcher}/status").read_text(), r"CapEff:\t0+\n")
        for pid in daemon.pid, daemon.helper("names"), fetcher:
            self.assertEqual("libdebuginfod" in pathlib.Path(f"/proc/{pid}/maps").read_text(),
                             pid == fetcher)
        daemon.await_windows(5)
        self.assert_leaves(Stacks.from_profiles(daemon.stop()), NAMELESS)

    def test_slow_server_has_the_90_seconds_that_the_library_gives_it(self):
        """Sooner than wait so long, this reads the settings that the library is given."""
        listener = self.enterContext(socket.create_server(("127.0.0.1", 0)))
        listener.settimeout(harness.PATIENCE)
        daemon = self.start_daemon("-p", self.start(self.stripped.path, 100000).pid, "--interval",
                                   "100ms", "--debuginfod-url",
                                   f"http://127.0.0.1:{listener.getsockname()[1]}",
                                   env=self.environment)
        self.enterContext(listener.accept()[0])
        fetcher = pathlib.Path(f"/proc/{daemon.helper('fetcher')}")
        heap = re.search(r"(\w+)-(\w+) .*\[heap]", (fetcher / "maps").read_text())
        start, end = (int(address, 16) for address in heap.groups())
        with (fetcher / "mem").open("rb") as memory:
            held = os.pread(memory.fileno(), end - start, start)
        self.assertEqual(set(re.findall(rb"DEBUGINFOD_(\w+)=", held)),
                         {b"URLS", b"CACHE_PATH", b"RETRY_LIMIT"})


class Options(NamesTest):
    def test_demangling_styles(self):
        for options, name in (([], "shapes::measure"),
                              (["--demangle", "full"], "void shapes::measure<long>(long)"),
                              (["--demangle", "none"], "_ZN6shapes7measureIlEEvT_")):
            stacks = self.record(*options, "--", program("inlined.cc", compiler="g++"), 100).stacks
            self.assert_chains(stacks, chain(MAIN, [name]))

    def test_bad_values_are_refused(self):
        for option, value in (("--demangle", "long"), ("--symbols", "some"),
                              ("--debuginfod-url", "example")):
            self.assert_refused(self.pilotlight("record", option, value, "--", "true"), 2, option)

    def test_pprof_names_a_profile_without_symbols_from_a_copy_of_the_program(self):
        target = self.copy(inlined())
        recording = self.record("--symbols", "none", "--", target, 200)
        frames = {frame for sample in recording.profile.samples for frame in sample.frames
                  if frame.mapping and frame.mapping.file.startswith("/")}
        self.assertEqual({frame.name for frame in frames}, {""})
        self.assertIn(build_id(target), {frame.mapping.build_id for frame in frames})

        (self.folder / "elsewhere").mkdir()
        target.rename(self.folder / "elsewhere/inlined")
        top = output_of(real_pprof(), "-top", "-nodecount=1", recording.path,
                        env=dict(os.environ, PPROF_BINARY_PATH=str(self.folder / "elsewhere")))
        self.assertRegex(top.splitlines()[-1], "measure|innermost")

    def test_report_names_a_profile_without_symbols_unless_the_file_has_changed(self):
        stripped = Stripped(inlined(), self.folder)
        recording = self.record("--symbols", "none", "--", stripped.path, 200)
        report = ["report", recording.path, *harness.NO_DEBUG_FILES, "--format=folded", "-o", "-"]
        self.assert_chains(Stacks.parse(self.pilotlight(*report, "--focus", "innermost").stdout),
                           INLINED)

        self.copy(named(), "inlined")
        result = self.pilotlight(*report)
        self.assertRegex(result.stderr, "inlined is another build")
        self.assertEqual(Stacks.parse(result.stdout).total, recording.stacks.total)
        self.assert_leaves(Stacks.parse(result.stdout), "__libc_start_main", ANY, NAMELESS,
                           NAMELESS)


class Kernel(NamesTest):
    def test_bpf_programs_loaded_after_the_start_have_their_own_names(self):
        cgroup = self.make_cgroup()
        daemon = self.start_daemon("--cgroup", cgroup, "--interval", "200ms")
        for name in "earlier", "later":  # which takes the same address, as a rule
            target = self.start_in(cgroup, self.copy(program("in_bpf.c"), name), 300, name)
            target.wait_for("done")
            daemon.await_windows(2)
            target.proceed()
            target.finish()
        stacks = Stacks.from_profiles(daemon.stop())
        for name in "earlier", "later":
            self.assert_share(stacks.of(name), lambda stack: any(
                re.fullmatch(f"bpf_prog_[0-9a-f]+_{name}", frame) for frame in stack.kernel), 0.8)

    def test_hidden_addresses_give_one_frame(self):
        zeroed = self.folder / "kallsyms"
        zeroed.write_text("0000000000000000 T _stext\n0000000000000000 T read_zero\n")
        recording = self.record("--", "dd", "if=/dev/zero", "of=/dev/null", "bs=1M", "count=8000",
                                prefix=shell_then('mount --bind "$1" /proc/kallsyms', zeroed))
        self.assert_share(recording.stacks.where(lambda stack: stack.kernel),
                          lambda stack: stack.kernel == ["[kernel]"], 1, at_least=20)
        self.assertEqual({frame.address for sample in recording.profile.samples
                          for frame in sample.frames if frame.name == "[kernel]"}, {0})


class HostileText(harness.TestCase):
    def test_file_and_thread_names_leave_every_format_valid(self):
        name = os.fsdecode(b"a;\"b'\n<&,\xff\xc3 \\\xe2\x82\xac")  # the kernel cuts the last letter
        stripped = Stripped(named(), self.folder, name)
        stripped.debug_file.unlink()
        endings = "html svg txt csv json".split()
        recording = self.record(*(word for ending in endings for word in ("-o", f"out.{ending}")),
                                "--", stripped.path, 200)
        texts = {ending: (self.folder / f"out.{ending}").read_bytes().decode()
                 for ending in endings}

        self.assert_share(recording.stacks, lambda stack: len(stack.user) == len(OUTER), 0.9)
        self.assertEqual({sample.labels["thread"][:11] for sample in recording.profile.samples}
                         - {"pilotlight"}, {"a;\"b'?<&,??"})
        self.assertIn("b'?<&,??", output_of(harness.GO, "tool", "pprof", "-raw", recording.path))
        picture = xml.etree.ElementTree.fromstring(texts["svg"])
        self.assertIn("b'?<&,??", "".join(picture.itertext()))
        self.assertIn("b'?<&,??", str(json.loads(texts["json"])).replace("\\'", "'"))
        rows = list(csv.reader(io.StringIO(texts["csv"]), strict=True))
        self.assertEqual({len(row) for row in rows}, {len(rows[0])})
        self.assertIn("a;\"b'?<&,??", "".join(rows[1]))
        self.assertIn("a;\"b'?<&,??", texts["txt"])
        self.assertNotIn("<&", texts["html"])
