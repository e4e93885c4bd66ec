"""Headless Chromium, driven through its own debugging pipe."""

import base64
import json
import os
import shutil
import signal
import subprocess
import time

from .tools import MissingTool


class Browser:
    def __init__(self, profile):
        program = shutil.which("chromium") or shutil.which("google-chrome")
        if not program:
            raise MissingTool("chromium is not installed")
        options = "--headless --no-sandbox --remote-debugging-pipe --window-size=1280,1330"
        offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        self._process = subprocess.Popen(
            [
                "sh",
                "-c",
                'exec "$@" 3<&0 4>&1 >/dev/null 2>&1',
                "sh",
                program,
                *options.split(),
                offline,
                f"--user-data-dir={profile}",
            ],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
        self._sent, self._buffer, self._session = 0, b"", {}
        target = self.send("Target.createTarget", url="about:blank")["targetId"]
        self._session = self.send("Target.attachToTarget", targetId=target, flatten=True)

    def close(self):
        os.killpg(self._process.pid, signal.SIGKILL)
        self._process.communicate()

    def send(self, method, **parameters):
        self._sent += 1
        message = {"id": self._sent, "method": method, "params": parameters, **self._session}
        self._process.stdin.write(json.dumps(message).encode() + b"\0")
        self._process.stdin.flush()
        while True:
            while b"\0" not in self._buffer:
                more = self._process.stdout.read1()
                assert more, "chromium has ended"
                self._buffer += more
            text, _, self._buffer = self._buffer.partition(b"\0")
            if (reply := json.loads(text)).get("id") == self._sent:
                return reply.get("result", {})

    def evaluate(self, code):
        reply = self.send("Runtime.evaluate", expression=code, returnByValue=True)
        return reply.get("result", {}).get("value")

    def wait_for(self, text, patience=90):
        """The page's text, once it has `text` in it."""
        deadline = time.monotonic() + patience
        while text not in (page := self.evaluate("document.body.textContent") or ""):
            assert time.monotonic() < deadline, f"{text!r} is not in {page[-2000:]!r}"
            time.sleep(0.1)
        return page

    def click(self, label):
        buttons = "[...document.querySelectorAll('button, a')]"
        self.evaluate(f"{buttons}.find(each => each.textContent.trim() == {label!r}).click()")

    def type(self, label, text):
        self.evaluate(f"document.querySelector('[aria-label={label}]').select()")
        self.evaluate(f"document.querySelector('[aria-label={label}]').focus()")
        self.send("Input.insertText", text=text)

    def press(self, key, code):
        for kind in ("keyDown", "keyUp"):
            text = {"text": "\r"} if (key, kind) == ("Enter", "keyDown") else {}
            self.send(
                "Input.dispatchKeyEvent", type=kind, key=key, windowsVirtualKeyCode=code, **text
            )

    def resize(self, width, height):
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.send("Emulation.setDeviceMetricsOverride", **metrics)

    def screenshot(self, path):
        path.write_bytes(base64.b64decode(self.send("Page.captureScreenshot")["data"]))
