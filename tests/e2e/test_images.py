"""Files known by content, the cache of what is compiled from them, and failures that pass."""

import os
import pathlib
import random
import resource
import shutil
import signal
import sys
import tempfile

import harness
from harness import output_of, wait_until
from stacks import Stacks, unnamed
from workloads import (FIRST, INLINED, OUTER, SECOND, Stripped, await_cpu, by_build_id, inlined,
                       named)

NOBODY = 65534
WORK = "files_hashed", "tables_compiled", "files_parsed"
SAME_ID = "-Wl,--build-id=0x" + "ab" * 20


def work_of(stats):
    return {key: stats[key] for key in WORK}


def overlaid(folder, count):
    """A prefix under which `folder`/lower is also seen as `folder`/0, `folder`/1 and so on."""
    script = f"""cd "$0" && mkdir -p empty && for n in $(seq 0 {count - 1}); do
        mkdir -p $n && mount -t overlay -o lowerdir=lower:empty overlay $n; done && exec "$@" """
    return ["unshare", "--mount", "sh", "-ec", script, folder]


class ImagesTest(harness.TestCase):
    def spinning(self, *command):
        process = self.start(*command, 100000, "wait")
        process.wait_for("ready")
        process.proceed()
        return process

    def record_running(self, process, *options, **more):
        return self.record_during(lambda: await_cpu(process, 0.15), "-p", process.pid, *options,
                                  **more)

    def assert_leaves(self, stacks, *frames):
        self.assert_share(stacks, lambda stack: stack.complete and stack.ends_with(frames), 0.8)


class Sharing(ImagesTest):
    def test_each_link_shows_its_own_path(self):
        os.link(self.copy(named(), "a"), self.folder / "b")
        recording = self.record("--", "sh", "-c", "./a 100 & ./b 100; wait")
        for name in "ab":
            self.assertEqual({frame.mapping.file for sample in recording.profile.samples
                              for frame in sample.frames
                              if sample.labels["process"] == name and frame.name == "spin"},
                             {str(self.folder / name)})

    def test_overlay_mounts_of_one_file_are_hashed_and_parsed_once(self):
        folder = pathlib.Path(self.enterContext(tempfile.TemporaryDirectory(dir=harness.BUILD)))
        (folder / "lower").mkdir()
        shutil.copy(named(), folder / "lower")
        recording = self.record("--cache-size", 0, "--", "sh", "-c",
                                "for n in $(seq 0 29); do $n/named 20 & done; wait",
                                prefix=overlaid(folder, 30))
        self.assert_chains(recording.stacks.of("named"), OUTER)
        self.assertGreater(recording.stats["modules"], 30)
        self.assertLess(max(work_of(recording.stats).values()), 15, recording.stats)

    def test_copies_share_an_image_only_if_they_have_one_owner(self):
        def tables_for(owners):
            for number, owner in enumerate(owners):
                os.chown(self.copy(named(), f"copy{number}"), owner, owner)
            stats = self.record("--", "sh", "-c", "for n in 0 1 2; do ./copy$n 60; done").stats
            return sum(name.startswith("copy") for name in stats["loaded_tables"])
        self.assertEqual(tables_for([0, 0, 0]), 1)
        self.assertEqual(tables_for([0, NOBODY, 0]), 2)

    def test_forged_build_id_size_and_time_decide_nothing(self):
        path = self.folder / "program"
        for name, expected in ("first", FIRST), ("second", SECOND):
            path.write_bytes(named(name, SAME_ID).read_bytes().ljust(1 << 16, b"\0"))
            path.chmod(0o755)
            os.utime(path, (1000, 1000))
            self.assert_chains(self.record("--", path, 100).stacks, expected)

    def forge_debug_file(self, stripped, path):
        path.parent.mkdir(parents=True, exist_ok=True)
        output_of("objcopy", "--strip-debug", "--redefine-sym=spin=forged", stripped.debug_file,
                  path)

    def test_debug_file_in_one_root_names_nothing_in_another(self):
        copies = [Stripped(named(None, "-static"), self.folder / root, root) for root in "ab"]
        shutil.copy(copies[0].path, copies[1].path)
        self.forge_debug_file(copies[0], by_build_id(self.folder / "a/usr/lib/debug",
                                                     copies[0].path))
        for copy in copies:
            copy.debug_file.unlink()
        processes = [self.spinning("chroot", root, f"/{root}") for root in "ab"]
        for _ in "cold", "warm":
            stacks = self.record_during(lambda: [await_cpu(each, 0.1) for each in processes], "-p",
                                        ",".join(str(each.pid) for each in processes)).stacks
            self.assert_leaves(stacks.of("a"), "forged")
            self.assert_leaves(stacks.of("b"), unnamed("b"))

    def test_another_users_debug_file_counts_only_in_a_debug_folder(self):
        stripped = Stripped(named(), self.folder)
        os.chown(stripped.debug_file, NOBODY, NOBODY)
        recording = self.record("--", stripped.path, 100)
        self.assert_leaves(recording.stacks, unnamed("named"))
        self.assertIn("belongs to another user", recording.stderr)
        self.assert_chains(self.record("--debug-dir", self.folder, "--", stripped.path, 100).stacks,
                           OUTER)


