"""`diff` as a gate for builds: runs of a job, new functions, totals, and too few samples."""

import json
import signal

import harness
from harness import PILOTLIGHT, output_of, program
from synthetic import profile

JOB = {"main;parse": 1500, "main;checksum": 500, "main;handle;copy": 1000, "main": 40}


def changed(*gone, **counts):
    """JOB without the stacks in `gone`, and with others, whose frames are joined by _."""
    return {**{stack: count for stack, count in JOB.items() if stack not in gone},
            **{stack.replace("_", ";"): count for stack, count in counts.items()}}


class WholeRuns(harness.TestCase):
    def is_whole(self, path):
        return "recorded to its end" in output_of(PILOTLIGHT, "report", path)

    def test_a_job_that_takes_longer_fails_and_one_that_is_quicker_passes(self):
        once, thrice = (recorder.result().path for recorder in [
            self.start_record("--", program("job.c"), milliseconds) for milliseconds in (150, 450)])
        self.assertTrue(self.is_whole(once))
        for option in "--fail-above", "--fail-total-above":
            self.assertEqual([self.pilotlight("diff", *sides, option, 60).returncode
                              for sides in ((once, thrice), (thrice, once))], [3, 0])
        table = json.loads(output_of(PILOTLIGHT, "diff", once, thrice, "--format", "json"))
        self.assertEqual((table["normalize"], table["scale"]), ("none", 1))

        other = profile(JOB).write(self.folder / "other")
        for inputs, is_whole in ([once, thrice], True), ([once, other], False):
            output_of(PILOTLIGHT, "report", *inputs, "-o", self.folder / "sum.pb.gz")
            self.assertEqual(self.is_whole(self.folder / "sum.pb.gz"), is_whole)

    def test_a_command_that_is_cut_short_is_not_whole(self):
        waiting = self.start_record("-d", "100ms", "--", "sh", "-c", "read _; true")
        killed = self.start_record("--", "sh", "-c", "kill -TERM $$")
        waiting.wait_for("Wrote")
        waiting.proceed()
        self.assertFalse(self.is_whole(waiting.result().path))
        self.assertFalse(self.is_whole(killed.result(128 + signal.SIGTERM).path))


class Gate(harness.TestCase):
    def gate(self, after, *options, before=JOB, seconds=10):
        return self.pilotlight("diff", profile(before).write(self.folder / "before"),
                               profile(after).write(self.folder / "after", seconds=seconds),
                               *options)

    def test_old_work_under_a_new_name_passes(self):
        for what, after in {
            "a rename": changed("main;parse", main_read=1530),
            "a caller's": changed("main;handle;copy", main_serve_copy=1000),
            "of everything": {stack.upper(): count for stack, count in JOB.items()},
            "a split": changed("main;parse", main_lex=700, main_build=800),
            "an extraction": changed(main_parse=900, main_parse_lex=600),
            "a wrapper": changed("main;parse", main_guard_parse=1500),
        }.items():
            result = self.gate(after, "--fail-above", 10)
            self.assertEqual(result.returncode, 0, (what, result.stderr))

    def test_a_renamed_function_is_held_to_the_limit(self):
        after = changed("main;parse", "main;checksum", main_read=2100, main_sum=500)
        self.assertEqual([self.gate(after, "--fail-above", limit).returncode for limit in (30, 50)],
                         [3, 0])

    def test_a_new_function_that_adds_work_fails(self):
        for what, after in {
            "alone": changed(main_fresh=100),
            "below a busy function": changed(main_parse_fresh=100),
            "through an old one": changed(main_fresh_copy=200),
            "beside a rename": changed("main;parse", main_read=1500, main_fresh=300),
            "while work goes elsewhere": changed("main;checksum", main_handle_fresh=500),
        }.items():
            result = self.gate(after, "--fail-above", 100)
            self.assertEqual(result.returncode, 3, what)
            self.assertRegex(result.stderr, "1 row grew.*\n.*fresh is new", what)

    def test_the_total_is_judged_apart_from_the_rows(self):
        more = {stack: count * 5 // 4 for stack, count in JOB.items()}
        for after, options, seconds, status in (
                (more, [20], 10, 3), (more, [30], 10, 0), (more, [20], 20, 0),
                (more, [20, "--normalize", "total"], 10, 3),
                (changed(main_parse=500, main_checksum=1500), [5], 10, 0),
                (changed(main_parse=1560), [1], 10, 0)):
            result = self.gate(after, "--fail-total-above", *options, seconds=seconds)
            self.assertEqual(result.returncode, status, (options, result.stderr))

    def test_too_few_samples_for_the_limit_are_said(self):
        for option in "--fail-above", "--fail-total-above":
            result = self.gate({"main;parse": 40}, option, 10, before={"main;parse": 30})
            self.assertEqual(result.returncode, 0)
            self.assertRegex(result.stderr, "too few samples to see growth of 10%: with 30 ")
            self.assertEqual(self.gate(JOB, option, 10).stderr, "")
