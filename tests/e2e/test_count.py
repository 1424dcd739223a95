"""Call counts are exact, by the library and by probes. Only the tests' own binaries are probed."""

import collections
import csv
import io
import json
import os
import pathlib
import re
import signal

import harness
import pprof
from harness import BUILD, PID_NAMESPACE, PILOTLIGHT, PROGRAMS, built, output_of, program

INSTRUMENT = "-finstrument-functions"
COMPILERS = "gcc", "clang"


def compiled(source, name, compiler, *flags):
    # -Os packs the tiny functions side by side.
    return built(name, [PROGRAMS / source],
                 lambda path: [compiler, "-Os", "-g", "-pthread", "-o", path, source, *flags])


def counted(*flags, compiler="gcc"):
    return compiled("counted.c", "counted", compiler, *flags)


def plugins(*flags, compiler="gcc"):
    return [compiled("counted_plugin.c", f"lib{word}.so", compiler, "-shared", "-fPIC",
                     f"-DWORK=hit_{word}", *flags) for word in ("one", "two")]


def plain(n):
    return {"hit_a": n, "hit_b": 2 * n, "hit_c": 3 * n}


def loaded(n):
    """The counts when each of the two plugins has been loaded, used and unloaded n times."""
    return {"hit_one": n, "hit_two": 2 * n, "hit_constructor": 2 * n, "hit_destructor": 2 * n}


def hits(text):
    """The counts of the functions named hit_*, from a report in text."""
    counts = collections.Counter()
    for words in map(str.split, text.splitlines()):
        if words and words[-1].startswith("hit_"):
            counts[words[-1]] += int(words[0])
    return dict(counts)


def symbols(binary):
    """Each function's address and size, according to nm."""
    lines = map(str.split, output_of("nm", "-S", "--defined-only", binary).splitlines())
    return {words[3]: (int(words[0], 16), int(words[1], 16)) for words in lines if len(words) == 4}


class CountCase(harness.TestCase):
    def count(self, *arguments, status=0, **options):
        result = self.pilotlight("count", *arguments, **options)
        self.assertEqual(result.returncode, status, result.stderr)
        return result


class ExactCounts:
    """What must hold both ways. `n` calls take a moment."""

    def check(self, mode, expected, n=None, status=0, with_plugins=False):
        for compiler in COMPILERS:
            with self.subTest(compiler):
                files = [self.copy(path) for path in (
                    counted(*self.flags, compiler=compiler),
                    *(plugins(*self.flags, compiler=compiler) if with_plugins else ()))]
                result = self.count(*self.options(files), "--", files[0], mode, n or self.n,
                                    *files[1:], status=status)
                self.assertEqual(hits(result.stdout), expected)

    def test_threads_lose_no_call(self):
        self.check("threads", plain(4 * self.n))

    def test_children_are_counted_across_fork_and_exec(self):
        self.check("children", plain(3 * self.n))

    def test_libraries_that_take_each_others_place_are_kept_apart(self):
        self.check("libraries", loaded(20), n=20, with_plugins=True)

    def test_counts_survive_a_crash_kill_and_exit(self):
        for mode, status in ("crash", 128 + signal.SIGILL), ("kill", 137), ("_exit", 7):
            self.check(mode, plain(100), n=100, status=status)

    def test_the_columns_agree_with_nm_and_addr2line(self):
        binary = self.copy(counted(*self.flags, "-no-pie"))
        self.count(*self.options([binary]), "-o", "a.csv", "-o", "a.json", "-o", "a.pb.gz", "--",
                   binary, "plain", 5)
        rows = list(csv.DictReader(io.StringIO((self.folder / "a.csv").read_text())))
        self.assertEqual([row["function"] for row in rows[:3]], ["hit_c", "hit_b", "hit_a"])
        known = symbols(binary)
        for row in rows[:3]:
            address, size = known[row["function"]]
            source = output_of("addr2line", "-e", binary, hex(address)).strip()
            self.assertEqual([row[key] for key in ("address", "file_address", "size", "binary")],
                             [hex(address), hex(address), str(size), str(binary)])
            self.assertEqual(os.path.basename(row["source"]), os.path.basename(source))
        self.assertEqual([row["count"] for row in json.loads((self.folder / "a.json").read_text())],
                         [int(row["count"]) for row in rows])
        self.assertEqual({sample.frames[-1].name: sample.values["calls"]
                          for sample in pprof.read(self.folder / "a.pb.gz").samples},
                         {row["function"]: int(row["count"]) for row in rows})


