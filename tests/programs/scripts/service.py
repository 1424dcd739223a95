"""An HTTP service and its clients, in one process, for ever."""

import http.client
import http.server
import json
import threading

ORDERS = [{"id": number, "items": list(range(number % 20))} for number in range(100)]


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        body = json.dumps(sorted(ORDERS, key=lambda order: sum(order["items"]))).encode()
        self.send_response(200)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
threading.Thread(target=server.serve_forever).start()
print("ready", flush=True)
while True:
    client = http.client.HTTPConnection(*server.server_address)
    client.request("GET", "/")
    json.load(client.getresponse())
    client.close()
