"""Each kernel, on each machine, walks Debian's Node.js."""

import re

from interpreter_checks import SCRIPTS
from node_checks import MAIN, SPIN, STEADY, NodeChecks, seen_in
from vms import FUNCTIONS, VmCase, when_asked

REGEXP = "RegExp:_^(?:a|b)*größe$"  # Node runs others as it starts


class Node(VmCase):
    guest = "node"
    package = "nodejs"
    seen_in = seen_in
    script = FUNCTIONS + """
        cp /usr/local/bin/scripts/chains.js /tmp
        node="usr/bin/node --no-concurrent-recompilation"
        steady="/tmp/chains.js 1500 steady 9999999 announce steady"
        stepped interpreter 1 $node --jitless $steady
        stepped baseline 1 $node --always-sparkplug --no-opt $steady
        stepped optimised 1 $node --no-turbo-inlining $steady
        stepped inlined 1 $node $steady
        record node 100 1500 '-- chroot $root $node --expose-gc /tmp/chains.js $MS \\
            steady inlined callback reenter deep search assembly abandon steady'
    """
    assert_exact = NodeChecks.assert_exact

    @classmethod
    def programs(cls):
        return [*super().programs(), SCRIPTS]

    def test_every_instruction_of_every_tier(self):
        for tier in "interpreter", "baseline", "optimised", "inlined":
            with self.subTest(tier):
                self.assert_stepped(tier, STEADY, "steady round checkout tax price")

    def test_inlining_callbacks_depth_and_regular_expressions(self):
        stacks = [stack for stack in self.stacks("node", in_kernel=100)
                  if "no room" not in stack.everything[0]]
        for witness, pattern in [
                ("inner", "inlined loop outer middle inner( imul)?"),
                ("compare", f"callback sort compare( {SPIN})?"),
                ("revive", f"reenter revive( {SPIN})?"),
                ("descend spin", f"deep( descend){{500}} {SPIN}"),
                (REGEXP, r"search (\S+ )*" + re.escape(REGEXP)),
                ("spoil spin", f"abandon trusting relay spoil {SPIN}")]:
            with self.subTest(witness):
                self.assert_exact([stack for stack in stacks if witness in stack.names],
                                  f"{MAIN} {pattern}", share=0.75, at_least=15)


load_tests = when_asked(Node)
