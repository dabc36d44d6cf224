"""Debian's Chromium, kept from every host."""

import contextlib
import json
import os

from selenium import webdriver

from support.servers import program

_FLAGS = (
    "headless disable-gpu disable-quic no-first-run disable-background-networking "
    "disable-component-update disable-sync disable-dev-shm-usage"
)


@contextlib.contextmanager
def chromium():
    options = webdriver.ChromeOptions()
    options.binary_location = str(program("chromium"))
    flags = [*_FLAGS.split(), "host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    for flag in flags + ["no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    options.ignore_local_proxy_environment_variables()
    with webdriver.Chrome(options, webdriver.ChromeService(str(program("chromedriver")))) as driver:
        yield driver


def show(driver, path, width):
    """Open a file on a screen of this width, and return every address that it asked for."""
    screen = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": width < 500}
    driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
    driver.get("about:blank")
    driver.get_log("performance")
    driver.get(path.as_uri())
    events = [json.loads(each["message"])["message"] for each in driver.get_log("performance")]
    sent = [each for each in events if each["method"] == "Network.requestWillBeSent"]
    return {each["params"]["request"]["url"] for each in sent}
