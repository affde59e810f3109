"""The manual's examples run, and its links lead somewhere.

A page's `python` and `sh` blocks run in order in one empty folder, the former in one interpreter. A `python` block
that follows "as `NAME.py`:" is saved under that name instead.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT

PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"(?:as\s`(\w+\.py)`:\n\n)?^```(python|sh)\n(.*?)^```$", re.DOTALL | re.MULTILINE)


def statement(name, language, code):
    if name:
        return f"__import__('pathlib').Path({name!r}).write_text({code!r})"
    if language == "sh":
        return f"__import__('subprocess').run(['bash', '-euc', {code!r}], check=True)"
    return code


@pytest.mark.parametrize("page", [page for page in PAGES if BLOCK.search(page.read_text())], ids=lambda page: page.name)
def test_examples_run(page, tmp_path):
    script = tmp_path / "page.py"
    script.write_text("\n".join(statement(*block) for block in BLOCK.findall(page.read_text())))
    (folder := tmp_path / "empty").mkdir()
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        [sys.executable, script], cwd=folder, env={**os.environ, "PATH": path}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "code", page.read_text(), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"
