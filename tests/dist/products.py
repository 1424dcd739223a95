"""What `make dist` and `make rpm` have made, and what several of their tests need."""

import os
import pathlib

from harness import BUILD, ROOT, output_of

HERE = pathlib.Path(__file__).parent
VERSION = os.environ["VERSION"]
SERVER_NAME = "back.end.test"

# For guests' scripts. A wait that is in vain ends the script: all that follows would wait too.
FUNCTIONS = """
await() {
    for _ in $(seq 300); do "$@" && return; sleep 2; done
    exit
}
windows_have() { cat "$1"/*.pb.gz 2> /dev/null | gzip -d 2> /dev/null | grep -q "$2"; }
"""


def archive(architecture="x86_64"):
    return BUILD / f"pilotlight-{VERSION}-{architecture}.tar.gz"


def rpm(machine="x86_64"):
    return BUILD / f"pilotlight-{VERSION}-1.{machine}.rpm"


def unpack(folder, architecture="x86_64"):
    folder.mkdir(parents=True)
    output_of("tar", "-xf", archive(architecture), "-C", folder, "--strip-components=1")
    return folder


def certificate(folder):
    """Makes server.pem, which is its own authority, and server.key."""
    output_of("openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=server",
              "-addext", f"subjectAltName=DNS:{SERVER_NAME},DNS:localhost",
              "-keyout", "server.key", "-out", "server.pem", cwd=folder)
    return folder / "server.pem", folder / "server.key"


def sink(machine):
    libraries = next(machine.root.glob("usr/lib/*-linux-gnu/libmicrohttpd.so")).parent
    return machine.program("tls_sink.c", f"--sysroot={machine.root}", "-lmicrohttpd",
                           f"-Wl,-rpath-link,{libraries}")


def manifest():
    """The objects of packaging/daemonset.yaml, by kind."""
    import yaml  # which `make test-archive` does not install
    text = (ROOT / "packaging/daemonset.yaml").read_text()
    return {each["kind"]: each for each in yaml.safe_load_all(text)}
