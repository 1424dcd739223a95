"""`pilotlight report`: inputs, ranges, filters and tables."""

import csv
import gzip
import io
import json
import os
import random
import re
import time
import xml.etree.ElementTree

import harness
import pprof
import synthetic
from harness import GO, PILOTLIGHT, PROGRAMS, built, output_of, program
from synthetic import PERIOD, START, Encoder, field, message, profile, write_window

STACKS = {
    "main;parse>next_token@0x2010#12;libc.so.6!memcpy@0x500": 5,
    "main;parse>next_token@0x2014#12": 3,
    "main;parse@0x2050#40": 2,
    "main;walk;walk;walk;[kernel.kallsyms]!page_fault": 4,
    "[incomplete: no table];libz.so.1!@0x77": 1,
}
FOLDED = """\
app;[incomplete: no table];libz.so.1+0x77 1
app;main;parse 2
app;main;parse;next_token 3
app;main;parse;next_token;memcpy 5
app;main;walk;walk;walk;page_fault_[k] 4
"""


class ReportCase(harness.TestCase):
    def setUp(self):
        super().setUp()
        self.path = profile(STACKS).write(self.folder / "app.pb.gz")

    def report(self, *arguments, **options):
        return output_of(PILOTLIGHT, "report", *arguments, cwd=self.folder, **options)

    def folded(self, *arguments, **options):
        return self.report("--format", "folded", *arguments, **options)

    def rows(self, *arguments, **options):
        return json.loads(self.report("--format", "json", *arguments, **options))["rows"]

    def counts(self, key, *arguments, **options):
        """Self and total samples, by the column `key`."""
        return {row[key]: (row["self_samples"], row["total_samples"])
                for row in self.rows(*arguments, **options)}

    def write(self, data, name="input"):
        (self.folder / name).write_bytes(data)
        return name


class AgreementWithPprof(ReportCase):
    def assert_same_totals(self, path):
        top = output_of(GO, "tool", "pprof", "-top", "-unit=ns", "-symbolize=none",
                        "-nodefraction=0", "-nodecount=1000000", path)
        theirs = {name: (int(own), int(total)) for own, total, name in re.findall(
            r"^ *(\d+)(?:ns)? +\S+% +\S+% +(\d+)ns +\S+%  (.*?)(?: \((?:partial-)?inline\))?$",
            top, re.MULTILINE)}
        self.assertGreater(len(theirs), 5, top)
        self.assertEqual({row["function"]: (row["self"], row["total"])
                          for row in self.rows(path, "--frames", "all")}, theirs)

    def test_a_go_programs_own_profile(self):
        source = PROGRAMS / "own_profile.go"
        gopher = built("own_profile", [source], lambda path: [GO, "build", "-o", path, source])
        output_of(gopher, self.folder / "go.prof")
        self.assert_same_totals(self.folder / "go.prof")
        self.report("go.prof", "-o", "copy.pb.gz")
        self.assert_same_totals(self.folder / "copy.pb.gz")
        self.assertEqual(self.folded("go.prof"), self.folded("copy.pb.gz"))

    def test_a_recording(self):
        recording = self.record("--", "python3", "-c",
                                "import json; [json.dumps(list(range(999))) for _ in range(5000)]")
        self.assert_same_totals(recording.path)
        self.assertEqual(self.folded(recording.path),
                         recording.path.with_name("run1.folded").read_text())

    def test_inlined_recursive_and_nameless_frames(self):
        self.report(self.path, "-o", "copy.pb.gz")
        self.assert_same_totals(self.folder / "copy.pb.gz")

    def test_pprof_names_a_mapping_that_was_left_unnamed(self):
        binary = program("stages.c", "-no-pie", "-gdwarf-4", "-O0")
        address = int(re.search(r"(\w+) T main", output_of("nm", binary))[1], 16)
        self.write(message([message(1, 2)], [message(1, 7)],
                           [message(1, 0x401000, 0x402000, 0x1000, 3)], [message(1, 1, address)],
                           [], [b"", b"samples", b"count", bytes(binary)]))
        self.assertEqual(self.folded("input"), f"stages+{address:#x} 7\n")
        self.report("input", "-o", "copy.pb.gz")
        self.assertRegex(output_of(GO, "tool", "pprof", "-top", self.folder / "copy.pb.gz"),
                         r"7 +100% +main\n")


