"""Drives headless Chromium with real mouse and key events, through its DevTools pipe."""

import base64
import contextlib
import fcntl
import json
import os
import select
import signal
import subprocess
import tempfile

from harness import PATIENCE

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update",
         "--remote-debugging-pipe"]
KEY_CODES = {"Tab": 9, "Enter": 13, "Escape": 27, "ArrowLeft": 37, "ArrowUp": 38,
             "ArrowRight": 39, "ArrowDown": 40}
SHIFT = 8


class Browser:
    def __init__(self):
        self.folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        (commands, self.commands), (self.replies, replies) = os.pipe(), os.pipe()

        def connect():  # Chromium reads descriptor 3, and writes descriptor 4
            for number, copy in enumerate([fcntl.fcntl(end, fcntl.F_DUPFD_CLOEXEC, 5)
                                           for end in (commands, replies)], 3):
                os.dup2(copy, number)

        self.process = subprocess.Popen(
            ["chromium", *FLAGS, f"--user-data-dir={self.folder.name}",
             *(["--no-sandbox"] if os.geteuid() == 0 else []), "about:blank"],
            preexec_fn=connect, close_fds=False, start_new_session=True,
            stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        os.close(commands)
        os.close(replies)
        self.received, self.events, self.count, self.session = b"", [], 0, {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", **target, flatten=True)
        for domain in ("Page", "Runtime", "Network", "Log"):
            self.call(f"{domain}.enable")
        self.call("Page.setLifecycleEventsEnabled", enabled=True)
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)

    def close(self):
        os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        os.close(self.commands)
        os.close(self.replies)
        self.folder.cleanup()

    def receive(self):
        while b"\0" not in self.received:
            ready = select.select([self.replies], [], [], PATIENCE)[0]
            if not (data := ready and os.read(self.replies, 1 << 20)):
                raise AssertionError("Chromium has ended, or does not answer")
            self.received += data
        text, self.received = self.received.split(b"\0", 1)
        reply = json.loads(text)
        if "method" in reply:
            self.events.append(reply)
        return reply

    def call(self, method, **parameters):
        self.count += 1
        request = {"id": self.count, "method": method, "params": parameters, **self.session}
        os.write(self.commands, json.dumps(request).encode() + b"\0")
        while (reply := self.receive()).get("id") != self.count:
            pass
        if "error" in reply:
            raise AssertionError(f"{method}: {reply['error']}")
        return reply["result"]

    def seen(self, method):
        return [event["params"] for event in self.events if event["method"] == method]

    def open(self, path, fragment="", theme="light", size=(1280, 800), zone="UTC"):
        """Loads the page anew, and returns once it has been painted."""
        self.call("Emulation.setEmulatedMedia",
                  features=[{"name": "prefers-color-scheme", "value": theme}])
        self.call("Emulation.setDeviceMetricsOverride", width=size[0], height=size[1],
                  deviceScaleFactor=1, mobile=False)
        self.call("Emulation.setTimezoneOverride", timezoneId=zone)
        if fragment:  # or a page that is open already would only be told of it
            self.load("about:blank")
        self.load(path.as_uri() + fragment)

    def load(self, url):
        self.events.clear()
        loader = self.call("Page.navigate", url=url)["loaderId"]
        # The page before may still be loading too, as about:blank is at first.
        while not any((event["name"], event["loaderId"]) == ("load", loader)
                      for event in self.seen("Page.lifecycleEvent")):
            self.receive()
        self.paint()

    def paint(self):
        self.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")

    @contextlib.contextmanager
    def moving_in_history(self):
        """Waits, after the block, until the page has been told of the move."""
        self.evaluate("void (window.moved = new Promise("
                      "done => addEventListener('popstate', () => done(), {once: true})))")
        yield
        self.evaluate("window.moved")

    def go(self, steps):
        """The browser's own Back and Forward."""
        history = self.call("Page.getNavigationHistory")
        with self.moving_in_history():
            self.call("Page.navigateToHistoryEntry",
                      entryId=history["entries"][history["currentIndex"] + steps]["id"])

    def errors(self):
        """Exceptions, and complaints such as those of the content security policy."""
        return self.seen("Runtime.exceptionThrown") + [
            entry for entry in self.seen("Log.entryAdded") if entry["entry"]["level"] == "error"]

    def requests(self):
        return [request["request"]["url"] for request in self.seen("Network.requestWillBeSent")]

    def evaluate(self, expression):
        reply = self.call("Runtime.evaluate", expression=expression, returnByValue=True,
                          awaitPromise=True)
        if "exceptionDetails" in reply:
            raise AssertionError(f"{expression}: {reply['exceptionDetails']}")
        return reply["result"].get("value")

    def each(self, selector, expression):
        """The expression's value for each element `it` that the selector finds."""
        return self.evaluate(
            f"[...document.querySelectorAll({json.dumps(selector)})].map(it => {expression})")

    def text(self, selector):
        return self.each(selector, "it.textContent")[0]

    def box(self, selector):
        return self.each(selector, "it.getBoundingClientRect().toJSON()")[0]

    def point(self, selector, across=0.5, down=None):
        """A fraction of the way across the element; so many pixels down it, or half way."""
        box = self.box(selector)
        return {"x": box["x"] + across * box["width"],
                "y": box["y"] + (box["height"] / 2 if down is None else down)}

    def move(self, point):
        self.call("Input.dispatchMouseEvent", type="mouseMoved", **point)

    def drag(self, start, end):
        self.move(start)
        for kind, point in ("mousePressed", start), ("mouseMoved", end), ("mouseReleased", end):
            self.call("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, **point)

    def click(self, point):
        self.drag(point, point)

    def press(self, *keys, modifiers=0):
        """Each key is a character, or a name in KEY_CODES."""
        for key in keys:
            event = {"key": key, "modifiers": modifiers,
                     "windowsVirtualKeyCode": KEY_CODES.get(key, 0)}
            self.call("Input.dispatchKeyEvent", type="keyDown",
                      text="" if key in KEY_CODES else key, **event)
            self.call("Input.dispatchKeyEvent", type="keyUp", **event)

    def screenshot(self, path):
        path.write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))
