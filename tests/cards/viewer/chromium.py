"""Headless Chromium, driven over its DevTools pipe. It can resolve no host, so it reaches nothing but files."""

import itertools
import json
import os
import shutil

from tests.cards.viewer.browser import WIDE, Browser

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
_FLAGS = (
    *("--headless", "--disable-gpu", "--disable-dev-shm-usage", "--remote-debugging-pipe"),
    *("--no-first-run", "--disable-background-networking", "--disable-component-update", "--disable-crash-reporter"),
    *("--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND"),
    # Chromium refuses to start its sandbox as root.
    *["--no-sandbox"] * (os.geteuid() == 0),
)
_KEY_CODES = {"Backspace": 8, "Tab": 9, "Enter": 13, "Escape": 27, " ": 32, "End": 35, "Home": 36}
_KEY_CODES |= {"ArrowLeft": 37, "ArrowUp": 38, "ArrowRight": 39, "ArrowDown": 40}


class Chromium(Browser):
    def __init__(self, profile):
        # Chromium reads commands from descriptor 3 and answers on 4.
        wrapper = ["sh", "-c", 'exec "$@" 3<&0 4>&1 >/dev/null', "sh"]
        super().__init__([*wrapper, CHROMIUM, *_FLAGS, f"--user-data-dir={profile}"], profile)
        self._numbers, self._session, self._problems = itertools.count(1), {}, []
        target = self._call("Target.createTarget", url="about:blank")
        self._session = self._call("Target.attachToTarget", **target, flatten=True)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self._call(f"{domain}.enable")
        self.set_window()

    def go(self, url):
        self._load("Page.navigate", url=url)

    def reload(self):
        self._load("Page.reload")

    def run(self, expression):
        answer = self._call("Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in answer, answer["result"]
        return answer["result"].get("value")

    def click_at(self, x, y):
        for event in ("mousePressed", "mouseReleased"):
            self._call("Input.dispatchMouseEvent", type=event, x=x, y=y, button="left", clickCount=1)

    def press(self, *keys):
        for key in keys:
            named = {"key": key, "windowsVirtualKeyCode": _KEY_CODES.get(key, 0)}
            text = key if len(key) == 1 else "\r" * (key == "Enter")
            self._call("Input.dispatchKeyEvent", type="keyDown", text=text, **named)
            self._call("Input.dispatchKeyEvent", type="keyUp", **named)

    def type(self, text):
        self._call("Input.insertText", text=text)

    def set_window(self, size=WIDE, theme="light"):
        width, height = size
        self._call("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=False)
        self._call("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": theme}])

    def take_problems(self):
        problems, self._problems = self._problems, []
        return problems

    def _capture(self):
        return self._call("Page.captureScreenshot")["data"]

    def _load(self, method, **parameters):
        self._loaded = False
        self._call(method, **parameters)
        while not self._loaded:
            self._receive()

    def _call(self, method, **parameters):
        number = next(self._numbers)
        self._send(json.dumps({"id": number, "method": method, "params": parameters, **self._session}).encode() + b"\0")
        while (message := self._receive()).get("id") != number:
            pass
        assert "error" not in message, message
        return message["result"]

    def _receive(self):
        message = json.loads(self._read_until(b"\0"))
        event = message.get("params")
        match message.get("method"):
            case "Page.loadEventFired":
                self._loaded = True
            case "Runtime.exceptionThrown" | "Log.entryAdded" | "Page.javascriptDialogOpening":
                self._problems.append(event)
            case "Network.requestWillBeSent" if not event["request"]["url"].startswith(("data:", event["documentURL"])):
                self._problems.append(event["request"]["url"])
        return message
