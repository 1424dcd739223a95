"""A function without a name is one row, also across builds, and can be named later."""

import json
import re
import shutil

import harness
import synthetic


class Unnamed(harness.TestCase):
    def stripped(self, *flags):
        """Leaves the program as `app`, and gives the build that has its names."""
        whole = harness.program("named.c", "-g", "-Wl,--build-id", *flags, name="app")
        harness.output_of("strip", "-o", self.folder / "app", whole)
        return whole

    def rows(self, *arguments):
        return json.loads(harness.output_of(harness.PILOTLIGHT, "report", "--format", "json",
                                            *arguments))["rows"]

    def test_function_is_one_row_at_its_first_address_and_its_samples_keep_their_own(self):
        symbols = harness.output_of("nm", "-S", self.stripped())
        found = re.search(r"(\w+) (\w+) t spin\n", symbols)
        start, size = int(found[1], 16), int(found[2], 16)
        recording = self.record("--", "./app", 300)
        top = self.rows(recording.path)[0]
        self.assertEqual(top["function"], f"app+{start:#x}")
        self.assertGreater(top["self_samples"],
                           0.9 * recording.stacks.where(lambda stack: not stack.kernel).total)
        addresses = [int(row["address"], 16) for row in self.rows(recording.path, "--by", "address")
                     if row["function"] == top["function"]]
        self.assertTrue(all(start < address < start + size for address in addresses), addresses)

    def test_debug_file_names_a_stored_profile_with_or_without_the_program(self):
        whole = self.stripped("-no-pie")  # whose addresses are not its offsets
        recording = self.record("--", "./app", 200)
        build_id = re.search(r"Build ID: (\w+)", harness.output_of("readelf", "-n", whole))[1]
        place = self.folder / "debug/.build-id" / build_id[:2]
        place.mkdir(parents=True)
        harness.output_of("objcopy", "--only-keep-debug", whole, place / f"{build_id[2:]}.debug")
        for _ in "with", "without":
            shutil.rmtree(self.cache / "compiled", ignore_errors=True)
            top = self.rows(recording.path, "--debug-dir", self.folder / "debug", "--by", "line")[0]
            self.assertEqual(top["function"], "spin")
            self.assertRegex(top["file"], r"\.[ch]$")
            (self.folder / "app").unlink(missing_ok=True)
        self.assertRegex(self.rows(recording.path)[0]["function"], r"^app\+0x")

    def diff(self, before, after):
        for name, counts in ("old.folded", before), ("new.folded", after):
            (self.folder / name).write_text("".join(f"app;main;{stack} {count}\n"
                                                    for stack, count in counts.items()))
        return self.pilotlight("diff", "old.folded", "new.folded", "--normalize", "none",
                               "--fail-above", 10)

    def test_moved_addresses_are_no_regression_but_more_time_in_them_is(self):
        before = {"xz+0x10;xz+0x200": 4000, "xz+0x10;xz+0x300": 2000, "read": 1000}
        moved = self.diff(before, {"xz+0x20;xz+0x210": 6000, "read": 1000})
        self.assertEqual(moved.returncode, 0, moved.stderr)
        self.assertNotIn("Changed", moved.stdout)
        slower = self.diff(before, {"xz+0x20;xz+0x210": 9000, "read": 1000})
        self.assertEqual(slower.returncode, 3)
        self.assertIn("xz+0x? grew by 50.0%", slower.stderr)

    def test_build_ids_say_whether_addresses_can_be_compared(self):
        def write(name, build_id, first, second):
            encoder = synthetic.profile({"main;@0x200": first, "main;@0x300": second})
            encoder.strings = {build_id if text == b"app".hex() else text: number
                               for text, number in encoder.strings.items()}
            return encoder.write(self.folder / name)
        old = write("old.pb.gz", "aa", 4000, 1000)
        for build_id, status in ("aa", 3), ("bb", 0):
            result = self.pilotlight("diff", old, write("new.pb.gz", build_id, 1000, 4000),
                                     "--fail-above", 10)
            self.assertEqual(result.returncode, status, result.stdout)
