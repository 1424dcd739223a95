"""Usage: sysroot.py ARCHITECTURE FOLDER [PACKAGE...]

Unpacks those packages, or else the libraries that pilotlight builds with, busybox and the
interpreters. They come from this host's release of Debian, so that they suit its cross compiler.
`make dist` ships some of them, so they have security updates, and dpkg-query can tell of them.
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


def unpack(package, root):
    """Runs none of its scripts, but enters it in the root's own database."""
    files = output_of("sh", "-c", 'dpkg-deb --fsys-tarfile "$0" | tar -xv --keep-directory-symlink',
                      package, cwd=root)
    name = output_of("dpkg-deb", "--field", package, "Package").strip()
    (root / f"var/lib/dpkg/info/{name}.list").write_text(
        "".join(f"{pathlib.Path('/', file)}\n" for file in files.splitlines() if file != "./"))
    with (root / "var/lib/dpkg/status").open("a") as status:
        print("Status: install ok unpacked", output_of("dpkg-deb", "--field", package), sep="\n",
              file=status)


def main(architecture, destination, *chosen):
    destination = pathlib.Path(destination).absolute()
    destination.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=destination.parent) as name:
        folder = pathlib.Path(name)
        apt = private_apt(folder, platform.freedesktop_os_release()["VERSION_CODENAME"],
                          architecture, with_security=True)
        apt("apt-get", "--error-on=any", "update")
        apt("apt-get", "--yes", "--download-only", "--no-install-recommends", "install",
            *(chosen or packages()))

        root = folder / "root"
        for path in "usr/bin", "usr/lib", "var/lib/dpkg/info":
            (root / path).mkdir(parents=True)
        (root / "lib").symlink_to("usr/lib")
        (root / "bin").symlink_to("usr/bin")
        for package in folder.glob("cache/archives/*.deb"):
            unpack(package, root)
        keep_links_inside(root)
        shutil.rmtree(destination, ignore_errors=True)
        root.rename(destination)


if __name__ == "__main__":
    main(*sys.argv[1:])