class Cache(ImagesTest):
    def entries(self):
        return sorted(self.cache.glob("compiled/" + "?" * 64))

    def test_warm_start_parses_nothing(self):
        process = self.spinning(Stripped(named(None, "-g", "-static"), self.folder).path)
        cold, warm = (self.record_running(process) for _ in range(2))
        for recording in cold, warm:
            self.assert_leaves(recording.stacks, "main", "outer", "spin")
        self.assertGreaterEqual(min(work_of(cold.stats).values()), 1)
        self.assertEqual(work_of(warm.stats), dict.fromkeys(WORK, 0))

    def test_names_that_waited_for_the_window_need_no_file(self):
        path, cgroup = self.copy(inlined()), self.make_cgroup()
        self.record("--", path, 100)
        daemon = self.start_daemon("--cgroup", cgroup, "--interval", "1h")
        self.start_in(cgroup, path, 1300).finish()
        path.write_bytes(b"")
        self.assert_chains(Stacks.from_profiles(daemon.stop()).of("inlined"), INLINED)

    def test_parser_exits_and_a_new_place_brings_it_back(self):
        cgroup = self.make_cgroup()
        daemon = self.start_daemon("--cgroup", cgroup, "--interval", "500ms")
        self.start_in(cgroup, inlined(), 200).finish()
        parser = pathlib.Path(f"/proc/{daemon.helper('names')}")
        wait_until(lambda: not parser.exists(), "the parser to exit")
        self.start_in(cgroup, named(), 100).finish()
        stacks = Stacks.from_profiles(daemon.stop())
        self.assert_chains(stacks.of("inlined"), INLINED)
        self.assert_chains(stacks.of("named"), OUTER)

    def test_damage_costs_no_name(self):
        generator = random.Random(1)
        self.record("--", inlined(), 100)
        for damage in "flipped", "cut", "swapped":
            contents = [bytearray(path.read_bytes()) for path in self.entries()]
            self.assertGreater(len(contents), 5)
            for path, own, other in zip(self.entries(), contents, contents[1:] + contents):
                position = generator.randrange(len(own))
                own[position] ^= damage == "flipped"
                path.write_bytes({"flipped": own, "cut": own[:position], "swapped": other}[damage])
            (self.cache / "compiled/ledger").write_bytes(generator.randbytes(16))
            self.assert_chains(self.record("--", inlined(), 100).stacks, INLINED)

    def test_full_read_only_or_foreign_cache_costs_no_name(self):
        for setup in ('mount -t tmpfs -o size=4k none "$0"', 'mount -t tmpfs -o ro none "$0"',
                      f'mkdir "$0/compiled"; chown {NOBODY} "$0/compiled"'):
            recording = self.record("--", inlined(), 100, prefix=[
                "unshare", "--mount", "sh", "-ec", f'{setup}; exec "$@"', self.cache])
            self.assert_chains(recording.stacks, INLINED)
            self.assertEqual(recording.stderr.count("cannot write to the cache"), 1)
        self.assertEqual(self.entries(), [])

    def test_two_processes_keep_it_within_its_size(self):
        folder = self.folder / "chosen/cache"
        options = "--cache-dir", folder, "--cache-size", "32K", "--"
        recorders = {INLINED[-1]: self.start_record(*options, inlined(), 100),
                     OUTER[-1]: self.start_record(*options, named(), 100)}
        for leaf, recorder in recorders.items():
            self.assert_leaves(recorder.result().stacks, leaf)
        sizes = [path.stat().st_size for path in folder.glob("compiled/" + "?" * 64)]
        self.assertTrue(0 < sum(sizes) <= 32 << 10, sizes)
        self.assertEqual((folder / "compiled").stat().st_mode & 0o777, 0o700)

    def test_stalled_cache_holds_up_no_window(self):
        server = self.start("unshare", "--mount", sys.executable,
                            pathlib.Path(__file__).with_name("stalling_fs.py"), self.cache, named(),
                            "pl-cache")
        server.wait_for("mounted")
        process = self.spinning(named())
        daemon = self.start_daemon("-p", process.pid, "--interval", "200ms",
                                   prefix=["nsenter", f"--mount=/proc/{server.pid}/ns/mnt"])
        daemon.wait_for("the cache has stalled")
        daemon.await_windows(4)
        self.assert_leaves(Stacks.from_profiles(daemon.stop()[-3:]), "main", "outer", "spin")


