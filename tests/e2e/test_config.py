"""The daemon's configuration: its files, its environment, and its reloading."""

import os
import re
import signal

import harness
import pprof
from harness import wait_until
from workloads import named

AS_NOBODY = "setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"


class ConfigTestCase(harness.TestCase):
    def setUp(self):
        super().setUp()
        self.file = self.folder / "pilotlight.conf"

    def write(self, content, name=None):
        path = self.folder / name if name else self.file
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)


class Reading(ConfigTestCase):
    def printed(self, *options, **variables):
        result = self.pilotlight("daemon", "-c", self.file, "--print-config", *options,
                                 env=os.environ | variables)
        self.assertEqual(result.returncode, 0, result.stderr)
        return result.stdout

    def settings(self, *options, **variables):
        """Each (key, value, origin) that is not a default."""
        return [line for line in re.findall(r'(?m)^([a-z-]+) = "?(.*?)"? +# (\S+|command line)$',
                                            self.printed(*options, **variables))
                if line[2] != "default"]

    def checked(self, content):
        self.write(content)
        return self.pilotlight("daemon", "-c", self.file, "--check-config")

    def test_later_sources_win_and_lists_add_up(self):
        self.write("interval=1s\nretain-size=1M\nretain-time=1h\nkeep-free=1K\nlabel=a=1\n")
        self.write("retain-size=3M\nretain-time=3h\n", "conf.d/b.conf")
        self.write("retain-size=2M\nlabel=b=2\n", "conf.d/a.conf")
        self.write("retain-size=9M\n", "conf.d/c.conf.dpkg-old")
        self.assertEqual(
            self.settings("--keep-free", "5K", PILOTLIGHT_RETAIN_TIME="4h",
                          PILOTLIGHT_KEEP_FREE="4K"),
            [("interval", "1s", f"{self.file}:1"),
             ("retain-size", "3M", f"{self.folder}/conf.d/b.conf:1"),
             ("retain-time", "4h", "PILOTLIGHT_RETAIN_TIME"), ("keep-free", "5K", "command line"),
             ("label", "a=1", f"{self.file}:5"),
             ("label", "b=2", f"{self.folder}/conf.d/a.conf:2")])

    def test_empty_value_and_false_undo_what_came_before(self):
        self.write("interval=1s\ncomm=a\nall=Yes\ninterval=\ncomm=\ncomm=b\nall=off\n")
        self.assertEqual(self.settings(), [("comm", "b", f"{self.file}:6")])

    def test_empty_variable_undoes_a_value_but_not_a_list(self):
        self.write("upload-url = http://127.0.0.1:1\ninterval = 1s\nexclude-unit = vault\n")
        self.assertEqual(self.settings(PILOTLIGHT_UPLOAD_URL="", PILOTLIGHT_INTERVAL="",
                                       PILOTLIGHT_EXCLUDE_UNIT=""),
                         [("exclude-unit", "vault", f"{self.file}:3")])

    def test_file_is_read_however_it_was_saved_or_typed(self):
        plain = "# mine\noutput-dir = /srv/é x\ninterval = 5s\nall = true\n"
        for content in (
                plain, plain.replace("\n", "\r\n"), plain.replace("\n", "\r"), plain.strip(),
                "\ufeff" + plain, plain.replace(" ", "\xa0"), plain.encode("utf-16"),
                "[daemon]\n  Output_Dir\t=  \"/srv/é x\"  # why\n\tINTERVAL: '5s' \nall ; on\n",
                "\n--output-dir=/srv/é x ; why\ninterval=“5s”\nall=ON\n"):
            with self.subTest(content):
                self.write(content)
                self.assertEqual(self.settings(), [("output-dir", "/srv/é x", f"{self.file}:2"),
                                                   ("interval", "5s", f"{self.file}:3"),
                                                   ("all", "true", f"{self.file}:4")])

    def test_what_is_printed_reads_back_the_same(self):
        values = ["a=b #c", "d=e#f;g", 'h=say "i" ; j', "k=" + "long" * 200]
        first = self.printed("-c", "/dev/null", *(f"--label={value}" for value in values))
        self.write(first)
        self.assertEqual(*(re.sub(r"(?m) +# [\w/: .-]+$", "", text)
                           for text in (first, self.printed())))
        self.assertTrue(all(value in first for value in values))

    def test_password_in_a_url_is_not_shown(self):
        self.write("label = at=https://me:hunter2@db.invalid/\n")
        self.assertIn("at=https://***@db.invalid/", self.printed())
        self.write("upload-url = http://127.0.0.1:1\nupload-proxy = me:hunter2@127.0.0.1:2\n")
        self.assertIn("= ***@127.0.0.1:2", self.printed())
        self.assertNotIn("hunter2", self.checked("interval = http://me:hunter2@x/\n").stderr)

    def test_password_in_a_url_is_refused_on_the_command_line_alone(self):
        url = "http://me:hunter2@127.0.0.1:1"
        for words in (["daemon", "--check-config", "--upload-proxy", url],
                      ["daemon", "--check-config", "--upload-proxy", "me:hunter2@127.0.0.1:1"],
                      ["daemon", "--check-config", "--debuginfod-url", url],
                      ["report", "none.pb.gz", "--debuginfod-url", url]):
            result = self.pilotlight(*words)
            self.assert_refused(result, 2, f"{words[2]} must not hold a user or a password")
            self.assertNotIn("hunter2", result.stderr)
        self.assertEqual(self.checked(f"upload-proxy={url}\ndebuginfod-url={url}").returncode, 0)

    def test_every_option_is_a_key(self):
        options = set(re.findall(r"(?m)^  (?:-\w,|   ) --([a-z-]+)",
                                 self.pilotlight("daemon", "--help").stdout))
        self.write("")
        self.assertEqual(options - set(re.findall(r"(?m)^#?([a-z-]+) =", self.printed())),
                         {"config", "check-config", "print-config"})

    def test_fault_is_named_with_its_line(self):
        for content, pattern in (
                ("\n\nintreval = 5s\n", ":3: unknown key 'intreval'; the nearest is 'interval'"),
                ("\r\ninterval = soon\r\ninterval = 1s", ":2: interval: 'soon' is not valid"),
                ("all = maybe", ":1: all: 'maybe' .*true or false"),
                ("interval", ":1: expected interval = DURATION"),
                ("interval 5s", ":1: expected KEY = VALUE"),
                ('\noutput-dir = "/srv', ":2: a quote"),
                ("\n[daemon\n", ":2: expected"),
                ("print-config = yes", ":1: unknown key"),
                ("label = a=" + "x" * 9000, ":1: the line is too long"),
                ("interval = 1s\0", "is not text"),
                ("interval = 1ms", "at least 100ms"),
                ("table-memory = 1K", "between 64K")):
            with self.subTest(content[:30]):
                self.assert_refused(self.checked(content), 2, pattern)

    def test_file_that_was_asked_for_must_be_there(self):
        for path in (self.file, self.folder):
            self.assert_refused(self.pilotlight("daemon", "-c", path, "--check-config"), 2,
                                f"cannot read {path}")

    def test_strange_variable_is_only_a_warning(self):
        result = self.pilotlight("daemon", "--check-config",
                                 env=os.environ | {"PILOTLIGHT_INTERVALL": "1s"})
        self.assertEqual(result.returncode, 0)
        self.assertRegex(result.stderr, "PILOTLIGHT_INTERVALL is ignored.*'interval'")

    def test_checking_needs_no_privileges(self):
        self.write("interval = 5s\n")
        self.assertIn("valid", harness.output_of(*AS_NOBODY, self.copy(harness.PILOTLIGHT),
                                                 "daemon", "-c", self.file, "--check-config"))


