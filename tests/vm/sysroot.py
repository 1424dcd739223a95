"""Usage: sysroot.py ARCHITECTURE FOLDER

Unpacks the libraries that pilotlight builds with, busybox and the interpreters, for another
architecture. They come from this host's release of Debian, so that they suit its cross compiler.
"""

import os
import pathlib
import platform
import re
import shutil
import sys
import tempfile

from archive import private_apt
from harness import ROOT, output_of

INTERPRETERS = ["python3-minimal", "php-cli", "ruby"]


def packages():
    lines = (ROOT / "packaging/debian-packages.txt").read_text().splitlines()
    wanted = " ".join(line for line in lines if line.startswith("build:"))
    return [*re.findall(r"\blib\S+-dev\b", wanted), "busybox-static", *INTERPRETERS]


def keep_links_inside(root):
    for link in root.rglob("*"):
        if link.is_symlink() and (target := link.readlink()).is_absolute():
            link.unlink()
            link.symlink_to(os.path.relpath(root / target.relative_to("/"), link.parent))


def main(architecture, destination):
    destination = pathlib.Path(destination).absolute()
    destination.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=destination.parent) as name:
        folder = pathlib.Path(name)
        apt = private_apt(folder, platform.freedesktop_os_release()["VERSION_CODENAME"],
                          architecture)
        apt("apt-get", "--error-on=any", "update")
        apt("apt-get", "--yes", "--download-only", "--no-install-recommends", "install",
            *packages())

        root = folder / "root"
        (root / "usr/lib").mkdir(parents=True)
        (root / "usr/bin").mkdir()
        (root / "lib").symlink_to("usr/lib")
        (root / "bin").symlink_to("usr/bin")
        for package in folder.glob("cache/archives/*.deb"):
            output_of("sh", "-c", 'dpkg-deb --fsys-tarfile "$0" | tar -x --keep-directory-symlink',
                      package, cwd=root)
        keep_links_inside(root)
        shutil.rmtree(destination, ignore_errors=True)
        root.rename(destination)


if __name__ == "__main__":
    main(*sys.argv[1:])
