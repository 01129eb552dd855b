"""The manual's code runs and prints what the manual says, and its links lead somewhere."""

import ast
import re
import shutil
import sys
from types import ModuleType

import pytest
from toolz import sliding_window

from tests.docs.reference import PAGE, public_names, reference
from tests.processes import ROOT

FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)

each_page = pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name
)


def read(path):
    return path.read_text(encoding="utf-8")


def examples(text):
    """Each Python block, padded to keep its line numbers, and the text block right after it."""
    for block, following in sliding_window(2, [*FENCED.finditer(text), None]):
        if block[1] == "python":
            adjacent = following and not text[block.end() : following.start()].strip()
            printed = following[2] if adjacent and following[1] == "text" else None
            yield "\n" * text.count("\n", 0, block.start(2)) + block[2], printed


def anchors(page):
    headings = re.findall(r"^#+ (.+)", FENCED.sub("", read(page)), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@each_page
def test_the_code_prints_what_the_page_shows(page, tmp_path, monkeypatch, capsys):
    shutil.copy(ROOT / "docs/examples/penguins.csv", tmp_path)
    monkeypatch.chdir(tmp_path)
    script = ModuleType("manual")
    monkeypatch.setitem(sys.modules, script.__name__, script)
    for code, expected in examples(read(page)):
        exec(compile(code, str(page), "exec"), vars(script))
        printed = capsys.readouterr().out
        assert expected in (None, printed), f"{code.strip()}\n\nprints:\n\n{printed}"


@each_page
def test_relative_links_lead_somewhere(page):
    text = re.sub(r"`[^`\n]*`", "", FENCED.sub("", read(page)))
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)", text):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_reference_is_current():
    is_current = read(PAGE) == reference()
    assert is_current, "Run python -m tests.docs.reference"


def test_every_public_function_and_class_has_a_docstring():
    named = [node for _, _, node in public_names() if not isinstance(node, ast.Assign)]
    assert [node.name for node in named if not ast.get_docstring(node)] == []


def test_each_law_names_tests_that_exist():
    rows = re.findall(r"^\| (?!Law |---).+", read(ROOT / "docs/laws.md"), re.MULTILINE)
    assert rows
    for row in rows:
        tests = re.findall(r"\[`(\w+)`\]\(\.\./(.+?)\)", row)
        assert tests, row
        for name, path in tests:
            assert f"\ndef {name}(" in read(ROOT / path), row
