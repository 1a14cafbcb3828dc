"""Headless Chromium, kept off the network, and the few questions that tests ask of a page."""

import os
import shutil
from contextlib import contextmanager

import pytest
from selenium import webdriver
from selenium.webdriver.support.wait import WebDriverWait

FLAGS = (
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--window-size=1280,1100",
    "--hide-scrollbars",
)


@contextmanager
def chromium(profile):
    browser, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (browser and driver):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs chromium and chromedriver")
    options = webdriver.ChromeOptions()
    options.binary_location = browser
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
    for flag in (*FLAGS, *as_root, f"--user-data-dir={profile}"):
        options.add_argument(flag)
    with pytest.MonkeyPatch.context() as patch:
        # Given a driver, Selenium never starts its manager, which would download and report.
        for name, value in (("SE_OFFLINE", "true"), ("SE_AVOID_STATS", "true"), ("no_proxy", "*")):
            patch.setenv(name, value)
        with webdriver.Chrome(options, webdriver.ChromeService(driver)) as started:
            yield Page(started)


class Page:
    def __init__(self, driver):
        self.driver = driver

    def open(self, url):
        self.driver.get_log("browser")
        self.driver.get(url)

    def all(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map((e) => e.innerText)"
        return self.driver.execute_script(script, selector)

    def text(self, selector):
        return "\n".join(self.all(selector))

    def tiles(self):
        return dict(zip(self.all(".tile span"), self.all(".tile b"), strict=True))

    def slide(self, share):
        script = """const slider = document.getElementById("slider");
            slider.value = arguments[0] * slider.max; slider.dispatchEvent(new Event("input"))"""
        self.driver.execute_script(script, share)

    def colours(self):
        """The names in the legend whose colour the timeline has."""
        return set(
            self.driver.execute_script("""
            const canvas = document.getElementById("timeline");
            const image = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
            const found = [...new Set(new Uint32Array(image.data.buffer))]
                .filter((p) => p >>> 24 == 255)
                .map((p) => `rgb(${p & 255}, ${(p >> 8) & 255}, ${(p >> 16) & 255})`);
            return [...document.querySelectorAll("#legend i")]
                .filter((key) => found.includes(getComputedStyle(key).backgroundColor))
                .map((key) => key.parentNode.innerText)""")
        )

    def wait_for(self, condition):
        WebDriverWait(self.driver, 60, poll_frequency=0.1).until(lambda _: condition())

    def complaints(self):
        """Errors of scripts, and whatever the page's policy has refused."""
        return [e["message"] for e in self.driver.get_log("browser") if e["level"] == "SEVERE"]