class Inputs(ReportCase):
    def test_inputs_are_known_by_content(self):
        plain = profile(STACKS, id_step=1000).encode()
        for data in (plain, gzip.compress(plain), FOLDED.encode(), gzip.compress(FOLDED.encode()),
                     gzip.compress(plain[:99]) + gzip.compress(plain[99:])):
            self.assertEqual(self.folded(self.write(data, "misnamed.csv")), FOLDED)
        self.assertEqual(self.folded("-", input=FOLDED), FOLDED)

    def test_untidy_folded_text_reads_as_clean_text_does(self):
        for data in (FOLDED.replace("\n", "\r\n").encode("utf-8-sig"), FOLDED.encode("utf-16"),
                     FOLDED.replace("\n", "\r").encode(), FOLDED.rstrip().encode(),
                     ("\n# a note\n" + FOLDED.replace("\n", " \t\n\n")).encode(),
                     re.sub(r" (\d)\n", r"\t\1\n", FOLDED).encode()):
            self.assertEqual(self.folded(self.write(data)), FOLDED)

    def test_a_bad_folded_line_is_named(self):
        for line in ("a;b", "a;b 1.5.2", "a;b -3", "a;b 1,000", "7", f"a;b {2**63}"):
            name = self.write(f"a;b 1\r\n\r\n{line}\n".encode())
            self.assert_refused(self.pilotlight("report", name), 1, "input: line 3 ", line)

    def test_a_mix_is_summed_in_what_all_of_it_measures(self):
        result = self.pilotlight("report", self.path, self.write(FOLDED.encode()), self.path,
                                 "--format", "json")
        self.assertRegex(result.stderr, "only samples are added up")
        self.assertEqual(json.loads(result.stdout)["total"], 45)

    def test_other_units_of_time_add_up(self):
        profile({"main": 30}, types=[("cpu", "milliseconds")]).write(self.folder / "ms.prof")
        self.assertEqual(self.rows("ms.prof", self.path, "--by", "process")[0]["total"],
                         18 * PERIOD)

    def test_profiles_of_different_things_are_refused(self):
        profile({"main": 1}, types=[("inuse_space", "bytes")]).write(self.folder / "heap")
        self.assert_refused(self.pilotlight("report", self.path, "heap"), 1, "inuse_space", "cpu")

    def test_what_is_no_profile_is_refused_with_its_cause(self):
        good = profile(STACKS).encode()
        for data, cause in ((b"", "empty"), (b"\x7fELF\2\1\1\0", "known kind"),
                            (good[:-30], "cut short"), (gzip.compress(good)[:-9], "gzip"),
                            (good + field(2, message(99, [1, 1])), "location that is not there"),
                            (good + field(2, message(1, 1)), "one value for each"),
                            (good + field(2, message(1, [-1, -1])), "negative"),
                            (good + field(2, message(1, [1, 2**63 - 1])), "overflow"),
                            (good + field(5, message(77, 999)), "string that is not there"),
                            (good + field(5, message(1, 1)), "used twice")):
            self.assert_refused(self.pilotlight("report", self.write(data)), 1, "input: ", cause)
        self.assert_refused(self.pilotlight("report", "absent"), 1, "absent: No such file")

    def test_input_past_the_limit_is_refused(self):
        self.write(gzip.compress(b"a;b 1\n" * 2**20) * 2000, "bomb")
        os.truncate(self.folder / self.write(b"a;b 1\n" * 1000, "huge"), 2**36)
        self.write(gzip.compress(b"\x32\0" + b"\x12\0" * 2**24), "swelling")
        for name, limit in ("bomb", "256 MiB"), ("huge", "256 MiB"), ("swelling", "1024 MiB"):
            self.assert_refused(self.pilotlight("report", name), 1, limit)

    def test_damaged_profiles_are_read_or_refused(self):
        chance = random.Random(1)
        for _ in range(150):
            data = bytearray(profile(STACKS).encode())
            for _ in range(chance.randint(1, 3)):
                data[chance.randrange(len(data))] = chance.choice((0, 1, 2, 9, 0x7f, 0xff))
            result = self.pilotlight("report", self.write(data), "--format",
                                     chance.choice(("text", "svg", "html", "pprof", "folded")))
            self.assertIn(result.returncode, (0, 1), data)


