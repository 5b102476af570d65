"""Headless Firefox, driven by its Marionette protocol.

Its profile turns off telemetry, updates and all other background traffic before it first starts. It also runs in a
network namespace that has only loopback, and a shell in there passes the protocol on to our pipes.
"""

import itertools
import json
import shutil
import subprocess

from tests.cards.viewer.browser import WIDE, Browser

FIREFOX = next(filter(None, map(shutil.which, ("firefox-esr", "firefox"))), None)
_NAMESPACE = ("unshare", "--map-root-user", "--net")
_START = """
set -e
ip link set lo up
"$1" --headless --marionette --remote-allow-system-access --no-remote --profile "$2" </dev/null >/dev/null &
until exec 3<>/dev/tcp/127.0.0.1/2828; do kill -0 $!; sleep 0.2; done
cat <&3 &
cat >&3
"""
_TURNED_OFF = """
    app.normandy.enabled app.shield.optoutstudies.enabled app.update.auto app.update.checkInstallTime app.update.enabled
    browser.contentblocking.report.lockwise.enabled browser.discovery.enabled browser.ml.enable browser.newtab.preload
    browser.newtabpage.activity-stream.feeds.telemetry browser.newtabpage.activity-stream.telemetry
    browser.newtabpage.enabled browser.region.update.enabled browser.safebrowsing.blockedURIs.enabled
    browser.safebrowsing.downloads.enabled browser.safebrowsing.malware.enabled browser.safebrowsing.phishing.enabled
    browser.search.suggest.enabled browser.search.update browser.shell.checkDefaultBrowser
    browser.tabs.crashReporting.sendReport browser.topsites.contile.enabled browser.translations.enable
    browser.urlbar.quicksuggest.enabled browser.urlbar.speculativeConnect.enabled
    datareporting.healthreport.uploadEnabled datareporting.policy.dataSubmissionEnabled
    datareporting.usage.uploadEnabled dom.push.connection.enabled extensions.blocklist.enabled
    extensions.getAddons.cache.enabled extensions.systemAddon.update.enabled extensions.update.enabled
    identity.fxaccounts.enabled media.gmp-manager.updateEnabled messaging-system.rsexperimentloader.enabled
    network.captive-portal-service.enabled network.connectivity-service.enabled network.prefetch-next
    security.remote_settings.crlite_filters.enabled security.remote_settings.intermediates.enabled
    toolkit.telemetry.archive.enabled toolkit.telemetry.enabled toolkit.telemetry.unified
"""
_NO_ADDRESS = """
    app.normandy.api_url app.update.url browser.region.network.url geo.provider.network.url media.gmp-manager.url
    services.settings.server toolkit.telemetry.server
"""
_PREFERENCES = {
    **dict.fromkeys(_TURNED_OFF.split(), False),
    **dict.fromkeys(_NO_ADDRESS.split(), "data:,"),
    "app.update.disabledForTesting": True,
    "toolkit.coverage.opt-out": True,
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "network.proxy.type": 0,
    "browser.startup.page": 0,
    "security.OCSP.enabled": 0,
    "browser.startup.homepage_override.mstone": "ignore",
    "dom.ipc.processPrelaunch.enabled": False,
}
_KEYS = {"Backspace": "\ue003", "Tab": "\ue004", "Enter": "\ue006", "Escape": "\ue00c", "End": "\ue010"}
_KEYS |= {"Home": "\ue011", "ArrowLeft": "\ue012", "ArrowUp": "\ue013", "ArrowRight": "\ue014", "ArrowDown": "\ue015"}


def can_run_firefox():
    """Whether Firefox is installed, and this system lets it be shut into a network namespace."""
    has_programs = FIREFOX and all(map(shutil.which, ("unshare", "ip", "bash")))
    return bool(has_programs) and subprocess.run([*_NAMESPACE, "true"], check=False).returncode == 0


class Firefox(Browser):
    def __init__(self, profile):
        lines = (f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in _PREFERENCES.items())
        (profile / "user.js").write_text("".join(lines))
        super().__init__([*_NAMESPACE, "bash", "-c", _START, "bash", FIREFOX, profile], profile)
        self._numbers = itertools.count(1)
        self._receive()
        self._call("WebDriver:NewSession")
        self._call("WebDriver:SetWindowRect", width=1500, height=1000)
        self.set_window()

    def go(self, url):
        self._call("WebDriver:Navigate", url=url)

    def reload(self):
        self._call("WebDriver:Refresh")

    def run(self, expression):
        return self._call("WebDriver:ExecuteScript", script=f"return ({expression});", args=[])["value"]

    def click_at(self, x, y):
        presses = ({"type": event, "button": 0} for event in ("pointerDown", "pointerUp"))
        self._perform("pointer", [{"type": "pointerMove", "x": x, "y": y, "duration": 0}, *presses])

    def press(self, *keys):
        events = itertools.product(keys, ("keyDown", "keyUp"))
        self._perform("key", [{"type": event, "value": _KEYS.get(key, key)} for key, event in events])

    def set_window(self, size=WIDE, theme="light"):
        # A window of Firefox cannot be as narrow as a phone, but the frame that holds the page can.
        width, height = (f"{pixels}px" for pixels in size)
        style = {"minWidth": width, "maxWidth": width, "minHeight": height, "maxHeight": height}
        self._run_in_window(f"""
            Object.assign(gBrowser.selectedBrowser.style, {json.dumps(style)});
            Services.prefs.setIntPref("layout.css.prefers-color-scheme.content-override", {int(theme == "light")});
        """)
        self.wait_until(f"innerWidth === {size[0]} && matchMedia('(prefers-color-scheme: {theme})').matches")

    def take_problems(self):
        # A request for anything else is among these, since the page's policy refuses it. A dialog fails the next call.
        return self._run_in_window("""
            const messages = Services.console.getMessageArray().map(String);
            Services.console.reset();
            return messages.filter((text) => text.includes("file:///"));
        """)

    def _capture(self):
        return self._call("WebDriver:TakeScreenshot", full=False)["value"]

    def _perform(self, device, actions):
        self._call("WebDriver:PerformActions", actions=[{"type": device, "id": device, "actions": actions}])

    def _run_in_window(self, script):
        """Run a script in Firefox's own window, outside the page."""
        self._call("Marionette:SetContext", value="chrome")
        answer = self._call("WebDriver:ExecuteScript", script=script, args=[])
        self._call("Marionette:SetContext", value="content")
        return answer["value"]

    def _call(self, command, **parameters):
        message = json.dumps([0, next(self._numbers), command, parameters]).encode()
        self._send(b"%d:%s" % (len(message), message))
        _, _, error, result = self._receive()
        assert not error, error
        return result

    def _receive(self):
        return json.loads(self._process.stdout.read(int(self._read_until(b":"))))
