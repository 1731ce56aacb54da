"""The examples in the documentation run."""

import re

import pytest

from tests.project.commands import ROOT

PAGES = [
    path
    for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
    if "```python" in path.read_text("utf-8")
]


@pytest.mark.gpu
@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_examples(page):
    code = "".join(re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL))
    assert "assert " in code, "an example must check its result"
    exec(code, {})
