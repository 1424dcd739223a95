"""`pilotlight top`: its screen through tmux, its terminal through a pty, and its plain tables."""

import json
import os
import pty
import re
import select
import shlex
import signal
import subprocess
import termios
import unicodedata

import harness
from harness import PILOTLIGHT, output_of, program, wait_until, words
from synthetic import Encoder

# 100 samples, so that a count is a percentage.
STACKS = """\
web;main;serve;parse;copy 30
web;main;serve;parse 10
web;main;serve;render;copy 15
web;main;walk;walk;walk 20
db;main;query;copy 5
db;main;query;日本語の関数 12
db;main;\033[2J\033]0;title\007 8
"""


def columns(text):
    return sum(1 + (unicodedata.east_asian_width(letter) in "WF") for letter in text)


class Terminal:
    """A shell command in a tmux server of its own, whose pane outlasts the command."""

    def __init__(self, test, command, width=100, height=24):
        self.tmux = ["tmux", "-u", "-f", "/dev/null", "-S", test.folder / f"tmux{test.started}"]
        test.started += 1
        self.run("new-session", "-d", "-x", width, "-y", height, "-c", test.folder, "sh", "-c",
                 f"trap : INT; {command}; echo status $?; read _")
        test.addCleanup(self.run, "kill-server")

    def run(self, *arguments):
        return output_of(*self.tmux, *arguments)

    def press(self, *keys):
        self.run("send-keys", *keys)

    def text(self):
        return self.run("capture-pane", "-p")

    def expect(self, *patterns, absent=()):
        """Waits until one and the same screen matches every pattern, and none of `absent`."""
        def shown():
            text = self.text()
            return (all(re.search(pattern, text, re.M) for pattern in patterns) and
                    not any(re.search(pattern, text, re.M) for pattern in absent) and text)
        try:
            return wait_until(shown, f"{patterns} without {absent}")
        except AssertionError as error:
            raise AssertionError(f"{error}; the screen is:\n{self.text()}") from None


def top(*arguments):
    return shlex.join(words(PILOTLIGHT, "top", *arguments))


class WithStacks(harness.TestCase):
    def setUp(self):
        super().setUp()
        (self.folder / "known.folded").write_text(STACKS)


