"""The archive: what it holds, and that it works in a root that holds nothing else."""

import filecmp
import functools
import http.server
import os
import pathlib
import re
import shutil
import signal
import ssl
import tarfile
import tempfile
import threading
import unittest.mock
import urllib.request

import harness
import pprof
from backends import NameServer, Pyroscope
from harness import output_of, program, run, wait_until
from products import SERVER_NAME, archive, certificate, unpack
from stacks import Stacks
from workloads import FIRST, INLINED, Stripped, build_id, inlined, named

OUR_LIBRARY = "libpilotlight-count.so.0"
PLACE = "opt/any where/at all"
ENTER = """set -e
    cd "$0"
    mount --rbind /proc proc; mount --rbind /sys sys; mount --bind /dev/null dev/null
    mount --bind "$OLDPWD" ".$OLDPWD"
    exec unshare --root . --wd "$OLDPWD" "$@" """


class Unpacked(harness.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.unpacked = unpack(pathlib.Path(cls.enterClassContext(tempfile.TemporaryDirectory()),
                                           "archive"))
        cls.program = cls.unpacked / "bin/pilotlight"


class Contents(Unpacked):
    def test_it_is_one_folder_of_roots_with_the_unit_the_manual_and_completions(self):
        with tarfile.open(archive()) as tar:
            self.assertEqual({(member.name.split("/")[0], member.uid, member.mode & 0o7666)
                              for member in tar},
                             {(archive().name.removesuffix(".tar.gz"), 0, 0o644)})
        for name in ("share/man/man1/pilotlight-record.1", "share/man/man5/pilotlight.conf.5",
                     "share/bash-completion/completions/pilotlight",
                     "share/zsh/site-functions/_pilotlight", "share/doc/pilotlight/LICENSE"):
            self.assertIn("pilotlight", (self.unpacked / name).read_text())
        self.assertIn("\nExecStart=/usr/local/bin/pilotlight daemon\n",
                      (self.unpacked / "lib/systemd/system/pilotlight.service").read_text())

    def test_each_bundled_file_has_its_licence_and_its_source(self):
        notices = self.unpacked / "share/doc/pilotlight/bundled"
        rows = re.findall(r"(?m)^\| (\S+) \| \d\S* \| (.+) \| (.+) \|$",
                          (notices / "README.md").read_text())
        self.assertEqual({name for _, _, names in rows for name in names.split()},
                         set(os.listdir(self.unpacked / "lib/pilotlight")) - {OUR_LIBRARY})
        self.assertEqual({source for _, sources, _ in rows for source in sources.split()},
                         set((notices / "sources.txt").read_text().split()))
        for package, _, _ in rows:
            terms = (notices / f"{package}.copyright").read_text(errors="replace")
            for text in re.findall(r"/usr/share/(common-licenses/[\w.-]*\w)", terms):
                self.assertTrue((notices / text).exists(), f"{package} refers to {text}")

    def test_libraries_are_as_debian_built_them(self):
        bundle = self.unpacked / "lib/pilotlight"
        names = {path.name for path in bundle.glob("*.so.*")} - {OUR_LIBRARY}
        self.assertIn("libc.so.6", names)
        self.assertEqual(filecmp.cmpfiles(bundle, "/usr/lib/x86_64-linux-gnu", names)[1:], ([], []))

    def test_the_demanglers_can_be_replaced_as_the_notice_says(self):
        copy = shutil.copytree(self.unpacked, self.folder / "copy", copy_function=os.link)
        notice = (copy / "share/doc/pilotlight/bundled/README.md").read_text()
        bundle = copy / "lib/pilotlight"
        (bundle / "libiberty.so").unlink()
        self.assertIn("libiberty.so", run(copy / "bin/pilotlight", "--version").stderr)
        shutil.copy(output_of("cc", "-print-file-name=libiberty.a").strip(), bundle)
        output_of("sh", "-c", re.search(r"(?s)    cc .*?\n\n", notice)[0], cwd=bundle)
        output_of(copy / "bin/pilotlight", "--version")
        self.assertNotIn("demangle_v3", output_of("nm", "--defined-only", copy / "bin/pilotlight"))


class OnAHost(Unpacked):
    def test_no_process_takes_the_hosts_libraries_even_if_told_to(self):
        self.enterContext(unittest.mock.patch("harness.PILOTLIGHT", self.program))
        told = {**os.environ, "LD_LIBRARY_PATH": "/usr/lib/x86_64-linux-gnu"}
        daemon = self.start_daemon("-p", self.start(named(), 1, "wait").pid, "--listen",
                                   "127.0.0.1:0", env=told)
        for pid in daemon.pid, daemon.helper("listen"):
            code = re.findall(r" r-xp .*? (/.*)", pathlib.Path(f"/proc/{pid}/maps").read_text())
            self.assertGreater(len(code), 10)
            self.assertEqual([path for path in code if not path.startswith(str(self.unpacked))], [])

    def test_a_command_inherits_nothing_from_it(self):
        environment = {"CACHE_DIRECTORY": str(self.cache)}
        self.assertEqual(output_of(self.program, "record", "--", "/usr/bin/env",
                                   env=environment, cwd=self.folder),
                         f"CACHE_DIRECTORY={self.cache}\n")

    def test_it_counts_an_instrumented_program(self):
        counted = program("counted.c", "-finstrument-functions")
        self.assertRegex(output_of(self.program, "count", "--", counted, "plain", 7),
                         r"(?m)^ *21 .* hit_c$")

    def test_a_program_taken_out_of_its_folder_says_so(self):
        self.assert_refused(run(self.copy(self.program), "--version"), 127,
                            "lib/pilotlight/ld-linux.*keep the archive's folder whole")

    def test_it_refuses_to_run_with_privileges_that_its_user_lacks(self):
        self.assert_refused(run("setpriv", "--ruid=65534", self.program), 127,
                            "setuid or file capabilities")


class InEmptyRoot(Unpacked):
    """The root has the kernel's own file systems, the test's folder, and the archive, where only
    root can go. pilotlight is started through a link."""

    def setUp(self):
        super().setUp()
        self.root = pathlib.Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.root.chmod(0o755)
        self.prefix = shutil.copytree(self.unpacked, self.root / PLACE, copy_function=os.link)
        self.prefix.parent.chmod(0o700)
        for name in "proc", "sys", f".{self.folder}":
            (self.root / name).mkdir(parents=True)
        self.put("dev/null", "")
        (self.root / "link").symlink_to(f"{PLACE}/bin/pilotlight")
        self.enterContext(unittest.mock.patch("harness.PILOTLIGHT", "/link"))
        self.inside = {"prefix": ["unshare", "--mount", "sh", "-c", ENTER, self.root]}

    def put(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        path.write_text(text)


class EmptyRoot(InEmptyRoot):
    def test_check_passes(self):
        result = self.pilotlight("check", **self.inside)
        self.assertEqual(result.returncode, 0, result.stdout + result.stderr)
        self.assertIn("ok      sampling", result.stdout)

    def test_it_records_and_names(self):
        stacks = self.record("--", self.copy(named("first", "-static")), 300, **self.inside).stacks
        self.assert_chains(stacks.of("first"), FIRST)

    def test_it_reads_dwarf_and_demangles(self):
        stacks = self.record("--", self.copy(inlined("-static")), 300, **self.inside).stacks
        self.assert_chains(stacks, INLINED)

    def test_it_reads_utf_16(self):
        (self.folder / "wide.folded").write_text("app;main;größe 7\n", encoding="utf-16")
        result = self.pilotlight("report", "wide.folded", **self.inside)
        self.assertIn("größe", result.stdout, result.stderr)

    def test_without_proc_it_says_so(self):
        self.assert_refused(run("chroot", self.root, "/link"), 127, "mount /proc")

    def test_it_listens_and_starts_helpers_after_its_files_were_replaced(self):
        target = self.start(self.copy(named("first", "-static")), 9999999, "wait")
        daemon = self.start_daemon("-p", target.pid, "--listen", "127.0.0.1:0", "--interval",
                                   "200ms", "--keep-free", 0, **self.inside)
        output_of("tar", "-xf", archive(), "--strip-components=1", cwd=self.prefix)
        listener = daemon.helper("listen")
        os.kill(listener, signal.SIGKILL)
        wait_until(lambda: daemon.helper("listen") != listener, "another listener")
        self.assertTrue(os.readlink(f"/proc/{daemon.helper('listen')}/exe").endswith("(deleted)"))
        target.proceed()
        wait_until(lambda: Stacks.from_profiles(map(pprof.read, daemon.windows()[-1:])).where(
            lambda stack: stack.is_whole(FIRST)), "a whole stack")
        address = re.search(r"listening on (\S+)", daemon.log)[1]
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
                f"http://{address}/metrics") as reply:
            self.assertIn(b"pilotlight_samples_total", reply.read())


class EmptyRootOnTheNetwork(InEmptyRoot):
    BUNDLED = f"{PLACE}/lib/pilotlight/ca-certificates.crt"

    def setUp(self):
        super().setUp()
        self.authority, key = certificate(self.folder)
        self.tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        self.tls.load_cert_chain(self.authority, key)
        self.put("etc/hosts", f"127.0.0.1 {SERVER_NAME}\n")

    def start_uploads(self, *options, host=SERVER_NAME):
        self.server = Pyroscope(tls=self.tls)
        self.addCleanup(self.server.close)
        target = self.start(self.copy(named("first", "-static"), f"first{self.started}"), 9999999)
        return self.start_daemon("-p", target.pid, "--interval", "200ms", "--keep-free", 0,
                                 "--upload-url", self.server.url.replace("127.0.0.1", host),
                                 *options, frequency=99, **self.inside)

    def assert_uploads(self, *options, **more):
        daemon = self.start_uploads(*options, **more)

        def has_arrived():
            self.assertNotIn("cannot", daemon.log)
            return any(frame.name == FIRST[-1] for series in self.server.accepted
                       for sample in series.profile.samples for frame in sample.frames)
        wait_until(has_arrived, "a named upload")

    def assert_distrusts(self, *options):
        daemon = self.start_uploads(*options)
        daemon.wait_for("cannot upload")
        self.assertIn("self-signed certificate", daemon.log)
        self.assertEqual(self.server.requests, [])

    def test_it_uploads_over_tls_with_no_etc_at_all(self):
        shutil.rmtree(self.root / "etc")
        self.assert_uploads("--upload-ca-file", self.authority, host="localhost")

    def test_it_asks_dns_and_trusts_the_archives_authorities(self):
        names = self.enterContext(NameServer())
        self.addCleanup(names.shutdown)
        (self.root / "etc/hosts").unlink()
        self.put("etc/resolv.conf", f"nameserver {names.address}\n")
        self.put(self.BUNDLED, (self.root / self.BUNDLED).read_text() + self.authority.read_text())
        self.assert_uploads()

    def test_those_are_mozillas_and_no_others(self):
        self.assertGreater((self.root / self.BUNDLED).read_text().count("BEGIN CERTIFICATE"), 100)
        self.assert_distrusts()

    def test_it_trusts_the_hosts_authorities_in_another_distributions_place(self):
        self.put("etc/pki/tls/certs/ca-bundle.crt", self.authority.read_text())
        self.assert_uploads()

    def test_the_archives_count_neither_beside_the_hosts_nor_beside_a_file(self):
        others = self.copy(self.root / self.BUNDLED)
        self.put(self.BUNDLED, self.authority.read_text())
        self.assert_distrusts("--upload-ca-file", others)
        self.put("etc/ssl/ca-bundle.pem", others.read_text())
        self.assert_distrusts()

    def test_it_fetches_debug_files_over_tls(self):
        stripped = Stripped(inlined("-static"), self.folder)
        served = self.folder / "served"
        stripped.move_debug_file(served / "buildid" / build_id(stripped.path) / "debuginfo")
        server = self.enterContext(http.server.ThreadingHTTPServer(
            ("127.0.0.1", 0), functools.partial(Files, directory=served)))
        server.socket = self.tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        self.addCleanup(server.shutdown)
        self.put(self.BUNDLED, self.authority.read_text())
        self.prefix.parent.chmod(0o755)  # the fetcher reads that file as nobody
        daemon = self.start_daemon("-p", self.start(stripped.path, 9999999).pid, "--interval",
                                   "200ms", "--keep-free", 0, "--debuginfod-url",
                                   f"https://{SERVER_NAME}:{server.server_port}", **self.inside)
        wait_until(lambda: Stacks.from_profiles(map(pprof.read, daemon.windows()[-1:]))
                   .through(INLINED[-1]), "a window with names")


class Files(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass
