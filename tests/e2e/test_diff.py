"""`pilotlight diff`: what it flags, and what it does not."""

import json

import harness
from harness import PILOTLIGHT, output_of, program
from synthetic import PERIOD, profile, write_window

STEADY = {"main;load": 3000, "main;parse": 3000, "main;store": 3000, "main;rare": 10}


class Diff(harness.TestCase):
    def sides(self, before, after, seconds=(10, 10)):
        return [profile(counts).write(self.folder / name, seconds=duration)
                for name, counts, duration in zip(("before", "after"), (before, after), seconds)]

    def rows(self, *arguments):
        return json.loads(output_of(PILOTLIGHT, "diff", "--format", "json", *arguments))["rows"]

    def flagged(self, *arguments, kind="self", key="function"):
        return {row[key]: row[f"{kind}_verdict"] for row in self.rows(*arguments)
                if row[f"{kind}_verdict"] != "noise"}

    def test_a_real_function_made_a_fifth_slower_is_named_and_a_second_run_is_not(self):
        recorders = [self.start_record("--", program("stages.c"), milliseconds, frequency=3989)
                     for milliseconds in (10, 10, 12)]
        first, second, slower = (recorder.result().path for recorder in recorders)

        # Wall time, and time in the kernel's scheduler, really do change with what else the
        # machine is doing. The CPU time of the program's own code does not.
        def flagged(after, how):
            return {row["function"]: row["self_verdict"]
                    for row in self.rows(first, after, "--normalize", how)
                    if row["module"] == "stages" and row["self_verdict"] != "noise"}

        self.assertEqual(flagged(second, "none"), {})
        self.assertEqual(flagged(slower, "none"), {"parse": "grew"})
        self.assertEqual(flagged(slower, "total").get("parse"), "grew")

    def test_growth_comes_first_and_noise_is_kept_apart(self):
        sides = self.sides(STEADY, {"main;load": 3050, "main;parse": 3600, "main;store": 2000,
                                    "main;rare": 16, "main;fresh": 334})
        self.assertEqual(output_of(PILOTLIGHT, "diff", *sides, "--limit", 5), """\
Before: 90.1s of CPU (9010 samples) in 10.0s. After: 90.0s of CPU (9000 samples) in 10.0s. \
Before is scaled by 1, to the same duration.

Changed (self):
BEFORE  AFTER  CHANGE  CHANGE%  MODULE  FUNCTION
 30.0s  36.0s  +6.00s   +20.0%  app     parse
     0  3.34s  +3.34s      new  app     fresh
 30.0s  20.0s  -10.0s   -33.3%  app     store

Within sampling noise (self):
BEFORE  AFTER   CHANGE  CHANGE%  MODULE  FUNCTION
 30.0s  30.5s   +500ms    +1.7%  app     load
 100ms  160ms  +60.0ms   +60.0%  app     rare
(1 more row; --limit sets how many)
""")

    def test_a_function_that_is_slower_through_its_callee_is_named(self):
        rest = {f"main;other{number};spin": 3000 for number in range(9)}
        sides = self.sides({"main;parse;spin": 3000, **rest}, {"main;parse;spin": 3600, **rest})
        self.assertEqual(self.flagged(*sides), {})
        self.assertEqual(self.flagged(*sides, kind="total"), {"parse": "grew"})

    def test_normalization(self):
        sides = self.sides(STEADY, {stack: 2 * count for stack, count in STEADY.items()}, (10, 40))
        for options, before, verdict in (([], 12000, "shrank"),
                                         (["--normalize", "total"], 6000, "noise"),
                                         (["--normalize", "none"], 3000, "grew")):
            row = next(row for row in self.rows(*sides, *options) if row["function"] == "load")
            self.assertEqual((row["self_before"], row["self_after"], row["self_verdict"]),
                             (before * PERIOD, 6000 * PERIOD, verdict))

    def test_shares_are_judged_more_sharply_when_the_totals_agree(self):
        sides = self.sides({"a": 800, "b": 800}, {"a": 900, "b": 700})
        self.assertEqual(self.flagged(*sides), {"a": "grew", "b": "shrank"})
        self.assertEqual(self.flagged(*self.sides({"a": 800, "b": 800}, {"a": 900, "b": 800})), {})

    def test_folded_files_are_compared_by_share(self):
        (self.folder / "a").write_text("app;f 1000\napp;g 1000\n")
        (self.folder / "b").write_text("app;f 6000\napp;g 4000\n")
        self.assertEqual(self.flagged(self.folder / "a", self.folder / "b"),
                         {"f": "grew", "g": "shrank"})
        self.assert_refused(self.pilotlight("diff", "a", "b", "--normalize", "time"), 1, "how long")

    def test_fail_above_exits_3_only_for_real_growth_past_it(self):
        before, after = self.sides(STEADY, {**STEADY, "main;parse": 3600, "main;rare": 18})
        for sides, limit, status in (((before, after), "15", 3), ((before, after), "25%", 0),
                                     ((after, before), "0", 0)):
            result = self.pilotlight("diff", *sides, "--fail-above", limit)
            self.assertEqual(result.returncode, status, result.stderr)
            self.assertIn("parse", result.stdout)

    def test_two_ranges_of_a_folder_with_filters(self):
        for start in range(0, 60, 10):
            encoder = profile({**STEADY, "main;parse": 3000 if start < 40 else 3600})
            write_window(self.folder / "w", start, encoder.add("tar", start * 99, process="backup"))
        ranges = (self.folder / "w", "--utc", "--before", "..2026-01-02 03:00:40",
                  "--after", "2026-01-02 03:00:40..now")
        self.assertEqual(self.flagged(*ranges), {"parse": "grew", "tar": "grew"})
        self.assertEqual(self.flagged(*ranges, "--service", "app"), {"parse": "grew"})
        self.assertEqual(self.flagged(*ranges, "--by", "process", "--ignore", "parse",
                                      key="process"), {"backup": "grew"})

    def test_what_the_filters_choose_may_be_new_or_gone(self):
        sides = self.sides(STEADY, {**STEADY, "main;fresh": 300, "main;fresh;rare": 2})
        self.assertEqual(self.flagged(*sides, "--focus", "fresh"), {"fresh": "grew"})
        self.assertEqual(self.flagged(*sides[::-1], "--focus", "fresh"), {"fresh": "shrank"})
        for ending in ("txt", "csv", "svg", "html"):
            for pair in (sides, sides[::-1]):
                output_of(PILOTLIGHT, "diff", *pair, "--focus", "fresh", "-o", f"d.{ending}",
                          cwd=self.folder)
                self.assertNotRegex((self.folder / f"d.{ending}").read_text(), r"\b(nan|inf)\b")
        self.assert_refused(self.pilotlight("diff", *sides, "--focus", "fresh", "--normalize",
                                            "total"), 1, "no samples before.*time or none")
        self.assert_refused(self.pilotlight("diff", *sides, "--focus", "absent"), 1, "filters")

    def test_a_recording_without_samples_passes_no_gate(self):
        before, after = self.sides(STEADY, {})
        for sides, empty in (((before, after), "after"), ((after, before), "before")):
            for options in ([], ["--focus", "parse"]):
                self.assert_refused(self.pilotlight("diff", *sides, "--fail-above", 5, *options),
                                    1, f"no samples {empty}")

    def test_a_short_look_that_saw_nothing_proves_nothing(self):
        sides = self.sides(STEADY, {**STEADY, "main;fresh": 300}, seconds=(1, 1000))
        self.assertEqual(self.flagged(*sides, "--focus", "fresh"), {})

    def test_wrong_use(self):
        sides = self.sides(STEADY, STEADY)
        for arguments, cause in (([sides[0]], "two profiles"),
                                 ([".", "--before", "03:00", "--after", "..now"], r"FROM\.\.TO"),
                                 ([".", "--before", "..3h", "--after", "..now"], "--before: '3h'"),
                                 ([*sides, "--fail-above", "much"], "percentage"),
                                 ([*sides, "-o", "out.pb.gz"], "cannot hold a difference")):
            self.assert_refused(self.pilotlight("diff", *arguments), 2, cause)
