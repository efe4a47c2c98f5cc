"""Reads a profile's page: the data in it, and what a browser makes of them."""

import html
import os
import re
import shutil

import pytest
from harness import execute

DATA = re.compile(r'(?<=<script id="profile" type="application/json">).*?(?=</script>)', re.S)


class Rendered:
    """A page as Chromium leaves it once its script has run without a complaint."""

    def __init__(self, page):
        chromium = shutil.which("chromium") or pytest.skip("needs scripts/test --browser")
        flags = """--headless --disable-gpu --disable-quic --no-first-run --disable-sync
            --disable-background-networking --disable-component-update --disable-dev-shm-usage
            --enable-logging=stderr --window-size=1200,900 --dump-dom""".split()
        flags += ["--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={page.parent}/browser"]
        if os.geteuid() == 0:
            flags.append("--no-sandbox")
        browser = execute([chromium, *flags, page.as_uri()], timeout=90).ok()
        assert not [line for line in browser.err.splitlines() if ":CONSOLE" in line]
        self.dom = browser.out

    def markup(self, name):
        return re.search(rf'<(\w+) id="{name}"[^>]*>(.*?)</\1>', self.dom, re.S)[2]

    def texts(self, name):
        return [html.unescape(text) for text in re.split("<[^>]*>", self.markup(name)) if text]

    def rows(self, name):
        rows = re.findall("<tr>(.*?)</tr>", self.markup(name))[1:]
        return [[html.unescape(text) for text in re.findall(">([^<]+)<", row)] for row in rows]