class Pages(WithStacks):
    def browse(self, prefix="", **size):
        terminal = Terminal(self, prefix + top("known.folded"), **size)
        terminal.expect("copy$", "q quit")
        return terminal

    def test_functions_are_ranked_by_self_and_then_by_total(self):
        terminal = self.browse()
        terminal.expect(r"FUNCTION\n +50.0% +50 +50.0% +50 +copy\n +20.0% +20 +20.0% +20 +walk$")
        terminal.press("s")
        terminal.expect(r"\*TOTAL%.*\n +0.0% +0 +100.0% +100 +main\n.* 55.0% +55 +serve$")

    def test_callers_and_callees_can_be_followed_and_left(self):
        terminal = self.browse()
        terminal.press("Enter")
        terminal.expect(r"caller +5.0% .*query\n caller +15.0% .*render\n caller +30.0% .*parse\n"
                        r" +50.0% .*copy$", absent=["callee"])
        terminal.press("Up", "Enter")
        terminal.expect(r"caller +40.0% .*serve\n +10.0% +10 +40.0% .*parse\n callee +30.0% .*copy")
        terminal.press("Escape")
        terminal.expect("calls of copy", "^ parse$")
        terminal.press("Escape")
        terminal.expect("walk$", absent=["calls of"])

    def test_recursion_counts_a_stack_once(self):
        terminal = self.browse()
        terminal.press("Down", "Enter")
        terminal.expect("caller +20.0% .*walk", "callee +20.0% .*walk", "caller +20.0% .*main")

    def test_another_label_takes_the_place_of_processes(self):
        (Encoder().add("serve", 3, process="web", pid=71).add("query", 1, process="db", pid=72)
                  .write(self.folder / "pids"))
        terminal = Terminal(self, top("pids", "--by", "pid"))
        terminal.expect("2 By pid", "serve$")
        terminal.press("2")
        terminal.expect(r"PID\n +75.0% .* 71\n +25.0% .* 72$")
        terminal.press("Down", "Enter")
        terminal.expect("pid 72", "100.0% .*query", absent=["serve"])

    def test_a_process_narrows_every_page(self):
        terminal = self.browse()
        terminal.press("2")
        terminal.expect(r"PROCESS\n +75.0% +75 +web\n +25.0% +25 +db$")
        terminal.press("Down", "Enter")
        terminal.expect("process db", "48.0% .*日本語の関数", absent=["walk"])
        terminal.press("4")
        terminal.expect("^all\ndb\nmain$")

    def test_search_takes_any_character_and_can_be_edited(self):
        terminal = self.browse()
        terminal.press("/", "語本", "BSpace")
        terminal.expect("Search: 語$", "12.0% .*日本語の関数", absent=["copy"])
        terminal.press("q", "Enter")
        terminal.expect("search 語q", "No name matches")
        terminal.press("Escape")
        terminal.expect("copy$", absent=["search 語"])

    def test_the_flame_graph_is_to_scale_and_zooms_and_searches(self):
        terminal = self.browse()
        terminal.press("4")
        terminal.expect(r"^db {23}web\nmain {21}main$", r" serve {50}walk$")
        terminal.press("Down", "Down", "Down", "Right")
        terminal.expect(r"selected 20.0% \(20\) walk")
        terminal.press("Enter")
        terminal.expect("^all\nweb\nmain\nwalk\nwalk\nwalk$")
        terminal.press("/", "COP", "Enter")
        terminal.expect(r"matched 50.0% \(50\)")
        terminal.press("Up", "c")
        terminal.expect("calls of main", "callee +55.0% .*serve")

    def test_the_deepest_frame_and_the_last_row_can_be_reached(self):
        (self.folder / "known.folded").write_text(
            "p;" + "".join(f"f{depth:02};" for depth in range(60)) + "copy 1\n")
        terminal = self.browse()
        terminal.press("End")
        terminal.expect("100.0% +1 +f59$")
        terminal.press("4", *["Down"] * 70)
        terminal.expect("^f59\ncopy$", "selected .* copy")

    def test_names_stay_text(self):
        terminal = self.browse()
        terminal.expect(re.escape("?[2J?]0"))
        self.assertNotIn("title", terminal.run("display-message", "-p", "#{pane_title}"))

    def test_an_ascii_locale_gets_one_mark_for_each_character(self):
        self.browse("LC_ALL=C ").expect(r"12.0% +12 +\?{6}$")

    def test_every_page_survives_any_size(self):
        terminal = self.browse()
        for width, height in (1, 1), (7, 5), (300, 4), (2, 90):
            terminal.run("resize-window", "-x", width, "-y", height)
            terminal.press("2", "3", "4", "Down", "Right", "?", "x", "1", "NPage", "Enter", "Left")
        terminal.run("resize-window", "-x", 26, "-y", 14)
        text = terminal.expect(r"^ +12.0% +12.0%  日本語…$", r"\A(.*\n){13} q quit")
        self.assertLessEqual(max(map(columns, text.splitlines())), 26)


