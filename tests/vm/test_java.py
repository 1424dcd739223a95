"""Each kernel for x86-64 walks Debian's Java. An emulated JVM is slow, so this needs JAVA=1."""

import os
import pathlib
import shutil

from cases import GuestCase, on_each_kernel
from harness import built
from java_checks import SOURCE, JavaChecks, classes, not_inlined, seen_in
from machines import X86

HOME = pathlib.Path(shutil.which("java")).resolve().parents[1]
# A whole JDK would not fit in the guest's memory.
PACK = """jlink -J-XX:TieredStopAtLevel=1 --add-modules java.management --output "$0.d" &&
    strip --strip-debug "$0.d/lib/server/libjvm.so" &&
    tar -chf "$0" -C "$0.d" bin conf lib -C "$1" classes"""


class Java(GuestCase):
    guest = "java"
    machines = [X86]
    script = f"""
        mkdir /tmp/java; tar -xf /usr/local/bin/java.tar -C /tmp/java; rm /usr/local/bin/java.tar
        JAVA='/tmp/java/bin/java -XX:+UseSerialGC {" ".join(not_inlined("spin", "descend"))}'
        record java 100 3000 '-- $JAVA -cp /tmp/java/classes Chains $MS deep lambda'
    """
    assert_exact = JavaChecks.assert_exact
    assert_scenario = JavaChecks.assert_scenario

    @classmethod
    def programs(cls):
        return [HOME / "lib/server/libjvm.so", built("java.tar", [SOURCE], lambda path: [
            "sh", "-c", PACK, path, classes().parent])]

    def test_deep_stacks_and_lambdas(self):
        stacks = list(seen_in(self.recording("java", in_kernel=100).profile))
        self.assert_scenario(stacks, "lambda", r"main run once lambda \S+ \S+ spin", at_least=15)
        self.assert_scenario(stacks, "deep", "main run once deep( descend){500} spin", at_least=15)
        self.assert_kernel_log_is_clean()


load_tests = on_each_kernel(*[Java] * bool(os.environ.get("JAVA")))
