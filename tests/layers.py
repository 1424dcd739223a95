"""Checks the includes of bpf/ and src/: each folder keeps to its list, and there is no circle."""

import functools
import graphlib
import pathlib
import re
import sys

# What each folder may include, besides itself and base. It may also include what those may.
ALLOWED = {
    "bpf": "",
    "include": "",
    "base": "",
    "profile": "",
    "format": "profile",
    "store": "format",
    "query": "store",
    "tui": "query",
    "options": "",
    "net": "store options",
    "binary": "bpf",
    "runtime": "binary",
    "host": "runtime",
    "collect": "host format",
    "daemon": "collect store",
    "library": "collect store include",
    "cli": "daemon library tui options",
}
CLI_SHARE = 0.1  # of the lines in src/: commands only join what the other folders do


@functools.cache
def within_reach(folder):
    return {folder, "base"}.union(*map(within_reach, ALLOWED[folder].split()))


def folder_of(path):
    return path.parts[1] if path.parts[0] == "src" else path.parts[0]


def includes_of(path):
    """The files that one includes, each with its line. Generated ones are left out."""
    for number, line in enumerate(path.read_text().splitlines(), 1):
        if include := re.match(r'\s*#\s*include\s*"(.*)"', line):
            for root in path.parent, pathlib.Path("src"), pathlib.Path():
                if (root / include[1]).exists():
                    yield number, (root / include[1]).resolve().relative_to(pathlib.Path.cwd())
                    break


def trespasses(files):
    for path in files:
        own = folder_of(path)
        if own not in ALLOWED:
            yield f"{path}: its folder is not listed in {__file__}"
            continue
        for number, other in includes_of(path):
            if folder_of(other) not in within_reach(own):
                yield f"{path}:{number}: {own} may not include {other}"


def circles(files):
    """x.c and x.h count as one file. Each circle is broken once it is told, to find the next."""
    graph = {}
    for path in files:
        own = str(path.with_suffix(""))
        others = {str(other.with_suffix("")) for _, other in includes_of(path)}
        graph.setdefault(own, set()).update(others - {own})
    while True:
        try:
            return graphlib.TopologicalSorter(graph).prepare()
        except graphlib.CycleError as error:
            circle = error.args[1][::-1]
            yield "a circle of includes: " + " -> ".join(circle)
            graph[circle[0]].remove(circle[1])


def oversize(files):
    lines = {path: path.read_text().count("\n") for path in files if path.parts[0] == "src"}
    cli = sum(count for path, count in lines.items() if folder_of(path) == "cli")
    if cli >= CLI_SHARE * sum(lines.values()):
        yield f"src/cli has {cli} of {sum(lines.values())} lines, and may have {CLI_SHARE:.0%}"


def main():
    files = sorted(path for root in ("bpf", "src") for path in pathlib.Path(root).rglob("*.[ch]"))
    sys.exit("\n".join([*trespasses(files), *circles(files), *oversize(files)]) or 0)


if __name__ == "__main__":
    main()
