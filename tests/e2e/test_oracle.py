"""The walker and the tables against two independent sources of truth; see tests/oracle."""
import json
import random
import re

from harness import BUILD, GO, ROOT, TestCase, built, output_of, program, run

TOUR = ROOT / "tests/oracle/tour.c"
STOPS = 500


class OracleCase(TestCase):
    def consult(self, oracle, *arguments, **variables):
        # The loader spends thousands of instructions on each variable.
        result = run(BUILD / "tests/oracle" / oracle, *arguments, cwd=self.folder, env=variables)
        self.assertEqual(result.returncode, 0, result.stderr[-4000:])
        wrong = re.findall(r"^(?:WRONG.*|DIFFERENT.*\n.*\n.*)", result.stderr, re.M)
        self.details = ("\n".join(wrong) or result.stderr)[-6000:]
        return json.loads(result.stdout)


class AgreesWithLibunwind(OracleCase):
    def check(self, *command):
        counts = self.consult("sample", STOPS, *command)
        self.assertEqual(counts["different"], 0, self.details)
        self.assertGreater(counts["places"], STOPS / 10)
        self.assertEqual(counts["judged"], STOPS, self.details)
        self.assertGreater(counts["complete"], counts["stops"] * 0.99, self.details)

    def text(self):
        """A megabyte that compresses, but not trivially."""
        chance = random.Random(1)
        vocabulary = [chance.randbytes(4).hex() for _ in range(5000)]
        path = self.folder / "text"
        path.write_text("\n".join(chance.choices(vocabulary, k=120_000)))
        return path

    def test_openssl_signing(self):
        self.check("openssl", "speed", "-mr", "-seconds", "1", "rsa2048")

    def test_openssl_hashing(self):
        self.check("openssl", "speed", "-mr", "-seconds", "1", "-bytes", "512", "sha512", "sha256")

    def test_python(self):
        self.check("python3", "-c", "import json, re\n"
                   "while True: re.findall(r'\\d+', json.dumps(sorted(map(str, range(999)))))")

    def test_perl(self):
        self.check("perl", "-e", "while (1) { my %h = map { $_ => sprintf '%x', $_ } 1 .. 999; "
                   "my @s = sort { $a cmp $b } grep /a.*f/, values %h }")

    def test_sqlite(self):
        self.check("sqlite3", ":memory:", "create table t(a primary key, b); "
                   "with recursive n(i) as (select 1 union all select i + 1 from n limit 200000) "
                   "insert into t select hex(randomblob(8)), i from n; select sum(b) from t")

    def test_xz(self):
        self.check("xz", "--threads=1", "--stdout", self.text())

    def test_the_cxx_compiler(self):
        source = self.folder / "source.ii"
        source.write_text(output_of("g++", "-E", "-xc++", "-", input="#include <regex>\n"
                                    'std::regex pattern("a+");'))
        compiler = output_of("g++", "-print-prog-name=cc1plus").strip()
        self.check(compiler, "-quiet", "-fpreprocessed", source, "-o", "source.s")


class IsTrueAtEveryInstruction(OracleCase):
    def check(self, *flags, compiler="gcc", whole=True):
        counts = self.consult("step", program(TOUR, *flags, compiler=compiler))
        self.assertEqual(counts["wrong"], 0, self.details)
        self.assertGreater(counts["complete"], 5000 if whole else 100)
        if whole:
            self.assertEqual(counts["guessed"], 0)
            self.assertEqual(counts["incomplete"], 0, self.details)
            self.assertLess(counts["between_stacks"], 100, self.details)

    def test_with_lazy_binding(self):
        self.check("-Wl,-z,lazy")

    def test_with_a_plt_that_has_no_cfi(self):
        self.check("-fuse-ld=lld", "-Wl,-z,lazy")

    def test_with_a_plt_for_indirect_branch_tracking(self):
        self.check("-fuse-ld=lld", "-fcf-protection", "-Wl,-z,lazy,-z,force-ibt")

    def test_linked_statically(self):
        self.check("-static")

    def test_on_musl_which_has_no_cfi(self):
        self.check("-fno-omit-frame-pointer", compiler="musl-gcc", whole=False)


class ReachesTheRoot(OracleCase):
    def test_of_goroutines_in_a_stripped_program(self):
        source = ROOT / "tests/oracle/gopher.go"
        gopher = built("gopher", [source], lambda path: [
            GO, "build", "-buildmode=pie", "-ldflags=-s -w", "-o", path, source])
        counts = self.consult("sample", "--unjudged", STOPS, gopher)
        self.assertGreater(counts["complete"], STOPS * 0.9, self.details)
