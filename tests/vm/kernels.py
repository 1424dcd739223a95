"""Debian's kernels, unpacked into the build folder by a private apt. Nothing is installed."""

import pathlib
import re
import shutil
import subprocess
import tempfile

from harness import BUILD, output_of

SUITES = {"5.10": "bullseye", "6.1": "bookworm", "6.12": "trixie", "newest": "trixie-backports"}
METAPACKAGE = "linux-image-cloud-amd64"  # the name behind it changes with each update
KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"


def host_mirror():
    query = ["apt-get", "indextargets", "--format", "$(REPO_URI)", "Origin: Debian",
             "Label: Debian"]
    if not output_of(*query).split():
        output_of("apt-get", "update")
    return output_of(*query).split()[0]


def private_apt(folder, suite):
    """Sets up apt's state in the folder, and returns a function that runs apt's tools on it."""
    for name in ("etc/apt.conf.d", "etc/preferences.d", "etc/sources.list.d",
                 "state/lists/partial", "cache/archives/partial"):
        (folder / name).mkdir(parents=True)
    (folder / "state/status").touch()
    (folder / "etc/sources.list").write_text(
        f"deb [signed-by={KEYRING}] {host_mirror()} {suite} main\n")
    proxies = output_of("apt-config", "dump", "Acquire::http", "Acquire::https")
    (folder / "apt.conf").write_text(f"""{proxies}
        Dir::Etc "{folder}/etc";
        Dir::State "{folder}/state";
        Dir::State::status "{folder}/state/status";
        Dir::Cache "{folder}/cache";
        APT::Architecture "amd64";
        APT::Architectures {{ "amd64"; }};
        Acquire::Languages "none";
        Acquire::Retries "3";
    """)
    return lambda *command: output_of("env", f"APT_CONFIG={folder}/apt.conf", *command, cwd=folder)


def download(suite, folder):
    """Returns the suite's kernel image, unpacked somewhere in the folder."""
    apt = private_apt(folder, suite)
    apt("apt-get", "--error-on=any", "update")
    package = re.search(r"linux-image-\d\S+", apt("apt-cache", "depends", METAPACKAGE))[0]
    # From Linux 7 on, the image itself is in a package of its own.
    split = re.search(r"linux-binary-\d\S+", apt("apt-cache", "depends", package))
    apt("apt-get", "download", split[0] if split else package)
    subprocess.run("dpkg-deb --fsys-tarfile *.deb | tar -x --wildcards '*/vmlinuz*'",
                   shell=True, check=True, cwd=folder)
    return next(path for path in folder.rglob("vmlinuz*") if not path.is_symlink())


def kernel_image(name):
    """The image of one of SUITES, or the file that `name` itself names."""
    if name not in SUITES:
        if pathlib.Path(name).is_file():
            return pathlib.Path(name)
        raise SystemExit(f"no kernel {name}: give an image, or one of {', '.join(SUITES)}")
    image = BUILD / "kernels" / f"vmlinuz-{name}"
    if not image.exists():
        image.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=image.parent) as folder:
            shutil.move(download(SUITES[name], pathlib.Path(folder)), image)
    return image
