"""Debian's kernels, unpacked into the build folder by a private apt. Nothing is installed."""

import pathlib
import re
import shutil
import subprocess
import tempfile

from archive import private_apt
from harness import BUILD

# Each kernel's suite, and its metapackage: the name behind that changes with each update.
KERNELS = {
    "5.10": ("bullseye", "linux-image-cloud-amd64"),
    "6.1": ("bookworm", "linux-image-cloud-amd64"),
    "6.12": ("trixie", "linux-image-cloud-amd64"),
    "newest": ("trixie-backports", "linux-image-cloud-amd64"),
    "6.1-arm64": ("bookworm", "linux-image-cloud-arm64"),
    "6.12-arm64": ("trixie", "linux-image-cloud-arm64"),
    "6.12-arm64-16k": ("trixie", "linux-image-arm64-16k"),
}


def architecture_of(name):
    """In Debian's words, of a kernel or a package."""
    return "arm64" if "arm64" in pathlib.Path(name).name else "amd64"


def download(suite, metapackage, folder):
    """Returns the suite's kernel image, unpacked somewhere in the folder."""
    apt = private_apt(folder, suite, architecture_of(metapackage))
    apt("apt-get", "--error-on=any", "update")
    package = re.search(r"linux-image-\d\S+", apt("apt-cache", "depends", metapackage))[0]
    # From Linux 7 on, the image itself is in a package of its own.
    split = re.search(r"linux-binary-\d\S+", apt("apt-cache", "depends", package))
    apt("apt-get", "download", split[0] if split else package)
    subprocess.run("dpkg-deb --fsys-tarfile *.deb | tar -x --wildcards '*/vmlinuz*'",
                   shell=True, check=True, cwd=folder)
    return next(path for path in folder.rglob("vmlinuz*") if not path.is_symlink())


def kernel_image(name):
    """The image of one of KERNELS, or the file that `name` itself names."""
    if name not in KERNELS:
        if pathlib.Path(name).is_file():
            return pathlib.Path(name)
        raise SystemExit(f"no kernel {name}: give an image, or one of {', '.join(KERNELS)}")
    image = BUILD / "kernels" / f"vmlinuz-{name}"
    if not image.exists():
        image.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".", dir=image.parent) as folder:
            shutil.move(download(*KERNELS[name], pathlib.Path(folder)), image)
    return image