class Library(ExactCounts, CountCase):
    flags = [INSTRUMENT]
    n = 500000

    def options(self, files):
        return []

    def test_threads_lose_no_call_without_restartable_sequences(self):
        result = self.count("--", counted(INSTRUMENT), "threads", self.n,
                            env={**os.environ, "GLIBC_TUNABLES": "glibc.pthread.rseq=0"})
        self.assertEqual(hits(result.stdout), plain(4 * self.n))

    def test_libraries_are_kept_apart_when_threads_race_to_load_them(self):
        counts = hits(self.count("--", counted(INSTRUMENT), "racing-libraries", 500,
                                 *plugins(INSTRUMENT)).stdout)
        self.assertEqual((counts["hit_one"], counts["hit_two"]), (1000, 2000))
        self.assertEqual(counts["hit_constructor"], counts["hit_destructor"])

    def test_a_signal_handler_may_interrupt_the_hook(self):
        output = self.count("--", counted(INSTRUMENT), "signals", 1000).stdout
        self.assertEqual(hits(output), {"hit_a": int(output.split()[0])})

    def test_an_unprivileged_user_can_count_and_leaves_no_file(self):
        for name in "pilotlight", "libpilotlight-count.so.0":
            self.copy(BUILD / name)
        (self.folder / "tmp").mkdir()
        (self.folder / "tmp").chmod(0o777)
        output = output_of("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups",
                           "env", "TMPDIR=tmp", "./pilotlight", "count", "--",
                           self.copy(counted(INSTRUMENT)), "plain", 3, cwd=self.folder)
        self.assertEqual(hits(output), plain(3))
        self.assertEqual(list((self.folder / "tmp").iterdir()), [])

    def test_a_command_run_as_another_user_is_counted_from_a_folder_with_a_space(self):
        (self.folder / "a b").mkdir()
        for name in "pilotlight", "libpilotlight-count.so.0":
            self.copy(BUILD / name, f"a b/{name}")
        output = output_of(self.folder / "a b/pilotlight", "count", "--run-as", "nobody", "--",
                           self.copy(counted(INSTRUMENT)), "plain", 3)
        self.assertEqual(hits(output), plain(3))

    def test_an_uninstrumented_program_is_told_how_to_be_built(self):
        self.assert_refused(self.pilotlight("count", "--", counted(), "plain", 1), 125, INSTRUMENT)

    def test_a_binary_that_was_replaced_keeps_its_counts_and_gets_no_false_names(self):
        self.copy(counted(INSTRUMENT), "app")
        result = self.count("--", "sh", "-c", './app plain 7 && cp "$0" app', counted())
        self.assertIn("has changed", result.stderr)
        self.assertRegex(result.stdout.splitlines()[1], r"^ *21 .* app\+0x[0-9a-f]+$")

    def linked(self, path):
        binary = counted(INSTRUMENT, f"-L{BUILD}", f"-Wl,-rpath,{BUILD}", "-lpilotlight-count")
        output_of(binary, "plain", 10, cwd=self.folder,
                  env={**os.environ, **({"PILOTLIGHT_COUNT_FILE": path} if path else {})})

    def test_runs_of_a_linked_program_add_up_in_a_file_that_report_reads(self):
        self.linked("calls")
        self.linked("calls")
        self.assertEqual(hits(self.pilotlight("report", "calls").stdout), plain(20))

    def test_the_library_writes_nowhere_unasked_and_spares_other_files(self):
        self.linked(None)
        self.assertEqual(list(self.folder.iterdir()), [])
        (self.folder / "notes").write_text("my only copy of these notes")
        self.linked("notes")
        self.assertEqual((self.folder / "notes").read_text(), "my only copy of these notes")

    def test_a_file_of_counters_that_is_cut_short_is_refused(self):
        self.linked("calls")
        os.truncate(self.folder / "calls", 1 << 20)
        self.assert_refused(self.pilotlight("report", "calls"), 1, "cut short")


