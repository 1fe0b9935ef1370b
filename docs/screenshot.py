"""Retake docs/demo.png: `python -m docs.screenshot [CHECKPOINT]`. Needs the test extra, Chromium and a Chinese font."""

import shutil
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

from hub.demo import launch

demo = launch(*sys.argv[1:], prevent_thread_lock=True, quiet=True)
with sync_playwright() as playwright:
    offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=[offline])
    page = browser.new_page(viewport={"width": 920, "height": 600}, locale="en-GB")
    page.goto(demo.local_url)
    page.get_by_label("Problem", exact=True).fill("一个长方形花坛长12米，宽8米，它的周长是多少米？")
    page.get_by_role("button", name="Solve", exact=True).click()
    page.locator("#solution .answer").wait_for()
    page.wait_for_timeout(1000)  # the result fades in
    page.screenshot(path=Path(__file__).with_name("demo.png"), full_page=True)
demo.close()
