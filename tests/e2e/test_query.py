"""Sums of several hosts and of a folder's files, labels, and the ways from a leaf to a line."""

import csv
import io
import json
import os
import re

import harness
from harness import PILOTLIGHT, output_of, program
from synthetic import Encoder, profile, window_path, write_window


class QueryCase(harness.TestCase):
    def text(self, *arguments):
        return output_of(PILOTLIGHT, *arguments, cwd=self.folder)

    def table(self, *arguments):
        return json.loads(self.text(*arguments, "--format", "json"))

    def column(self, key, value, *arguments):
        return {row[key]: row[value] for row in self.table("report", *arguments)["rows"]}

    def write(self, counts, name="input"):
        return profile(counts).write(self.folder / name)


class Sums(QueryCase):
    def host(self, name, starts):
        """It keeps one CPU busy."""
        for start in starts:
            write_window(self.folder / name, start,
                         Encoder().add("work", 1000, process="app", host=name))

    def test_hosts_that_cover_the_same_seconds_add_up(self):
        self.host("a", (0, 10, 20, 30))
        self.host("b", (3, 13, 23, 33))
        self.host("later", (100, 110, 120, 130))
        self.assertEqual(self.table("report", "a", "b")["duration"], 43e9)
        self.assertEqual(self.column("service", "cpus", "a", "later", "--by", "service"),
                         {"app": 1})
        steps = self.column("time", "cpus", "a", "b", "--step", "10s")
        self.assertEqual(list(steps.values())[1:3], [2, 2])
        self.text("report", "a", "b", "-o", "both.pb.gz")
        self.assertEqual(self.column("host", "cpus", "both.pb.gz", "--by", "host"),
                         {"a": .93, "b": .93})

    def test_a_pause_is_a_gap_and_not_idle_time(self):
        self.host("steady", (0, 10, 20, 30))
        self.host("paused", (0, 30))
        profile({"work": 200}).write(window_path(self.folder / "paused", 10), 10, seconds=2)
        self.assertEqual(set(self.column("time", "cpus", "paused", "--step", "10s").values()), {1})
        self.assertIn("gap of 18.0s", self.pilotlight("report", "paused").stderr)
        self.assertIn("Nothing changed", self.text("diff", "steady", "paused"))

    def test_each_sample_of_a_folder_counts_once_however_it_is_named(self):
        self.host("a", (0, 10, 20))
        self.host("b", (0,))
        snapshots = [profile({"work": 1500}).write(
            self.folder / f"a/snapshot-20260102T0300{end}.000Z.pb.gz", end - 15, seconds=15)
            for end in (20, 25)]
        files = sorted((self.folder / "a").iterdir())
        for inputs, samples in ((files, 3000), (files[::-1], 3000), (["a", *files, "./a/"], 3000),
                                (snapshots, 1500), (["b", snapshots[0]], 2500)):
            self.assertEqual(self.table("report", *inputs)["samples"], samples, inputs)

    def test_a_roll_up_stands_for_the_windows_that_it_holds(self):
        self.host("a", (0, 10, 20))
        profile({"work": 2000}).write(
            self.folder / "a/cpu-20260102T030000.000Z-20260102T030010.000Z.pb.gz", seconds=20)
        for inputs in ["a"], list((self.folder / "a").iterdir()):
            self.assertEqual(self.table("report", *inputs)["samples"], 3000)


