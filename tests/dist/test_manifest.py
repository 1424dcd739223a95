"""Kubernetes' own API server judges packaging/daemonset.yaml. No node runs its pods."""

import json
import socket

import harness
from harness import output_of, run, wait_until
from products import certificate, manifest
from toolchains import conda

TOKEN = "let-me-in"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as holder:
        return holder.getsockname()[1]


class Manifest(harness.TestCase):
    def setUp(self):
        super().setUp()
        self.tools = conda("kubernetes-server", "1.34", "kubernetes-client", "etcd") / "bin"
        self.authority, key = certificate(self.folder)
        output_of("openssl", "genrsa", "-out", "accounts.key", 2048, cwd=self.folder)
        (self.folder / "tokens").write_text(f"{TOKEN},admin,1,system:masters\n")
        store, self.port = f"http://127.0.0.1:{free_port()}", free_port()
        self.start(self.tools / "etcd", "--unsafe-no-fsync", f"--listen-client-urls={store}",
                   f"--advertise-client-urls={store}", "--listen-peer-urls=http://127.0.0.1:0")
        server = self.start(
            self.tools / "kube-apiserver", f"--etcd-servers={store}", "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none",
            f"--secure-port={self.port}", f"--tls-cert-file={self.authority}",
            f"--tls-private-key-file={key}", "--token-auth-file=tokens",
            "--service-account-issuer=test", "--service-account-key-file=accounts.key",
            "--service-account-signing-key-file=accounts.key",
            "--disable-admission-plugins=ServiceAccount")  # no controller makes the default one
        server.wait_for("Serving securely")
        wait_until(lambda: not self.kubectl("get", "--raw", "/readyz").returncode, "the server")

    def kubectl(self, *arguments, **options):
        return run(self.tools / "kubectl", f"--server=https://localhost:{self.port}",
                   f"--certificate-authority={self.authority}", f"--token={TOKEN}",
                   f"--cache-dir={self.folder}", "--kubeconfig=/dev/null", *arguments, **options)

    def create(self, item):
        return self.kubectl("create", "--validate=strict", "-f", "-", input=json.dumps(item))

    def test_the_server_takes_it_and_its_pod_without_a_warning(self):
        result = self.kubectl("apply", "--validate=strict", "-f",
                              harness.ROOT / "packaging/daemonset.yaml")
        self.assertEqual((result.returncode, result.stderr), (0, ""))
        self.assertEqual(result.stdout.count(" created\n"), 3)

        pod = {"apiVersion": "v1", "kind": "Pod",
               "metadata": {"name": "one", "namespace": "pilotlight"},
               "spec": manifest()["DaemonSet"]["spec"]["template"]["spec"]}
        result = self.create(pod)
        self.assertEqual((result.returncode, result.stderr), (0, ""))

        pod["spec"]["hostPid"] = True
        self.assertIn('unknown field "spec.hostPid"', self.create(pod).stderr)
