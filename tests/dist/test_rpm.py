"""What rpm and rpmlint make of the RPMs. test_upgrade.py runs one under systemd."""

import harness
from guest import TIMEOUT
from harness import ROOT, output_of
from products import rpm, unpack


class Rpm(harness.TestCase):
    def query(self, *options, machine="x86_64"):
        return output_of("rpm", f"--dbpath={self.folder}/database", "--query", *options,
                         "--package", rpm(machine))

    def test_rpmlint_finds_nothing(self):
        said = output_of("rpmlint", "--config", ROOT / "packaging/rpm/rpmlint.toml", rpm(),
                         timeout=TIMEOUT)
        self.assertIn(" 0 errors, 0 warnings", said)

    def test_it_holds_the_archives_programs_and_libraries(self):
        for machine, architecture in ("x86_64", "x86_64"), ("aarch64", "arm64"):
            self.assertEqual(self.query("--queryformat=%{ARCH}", machine=machine), machine)
            packed = self.query("--queryformat=[%{FILEDIGESTS}  %{FILENAMES}\n]", machine=machine)
            files = output_of("find", "bin", "lib", "libexec", "-type", "f", "!", "-name",
                              "*.service", "-exec", "sha256sum", "{}", "+",
                              cwd=unpack(self.folder / machine, architecture))
            self.assertLessEqual(set(files.replace("  ", "  /usr/").splitlines()),
                                 set(packed.splitlines()))

    def test_it_needs_only_a_shell_and_offers_no_library(self):
        self.assertRegex(self.query("--requires"), r"^((/bin/sh|rpmlib\(.*|config\(.*)\n)+$")
        self.assertNotIn(".so", self.query("--provides"))

    def test_configuration_and_licences_are_marked(self):
        self.assertEqual(self.query("--configfiles"), "/etc/pilotlight/pilotlight.conf\n")
        self.assertIn("/bundled/libc6.copyright\n", self.query("--licensefiles"))