class Labels(QueryCase):
    def setUp(self):
        super().setUp()
        for start in 0, 10:
            encoder = Encoder().add("main;backup", 500 + start, process="tar", pid=9)
            for number, pod in enumerate(("web-0", "web-1", "web-2", "web-canary")):
                labels = {"process": "web", "pid": number + 1, "pod": pod, "unit": "kube.slice"}
                encoder.add("main;parse", 900 if number == 3 else 500, **labels)
                encoder.add("main;send", 500, **labels)
            write_window(self.folder / "w", start, encoder)

    def test_rows_are_by_any_label(self):
        self.assertEqual(self.column("pod", "total_samples", "w", "--by", "pod"), {
            "web-0": 2000, "web-1": 2000, "web-2": 2000, "web-canary": 2800, "[unknown]": 1010})
        self.assertEqual(self.column("pid", "process", "w", "--by", "pid", "--label", "pid=[49]"),
                         {4: "web", 9: "tar"})
        row = next(csv.DictReader(io.StringIO(
            self.text("report", "w", "--by", "unit", "--format", "csv"))))
        self.assertEqual((row["unit"], row["label_unit"]), ("nanoseconds", "kube.slice"))

    def test_samples_are_chosen_by_any_label(self):
        for labels, pids in ((["pod=web-?"], {1, 2, 3}), (["pod=web-0", "pod=*ry"], {1, 4}),
                             (["pod=web-*", "pid=2"], {2}), (["pod="], {9}),
                             (["service=tar"], {9})):
            self.assertEqual(set(self.column("pid", "total", "w", "--by", "pid",
                                             *(f"--label={label}" for label in labels))), pids)
        self.assert_refused(self.pilotlight("report", "w", "--label", "pod"), 2, "KEY=GLOB")

    def test_a_label_that_no_sample_has_is_explained(self):
        for command in ["report", "w"], ["diff", "w", "w"]:
            result = self.pilotlight(*command, "--by", "cpu")
            self.assertEqual((result.returncode, result.stdout), (2, ""))
            self.assertRegex(result.stderr, "no sample has the label 'cpu'.*pod")

    def test_a_canary_is_compared_with_the_rest(self):
        for options in (["--after-label", "pod=web-canary", "--comm", "web"],
                        ["--after-label", "pod=web-canary", "--label", "pod=web-*"],
                        ["--before-label", "pod=web-*", "--after-label", "pod=web-canary"],
                        ["--before-label", "pod=web-?", "--comm", "web"]):
            table = self.table("diff", "w", *options)
            self.assertEqual((table["before"]["samples"], table["after"]["samples"],
                              table["normalize"]), (6000, 2800, "total"))
            self.assertEqual((table["rows"][0]["function"], table["rows"][0]["self_verdict"]),
                             ("parse", "grew"))

    def test_top_takes_a_folders_times_and_labels(self):
        text = self.text("top", "w", "--utc", "--from", "2026-01-02 03:00:10", "--by", "pod",
                         "--label", "pod=web-[0c]*")
        self.assertIn("(2400 samples) in 10.0s, from 2026-01-02 03:00:10 UTC", text)
        self.assertRegex(text, r"POD\n.* 1.400  web-canary\n.* 1.000  web-0\n\n")
        self.assert_refused(self.pilotlight("top", "--from", "-1h", "--", "true"), 2, "INPUT")


class Recordings(QueryCase):
    def test_our_own_have_threads_and_cpus(self):
        cpu = max(os.sched_getaffinity(0))
        path = self.record("--", "taskset", "-c", cpu, program("job.c"), 150).path
        thread = self.table("report", path, "--by", "thread")["rows"][0]
        self.assertEqual({thread["tid"]: thread["process"]},
                         self.column("pid", "process", path, "--by", "pid"))
        self.assertEqual(next(iter(self.column("cpu", "total", path, "--by", "cpu"))), cpu)

    def test_a_build_without_lines_is_explained_and_one_with_them_has_its_source(self):
        bare, full = (recorder.result().path for recorder in [
            self.start_record("--", program("job.c", *flags, name=name), 100)
            for name, flags in (("job", []), ("job-g", ["-g"]))])
        self.assertRegex(self.pilotlight("report", bare, "--by", "line").stderr,
                         "job has no line numbers: it was built without -g")
        self.assert_refused(self.pilotlight("report", bare, "--source", "^parse$"), 1, "without -g")
        self.assertNotIn("job", self.pilotlight("report", full, "--by", "line").stderr)
        source = (harness.PROGRAMS / "job.c").read_text().expandtabs().splitlines()
        lines = self.table("report", full, "--source", "^main$")
        self.assertGreater(sum(line["total_samples"] for line in lines), 0)
        self.assertEqual([line["source"] for line in lines],
                         [source[line["line"] - 1] for line in lines])

    def test_stored_names_are_demangled_as_asked(self):
        mangled = "_ZN4shop4cartIiE3addEi"
        self.write({mangled: 1})
        self.assertEqual(list(self.column("function", "self", "input")), [mangled])
        self.text("report", "input", "--demangle", "short", "-o", "short.pb.gz")
        for options, name in (([], "shop::cart::add"), (["--demangle", "none"], mangled),
                              (["--demangle", "full", "--focus", "<int>"],
                               "shop::cart<int>::add(int)")):
            self.assertEqual(list(self.column("function", "self", "short.pb.gz", *options)), [name])