class Restoring(WithStacks):
    def test_the_terminal_is_put_back_however_it_ends(self):
        endings = {b"q": 0, b"\3": 0, signal.SIGTERM: 0, signal.SIGHUP: -signal.SIGHUP,
                   signal.SIGQUIT: -signal.SIGQUIT, signal.SIGABRT: -signal.SIGABRT}
        for ending, status in endings.items():
            with self.subTest(ending):
                ours, theirs, process = self.start_on_pty()
                if isinstance(ending, bytes):
                    os.write(ours, ending)
                else:
                    process.send_signal(ending)
                farewell = self.read_until(ours, b"\033[?1049l")  # leaves the alternate screen
                self.assertEqual(process.wait(harness.PATIENCE), status)
                self.assertEqual(termios.tcgetattr(theirs), self.modes)
                while select.select([ours], [], [], 0)[0]:
                    farewell += os.read(ours, 4096)
                self.assertIn(b"\033[?25h", farewell, "the cursor is still hidden")

    def test_it_ends_when_its_terminal_goes_even_under_nohup(self):
        ours, _, process = self.start_on_pty("trap '' HUP;")
        with open(os.devnull) as null:
            os.dup2(null.fileno(), ours)
        self.assertEqual(process.wait(harness.PATIENCE), 0)

    def start_on_pty(self, prelude=""):
        ours, theirs = pty.openpty()
        self.addCleanup(os.close, ours)
        self.addCleanup(os.close, theirs)
        self.modes = termios.tcgetattr(theirs)
        process = subprocess.Popen(
            ["sh", "-c", f"ulimit -c 0; {prelude} exec setsid --ctty {top('known.folded')}"],
            stdin=theirs, stdout=theirs, stderr=theirs, cwd=self.folder,
            env={**os.environ, "TERM": "xterm"})
        self.addCleanup(process.wait)
        self.addCleanup(process.kill)
        self.read_until(ours, b"copy")
        self.assertNotEqual(termios.tcgetattr(theirs), self.modes)
        return ours, theirs, process

    def read_until(self, descriptor, wanted):
        seen = b""
        while wanted not in seen:
            self.assertTrue(select.select([descriptor], [], [], harness.PATIENCE)[0], seen)
            seen += os.read(descriptor, 4096)
        return seen


class Live(harness.TestCase):
    def test_the_screen_refreshes_unless_it_is_frozen(self):
        spinner = self.start(program("named.c"), 10**6)
        terminal = Terminal(self, top("--interval", "100ms", "-p", spinner.pid))
        terminal.expect("live", r"named +spin$")
        terminal.press("f")
        frozen = terminal.expect("FROZEN").splitlines()[1]
        terminal.press("3")
        terminal.expect(r"MODULE\n.*% .* named$", "libc.so.6")
        # Several refreshes go by while another `top` runs.
        self.pilotlight("top", "-d", "500ms", "-p", spinner.pid)
        self.assertEqual(terminal.text().splitlines()[1], frozen)
        terminal.press("f")
        terminal.expect("live", "samples", absent=[re.escape(frozen)])
        spinner.end()
        terminal.expect("PROCESS", "status 0", absent=["q quit"])

    def test_a_command_stays_off_the_screen_and_q_interrupts_it(self):
        script = f'[ -t 0 -o -t 1 -o -t 2 ] || exec {program("named.c")} 1000000'
        terminal = Terminal(self, top("--interval", "100ms", "--", "sh", "-c", script))
        terminal.expect("named +spin$")
        terminal.press("q")
        terminal.expect("status 130", absent=["FUNCTION"])


