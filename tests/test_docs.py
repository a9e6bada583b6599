"""The manual's code runs, page by page, and its links lead somewhere."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    """What each fence's first line matched, and its contents."""
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "(?:python|sh)")], ids=lambda page: page.name)
def test_the_code_runs(page, tmp_path, monkeypatch):
    import torch

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    torch.manual_seed(0)
    for name, text in blocks(page, r'\w+ title="([^"]+)"'):
        Path(name).write_text(text, encoding="utf-8")
    exec(compile("\n".join(blocks(page, "python")), page.name, "exec"), {"__name__": "__main__"})
    done = subprocess.run(["bash", "-exc", "\n".join(blocks(page, "sh"))], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_the_readme_leads_to_files():
    """MkDocs checks the other pages."""
    targets = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", PAGES[0].read_text(encoding="utf-8"))
    assert targets and [target for target in targets if not (ROOT / target).exists()] == []