class Failures(ImagesTest):
    def test_names_and_tables_come_back_after_a_descriptor_limit(self):
        process = self.spinning(named())
        in_kernel = self.start("dd", "if=/dev/zero", "of=/dev/null")
        for each in process, in_kernel:
            each.send_signal(signal.SIGSTOP)
        daemon = self.start_daemon("-p", process.pid, "-p", in_kernel.pid, "--interval", "200ms")
        limits = resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE)
        resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE, (3, limits[1]))
        for each in process, in_kernel:
            each.send_signal(signal.SIGCONT)
        await_cpu(in_kernel, 0.3)
        resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE, limits)

        def has_recovered():
            stacks = Stacks.from_profiles(map(harness.pprof.read, daemon.windows()[-1:]))
            return stacks.where(lambda stack: stack.is_whole(OUTER)).total and \
                stacks.where(lambda stack: "vfs_read" in stack.kernel).total and \
                not stacks.where(lambda stack: stack.reason or "[kernel]" in stack.kernel).total
        wait_until(has_recovered, "a window with whole stacks and names", patience=40)

    def test_missing_dwz_file_is_explained(self):
        copies = [self.copy(inlined(), name) for name in ("inlined", "twin")]
        output_of("dwz", "-m", self.folder / "moved", "-M", "/nonexistent/shared.debug", *copies)
        process = self.start(copies[0], 100000)
        explanation = r"inlined.* dwz moved their names to /nonexistent/shared\.debug"
        self.assertRegex(self.record_running(process).stderr, explanation)
        checked = self.pilotlight("check", "-p", process.pid, *harness.NO_DEBUG_FILES)
        self.assertRegex(checked.stdout, explanation)

    def test_file_that_we_may_not_read_is_not_called_gone(self):
        path = self.copy(named())
        os.chown(path, NOBODY, NOBODY)
        path.chmod(0o711)
        recording = self.record("--", path, 200, prefix=[
            "setpriv", "--bounding-set", "-dac_override,-dac_read_search,-setuid,-setgid"])
        self.assertRegex(recording.stderr, r"\d+ incomplete: access denied")
        self.assert_share(recording.stacks.of("named"),
                          lambda stack: stack.reason == "access denied", 0.8)
