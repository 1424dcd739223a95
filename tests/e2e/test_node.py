"""The frames of the Node.js that is on the PATH."""

import harness
from node_checks import NodeChecks


class Node(NodeChecks, harness.TestCase):
    def command(self):
        return ["node"]
