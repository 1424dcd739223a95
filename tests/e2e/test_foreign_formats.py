"""Other tools' files, and profiles that are small as pprof and vast as anything else."""

import collections
import json
import os
import random
import re
import resource

import perf
import synthetic
import workloads
from harness import GO, output_of
from synthetic import message

SCRIPT = """\
# captured on: today
Web Content 2 100/101 [003] 10.000001:       3000 cpu_atom/cycles/P: \n\
\tffffffff81000040 do_read+0x40 ([kernel.kallsyms])
\t            1150 pick(int (*)(char))+0x10 (inlined)
\t            1150 operator+(A, B)+0x10 (/opt/my app (deleted))
\t            2fff [unknown] (/lib/libz.so.1)

cc1   200 [000] 10.500001:       9 instructions: \n\
\t            1180 main+0x8 (/bin/cc1)

             cc1   200 [000] 11.000001:       1000 cpu_core/cycles/P:  401180 main+0x8 (/bin/cc1)
"""


class FormatCase(perf.PerfCase):
    def write(self, data, name="input"):
        (self.folder / name).write_bytes(data if isinstance(data, bytes) else data.encode())
        return self.folder / name

    def lines(self, *arguments):
        result = self.report(*arguments, "--format", "folded")
        self.assertEqual(result.returncode, 0, result.stderr)
        return result.stdout.splitlines()

    def totals(self, *arguments):
        return {row["function"]: row["total"] for row in self.table(*arguments)["rows"]}


class Folded(FormatCase):
    def test_a_differential_file_is_refused(self):
        self.assert_refused(self.report(self.write("app;a 30 50\napp;b 0 7.5\n")), 1, "two counts")

    def test_a_name_may_end_in_a_number(self):
        self.assertEqual(self.totals(self.write("app;worker 1 5\napp;b 7\n")),
                         {"worker 1": 5, "b": 7})

    def test_fractions_keep_their_shares_and_their_sum(self):
        self.assertEqual(self.totals(self.write("app;a 30.0\napp;b 12.\n")), {"a": 30, "b": 12})
        path = self.write("app;a 0.25\napp;b 1.5\napp;c 0.25\n")
        self.assertEqual(self.totals(path), {"a": 250_000, "b": 1_500_000, "c": 250_000})
        self.assertEqual(self.table(path)["samples"], 2)
        self.assertEqual(self.pilotlight("report", path, "--format", "folded", "-o", "-").stdout,
                         "app;a 0.250000\napp;b 1.500000\napp;c 0.250000\n")

    def test_a_first_frame_that_is_a_function_has_a_row(self):
        for root in "main", "_start", "<module> (a.py:1)", "java/lang/Thread.run":
            self.assertEqual(self.totals(self.write(f"{root};a 3\n")), {root: 3, "a": 3})
        self.assertEqual(self.totals(self.write("run;a 3\nrun 2\n")), {"run": 5, "a": 3})

    def test_a_process_may_be_called_main(self):
        path = self.write("main;runtime.goexit;a 3\nmain;b 2\nother;c 1\n")
        self.assertEqual(self.totals(path, "--comm", "main"), {"runtime.goexit": 3, "a": 3, "b": 2})

    def test_lines_are_merged_and_sorted_as_text(self):
        chance, expected, encoder = random.Random(1), collections.Counter(), synthetic.Encoder()
        for _ in range(2000):
            frames = [">".join(chance.choices(("a", "a.b", "a;", "a:", "aa", "é"),
                                              k=chance.randint(1, 2)))
                      + f"@{chance.randrange(2):#x}" for _ in range(chance.randint(1, 3))]
            encoder.add(frames, 1, process="p")
            names = [name for frame in frames for name in frame.split("@")[0].split(">")]
            expected[";".join(["p", *(name.replace(";", ":") for name in names)])] += 1
        self.assertEqual(self.lines(encoder.write(self.folder / "p.pb.gz")),
                         [f"{stack} {count}" for stack, count in sorted(expected.items())])


