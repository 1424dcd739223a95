"""A mock of Pyroscope on loopback, which is in turn sound and broken in each common way."""

import collections
import http.server
import random
import threading
import time

import pprof

MOODS = ["sound"] * 4 + ["unavailable", "hanging up", "silent", "down"]
SILENCE = 4  # seconds


class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        back_end = self.server.back_end
        mood = back_end.mood
        body = self.rfile.read(int(self.headers["Content-Length"]))
        back_end.requests[mood] += 1
        if mood == "sound":
            back_end.accepted.add(body)
            self.send_response(200)
            self.send_header("Content-Type", "application/proto")
            self.send_header("Content-Length", "0")
            self.end_headers()
        elif mood == "unavailable":
            self.send_error(503)
        elif mood == "silent":
            time.sleep(SILENCE)

    def log_message(self, *_):
        pass


class BackEnd:
    def __init__(self):
        self.accepted = set()  # bodies: like Pyroscope, it counts a repeated one once
        self.requests = collections.Counter()
        self.random = random.Random(1)  # a fixed order would keep step with the windows
        self.moods = []
        self.port, self.server = 0, None
        self.become("sound")

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def flap(self):
        self.moods = self.moods or self.random.sample(MOODS, len(MOODS))
        self.become(self.moods.pop())

    def become(self, mood):
        self.mood = mood
        if mood == "down" and self.server:
            self.server.shutdown()
            self.server.server_close()
            self.server = None
        elif mood != "down" and not self.server:
            self.server = http.server.ThreadingHTTPServer(("127.0.0.1", self.port), Handler)
            self.server.back_end = self
            self.port = self.server.server_port
            threading.Thread(target=self.server.serve_forever, daemon=True).start()

    def cpu_time(self):
        """The nanoseconds in all the profiles that it has accepted."""
        return sum(pprof.decode(profile[1]).total("cpu") for body in self.accepted
                   for series in pprof.Message(body).messages(1) for profile in series.messages(2))
