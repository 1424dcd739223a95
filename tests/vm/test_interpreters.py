"""Each kernel, on each machine, follows the chains of Debian's Python, PHP and Ruby."""

import encodings
import pathlib

from cases import GuestCase, on_each_kernel
from interpreter_checks import SCRIPTS, InterpreterChecks, PhpChecks, seen_in

LIBRARY = pathlib.Path(encodings.__file__).parents[1]


def writes(path, source):
    return f"mkdir -p $(dirname {path}); cat > {path} << 'END'\n{source.read_text()}END\n"


class Interpreters(GuestCase):
    guest = "interpreters"
    # The rest of what Python needs in order to start is built into it.
    script = "".join(
        [writes(f"/tmp/lib/{LIBRARY.name}/encodings/{name}", LIBRARY / "encodings" / name)
         for name in ("__init__.py", "aliases.py", "utf_8.py")] +
        [writes(f"/tmp/chains.{ending}", SCRIPTS / f"chains.{ending}")
         for ending in ("py", "php", "rb")]) + """
        export PYTHONHOME=/tmp PYTHONUTF8=1
        record python 30 2000 '-- /usr/local/bin/python3* -S /tmp/chains.py $MS größe'
        record php 30 2000 '-- /usr/local/bin/php* -n /tmp/chains.php $MS callback'
        record ruby 30 2000 '-- /usr/local/bin/ruby* --disable-gems /tmp/chains.rb $MS threads'
    """
    assert_exact = InterpreterChecks.assert_exact
    assert_scenario = InterpreterChecks.assert_scenario

    @classmethod
    def programs(cls):
        return [min((cls.machine.root / "usr/bin").glob(f"{name}[0-9].*[0-9]"))
                for name in ("python", "php", "ruby")]

    def check(self, name, witness, pattern):
        stacks = list(seen_in(self.recording(name, in_kernel=30).profile))
        # On an emulated CPU, the stacks of the first seconds find no room.
        self.assert_scenario([stack for stack in stacks if "no room" not in stack.everything[0]],
                             witness, pattern)

    def test_python(self):
        self.check("python", "größe", "<module> größe 価格 𠮷 spin")

    def test_php(self):
        self.check("php", "compare", f"{{main}} callback usort compare spin{PhpChecks.CLOCK}")

    def test_ruby(self):
        self.check("ruby", "threads", "block in threads spin( churn)?")


load_tests = on_each_kernel(Interpreters)
