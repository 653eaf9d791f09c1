#!/usr/bin/python3
"""Drives the `web_flow` example in headless Chromium. Needs `chromium` and `chromedriver` on PATH, and Selenium."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path
from urllib.parse import urlsplit

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.support.expected_conditions import number_of_windows_to_be
from selenium.webdriver.support.wait import WebDriverWait

ROOT = Path(__file__).resolve().parents[2]
FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


def find(program):
    return shutil.which(program) or sys.exit(f"error: {program} is not on PATH")


def build():
    command = ["cargo", "build", "--quiet", "--message-format=json-render-diagnostics", "--example", "web_flow"]
    messages = map(json.loads, subprocess.check_output(command, cwd=ROOT).splitlines())
    return next(message["executable"] for message in messages if message.get("executable"))


def open_browser():
    options = webdriver.ChromeOptions()
    options.binary_location = find("chromium")
    for flag in FLAGS:
        options.add_argument(flag)
    # Chromium refuses to run its sandbox as root.
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    return webdriver.Chrome(service=Service(find("chromedriver")), options=options)


class WebFlow(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.executable = build()

    def setUp(self):
        self.database = Path(self.enterContext(tempfile.TemporaryDirectory())) / "test.sqlite"
        self.browser = open_browser()
        self.addCleanup(self.browser.quit)
        self.wait = WebDriverWait(self.browser, 30, poll_frequency=0.05)

    def visit(self, *options, path="/"):
        command = [self.executable, "--port", "0", "--database", self.database, *options]
        self.server = self.enterContext(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        self.addCleanup(self.server.kill)
        address = self.server.stdout.readline().removeprefix("listening on ").strip()
        self.browser.get(f"http://{address}{path}")

    def texts(self, selector):
        return [element.text for element in self.browser.find_elements(By.CSS_SELECTOR, selector)]

    def click(self, label):
        # An expired page keeps its address, so only a mark on the document shows that it has been replaced.
        self.browser.execute_script("document.left = true")
        self.browser.find_element(By.XPATH, f"//*[self::button or self::a][.='{label}']").click()
        arrived = "return !document.left && document.readyState == 'complete'"
        self.wait.until(lambda browser: browser.execute_script(arrived))

    def answer(self, *answers):
        for answer in answers:
            box = self.browser.find_element(By.NAME, "answer")
            box.clear()
            box.send_keys(answer)
            self.click("Next")

    def assert_title(self, title):
        self.assertEqual(self.texts("h1"), [title])

    def assert_receipt(self, buyer, guests):
        self.assert_title("Receipt")
        self.assertIn(f"Tickets ordered by {buyer}:", self.texts("p"))
        self.assertEqual(self.texts("li"), guests)

    def test_flow(self):
        self.visit()
        self.answer("Zoë", "many")
        self.assertEqual(self.texts("[role=alert]"), ["Enter a number from 1 to 8."])
        self.answer("1", "Bob")
        self.click("Change the tickets")
        self.answer("2", "李明", "Ørjan")
        self.click("Order")
        self.assert_receipt("Zoë", ["李明", "Ørjan"])

    def test_back_and_reload(self):
        self.visit()
        self.answer("Ada", "2", "Bob", "Cy")
        self.click("Order")
        receipt = self.browser.current_url
        self.browser.refresh()
        self.assertEqual(self.browser.current_url, receipt)
        self.browser.back()
        self.browser.back()
        self.assert_title("Who is guest 2 of 2?")
        self.answer("Di")
        self.click("Order")
        self.assert_receipt("Ada", ["Bob", "Di"])
        self.browser.get(receipt)
        self.assert_receipt("Ada", ["Bob", "Cy"])

    def test_duplicated_tab(self):
        self.visit()
        self.answer("Ada", "2", "Bob")
        # WebDriver cannot reach the menu's Duplicate, which also opens the same address in a new tab.
        self.browser.execute_script("window.open(location.href)")
        self.wait.until(number_of_windows_to_be(2))
        guests = dict(zip(self.browser.window_handles, ["Cy", "Di"]))
        for tab, guest in guests.items():
            self.browser.switch_to.window(tab)
            self.wait.until(lambda _: self.texts("h1") == ["Who is guest 2 of 2?"])
            self.answer(guest)
        for tab, guest in guests.items():
            self.browser.switch_to.window(tab)
            self.click("Order")
            self.assert_receipt("Ada", ["Bob", guest])

    def test_escaping(self):
        text = "\"'><script>document.title = 'ran'</script>&amp;"
        self.visit()
        self.answer(text, text)
        self.assertEqual(self.browser.find_element(By.NAME, "answer").get_property("value"), text)
        self.assertEqual(self.texts("script"), [])
        self.answer("1", text)
        self.click("Order")
        self.assert_receipt(text, [text])
        self.assertEqual(self.texts("script"), [])

    def test_one_receipt_after_back_and_a_kill(self):
        self.visit()
        self.answer("Ada", "1", "Bob")
        confirmation = urlsplit(self.browser.current_url).path
        self.click("Order")
        self.assertIn("Receipt number 1", self.texts("p"))
        self.browser.back()
        self.click("Order")
        self.assertIn("Receipt number 1", self.texts("p"))
        self.server.kill()
        self.server.wait()
        self.visit(path=confirmation)
        self.click("Order")
        self.assertIn("Receipt number 1", self.texts("p"))

    def test_typing_replaces_a_refused_or_kept_answer(self):
        def type_over(old, new):
            self.wait.until(lambda browser: browser.switch_to.active_element.tag_name == "input")
            box = self.browser.switch_to.active_element
            self.assertEqual(box.get_property("value"), old)
            webdriver.ActionChains(self.browser).send_keys(new).perform()
            self.assertEqual(box.get_property("value"), new)
            self.click("Next")

        self.visit()
        self.answer("Ada", "many")
        type_over("many", "1")
        self.answer("Bob")
        self.click("Change the tickets")
        self.click("Next")
        type_over("Bob", "Cy")
        self.click("Order")
        self.assert_receipt("Ada", ["Cy"])

    def test_phone(self):
        def assert_fits():
            self.assertEqual(self.browser.execute_script("return document.documentElement.scrollWidth"), 320)
            boxes = [element.rect for element in self.browser.find_elements(By.CSS_SELECTOR, "input, button, a")]
            for box in boxes:
                self.assertGreaterEqual(min(box["width"], box["height"]), 48)
            for upper, lower in zip(boxes, boxes[1:]):
                self.assertGreaterEqual(lower["y"] - upper["y"] - upper["height"], 16)

        phone = {"width": 320, "height": 640, "deviceScaleFactor": 2, "mobile": True}
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", phone)
        self.visit()
        for answer in ["W" * 100, "9", "1", "M" * 100]:
            assert_fits()
            self.answer(answer)
        assert_fits()
        self.click("Order")
        assert_fits()

    def test_expiry(self):
        self.visit("--lifetime", "3")
        time.sleep(3.1)
        self.answer("Ada")
        self.assert_title("Page not found")
        self.click("Start again")
        self.assert_title("What is your name?")


if __name__ == "__main__":
    unittest.main()