class Tables(ReportCase):
    def test_functions_have_self_and_total_and_recursion_counts_once(self):
        self.assertEqual(list(self.counts("function", self.path).items()), [
            ("memcpy", (5, 5)), ("page_fault", (4, 4)), ("next_token", (3, 8)), ("parse", (2, 10)),
            ("libz.so.1+0x77", (1, 1)), ("main", (0, 14)), ("walk", (0, 4)),
            ("[incomplete: no table]", (0, 1))])

    def test_text_is_aligned_and_says_what_it_leaves_out(self):
        self.assertEqual(self.report(self.path, "--utc", "--limit", 2), """\
150ms of CPU (15 samples) in 10.0s, from 2026-01-02 03:00:00 UTC; 6.67% in incomplete stacks

  SELF   SELF%   TOTAL  TOTAL%  MODULE             FUNCTION
50.0ms  33.33%  50.0ms  33.33%  libc.so.6          memcpy
40.0ms  26.67%  40.0ms  26.67%  [kernel.kallsyms]  page_fault
(6 more rows; --limit sets how many)
""")

    def test_modules(self):
        self.assertEqual(self.counts("module", self.path, "--by", "module"), {
            "app": (5, 14), "libc.so.6": (5, 5), "[kernel.kallsyms]": (4, 4), "libz.so.1": (1, 1)})

    def test_lines_inside_one_module(self):
        rows = self.rows(self.path, "--by", "line", "--module", "app")
        self.assertEqual({row["module"] for row in rows}, {"app"})
        self.assertEqual([(row["file"], row["line"], row["function"], row["self_samples"],
                           row["total_samples"]) for row in rows[:2]],
                         [("src/code.c", 12, "next_token", 3, 8),
                          ("src/code.c", 40, "parse", 2, 2)])

    def test_addresses_add_up_across_processes_wherever_they_were_loaded(self):
        profile(STACKS, "other", load_address=0x55e0_0000_0000).write(self.folder / "other")
        options = ("address", self.path, "other", "--by", "address", "--module", "app")
        self.assertEqual(self.counts(*options), {"0x2014": (6, 6), "0x2050": (4, 4),
                                                 "0x2010": (0, 10), "0x1000": (0, 28)})
        self.assertEqual(self.counts(*options, "--bucket-size", 64),
                         {"0x2000": (6, 16), "0x2040": (4, 4), "0x1000": (0, 28)})

    def test_labels(self):
        (Encoder().add("f", 500, process="nginx", service_name="web", thread="a", tid=7, cpu=0)
                  .add("f", 200, process="php", service_name="web", thread="a", tid=8, cpu=1)
                  .add("f", 100, process="cron").write(self.path))
        self.report(self.path, "-o", "copy.pb.gz")
        for by, key, expected in (("process", "process", {"nginx": .5, "php": .2, "cron": .1}),
                                  ("service", "service", {"web": .7, "cron": .1}),
                                  ("thread", "tid", {7: .5, 8: .2, None: .1}),
                                  ("cpu", "cpu", {0: .5, 1: .2, None: .1})):
            self.assertEqual({row[key]: row["cpus"] for row in self.rows("copy.pb.gz", "--by", by)},
                             expected)
        for options, processes in ((["--service", "w*"], {"nginx", "php"}),
                                   (["--service", "web", "--comm", "php"], {"php"}),
                                   (["--service", "cron", "--service", "nginx"], {"cron"})):
            self.assertEqual(set(self.counts("process", self.path, "--by", "process", *options)),
                             processes)

    def test_a_process_is_found_by_the_name_that_the_kernel_cut_short(self):
        profile({"f": 1}, "systemd-journal").write(self.path)
        self.assertEqual(self.folded(self.path, "--comm", "systemd-journald"),
                         "systemd-journal;f 1\n")

    def test_filters_on_stacks(self):
        for options, samples in ((["--focus", "^next_"], 8), (["--ignore", "memcpy|walk"], 6),
                                 (["--focus", "parse", "--ignore", "memcpy"], 5),
                                 (["--module", "libc"], 5), (["--module", "/opt/libc.so.6"], 5),
                                 (["--module", "lib*"], 6), (["--module", "kernel"], 4),
                                 (["--module", "libz.so", "--module", "[kernel.kallsyms]"], 5)):
            self.assertEqual(self.counts("process", self.path, "--by", "process", *options),
                             {"app": (samples, samples)}, options)
        self.assert_refused(self.pilotlight("report", self.path, "--module", "lib"), 1, "filters")

    def test_a_filtered_profile_holds_nothing_of_what_was_dropped(self):
        self.report(self.path, "--ignore", "memcpy", "-o", "part.pb.gz")
        self.assertNotIn(b"libc", gzip.decompress((self.folder / "part.pb.gz").read_bytes()))

    def test_the_busiest_executable_is_the_first_mapping(self):
        profile({"libc.so.6!start;sh!f": 1, "libc.so.6!start;main": 2}).write(self.path)
        self.report(self.path, "-o", "copy.pb.gz")
        self.assertEqual(pprof.read(self.folder / "copy.pb.gz").mappings[0].file, "/opt/app")

    def test_names_stay_text_in_every_format(self):
        names = {"=cmd|' /C calc'": "=cmd|' /C calc'", 'a,"b"\\;c': 'a,"b"\\;c',
                 "\x1b[31mred\n\x9b": "?[31mred???", "bad\udcff\0": "bad??",
                 "é\uffff<&": "é\uffff<&"}
        encoder = Encoder()
        for name in names:
            encoder.add([name], 1, process=name)
        encoder.write(self.path)
        self.report(self.path, *(f"-oout.{ending}" for ending in
                                 ("txt", "csv", "json", "svg", "folded", "pb.gz")))

        def text(ending):
            return (self.folder / f"out.{ending}").read_text()

        clean = set(names.values())
        self.assertEqual({row["function"] for row in json.loads(text("json"))["rows"]}, clean)
        self.assertEqual({row["function"] for row in csv.DictReader(io.StringIO(text("csv")))},
                         {re.sub("^=", "'=", name) for name in clean})
        self.assertEqual({sample.frames[0].name
                          for sample in pprof.read(self.folder / "out.pb.gz").samples}, clean)
        self.assertEqual([line.count(";") for line in text("folded").splitlines()], [1] * 5)
        self.assertNotRegex(text("txt"), "[\0-\t\v-\x1f\x7f-\x9f]")
        self.assertIn("é?<&", "".join(xml.etree.ElementTree.fromstring(text("svg")).itertext()))

    def test_wrong_use(self):
        for options, cause in ((["--by", "colour"], "function, line"),
                               (["--by", "address", "--bucket-size", "24"], "power of two"),
                               (["--by", "address", "--bucket-size", "2"], "power of two"),
                               (["--bucket-size", "16"], "needs --by address"),
                               (["--focus", "("], "regular expression"),
                               (["--from", "yesterday"], "'yesterday' is not a time"),
                               (["--from", "now", "--to", "-1h"], "ends .* before it starts"),
                               (["-o", "out.xyz"], "--format")):
            self.assert_refused(self.pilotlight("report", self.path, *options), 2, cause)