class Ways(QueryCase):
    STACKS = {"main#3;parse>token#12;libc.so.6!memcpy": 5, "main#3;parse>token#13": 3,
              "main#4;send#20;libc.so.6!memcpy;[kernel.kallsyms]!fault": 2,
              "main#5;walk#30;walk#30;walk#31": 4}

    def selves(self, *options):
        counts = self.column("function", "self_samples", self.write(self.STACKS), *options)
        return {name: count for name, count in counts.items() if count}

    def test_rows_are_sorted_by_total(self):
        self.assertEqual(list(self.column("function", "total", self.write(self.STACKS),
                                          "--sort", "total", "--limit", 3)),
                         ["main", "token", "parse"])

    def test_callers_get_the_time_of_their_calls(self):
        for options, expected in ((["memcpy"], {"token": 5, "send": 2}), (["token"], {"parse": 8}),
                                  (["walk"], {"main": 4}),
                                  (["memcpy", "--no-inline"], {"parse": 5, "send": 2})):
            self.assertEqual(self.selves("--callers", *options), expected)
        rows = self.table("report", "input", "--callers", "memcpy", "--by", "line")["rows"]
        self.assertEqual([(row["line"], row["self_samples"]) for row in rows[:2]],
                         [(12, 5), (20, 2)])
        self.assert_refused(self.pilotlight("report", "input", "--callers", "absent"), 1, "filters")

    def test_inlined_functions_can_count_as_their_callers(self):
        self.assertEqual(self.selves("--no-inline"),
                         {"memcpy": 5, "walk": 4, "parse": 3, "fault": 2})

    def test_source_has_each_lines_time_however_it_was_saved(self):
        self.write(self.STACKS)
        (self.folder / "tree").mkdir()
        text = "".join(f"\tline {number}\x1b\n" for number in range(1, 16))
        for data in text.encode(), text.replace("\n", "\r\n").encode("utf-16"):
            (self.folder / "tree/code.c").write_bytes(data)
            listed = self.text("report", "input", "--source", "token", "--source-dir", "tree")
            self.assertEqual(listed, """\
token, in src/code.c: 30.0ms of its own, 21.43% of the profile
  SELF   TOTAL  LINE  SOURCE
                   9          line 9?
                  10          line 10?
                  11          line 11?
        50.0ms    12          line 12?
30.0ms  30.0ms    13          line 13?
                  14          line 14?
                  15          line 15?
""")

    def test_root_is_shown_a_private_source_only_from_a_chosen_folder(self):
        (self.folder / "src").mkdir()
        (self.folder / "src/code.c").write_text("secret\n" * 20)
        (self.folder / "src/code.c").chmod(0o640)
        command = "report", self.write(self.STACKS), "--source", "token"
        self.assertNotIn("secret", self.pilotlight(*command).stdout)
        self.assertIn("secret", self.pilotlight(*command, "--source-dir", "src").stdout)

    def test_a_source_that_is_no_file_leaves_the_sampled_lines(self):
        (self.folder / "src").mkdir()
        os.mkfifo(self.folder / "src/code.c")
        result = self.pilotlight("report", self.write(self.STACKS), "--source", "token")
        self.assertIn("cannot read src/code.c", result.stderr)
        self.assertEqual(re.findall(r" (\d+)$", result.stdout, re.MULTILINE), ["12", "13"])


class Ranking(QueryCase):
    def setUp(self):
        super().setUp()
        above = ";".join(["_start", "main", *(f"layer{number}" for number in range(12))])
        steady = {f"{above};serve;helper{number}": 1000 for number in range(20)}
        scan = {f"{above};serve;scan;helper{number}": 60 for number in range(20)}
        self.sides = (self.write(steady, "before"),
                      self.write({**steady, **scan, f"{above};tidy": 500}, "after"))

    def test_the_frame_nearest_to_the_change_comes_before_those_above_it(self):
        names = [row["function"] for row in self.table("diff", *self.sides)["rows"]]
        self.assertEqual(names[:5], ["tidy", "scan", "serve", "layer11", "layer10"])

    def test_a_dip_in_the_usual_work_leaves_callers_in_their_order(self):
        above = "_start;main;handle"
        for left in 100, 280:  # a change, and noise
            sides = (self.write({f"{above};usual": 300}, "before"),
                     self.write({f"{above};usual": left, f"{above};a;b;c;d;e;f;g;h;leaf": 2500},
                                "after"))
            names = [row["function"] for row in self.table("diff", *sides)["rows"]]
            self.assertEqual([name for name in names if name != "usual"],
                             ["leaf", *"hgfedcba", "handle", "main", "_start"])

    def test_the_limit_is_of_all_rows(self):
        self.assertEqual(len(self.table("diff", *self.sides, "--limit", 6)["rows"]), 6)
        self.assertEqual(self.text("diff", *self.sides, "--limit", 6).count("  app  "), 6)
