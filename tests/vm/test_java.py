"""Each kernel, on each machine, walks Debian's Java."""

from java_checks import JavaChecks, classes, not_inlined, seen_in
from vms import FUNCTIONS, VmCase, when_asked

ASSORTED = (r"main run( once( assorted( checkout( (Book|Ink)\.price| Pen\.price( tax)?)?|"
            r" compare| copy| grow| classify| allocate)?)?)?")


def only_interpreted(*methods):
    return " ".join(f"-XX:CompileCommand=exclude,{method}" for method in methods)


class Java(VmCase):
    guest = "java"
    package = "default-jre-headless"
    seen_in = seen_in
    script = FUNCTIONS + f"""
        cp -r /usr/local/bin/classes /tmp
        java="$(cd $root; echo usr/lib/jvm/java-??-openjdk-*/bin/java) -XX:+UseG1GC -Xbatch"
        java="$java -XX:CompileCommand=quiet -cp /tmp/classes"
        work="Chains 1000 assorted 9999999 at-start assorted"
        stepped interpreter 2 $java {only_interpreted("Chains*::*")} $work
        stepped mixed 2 $java {only_interpreted("Chains::checkout", "Chains::tax")} $work
        stepped c1 2 $java -XX:TieredStopAtLevel=3 -XX:-Inline $work
        stepped c2 2 $java -XX:-Inline -XX:-UseTLAB $work
        stepped inlined 2 $java $work
        java="$java {" ".join(not_inlined("spin", "descend", "surprise"))}"
        record java 100 1500 '-- chroot $root $java Chains $MS deep lambda deoptimised assorted'
    """
    assert_exact = JavaChecks.assert_exact
    assert_scenario = JavaChecks.assert_scenario
    assert_callers_lines = JavaChecks.assert_callers_lines

    @classmethod
    def programs(cls):
        return [*super().programs(), classes()]

    def test_every_instruction_of_every_tier(self):
        for tier in "interpreter", "mixed", "c1", "c2", "inlined":
            with self.subTest(tier):
                self.assert_stepped(tier, ASSORTED, "assorted checkout")

    def test_depth_lambdas_and_deoptimised_frames(self):
        stacks = self.stacks("java", in_kernel=100)
        whole = [stack for witness, pattern in [
            ("lambda", r"main run once lambda \S+ \S+ spin"),
            ("deep", "main run once deep( descend){500} spin"),
            ("surprise", "main deoptimised trusting surprise spin")]
            for stack in self.assert_scenario(stacks, witness, pattern, at_least=15)]
        self.assert_callers_lines(whole, "spin", "descend", "surprise", "trusting", "once")


load_tests = when_asked(Java)
