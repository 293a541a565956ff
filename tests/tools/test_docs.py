"""The manual: its examples run, its links lead somewhere, and its tables of names are current."""

import ast
import os
import re
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from tests.helpers import HAS_GPU, ROOT
from tools import reference

PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/**/*.md"))]
FENCE = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)


def label(page: Path) -> str:
    return page.name


def text_of(page: Path) -> str:
    return page.read_text(encoding="utf-8")


def prose_of(page: Path) -> str:
    return FENCE.sub("", text_of(page))


def can_run(code: str) -> bool:
    """A block for the GPU may also need a library that the tests do not install, such as Triton."""
    if not code.startswith("# Needs a GPU."):
        return True
    nodes = ast.parse(code).body
    modules = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    modules += [node.module for node in nodes if isinstance(node, ast.ImportFrom) and node.module]
    return HAS_GPU and all(find_spec(module.partition(".")[0]) for module in modules)


def script_of(page: Path) -> str:
    """The page's Python blocks, each on the lines that it has there, so that a traceback points into the page."""
    text, script = text_of(page), ""
    for block in FENCE.finditer(text):
        code = re.sub(f"(?m)^{block[1]}", "", block[3])
        if block[2] == "python" and can_run(code):
            script += "\n" * (text.count("\n", 0, block.start(3)) - script.count("\n")) + code
    return script


@pytest.mark.parametrize("page", [page for page in PAGES if script_of(page)], ids=label)
def test_examples_run(page: Path, tmp_path: Path) -> None:
    code = script_of(page)
    if '"g++"' in code and not shutil.which("g++"):
        pytest.skip("needs g++")
    script = tmp_path / f"page_{page.stem}.py"  # as numpy.py, it would hide NumPy
    script.write_text(code, encoding="utf-8")
    # A page must make its own settings, as its reader would.
    env = {k: v for k, v in os.environ.items() if k == "ARRAYX_CACHE_DIR" or not k.startswith(("ARRAYX_", "SCIPY_"))}
    env["PYTHONPATH"] = os.pathsep.join([str(ROOT), *sys.path])
    done = subprocess.run([sys.executable, script], cwd=tmp_path, env=env, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr


def anchors_of(page: Path) -> set[str]:
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=label)
def test_relative_links_resolve(page: Path) -> None:
    broken = []
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose_of(page))):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            broken.append(link)
    assert not broken


def test_the_internals_page_names_files_that_exist() -> None:
    names = re.findall(r"(?:_\w+|tests)/[\w/]*(?:\.\w+)?", text_of(ROOT / "docs" / "internals.md"))
    missing = [name for name in names if not (ROOT / ("arrayx" if name[0] == "_" else "") / name).exists()]
    assert names and not missing


@pytest.mark.parametrize("page", reference.PAGES, ids=label)
def test_a_table_of_names_is_current(page: Path) -> None:
    assert text_of(page) == reference.PAGES[page](), "run python -m tools.reference"
