"""lock_server.py serve | deadlock | PORT SECONDS: handlers that need one lock, or their clients."""

import http.server
import sys
import threading
import time
import urllib.request

stock = threading.Lock()


def ask_supplier():
    time.sleep(0.02)


def reserve_stock():
    with stock:
        ask_supplier()


def reserve_twice():
    with stock:
        print("ready", flush=True)
        reserve_stock()


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        reserve_stock()
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_):
        pass


def order(port, end):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    while time.monotonic() < end:
        opener.open(f"http://127.0.0.1:{port}/").close()


if sys.argv[1] == "serve":
    http.server.ThreadingHTTPServer.request_queue_size = 64
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    print(f"{server.server_port} ready", flush=True)
    server.serve_forever()
elif sys.argv[1] == "deadlock":
    reserve_twice()
else:
    finish = time.monotonic() + float(sys.argv[2])
    for _ in range(8):
        threading.Thread(target=order, args=[sys.argv[1], finish]).start()
