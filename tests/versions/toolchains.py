"""Compilers and runtimes that are newer than Debian's, installed once under $VERSIONS_DIR."""

import os
import pathlib
import shutil

from harness import BUILD, GO, locked, output_of

FOLDER = pathlib.Path(os.environ.get("VERSIONS_DIR") or BUILD / "versions").resolve()
USERS_PATH = os.environ.get("USERS_PATH")  # the harness leaves only Debian's folders in PATH
INSTALL_PATIENCE = 1800  # seconds


def conda(package, version, *companions):
    """The prefix of a conda-forge package, installed with any others that it needs beside it."""
    prefix = FOLDER / "+".join([f"{package}-{version}", *companions]).replace("=", "-")
    whole = prefix / "installed"  # a prefix cannot be built elsewhere and moved into place
    with locked(FOLDER / "locks" / prefix.name):
        if not whole.exists():
            micromamba = shutil.which("micromamba", path=USERS_PATH)
            if not micromamba:
                raise AssertionError(f"cannot install {package} {version} from conda-forge: "
                                     "install micromamba, and put it on the PATH")
            shutil.rmtree(prefix, ignore_errors=True)
            output_of(micromamba, "create", "--yes", "--quiet", "--root-prefix", FOLDER / "mamba",
                      "--prefix", prefix, "--override-channels", "--channel", "conda-forge",
                      f"{package}={version}", *companions, timeout=INSTALL_PATIENCE)
            whole.touch()
    return prefix


def go(version):
    """The `go` command of a release from 1.21 on, which Go publishes as a module."""
    module = f"golang.org/toolchain@v0.0.1-go{version}.linux-amd64"
    root = FOLDER / "go" / module
    with locked(FOLDER / "locks" / f"go{version}"):
        if not os.access(root / "bin/go", os.X_OK):
            output_of(GO, "mod", "download", "-modcacherw", module, timeout=INSTALL_PATIENCE,
                      cwd=FOLDER, env={**os.environ, "GOMODCACHE": str(FOLDER / "go")})
            for tool in *root.glob("pkg/tool/*/*"), root / "bin/go":  # a module has no modes
                tool.chmod(0o755)
    return root / "bin/go"


def go_program(version, module, main):
    """Builds `main`, a package or a file, against a MODULE@VERSION; unoptimised, for speed."""
    folder = FOLDER / module.replace("/", "-")
    options = {"cwd": folder, "timeout": INSTALL_PATIENCE,
               "env": {**os.environ, "GOMODCACHE": str(FOLDER / "go"), "CGO_ENABLED": "0"}}
    with locked(folder):
        if not (folder / "program").exists():
            (folder / "go.mod").write_text("module program\n")
            output_of(go(version), "get", module, **options)
            output_of(go(version), "build", "-mod=mod", "-gcflags=all=-N -l -dwarf=false", "-o",
                      "program", main, **options)
    return folder / "program"


def maven(group, artifact, version):
    """The jar of an artifact in Maven Central."""
    jar = FOLDER / f"{artifact}-{version}.jar"
    with locked(FOLDER / "locks" / jar.name):
        if not jar.exists():
            mvn = shutil.which("mvn", path=USERS_PATH)
            if not mvn:
                raise AssertionError(f"cannot fetch {jar.name}: install Maven")
            output_of(mvn, "--quiet", "dependency:copy", f"-Dartifact={group}:{artifact}:{version}",
                      f"-DoutputDirectory={FOLDER}", timeout=INSTALL_PATIENCE, cwd=FOLDER)
    return jar
