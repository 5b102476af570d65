"""What the tests do in a browser, with real mouse and key events. chromium.py and firefox.py each drive one."""

import base64
import json
import os
import signal
import subprocess
from abc import ABC, abstractmethod

WIDE, NARROW = (1360, 800), (390, 800)


class Browser(ABC):
    def __init__(self, command, profile):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        environment = os.environ | {"HOME": str(profile), "MOZ_CRASHREPORTER_DISABLE": "1"}
        self._process = subprocess.Popen(command, **pipes, env=environment, start_new_session=True)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        os.killpg(self._process.pid, signal.SIGKILL)
        self._process.communicate()

    @abstractmethod
    def go(self, url):
        """Load a page, and wait for it."""

    @abstractmethod
    def reload(self): ...

    @abstractmethod
    def run(self, expression):
        """The value of a JavaScript expression, or of the promise that it gives."""

    @abstractmethod
    def click_at(self, x, y): ...

    @abstractmethod
    def press(self, *keys):
        """Press keys by their names in the DOM."""

    def type(self, text):
        self.press(*text)

    @abstractmethod
    def set_window(self, size=WIDE, theme="light"): ...

    @abstractmethod
    def take_problems(self):
        """The page's errors, dialogs, refusals by its policy and requests for anything else, since the last call."""

    @abstractmethod
    def _capture(self):
        """A screenshot as PNG in Base64."""

    def open(self, path, place=""):
        self.go("about:blank")
        self.go(f"{path.resolve().as_uri()}#{place}")

    def each(self, selector, expression):
        """The value of an expression of `item`, for each matching element that is on display."""
        return self.run(f"{_shown(selector)}.map((item) => {expression})")

    def texts(self, selector):
        return self.each(selector, "item.textContent")

    def boxes(self, selector):
        return self.each(selector, "item.getBoundingClientRect().toJSON()")

    def click(self, selector, text=""):
        """Click the middle of the first matching element whose text starts with `text`."""
        item = f"{_shown(selector)}.find((item) => item.textContent.startsWith({json.dumps(text)}))"
        box = self.run(f"({item}.scrollIntoView({{block: 'center'}}), {item}.getBoundingClientRect().toJSON())")
        self.click_at(round(box["x"] + box["width"] / 2), round(box["y"] + box["height"] / 2))

    def choose(self, menu, text):
        """Choose the option that starts with `text`. A menu's pop-up is not part of the page, so it takes no clicks."""
        self.run(f"""((menu) => {{
            menu.selectedIndex = [...menu.options].findIndex((item) => item.text.startsWith({json.dumps(text)}));
            if (menu.selectedIndex < 0) throw new Error("no such option");
            menu.dispatchEvent(new Event("change", {{bubbles: true}}));
        }})(document.querySelector('select[name="{menu}"]'))""")

    def wait_until(self, condition):
        assert self.run(f"""new Promise((done) => {{
            const timer = setInterval(() => ({condition}) && (clearInterval(timer), done(true)), 10);
            setTimeout(() => done(false), 20000);
        }})"""), condition

    def screenshot(self, path):
        path.write_bytes(base64.b64decode(self._capture()))

    def brightness_at(self, x, y):
        """How bright the screen is at a point, from 0 to 255."""
        return self.run(f"""(async () => {{
            const picture = Object.assign(new Image(), {{src: "data:image/png;base64,{self._capture()}"}});
            await picture.decode();
            const canvas = new OffscreenCanvas(1, 1).getContext("2d");
            canvas.drawImage(picture, {-round(x)}, {-round(y)});
            return Math.max(...canvas.getImageData(0, 0, 1, 1).data.slice(0, 3));
        }})()""")

    def _send(self, data):
        self._process.stdin.write(data)
        self._process.stdin.flush()

    def _read_until(self, mark):
        data = bytearray()
        while not data.endswith(mark):
            waiting = self._process.stdout.peek()
            assert waiting, "the browser has ended"
            data += self._process.stdout.read(waiting.find(mark) + 1 or len(waiting))
        return bytes(data[:-1])


def _shown(selector):
    return f"[...document.querySelectorAll({json.dumps(selector)})].filter((item) => item.checkVisibility())"