class FromPerf(harness.TestCase):
    # The second function is compiled only once the test has seen the first.
    SCRIPT = '''
        function earlyLoop() { let sum = 0; for (let i = 0; i < 1e7; i++) sum ^= i; return sum; }
        function lateLoop() { let sum = 1; for (let i = 0; i < 1e7; i++) sum ^= i; return sum; }
        const exists = require("fs").existsSync;
        require("fs").writeFileSync("pid", String(process.pid));
        while (!exists("late")) earlyLoop();
        while (!exists("end")) lateLoop();
    '''

    @staticmethod
    def perf(*command):
        return shlex.join(words("perf", "record", "-q", "-N", "-e", "cpu-clock", "-F", 199, "-g",
                                "--no-buffering", "-o", "-", "--", *command))

    def test_a_stream_is_shown_as_it_comes_with_jit_names_and_keys(self):
        perf = self.perf("node", "--perf-basic-prof", "-e", self.SCRIPT)
        terminal = Terminal(self, f"{perf} | {top('-', '--interval', '200ms')}")
        terminal.expect("from perf", r"\[jit\] .*earlyLoop")
        self.addCleanup(os.unlink, f"/tmp/perf-{(self.folder / 'pid').read_text()}.map")
        (self.folder / "late").touch()
        terminal.expect(r"\[jit\] .*lateLoop")
        (self.folder / "end").touch()
        terminal.expect("ended")
        terminal.press("2")
        terminal.expect(r"PROCESS\n.* node$")
        terminal.press("q")
        terminal.expect("status 0")

    def test_keys_work_after_the_writer_has_reset_the_terminal(self):
        output_of("sh", "-c", self.perf(program("named.c"), 100) + " > stream", cwd=self.folder)
        writer = "cat stream; until [ -e end ]; do sleep 0.05; done; stty sane < /dev/tty"
        terminal = Terminal(self, f"({writer}) | {top('-', '--interval', '200ms')}")
        terminal.expect("q quit")
        (self.folder / "end").touch()
        terminal.expect("ended")
        terminal.press("2")
        terminal.expect("PROCESS")

    def test_plain_tables_hold_every_sample_that_perf_finds(self):
        output_of("sh", "-c", self.perf(program("named.c"), 600) + " > stream", cwd=self.folder)
        expected = output_of("sh", "-c", "perf script -i - -F tid -G < stream", cwd=self.folder)
        for script, tables in (f"cat stream | {top('-', '--interval', '100ms')}", 4), \
                (top("stream"), 1):
            text = output_of("sh", "-c", script, cwd=self.folder)
            counts = [int(count) for count in re.findall(r"\((\d+) samples\)", text)]
            self.assertGreaterEqual(len(counts), tables)
            self.assertEqual(sum(counts), len(expected.split()))
            self.assertRegex(text, r"named +spin\n")

    def test_a_pipe_of_anything_else_is_refused(self):
        self.assert_refused(self.pilotlight("top", "-", input=STACKS), 1, "not perf.data")
        self.assert_refused(self.pilotlight("top", "-", input=""), 1, "empty")


class Plain(WithStacks):
    def test_each_sample_is_in_the_tables_of_one_interval(self):
        result = self.pilotlight("top", "--interval", "200ms", "-F", 997, "--stats", "stats.json",
                                 "--", program("named.c"), 1000)
        self.assertEqual(result.returncode, 0, result.stderr)
        counts = [int(count) for count in re.findall(r"\((\d+) samples\)", result.stdout)]
        self.assertGreater(len(counts), 1)
        harness.check_sum(json.loads((self.folder / "stats.json").read_text()), sum(counts))
        for table in r"FUNCTION\n.* named +spin\n", r"PROCESS\n.* named\n", r"MODULE\n.* named\n":
            self.assertRegex(result.stdout, table)
        self.assertNotIn("\033", result.stdout)

    def test_it_ends_with_its_duration_or_its_reader(self):
        spinner = self.start(program("named.c"), 10**6)
        watch = top("--interval", "100ms", "-p", spinner.pid)
        for script in f"{watch} -d 300ms", f"{watch} | head -n 1":
            self.assertIn("samples", output_of("bash", "-o", "pipefail", "-c", script))

    def test_a_full_disk_is_a_failure(self):
        result = harness.run("sh", "-c", top("known.folded") + " > /dev/full", cwd=self.folder)
        self.assert_refused(result, 1, "No space left")

    def test_an_input_is_filtered(self):
        result = self.pilotlight("top", "known.folded", "--comm", "db")
        self.assertRegex(result.stdout, r"48.00% .*日本語の関数")
        self.assertNotIn("walk", result.stdout)

    def test_a_terminal_that_cannot_be_drawn_on_gets_tables(self):
        for name in "dumb", "no-such-terminal":
            Terminal(self, f"TERM={name} {top('known.folded')}", height=50).expect(
                "50.00% .*copy", "status 0")

    def test_wrong_use(self):
        for arguments, status, pattern in [
                (["--interval", "1ms"], 2, "at least 100ms"),
                (["known.folded", "-p", 1], 2, "only --comm and --module"),
                (["--event", "cycles"], 2, "need perf.data"),
                (["make", "all"], 2, "goes after '--'"),
                (["missing"], 1, "missing: No such file")]:
            self.assert_refused(self.pilotlight("top", *arguments), status, pattern)
