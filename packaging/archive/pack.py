"""Usage: pack.py INSTALLED BUILD ROOT ARCHIVE

Writes the archive. The programs come from the folder BUILD, and their libraries from the Debian in
ROOT. What is alike on all machines comes from this host, and from `make install` in INSTALLED.
The bytes depend only on those files' contents and on $SOURCE_DATE_EPOCH.
"""

import gzip
import io
import os
import re
import subprocess
import sys
import tarfile
from collections.abc import Iterable
from pathlib import Path, PurePath

HERE = Path(__file__).parent
HOST = Path("/")
BUNDLE = "lib/pilotlight"
NOTICES = "share/doc/pilotlight/bundled"
OWN_FILES = ["bin/pilotlight", "libexec/pilotlight/pilotlight-net",
             "libexec/pilotlight/pilotlight-fetcher", f"{BUNDLE}/libpilotlight-count.so.0"]

# What no program names. glibc loads the first two itself. A library that the host preloads may ask
# for the others, which must be of our glibc.
LOADED_LATER = ["libgcc_s.so.1", "libnss_compat.so.2", "libutil.so.1", "libanl.so.1"]
CONVERTERS = "module UTF-16// INTERNAL UTF-16 1\nmodule INTERNAL UTF-16// UTF-16 1\n"

Files = dict[str, bytes]  # by their paths in the archive's folder


def output_of(*command: str | Path, check: bool = True) -> str:
    return subprocess.run(command, check=check, text=True, env={**os.environ, "LC_ALL": "C"},
                          stdout=subprocess.PIPE,
                          stderr=None if check else subprocess.DEVNULL).stdout


class Debian:
    """An installed or unpacked system, which remembers what was taken from it."""

    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        self.taken: dict[Path, str] = {}

    def query(self, *arguments: str, check: bool = True) -> str:
        return output_of("dpkg-query", f"--admindir={self.root}/var/lib/dpkg", *arguments,
                         check=check)

    def take(self, path: Path, shown_as: str) -> bytes:
        self.taken[HOST / path.resolve().relative_to(self.root)] = shown_as
        return path.read_bytes()

    def packages(self) -> dict[str, set[str]]:
        """What was taken, by package. One that no package owns has no known source or licence."""
        # dpkg may know a file by its name from before /lib was merged into /usr.
        names = {name: path for path in self.taken
                 for name in (str(path), str(path).removeprefix("/usr"))}
        owners = {names[name]: package for package, name in re.findall(
            r"(?m)^(\S+): (/.*)", self.query("--search", *names, check=False))}
        packages: dict[str, set[str]] = {}
        for path, shown_as in self.taken.items():
            if path not in owners:
                sys.exit(f"pack.py: no package of {self.root} owns {path}")
            packages.setdefault(owners[path], set()).add(shown_as)
        return packages


def needs_of(path: Path) -> list[str]:
    return re.findall(r"Shared library: \[(.+)\]", output_of("readelf", "--dynamic", path))


def libraries(debian: Debian, programs: Iterable[Path], demanglers: Path) -> Files:
    machine = "aarch64" if "AArch64" in output_of("readelf", "-h", demanglers) else "x86_64"
    folder = debian.root / f"usr/lib/{machine}-linux-gnu"
    debian.take(folder / "libiberty.a", demanglers.name)
    files = {demanglers.name: demanglers.read_bytes(),
             "gconv/UTF-16.so": debian.take(folder / "gconv/UTF-16.so", "gconv"),
             "gconv/gconv-modules": CONVERTERS.encode()}
    wanted = [*LOADED_LATER, *(name for program in programs for name in needs_of(program))]
    for name in wanted:
        if name not in files:
            files[name] = debian.take(folder / name, name)
            wanted += needs_of(folder / name)
    return files


def data(host: Debian) -> Files:
    """Mozilla's authorities, not this host's own choice; and for the image, what `top` needs."""
    authorities = sorted(HOST.glob("usr/share/ca-certificates/mozilla/*.crt"))
    terminals = [Path(line) for line in host.query("--listfiles", "ncurses-base").splitlines()
                 if re.search(r"(lib|share)/terminfo/./", line)]
    return {"ca-certificates.crt": b"".join(host.take(path, "ca-certificates.crt").rstrip() + b"\n"
                                            for path in authorities),
            "locale/C.utf8/LC_CTYPE": host.take(HOST / "usr/lib/locale/C.utf8/LC_CTYPE", "locale"),
            **{f"terminfo/{path.parent.name}/{path.name}": host.take(path, "terminfo")
               for path in terminals}}


def notices(*systems: Debian) -> Files:
    files = {f"common-licenses/{path.name}": path.read_bytes()
             for path in HOST.glob("usr/share/common-licenses/*")}
    rows, sources = [], set()
    for debian in systems:
        for package, taken in debian.packages().items():
            name, version, source, built_using = debian.query(
                "--showformat=${Package}|${Version}|${source:Package}=${source:Version}|"
                "${Built-Using}", "--show", package).split("|")
            its_sources = [source, *map("=".join, re.findall(r"(\S+) \(= (\S+)\)", built_using))]
            sources.update(its_sources)
            rows.append(f"| {name} | {version} | {' '.join(its_sources)} | "
                        f"{' '.join(sorted(taken))} |\n")
            terms = debian.root / "usr/share/doc" / name / "copyright"
            files[f"{name}.copyright"] = terms.read_bytes()
    files["README.md"] = "".join([(HERE / "bundled.md").read_text(), *sorted(rows)]).encode()
    files["sources.txt"] = "".join(f"{source}\n" for source in sorted(sources)).encode()
    return files


def installed_files(prefix: Path) -> Files:
    """libpilotlight is left out, with its examples: it must be built for its users' own libc."""
    return {str(path.relative_to(prefix)): path.read_bytes()
            for path in [*prefix.glob("share/**/*"), *prefix.glob("lib/systemd/system/*")]
            if path.is_file() and path.suffix != ".c"}


def write(archive: Path, files: Files) -> None:
    top = PurePath(archive.name.removesuffix(".tar.gz"))
    folders = {str(folder) for name in files for folder in PurePath(name).parents}
    draft = archive.with_suffix(".draft")
    with (draft.open("wb") as raw, gzip.GzipFile("", "wb", 6, raw, mtime=0) as compressed,
          tarfile.open(fileobj=compressed, mode="w", format=tarfile.USTAR_FORMAT) as tar):
        for name in sorted([*folders, *files], key=PurePath):
            content = files.get(name, b"")
            member = tarfile.TarInfo(str(top / name))
            member.type = tarfile.DIRTYPE if name in folders else tarfile.REGTYPE
            member.mode = 0o755 if name in folders or content.startswith(b"\x7fELF") else 0o644
            member.size, member.mtime = len(content), int(os.environ["SOURCE_DATE_EPOCH"])
            member.uname = member.gname = "root"
            tar.addfile(member, io.BytesIO(content))
    draft.rename(archive)


def within(folder: str, files: Files) -> Files:
    return {f"{folder}/{name}": content for name, content in files.items()}


def main(installed: Path, build: Path, root: Path, archive: Path) -> None:
    target, host = Debian(root), Debian(HOST)
    programs = {name: build / "dist" / PurePath(name).name for name in OWN_FILES}
    files = {name: path.read_bytes() for name, path in programs.items()}
    files |= installed_files(installed)
    files |= within(BUNDLE, libraries(target, programs.values(), build / "dist/libiberty.so"))
    files |= within(BUNDLE, data(host))
    files |= within(NOTICES, notices(target, host))
    write(archive, files)
    print(archive)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
