import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
EXAMPLES = [
    pytest.param(source, id=f"{page.name} {number}")
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    for number, source in enumerate(re.findall(r"```python\n(.*?)```", page.read_text(), re.S))
]


@pytest.mark.parametrize("source", EXAMPLES)
def test_example_runs(source, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(source, names)
    assert "fw" in names
