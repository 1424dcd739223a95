"""Programs of another release of Debian, unpacked once under $VERSIONS_DIR."""

import runpy
import shutil
import tempfile

from harness import ROOT, locked, output_of
from toolchains import FOLDER

LIBRARIES = "usr/lib/x86_64-linux-gnu"


def unpacked(suite, *packages, bare=()):
    """The root of the packages and all that they depend on, and of the `bare` ones."""
    root = FOLDER / "+".join([suite, *packages, *bare])
    with locked(FOLDER / "locks" / root.name), tempfile.TemporaryDirectory(dir=FOLDER) as name:
        if not root.exists():
            folder = FOLDER / name
            private_apt = runpy.run_path(ROOT / "tests/vm/archive.py")["private_apt"]
            apt = private_apt(folder, suite, "amd64")
            apt("apt-get", "--error-on=any", "update")
            apt("apt-get", "--yes", "--download-only", "--no-install-recommends", "install",
                *packages)
            for package in bare:
                apt("apt-get", "download", package)
            for package in folder.rglob("*.deb"):
                output_of("dpkg-deb", "--extract", package, folder / "root")
            shutil.move(folder / "root", root)
    return root


def command(root, program):
    """It needs its own release's libc, and so that libc's loader."""
    return [root / LIBRARIES / "ld-linux-x86-64.so.2", "--library-path", root / LIBRARIES,
            root / program]