class Probes(ExactCounts, CountCase):
    flags = []
    n = 1000

    def options(self, files):
        return [word for path in files for word in ("--probe", f"{path}:hit_*")]

    def serve(self, *command, cgroup=None):
        command += "serve", 10
        server = self.start_in(cgroup, *command) if cgroup else self.start(*command)
        server.wait_for("ready")
        server.rounds = 0
        return server

    def round(self, server):
        """Has a server make its calls. Returns whether its code is probed."""
        server.rounds += 1
        server.proceed()
        server.wait_for(f"round {server.rounds} ")
        return f"round {server.rounds} probed" in server.output

    def start_count(self, binary, *options):
        counter = self.start(PILOTLIGHT, "count", "--probe", f"{binary}:hit_*", *options)
        counter.wait_for("counting")
        return counter

    def test_only_the_scope_is_counted(self):
        binary, cgroup = self.copy(counted()), self.make_cgroup()
        inside, outside = self.serve(binary, cgroup=cgroup), self.serve(binary)
        for scope in ("-p", inside.pid), ("--cgroup", cgroup):
            counter = self.start_count(binary, *scope)
            for server in inside, outside, outside:
                self.round(server)
            counter.send_signal(signal.SIGINT)
            counter.finish()
            self.assertEqual(hits(counter.output), plain(10))

    def test_a_path_through_proc_means_the_file_of_that_mount_namespace(self):
        binary, decoy = self.copy(counted()), self.copy(counted(), "decoy")
        server = self.serve("unshare", "--mount", "sh", "-c",
                            'mount --bind "$0" "$1" && exec "$@"', binary, decoy)
        counter = self.start_count(f"/proc/{server.pid}/root{decoy}", "-p", server.pid)
        self.round(server)
        server.stdin.close()
        counter.finish()
        self.assertEqual(hits(counter.output), plain(10))

    def test_all_is_the_pid_namespace(self):
        binary = self.copy(counted())
        outside = self.serve(binary)
        counter = self.start(*PID_NAMESPACE, PILOTLIGHT, "count", "--probe", f"{binary}:hit_*",
                             "-a", "--", "sh", "-c", 'echo started; read _; "$0" plain 3', binary)
        counter.wait_for("started")
        self.round(outside)
        counter.proceed()
        counter.finish()
        self.assertEqual(hits(counter.output), plain(3))

    def test_it_ends_with_its_pids_or_its_duration(self):
        binary = self.copy(counted())
        server = self.serve(binary)
        self.assertIn("none of", self.count("--probe", f"{binary}:hit_*", "-p", server.pid, "-d",
                                            "100ms").stderr)
        counter = self.start_count(binary, "-p", server.pid)
        self.round(server)
        server.stdin.close()
        counter.finish()
        self.assertEqual(hits(counter.output), plain(10))

    def test_however_it_ends_no_probe_is_left_and_the_target_runs_on(self):
        binary = self.copy(counted())
        server = self.serve(binary)
        for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL:
            counter = self.start_count(binary, "-p", server.pid)
            self.assertTrue(self.round(server))
            counter.send_signal(number)
            counter.finish(-number if number == signal.SIGKILL else 0)
            harness.wait_until(lambda: not self.round(server), "the probe to go")
            self.assertEqual(hits(counter.output), {} if number == signal.SIGKILL else plain(10))

    def test_globs_match_mangled_and_demangled_names(self):
        binary = self.copy(program("counted_words.cc", "-fno-ipa-cp", compiler="g++"), "a:b")
        for glob, counts in (("shop::price", [5, 3]), ("shop::*(double)", [3]),
                             ("_ZN4shop5priceEi", [5])):
            lines = self.count("--probe", f"./a:b:{glob}", "--", binary).stdout.splitlines()[1:]
            self.assertEqual([(int(line.split()[0]), line.split()[-1]) for line in lines],
                             [(count, "shop::price") for count in counts])

    def test_a_function_that_cannot_be_probed_is_named_and_costs_the_others_nothing(self):
        binary = self.copy(program("counted_words.cc", "-fno-ipa-cp", compiler="g++"))
        result = self.count("--probe", f"{binary}:*", "--probe", f"{binary}:main", "--", binary)
        self.assertIn("locked is not counted", result.stderr)
        self.assertRegex(result.stdout, r"(?ms)^ *5 .*shop::price$.*^ *1 [^\n]* main$")

    def test_a_wide_match_needs_force(self):
        source = self.folder / "wide.c"
        source.write_text("".join(f"int hit_{i}(void) {{ return {i}; }}\n" for i in range(600))
                          + "int main(void) { return hit_599() - 599; }")
        output_of("gcc", source, "-o", self.folder / "wide")
        command = "--probe", "wide:hit_*", "--", "./wide"
        self.assert_refused(self.pilotlight("count", *command), 125, "600 functions", "--force")
        self.assertEqual(hits(self.count("--force", *command).stdout), {"hit_599": 1})

    def test_a_high_rate_is_reported_with_its_cost(self):
        binary = self.copy(counted())
        counter = self.start(PILOTLIGHT, "count", "--probe", f"{binary}:hit_*", "--", binary,
                             "plain", 10**12)
        counter.wait_for("microseconds")
        counter.send_signal(signal.SIGTERM)
        counter.finish(128 + signal.SIGTERM)

    def test_bad_requests_are_refused_before_the_command_runs(self):
        self.copy(counted())
        (self.folder / "script").write_text("#!/bin/sh\n")
        for pattern, status, cause in (("counted", 2, "BINARY:GLOB"), ("counted:", 2, "GLOB"),
                                       ("missing:*", 125, "cannot find missing"),
                                       ("counted:absent", 125, "no function .* 'absent'"),
                                       ("script:*", 125, "ELF"), (".:*", 125, "ELF")):
            self.assert_refused(self.pilotlight("count", "--probe", pattern, "--", "touch", "ran"),
                                status, cause)
        self.assertFalse((self.folder / "ran").exists())
        self.assert_refused(self.pilotlight("count", "-p", os.getpid()), 2, "--probe")


