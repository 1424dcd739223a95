"""The tests' own tools must not accept what is wrong, nor leave anything running on the host."""

import re

import harness
from stacks import ANY, MAIN, Stacks, chain

START = "p;_start;__libc_start_main;__libc_start_call_main"


class Judging(harness.TestCase):
    def test_whole_stacks_and_their_leaf_sides_are_true(self):
        self.assert_true_to(Stacks.parse(f"{START};main;work 50\np;[incomplete: too deep];work 50\n"
                                         "p;_start;_dl_start 2"), chain(MAIN, "work"))

    def test_garbage_or_nothing_is_not(self):
        good = f"{START};main;work 100\n"
        for folded in ("", "p;schedule_[k] 100", "p;p+0x10;p+0x20 100", "p;_start;junk;junk 100",
                       "p;[incomplete: bad frame];junk 100", f"{good}p;junk;junk 1",
                       f"{good}{START};work 1", f"{good}{START};main;work;junk 1"):
            with self.subTest(folded), self.assertRaises(AssertionError):
                self.assert_true_to(Stacks.parse(folded), chain(MAIN, "work"))

    def test_an_open_chain_still_needs_its_own_functions(self):
        with self.assertRaises(AssertionError):
            self.assert_true_to(Stacks.parse("p;_start;junk 100"), chain(MAIN, "work", ANY))


class Packages(harness.TestCase):
    def test_none_that_is_installed_brings_a_service(self):
        """Those that every Debian has do not count."""
        listed = (harness.ROOT / "packaging/debian-packages.txt").read_text()
        names = re.split(r"[\s|]+", " ".join(re.findall(r"(?m)^(?!servers)\w+:\s*(.*)", listed)))
        shown = harness.run("dpkg-query", "--show", "--showformat",
                            "${Package} ${Priority}\n${db-fsys:Files}\n", *names).stdout
        packages = [text for text in shown.split("\n\n") if re.match(r"\S+ optional", text)]
        self.assertGreater(len(packages), 20)
        self.assertEqual([text.split()[0] for text in packages
                          if re.search(r"/etc/init\.d/|/systemd/system/", text)], [])