class Reloading(ConfigTestCase):
    def setUp(self):
        super().setUp()
        cgroup = self.make_cgroup()
        self.start_in(cgroup, named("first"), 60000)
        self.write("interval = 1h\nlabel = zone=old\n")
        self.daemon = self.start_daemon("-c", self.file, "--cgroup", cgroup)

    def reload(self, content, answer):
        self.write(content)
        self.daemon.send_signal(signal.SIGHUP)
        self.daemon.wait_for(answer)

    def await_zone(self, zone):
        self.daemon.await_windows(1)
        wait_until(lambda: {zone} == {sample.labels["zone"] for sample in
                                      pprof.read(self.daemon.windows()[-1]).samples}, zone)

    def test_what_can_be_applied_is_and_the_rest_is_named(self):
        self.reload("interval = 200ms\nlabel = zone=new\ntable-memory = 1M\n", "reloaded")
        self.await_zone("new")
        self.assertEqual(re.findall(r"(\S+) has changed", self.daemon.log), ["table-memory"])
        self.daemon.stop()

    def test_bad_file_leaves_the_earlier_one_in_force(self):
        self.reload("interval = 200ms\nlabel = zone=new\n", "reloaded")
        self.reload("label = zone=bad\nintreval = 1h\n", "stays in force")
        self.assertIn(":2: unknown key", self.daemon.log)
        self.daemon.await_windows(2)
        self.await_zone("new")
        self.daemon.stop()
