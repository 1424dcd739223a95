"""`why` names the cause of what was different, and keeps quiet about the rest."""

import datetime
import json
import os
import pathlib
import random
import re
import tempfile

import harness
import synthetic
from scripted_day import HOUR, INCIDENTS, JOB, LOCK, QUERY, REGEX, STORM, TYPES, WINDOW, Day


def at(seconds):
    time = datetime.datetime.fromtimestamp(synthetic.START + seconds, datetime.timezone.utc)
    return f"{time:%Y-%m-%dT%H:%M:%S}Z"


def around(incident, margin=1800):
    return range(incident[0] - margin, incident[0] + incident[1] + margin, WINDOW)


class WhyTestCase(harness.TestCase):
    def why(self, *arguments):
        return harness.output_of(harness.PILOTLIGHT, "why", "--utc", "--dir", self.windows,
                                 *arguments)

    def answer(self, *arguments):
        return json.loads(self.why("--format", "json", *arguments))

    def assert_told(self, text, *patterns):
        for pattern in patterns:
            self.assertRegex("\n".join(text.splitlines()[:10]), pattern, text)


class ScriptedDay(WhyTestCase):
    @classmethod
    def setUpClass(cls):
        top = pathlib.Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        cls.windows = Day(seed=1).write(top / "it's a day")

    def test_regular_expression_is_traced_to_the_line_that_runs_it(self):
        self.assert_told(self.why(at(REGEX[0] + 60)), "05:10:00 to 05:13:00 UTC", r"(?m)^web: ",
                         r"function +match ",
                         r"check_email \(code.c:42\) < sign_up \(code.c:90\)\n")

    def test_bad_query_is_named_above_its_many_leaves_with_its_own_process(self):
        self.assert_told(self.why(at(QUERY[0])), r"(?m)^postgresql: ", "postgres, pid 5150",
                         "at 2026-01-02 08:59:58 by systemd > postgres",
                         r"function +ExecSeqScan \(code.c:7\)", "ExecNestLoop")

    def test_storm_is_put_down_to_the_script_that_ran_it(self):
        self.assert_told(self.why(at(STORM[0] + 30)),
                         r"/opt/rotate logs.sh ran at least \d{3} short processes: "
                         r"awk 6\d%, sed 3\d%", "at 2026-01-02 13:01:30 by systemd > cron > sh\n")

    def test_cron_job_says_who_started_it_and_when(self):
        self.assert_told(self.why(f"{at(JOB[0] - 900)}..{at(JOB[0] + 900)}"), "gzip, pid 31337",
                         "at 2026-01-02 18:00:01 by systemd > cron > sh > /etc/cron.daily/backup",
                         r"deflate \(code.c:710\)")

    def test_lock_is_new_waiting_at_the_line_that_takes_it(self):
        self.assert_told(self.why(at(LOCK[0] + 30)),
                         r"web: new waiting, (6\.9|7\.\d) threads blocked",
                         r"refresh_prices \(code.c:77\).* pthread_mutex_lock", "show_cart")

    def test_no_alarm_on_20_quiet_stretches(self):
        chance = random.Random(2)
        starts = [start for start in range(0, 24 * HOUR - 600, 60)
                  if not any(-660 < start - since < length + 60 for since, length in INCIDENTS)]
        for number, start in enumerate(chance.sample(starts, 20)):
            time = at(start) if number % 2 else f"{at(start)}..{at(start + 600)}"
            self.assertRegex(self.why(time), "^Nothing unusual", time)

    def test_habit_is_no_alarm_but_is_explained(self):
        self.assert_told(self.why(at(4 * HOUR + 10)), "^Nothing unusual",
                         r"cron: .* did the like 1\d more times", "/opt/metrics.sh")

    def test_long_range_gives_its_largest_incident_and_lists_the_others(self):
        answer = self.answer(f"{at(HOUR)}..{at(11 * HOUR)}")
        self.assertEqual({time["from"][:19] + "Z" for time in [answer, *answer["other_times"]]},
                         {at(incident[0]) for incident in (REGEX, QUERY, STORM)})

    def test_json_has_the_figures(self):
        answer = self.answer(at(REGEX[0]))
        cause = answer["causes"][0]
        self.assertTrue(answer["unusual"])
        self.assertAlmostEqual(cause["level"] - cause["usual_level"], 2.5, delta=0.6)
        self.assertAlmostEqual(answer["cpus"] - answer["usual_cpus"], 2.5, delta=0.8)
        self.assertEqual((cause["kind"], cause["group"], cause["lineage"], cause["pid"]),
                         ("more_cpu", "web", ["systemd", "web"], 703))
        self.assertEqual([(caller["name"], caller["line"]) for caller in cause["callers"]],
                         [("pcre2_match_8", None), ("check_email", 42), ("sign_up", 90)])

    def test_commands_that_it_prints_run_and_show_the_cause(self):
        for incident, name in (REGEX, "check_email"), (STORM, "_dl_start"), (LOCK, "refresh_"):
            commands = self.answer(at(incident[0]))["commands"]
            self.assertEqual(len(commands), 3)
            shown = [harness.output_of("sh", "-c", f"{harness.BUILD}/{command}", cwd=self.folder)
                     for command in commands]
            self.assertIn(name, (self.folder / "why.html").read_text())
            self.assertIn(name, shown[1])

    def test_groups_and_chooses_by_label(self):
        time = at(QUERY[0])
        self.assert_told(self.why(time, "--by", "pod"), r"(?m)^pod=postgresql-0: ")
        self.assert_told(self.why(time, "--by", "pid"), r"(?m)^pid=5150: .* usually 0.0")
        self.assertRegex(self.why(time, "--label", "pod=web-*"), "^Nothing unusual")

    def test_wrong_use_is_explained(self):
        for arguments, status, pattern in (
                (["teatime"], 2, "not a time"), (["03:10", "03:20"], 2, "one time"),
                (["03:10", "--from", "03:00"], 2, "once"),
                (["--format", "csv"], 2, "text or json"),
                (["2020-01-01"], 1, "nothing was recorded then.*2026-01-02"),
                (["--by", "colour"], 1, "no sample has the label 'colour'"),
                (["--service", "none"], 1, "no sample passes")):
            with self.subTest(arguments):
                self.assert_refused(self.pilotlight("why", "--dir", self.windows, *arguments),
                                    status, pattern)


