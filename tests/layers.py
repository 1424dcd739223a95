"""Checks that each of the given C files includes only its own folder and those before it."""

import pathlib
import re
import sys

LAYERS = """
    bpf include base event elf unwind symbol worker module process stack profile perfdata sampler
    format count session daemon cli
""".split()


def layer_of(path):
    """The folder of a file's path, or of an #include's; None for a file beside its includer."""
    parts = [part for part in pathlib.PurePath(path).parts if part not in ("src", "arch", "..")]
    return parts[0] if len(parts) > 1 else None


def faults_in(path):
    own = layer_of(path)
    if own not in LAYERS:
        yield f"{path}: its folder has no place among the layers in {__file__}"
        return
    for number, line in enumerate(pathlib.Path(path).read_text().splitlines(), 1):
        include = re.match(r'\s*#\s*include\s*"(.*)"', line)
        other = include and layer_of(include[1])
        if other and other not in LAYERS[:LAYERS.index(own) + 1]:
            yield f"{path}:{number}: {own} may not include {include[1]}"


def main():
    faults = [fault for path in sys.argv[1:] if not path.startswith("tests/")
              for fault in faults_in(path)]
    sys.exit("\n".join(faults) or 0)


if __name__ == "__main__":
    main()
