"""A second build, from a copy of the tree and into another folder, gives the same bytes."""

import filecmp
import os

import harness
from guest import TIMEOUT
from harness import BUILD, ROOT, output_of
from products import archive, rpm


class SecondBuild(harness.TestCase):
    def test_archives_and_rpms_are_the_same(self):
        files = output_of("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT)
        output_of("cp", "--parents", *files.splitlines(), self.folder, cwd=ROOT)
        # The very same packages of Debian, though the mirror may have moved on.
        build = self.folder / "elsewhere"
        (build / "arm64").mkdir(parents=True)
        (build / "arm64/.sysroot").symlink_to(BUILD / "arm64/.sysroot")
        (build / "arm64/sysroot.ok").touch()
        epoch = output_of("git", "log", "-1", "--format=%ct", cwd=ROOT).strip()
        output_of("make", "rpm", f"BUILD={build.name}", cwd=self.folder, timeout=2 * TIMEOUT,
                  env={"SOURCE_DATE_EPOCH": epoch, **os.environ, "TZ": "Asia/Tokyo"}, umask=0o077)
        names = [path.name for each in os.environ["ARCHES"].split()
                 for path in (archive(each), rpm(each.replace("arm64", "aarch64")))]
        self.assertEqual(filecmp.cmpfiles(BUILD, build, names, shallow=False), (names, [], []))