class Histories(WhyTestCase):
    def setUp(self):
        super().setUp()
        self.windows = self.folder / "windows"

    def write(self, *runs):
        """Each run is so many windows of 10 s, with these counts."""
        every = [counts for number, counts in runs for _ in range(number)]
        for number, counts in enumerate(every):
            synthetic.write_window(self.windows, 10 * number, synthetic.profile(counts))

    def test_without_a_time_it_finds_the_last_hours_spike(self):
        Day(seed=3).write(self.windows, around(JOB))
        self.assert_told(self.why(), "18:00:00 to 18:05:", "gzip")

    def test_gap_and_damaged_window_are_no_alarm_and_hide_none(self):
        missing = range(REGEX[0] - 900, REGEX[0] + 60)
        Day(seed=4).write(self.windows, [start for start in around(REGEX) if start not in missing])
        synthetic.window_path(self.windows, REGEX[0] + 90).write_bytes(b"\x1f\x8b\0")
        self.assert_told(self.why(at(REGEX[0] + 60)), "30.0s was not recorded", "check_email")
        self.assert_told(self.why(f"{at(REGEX[0] - 1200)}..{at(REGEX[0] - 600)}"),
                         "^Nothing unusual")

    def test_incidents_are_found_in_hours_that_were_rolled_up(self):
        Day(seed=5).write(self.folder / "whole", range(0, 13 * HOUR, WINDOW))
        for start in range(0, 13 * HOUR, HOUR):
            harness.output_of(harness.PILOTLIGHT, "report", self.folder / "whole", "--from",
                              at(start), "--to", at(start + HOUR), "-o",
                              synthetic.window_path(self.windows, start))
        self.assert_told(self.why(at(QUERY[0] + 600)), "09:00:00 to 10:00:00", "ExecSeqScan")
        self.assert_told(self.why(at(8 * HOUR + 600)), "^Nothing unusual")

    def test_time_that_moves_within_a_saturated_program_is_told(self):
        usual = {"main;read": 500, "main;work": 500}
        self.write((20, usual), (4, {"main;read": 100, "main;work": 100, "main;retry": 800}),
                   (20, usual))
        self.assert_told(self.why(), "time has moved", "function +retry")

    def test_more_of_the_same_work_is_called_that(self):
        self.write((20, {"main;work": 400, "main;read": 100}),
                   (4, {"main;work": 1200, "main;read": 300}))
        self.assert_told(self.why(), "1.5 CPUs, usually 0.50", "the usual work, but more of it")

    def test_trouble_that_has_lasted_is_not_taken_for_the_usual(self):
        self.write((130, {"main;work": 200}), (270, {"main;work": 200, "main;spin": 1000}))
        self.assert_told(self.why(at(3900)), "function +spin")

    def test_stall_is_told_when_its_time_is_asked_about(self):
        self.write((20, {"main;work": 900}), (3, {"main;work": 10}), (20, {"main;work": 900}))
        self.assert_told(self.why(at(210)), "app: only 0.01 CPUs, usually 0.90")

    def test_python_is_traced_through_its_library_to_ones_own_line(self):
        class Encoder(synthetic.Encoder):
            def file_of(self, name):
                return "/usr/lib/python3.11/re.py" if name in ("match", "run") else "/srv/job.py"

        start = "python3.11!Py_BytesMain;[python]!run#9;[python]!handle#7"
        usual = {f"{start};[python]!work#5": 200}
        slow = f"{start};[python]!validate#2;[python]!match#166;python3.11!call;python3.11!"
        for number in range(24):
            encoder = Encoder()
            for stack, count in (usual | ({slow: 900} if number >= 20 else {})).items():
                encoder.add(stack, count, process="job")
            synthetic.write_window(self.windows, 10 * number, encoder)
        told = self.why()
        self.assert_told(told, r"function +match \(re.py:166\)", r"by +validate \(job.py:2\)\n")
        self.assertIn("--source '^validate$'", told)

    def test_last_command_shows_ones_own_source_and_not_libcs(self):
        usual = {"main;work#1": 200}
        self.write((20, usual), (4, usual | {"main;rank#4;libc.so.6!msort#9": 900}))
        self.assertIn("--source '^rank$'", self.why())

    def write_starved(self, runs):
        """The last windows have these counts, and a thread that waits for a CPU."""
        for number in range(24):
            encoder = synthetic.Encoder(TYPES)
            for stack, count in (runs if number >= 20 else {"main;work": 60}).items():
                encoder.add(stack, [count, count * synthetic.PERIOD, 0], process="app")
            encoder.add("main;work", [0, 0, synthetic.SECOND * (20 if number >= 20 else 1) // 2],
                        process="app", state="throttled")
            synthetic.window_path(self.windows, 10 * number).write_bytes(
                encoder.encode(10 * number) + synthetic.field(14, encoder.string("cpu")))

    def test_service_at_its_quota_is_told_what_it_wants_more_for(self):
        self.write_starved({"main;work": 30, "main;sort_all": 70})
        self.assert_told(self.why(), "threads throttled", "function +sort_all")

    def test_service_that_is_only_starved_gets_no_blame(self):
        self.write_starved({"main;work": 55, "main;log": 5})
        self.assertIsNone(self.answer()["causes"][0]["function"])

    def test_instant_in_a_pause_is_said_to_be_unrecorded(self):
        self.write((20, {"main;work": 200}))
        synthetic.window_path(self.windows, 100).unlink()
        self.assert_told(self.why(at(105)), "^Nothing was recorded at that very time")
        self.assertEqual([self.answer(at(time))["instant_unrecorded"] for time in (105, 115)],
                         [True, False])

    def test_too_few_windows_are_refused(self):
        self.write((2, {"main": 1}))
        self.assert_refused(self.pilotlight("why", "--dir", self.windows), 1, "too few")


class Live(WhyTestCase):
    def test_real_storm_and_real_spike_are_named(self):
        (self.folder / "storm.sh").write_text(
            "end=$((SECONDS + 2))\nwhile ((SECONDS < end)); do x=$(echo a | awk 1 | sed p); done\n")
        # In real time, so that it gets most of one CPU however busy the machine is.
        daemon = self.start_daemon(
            "--interval", "1s", "--", "taskset", "-c", max(os.sched_getaffinity(0)),
            "chrt", "-r", 1, "sh", "-c",
            'read _; bash storm.sh; echo calm; read _; "$0" 1000; echo ended; read _',
            harness.program("named.c", "-g", name="spiker"), frequency=199)
        self.windows = daemon.folder
        for word in "calm", "ended":
            daemon.await_windows(2)
            daemon.proceed()
            daemon.wait_for(word)
        daemon.await_windows(1)
        spike = self.why("-1m..now", "--label", "lineage=*spiker")
        self.assert_told(spike, r"process +spiker, pid \d+", r"by .*pilotlight > sh\n",
                         r"function +spin \(named.c:\d+\)")
        self.assertRegex(self.why(), "storm.sh")
        storm = self.why("--label", "lineage=*storm.sh*")
        self.assert_told(storm, re.escape(f"{self.folder}/storm.sh ran at least"), "awk", "sed")