class Funcount(harness.TestCase):
    def setUp(self):
        super().setUp()
        self.binary = counted(INSTRUMENT)
        server = self.start(self.binary, "serve", 1)
        server.wait_for("ready")
        self.maps = pathlib.Path(f"/proc/{server.pid}/maps").read_text()
        self.base = int(re.search(r"(?m)^(\w+)-.*/counted$", self.maps)[1], 16)

    def report(self, *lines):
        return self.pilotlight("report", "-", input="".join(
            ["FUNCOUNT\nPROCMAPS\n", self.maps, "COUNTS\n", *(f"{line}\n" for line in lines)]))

    def test_addresses_rounded_down_or_inside_a_function_count_for_it(self):
        known = {name: self.base + address for name, (address, _) in symbols(self.binary).items()}
        self.assertTrue(any(known[name] % 8 for name in plain(1)), "no function is unaligned")
        result = self.report(*(f"{known[name] & ~7:#x} {n}" for name, n in plain(1 << 33).items()),
                             *(f"{known[name] + 13 & ~7:#x} {n}" for name, n in plain(5).items()),
                             "0x10 4")
        self.assertEqual(hits(result.stdout), plain((1 << 33) + 5), result.stderr)
        self.assertRegex(result.stdout, r"(?m)^ *4 .*\[unknown\]$")

    def test_a_missing_binary_costs_only_its_names(self):
        address = self.base + symbols(self.binary)["hit_a"][0]
        self.maps = self.maps.replace(str(self.binary), str(self.folder / "gone"))
        result = self.report(f"{address:#x} 9")
        self.assertIn("cannot read", result.stderr)
        self.assertRegex(result.stdout, r"(?m)^ *9 .* gone\+0x")

    def test_a_damaged_line_is_named(self):
        number = self.maps.count("\n") + 5
        for line in "0x10", "0x10 -1", "16 1", "0x10 1 1":
            self.assert_refused(self.report("0x10 1", line), 1, f"line {number}: expected 0x")
