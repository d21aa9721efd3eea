"""The programs that people open profiles with."""
import base64
import os
import re
import shutil
import subprocess

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.firefox.service import Service as FirefoxService

import conda
import gos
from harness import IS_ROOT, wait_until
from needs import SPEEDSCOPE


def start_browser(draws_webgl=True):
    """Headless Chromium, in which no host name resolves. speedscope needs WebGL, which takes an
    imitation of a graphics card, and that slows down all drawing."""
    graphics = ["--use-angle=swiftshader", "--enable-unsafe-swiftshader"]
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in ["--headless", "--disable-quic", "--no-first-run", "--disable-sync",
                 "--disable-background-networking", "--disable-component-update",
                 "--host-resolver-rules=MAP * ~NOTFOUND", "--window-size=1280,900",
                 *(graphics if draws_webgl else ["--disable-gpu"]),
                 *(["--no-sandbox"] if IS_ROOT else [])]:
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    return webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)


def start_firefox():
    """Headless Firefox, which looks up no host name and asks no server for anything."""
    options = webdriver.FirefoxOptions()
    options.binary_location = os.path.realpath(shutil.which("firefox-esr"))
    for flag in ["--headless", "--width=1280", "--height=900"]:
        options.add_argument(flag)
    options.set_preference("network.dns.disabled", True)
    options.set_preference("network.trr.mode", 5)
    for name in ["network.captive-portal-service", "network.connectivity-service", "app.normandy",
                 "browser.region.update", "extensions.update", "media.gmp-manager.update",
                 "dom.push.connection", "browser.safebrowsing.malware",
                 "browser.safebrowsing.phishing"]:
        options.set_preference(f"{name}.enabled", False)
    driver = conda.environment("geckodriver=0.37.1") / "bin/geckodriver"
    return webdriver.Firefox(service=FirefoxService(str(driver), log_path=os.devnull),
                             options=options)


def speedscope_table(browser, path):
    """Opens the file as speedscope's command does. Gives each name's total and self, as shown."""
    loader = path.with_name("load.js")
    loader.write_text(f"speedscope.loadFileFromBase64('{path.name}', "
                      f"'{base64.b64encode(path.read_bytes()).decode()}')")
    browser.get("about:blank")
    browser.get(f"{SPEEDSCOPE.as_uri()}#localProfilePath={loader}&view=sandwich")
    wait_until(lambda: browser.find_elements(By.CSS_SELECTOR, "tr td"), "speedscope's table")
    rows = browser.execute_script("return [...document.querySelectorAll('tr')]"
                                  ".map(r => [...r.cells].map(c => c.textContent))")
    return {name: (total, own) for total, own, name in rows[1:]}


def pprof(*words):
    result = subprocess.run(["go", "tool", "pprof", *words], capture_output=True,
                            env=gos.ENVIRONMENT)
    assert (result.returncode, result.stderr) == (0, b"")
    return result.stdout


def pprof_top(path, *words):
    """The heading of `pprof -top`, and each function's flat and cumulative value."""
    text = pprof("-top", "-nodefraction=0", *words, path).decode()
    rows = re.findall(r"^ *(\S+) +\S+% +\S+% +(\S+) +\S+%  (.*)$", text, re.M)
    return text.split("      flat")[0], {name: (flat, cum) for flat, cum, name in rows}


def svg_titles(path):
    """The tooltips of an SVG file, as xmllint reads them."""
    def query(xpath):
        return subprocess.run(["xmllint", "--nonet", "--xpath", xpath, path], check=True,
                              capture_output=True, text=True).stdout.rstrip("\n")

    titles = "//*[local-name()='title']"
    return [query(f"string(({titles})[{n + 1}])") for n in range(int(query(f"count({titles})")))]
