"""What `make install` and `make deb` deliver, used from outside the checkout."""

import pathlib
import re
import shutil
import tempfile

import harness
from harness import make, output_of
from stacks import Stacks
from workloads import FIRST, named


def options_of(program, command):
    return set(re.findall(r"(?m)^  (?:-\w,|   ) --([a-z0-9-]+)",
                          output_of(program, command, "--help")))


class Installed(harness.TestCase):
    job = "make"

    @classmethod
    def setUpClass(cls):
        cls.prefix = pathlib.Path(tempfile.mkdtemp(prefix="pilotlight-test-"))
        cls.addClassCleanup(shutil.rmtree, cls.prefix)
        make("install", f"PREFIX={cls.prefix}")
        cls.program = cls.prefix / "bin/pilotlight"
        cls.commands = re.findall(r"(?m)^  ([a-z]+) ", output_of(cls.program, "--help"))

    def assert_profiles(self, program):
        output_of(program, "record", "-F", 997, "-o", "out.folded", "--", named("first"), 150,
                  cwd=self.folder)
        self.assert_chains(Stacks.parse((self.folder / "out.folded").read_text()).of("first"),
                           FIRST)
        self.assertIn("valid", output_of(program, "daemon", "--check-config", "--upload-url",
                                         "http://127.0.0.1"))  # which takes the net program

    def page(self, name):
        path = self.prefix / f"share/man/man{name[-1]}" / name
        self.assertEqual(output_of("mandoc", "-T", "lint", "-W", "warning", path), "")
        return re.sub(".\b", "", output_of("mandoc", "-T", "ascii", "-O", "width=500", path))

    def test_it_profiles_a_program(self):
        self.assert_profiles(self.program)

    def test_package_has_a_program_and_a_library_that_work(self):
        root = self.folder / "root"
        package = make("deb", "DPKG_DEB_COMPRESSOR_TYPE=none").split()[-1]
        output_of("dpkg-deb", "--extract", package, root)
        self.assert_profiles(root / "usr/bin/pilotlight")

        (libraries,) = root.glob("usr/lib/*-linux-*")
        flags = output_of("env", f"PKG_CONFIG_SYSROOT_DIR={root}",
                          f"PKG_CONFIG_LIBDIR={libraries}/pkgconfig",
                          "pkg-config", "--cflags", "--libs", "pilotlight")
        output_of("cc", "-O2", root / "usr/share/doc/pilotlight/examples/profile_self.c",
                  *flags.split(), "-o", "example", cwd=self.folder)
        self.assertIn("main > do_some_work", output_of("env", f"LD_LIBRARY_PATH={libraries}",
                                                       "./example", cwd=self.folder))

    def test_unit_runs_the_installed_program(self):
        self.assertIn(f"\nExecStart={self.program} daemon\n",
                      (self.prefix / "lib/systemd/system/pilotlight.service").read_text())

    def test_manual_has_every_command_and_every_option_with_its_help(self):
        self.assertIn("daemon", self.commands)
        for command in self.commands:
            with self.subTest(command):
                self.assertIn(f"pilotlight-{command}(1)", self.page("pilotlight.1"))
                options = output_of(self.program, command, "--help").split("\n", 2)[2]
                options = re.sub(r"(?m)^(\S.*):$", r"\1", options)
                self.assertIn(" ".join(options.split()),
                              " ".join(self.page(f"pilotlight-{command}.1").split()))

    def test_commented_file_has_every_key_with_its_default(self):
        keys = options_of(self.program, "daemon") - {"config", "check-config", "print-config"}
        text = (self.prefix / "share/doc/pilotlight/examples/pilotlight.conf").read_text()
        self.assertEqual(set(re.findall(r"(?m)^#([a-z0-9-]+) =", text)), keys)
        self.assertEqual(set(re.findall(r"(?m)^ +([a-z0-9-]+) = ", self.page("pilotlight.conf.5"))),
                         keys)

        def values(content):
            printed = output_of(self.program, "daemon", "-c", "/dev/stdin", "--print-config",
                                input=content)
            return re.sub(r" +#.*", "", printed)
        self.assertEqual(values(re.sub(r"(?m)^#(?=[a-z])", "", text)), values(""))

    def test_bash_completes_commands_and_options(self):
        def complete(*words):
            script = ('. "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _pilotlight "$1"; '
                      'echo "${COMPREPLY[@]}"')
            return set(output_of("bash", "-c", script,
                                 self.prefix / "share/bash-completion/completions/pilotlight",
                                 self.program, *words).split())
        self.assertEqual(complete(""), set(self.commands))
        self.assertEqual(complete("daemon", "--"),
                         {f"--{name}" for name in options_of(self.program, "daemon") | {"help"}})
        self.assertEqual(complete("record", "--", "ls", "--"), set())

    def test_installing_keeps_the_configuration_and_uninstalling_leaves_only_that(self):
        file = self.folder / "etc/pilotlight/pilotlight.conf"
        file.parent.mkdir(parents=True)
        file.write_text("interval = 5s\n")
        for target in ("install", "uninstall"):
            make(target, f"DESTDIR={self.folder}")
        self.assertEqual([path for path in self.folder.rglob("*") if not path.is_dir()], [file])
        self.assertEqual(file.read_text(), "interval = 5s\n")
