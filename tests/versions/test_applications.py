"""Real applications under load, with default flags: whole stacks, with their own code in them."""

import http.client
import re
import socket
import struct

import harness
import toolchains
from harness import output_of, wait_until
from interpreter_checks import SCRIPTS, describe, seen_in, total

FLASK_APP = """
import flask
app = flask.Flask(__name__)

@app.route("/basket")
def basket():
    return flask.render_template_string(
        "{% for n in items %}<li>{{ n | string | title }}{% endfor %}", items=range(2000))
"""

PHP_APP = """<?php
require __DIR__ . "/usr/share/php/PhpParser/autoload.php";

function reformat($path) {
    $parser = (new PhpParser\\ParserFactory)->create(PhpParser\\ParserFactory::PREFER_PHP7);
    return (new PhpParser\\PrettyPrinter\\Standard)->prettyPrintFile(
        $parser->parse(file_get_contents($path)));
}
echo reformat("%s");
"""

FPM_POOL = """[global]
error_log = /dev/stderr
[www]
listen = {folder}/socket
pm = static
pm.max_children = 2
pm.max_requests = 40
"""


def connect(path):
    client = socket.socket(socket.AF_UNIX)
    client.connect(str(path))
    return client


def ask_fastcgi(path, script):
    def record(kind, body=b""):
        return struct.pack(">BBHHBx", 1, kind, 1, len(body), 0) + body

    pairs = {b"SCRIPT_FILENAME": bytes(script), b"REQUEST_METHOD": b"GET"}
    parameters = b"".join(bytes([len(key), len(value)]) + key + value
                          for key, value in pairs.items())
    with connect(path) as client:
        client.sendall(record(1, struct.pack(">H6x", 1)) + record(4, parameters) + record(4) +
                       record(5))
        return b"".join(iter(lambda: client.recv(65536), b""))


class Applications(harness.TestCase):
    def assert_application(self, recording, witness, pattern):
        """Stacks through the witness are whole, and begin so."""
        stacks = [stack for stack in seen_in(recording.profile) if witness in stack.names]
        whole = [stack for stack in stacks
                 if not stack.is_marked and re.match(pattern, stack.names)]
        self.assertGreater(total(stacks), 200)
        self.assertGreater(total(whole), 0.98 * total(stacks),
                           describe(stack for stack in stacks if stack not in whole))
        self.assert_mostly_complete(recording, share=0.9)

    def test_flask_under_gunicorn(self):
        prefix = toolchains.conda("python", "3.13", "flask", "gunicorn")
        (self.folder / "shop.py").write_text(FLASK_APP)
        server = self.start(prefix / "bin/gunicorn", "--bind", "unix:socket", "--workers", 2,
                            "shop:app", env={"HOME": self.folder})
        server.wait_for("Booting worker")

        def load():
            for _ in range(200):
                connection = http.client.HTTPConnection("shop")
                with connect(self.folder / "socket") as connection.sock:
                    connection.request("GET", "/basket")
                    self.assertIn(b"<li>1999", connection.getresponse().read())
        self.assert_application(self.record_during(load, "-p", server.pid), "basket",
                                r"<module> run .*Arbiter\.spawn_worker .*Flask\.wsgi_app .*basket")

    def test_php_parser_under_fpm_without_opcache(self):
        version = output_of("php", "-r", "echo PHP_MAJOR_VERSION, '.', PHP_MINOR_VERSION;")
        output_of("apt-get", "download", f"php{version}-fpm", "php-parser", cwd=self.folder)
        for package in self.folder.glob("*.deb"):
            output_of("dpkg-deb", "--extract", package, self.folder)
        (self.folder / "index.php").write_text(PHP_APP % (SCRIPTS / "chains.php"))
        (self.folder / "pool").write_text(FPM_POOL.format(folder=self.folder))
        server = self.start(self.folder / f"usr/sbin/php-fpm{version}", "-n", "-F", "-R", "-y",
                            "pool", "-dextension=tokenizer", "-dextension=ctype")
        wait_until(lambda: (self.folder / "socket").exists() or server.poll(), "php-fpm")

        def load():
            for _ in range(120):
                self.assertIn(b"function spin(",
                              ask_fastcgi(self.folder / "socket", self.folder / "index.php"))
        self.assert_application(self.record_during(load, "-p", server.pid), "PhpParser\\",
                                r"{main} reformat ")

    def test_rdoc(self):
        library = output_of("ruby", "-e", "print RbConfig::CONFIG['rubylibdir']")
        recording = self.record("--", "rdoc", "--quiet", "--op", "pages", f"{library}/set.rb",
                                f"{library}/optparse.rb")
        self.assert_application(recording, "parse_files",
                                r"<main> <top \(required\)> document parse_files")
