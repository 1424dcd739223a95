"""The daemon obeys no configuration that another user could have chosen."""

import os

import harness

STRANGER = 54321


class Trust(harness.TestCase):
    def plant(self, name):
        """shared/ has the mode of /tmp. Both files are links, to have every kind of part."""
        top = self.folder / name
        for folder in ("shared/conf.d", "real"):
            (top / folder).mkdir(parents=True, mode=0o755)
        (top / "shared").chmod(0o1777)
        (top / "real/main").write_text("interval = 5s\n")
        (top / "real/more").write_text("retain-time = 77h\n")
        (top / "shared/x.conf").symlink_to(top / "real/main")
        (top / "shared/conf.d/z.conf").symlink_to("../../real/more")
        return top

    def printed(self, top, **variables):
        return self.pilotlight("daemon", "-c", top / "shared/x.conf", "--print-config",
                               env=os.environ | {"SUDO_UID": ""} | variables)

    def test_own_files_and_links_in_a_sticky_folder_are_obeyed(self):
        self.assertRegex(self.printed(self.plant("own")).stdout, "(?s)interval = 5s.*= 77h")

    def test_any_part_that_another_user_owns_is_refused(self):
        for number, part in enumerate(("shared", "shared/x.conf", "shared/conf.d", "real",
                                       "shared/conf.d/z.conf", "real/main", "real/more")):
            with self.subTest(part):
                top = self.plant(str(number))
                os.lchown(top / part, STRANGER, STRANGER)
                self.assert_refused(self.printed(top), 2, f"{part} belongs to user {STRANGER}")
                self.assertIn("77h", self.printed(top, SUDO_UID=str(STRANGER)).stdout)

    def test_any_part_that_anyone_can_write_is_refused(self):
        for number, part in enumerate(("shared", "shared/conf.d", "real", "real/main",
                                       "real/more")):
            with self.subTest(part):
                top = self.plant(str(number))
                (top / part).chmod(0o777)
                self.assert_refused(self.printed(top), 2, f"anyone can write to .*{part};")

    def test_circle_of_links_is_refused(self):
        (self.folder / "x.conf").symlink_to("x.conf")
        self.assert_refused(self.pilotlight("daemon", "-c", "x.conf", "--check-config"), 2,
                            "Too many levels")