class Pprof(FormatCase):
    def test_time_alone_is_counted_in_periods(self):
        encoder = synthetic.profile({"a": 3, "b": 1}, types=[("cpu", "nanoseconds")])
        path = encoder.write(self.folder / "p.pb.gz")
        self.assertEqual(self.lines(path), ["app;a 3", "app;b 1"])
        self.assertEqual(self.totals(path), {"a": 3 * synthetic.PERIOD, "b": synthetic.PERIOD})

    def test_start_lines_survive_a_merge(self):
        path = self.write(message(message(1, 2), message(b"\1", b"\1"), [],
                                  message(1, 0, 0, message(1, 50)), message(1, 3, 0, 0, 47),
                                  [b"", b"samples", b"count", b"work"]))
        merged = self.folder / "merged.pb.gz"
        self.assertEqual(self.report(path, path, "-o", merged).returncode, 0)
        self.assertRegex(output_of(GO, "tool", "pprof", "-raw", merged), r"work .*s=47")

    def test_characters_that_reorder_or_break_lines_are_replaced(self):
        name = "a\u202eb\u2066c\u2028d\u2029e\u200ff\u061cg\u05d0"
        path = synthetic.profile({name: 1}, process=name).write(self.folder / "p.pb.gz")
        for kind in "text", "folded", "html", "svg", "csv", "json":
            text = self.report(path, "--format", kind).stdout
            self.assertIn("a???b???c???d???e???f??g\u05d0", text)
            self.assertNotIn("\u202e", text)

    def vast(self, kind, name_size, inlined, depth):
        """Converts, with 200 MB of memory, a profile of one stack of one location."""
        path = self.write(message(message(1, 2), message(b"\1" * depth, b"\1"), [],
                                  message(1, 0, 0, [message(1)] * inlined), message(1, 3),
                                  [b"", b"samples", b"count", b"f" * name_size]))
        return self.report(path, "--format", kind, "-o", os.devnull, preexec_fn=lambda:
                           resource.setrlimit(resource.RLIMIT_DATA, (200 << 20, 200 << 20)))

    def test_folded_stacks_need_not_fit_in_memory(self):
        result = self.vast("folded", 60_000, 1, 5000)
        self.assertEqual(result.returncode, 0, result.stderr)

    def test_an_absurd_output_is_refused_with_its_cause(self):
        for kind in "folded", "html", "svg":
            self.assert_refused(self.vast(kind, 60_000, 256, 10**6), 1, "too large for this format")


class PerfScript(FormatCase):
    def test_heads_and_frames_of_every_shape(self):
        expected = ["Web Content 2;libz.so.1+0x2fff;operator+(A, B);pick(int (*)(char));"
                    "do_read_[k] 1", "cc1;main 1"]
        for data in (SCRIPT, SCRIPT.replace("\n", "\r\n").encode("utf-16"),
                     SCRIPT.expandtabs().rstrip(), "# padding\n" * 500 + SCRIPT):
            self.assertEqual(self.lines(self.write(data)), expected)
        table = self.table(self.write(SCRIPT))
        self.assertEqual((table["type"], table["total"], table["duration"]),
                         ("cycles:P", 4000, 10**9))

    def test_an_event_can_be_chosen(self):
        self.assertEqual(self.totals(self.write(SCRIPT), "--event", "instructions"), {"main": 9})
        self.assert_refused(self.report(self.write(SCRIPT), "--event", "other"), 1, "no event")

    def test_a_bad_line_is_named(self):
        self.assert_refused(self.report(self.write(SCRIPT + "what is this\n")), 1, "line 12 ")

    def test_the_text_of_a_recording_says_what_the_recording_does(self):
        def summary(path):
            table = self.table(path)
            spin, = (row["self"] for row in table["rows"] if row["function"] == "first_spin")
            return table["type"], table["samples"], table["total"], spin
        for options in ["-g"], []:
            path = self.perf_record(*options, "--", workloads.named("first"), 50)
            text = output_of("perf", "script", "--header", "-i", path, env=self.env)
            self.assertEqual(summary(self.write(text)), summary(path))


class Gperftools(FormatCase):
    def setUp(self):
        super().setUp()
        self.program, self.path = self.copy(workloads.named("first"), "app"), self.folder / "prof"
        result = self.shell('CPUPROFILE="$1" LD_PRELOAD=libprofiler.so.0 "$2" 300', self.path,
                            self.program)
        self.samples = int(re.search(r"bytes = (\d+)/", result.stderr)[1])

    def test_every_sample_is_read_and_named(self):
        table = self.table(self.path)
        self.assertEqual((table["samples"], table["total"]), (self.samples, self.samples * 10**7))
        self.assertRegex("\n".join(self.lines(self.path)), r"_start;.*;main;.*first_spin")

    def test_another_file_at_that_path_gives_no_names_unless_a_root_vouches_for_it(self):
        os.replace(self.copy(self.program, "copy"), self.program)
        result = self.report(self.path, "--format", "json")
        self.assertIn("app is another file here", result.stderr)
        self.assertNotIn("first_spin", result.stdout)
        self.assertEqual(json.loads(result.stdout)["samples"], self.samples)
        self.assertIn("first_spin", self.totals(self.path, "--root", "/"))