class Folders(ReportCase):
    """Windows from 03:00:00 to 03:01:00 UTC and from 03:02:00 to 03:02:20, named by their start."""

    def setUp(self):
        super().setUp()
        self.windows = self.folder / "windows"
        for start in (0, 10, 20, 30, 40, 50, 120, 130):
            write_window(self.windows, start,
                         Encoder().add(f"at{start}", 100, process="a", service_name="web")
                                  .add(f"at{start}", start, process="backup"))
        profile({"snapshot": 1}).write(self.windows / "snapshot-20260102T030000.000Z.pb.gz")

    def starts(self, *options, **more):
        names = self.counts("function", "windows", *options, **more)
        return sorted(int(name[2:]) for name in names)

    def test_a_folder_is_its_windows_and_its_gaps_are_named(self):
        self.assertEqual(self.starts(), [0, 10, 20, 30, 40, 50, 120, 130])
        log = self.pilotlight("report", "windows", "--utc").stderr
        self.assertIn("8 windows, 2026-01-02 03:00:00 to 03:02:20 UTC", log)
        self.assertIn("gap of 1m00s, 2026-01-02 03:01:00 to 03:02:00 UTC", log)

    def report_without_input(self, configuration, prefix=()):
        (self.folder / "conf").write_text(configuration)
        return self.pilotlight("report", "--from", "2026-01-02T03:02:10Z", prefix=prefix,
                               env={**os.environ, "PILOTLIGHT_CONFIG": "conf"})

    def test_no_input_means_the_folder_that_the_daemon_is_configured_with(self):
        self.assertIn("at130", self.report_without_input(f"output-dir = {self.windows}").stdout)
        self.assert_refused(self.report_without_input("output-dir = gone"), 1, "folder, gone: No")

    def test_a_faulty_configuration_leaves_the_default_folder(self):
        self.windows.rename(self.folder / "pilotlight")
        result = self.report_without_input("output-dirr = x", prefix=[
            "unshare", "--mount", "sh", "-c", 'mount --bind . /var/lib && exec "$@"', "sh"])
        self.assertIn("at130", result.stdout)
        self.assertRegex(result.stderr, "(?s)unknown key.*warning: .*/var/lib/pilotlight")

    def test_a_window_that_overlaps_the_range_counts_whole(self):
        for first, last, starts in (("00:15", "00:31", [10, 20, 30]), ("00:10", "00:30", [10, 20]),
                                    ("00:20", "00:20", [20]), ("01:30", "02:01", [120])):
            self.assertEqual(self.starts("--from", f"2026-01-02T03:{first}Z",
                                         "--to", f"2026-01-02T03:{last}Z"), starts)

    def test_times_are_local_unless_utc_is_asked_for(self):
        zone = {"env": {**os.environ, "TZ": "CET-1"}}
        self.assertEqual(self.starts("--from", "2026-01-02 04:02", **zone), [120, 130])
        self.assertEqual(self.starts("--from", "2026-01-02 03:02", "--utc", **zone), [120, 130])

    def test_relative_times(self):
        recent = int(time.time()) - START - 3600
        write_window(self.windows, recent, profile({"at1": 1}))
        self.assertEqual(self.starts("--from", "-2h", "--to", "now"), [1])

    def test_only_windows_in_range_are_opened(self):
        for start in (0, 10, 40, 130):
            synthetic.window_path(self.windows, start).write_bytes(b"\0")
        result = self.pilotlight("report", "windows", "--from", "2026-01-02T03:00:20Z",
                                 "--to", "2026-01-02T03:00:40Z")
        self.assertEqual(result.returncode, 0)
        self.assertNotIn("warning", result.stderr)

    def test_a_corrupt_window_is_skipped_and_named(self):
        broken = [synthetic.window_path(self.windows, start) for start in (0, 20, 30, 40)]
        os.truncate(broken[0], 40)
        os.truncate(broken[1], 0)
        broken[2].write_text("not a profile\n")
        broken[3].unlink()
        os.mkfifo(broken[3])
        self.assertEqual(self.starts(), [10, 50, 120, 130])
        log = self.pilotlight("report", "windows").stderr
        for path in broken:
            self.assertIn(f"warning: skipped windows/{path.name}: ", log)

    def test_an_empty_range_says_which_range_exists(self):
        for first, last in ("02T03:01:10", "02T03:01:20"), ("01T00:00", "01T01:00"):
            self.assert_refused(self.pilotlight("report", "windows", "--utc", "--from",
                                                f"2026-01-{first}", "--to", f"2026-01-{last}"),
                                1, "nothing was recorded", "2026-01-02 03:00:00 to 03:02:")
        self.assert_refused(self.pilotlight("report", "."), 1, "no windows")

    def test_a_step_gives_each_services_cpu_over_time(self):
        self.assertEqual([(row["time"][11:19], row["service"], row["cpus"])
                          for row in self.rows("windows", "--step", "30s")],
                         [("03:00:00", "web", .1), ("03:00:00", "backup", .01),
                          ("03:00:30", "web", .1), ("03:00:30", "backup", .04),
                          ("03:02:00", "backup", .125), ("03:02:00", "web", .1)])
        self.assert_refused(self.pilotlight("report", "-", "--step", "1m", input=FOLDED), 1, "when")

    def test_what_comes_from_a_private_window_is_private(self):
        synthetic.window_path(self.windows, 10).chmod(0o600)
        self.report("windows", "-o", "out.html")
        self.assertEqual((self.folder / "out.html").stat().st_mode & 0o077, 0)
