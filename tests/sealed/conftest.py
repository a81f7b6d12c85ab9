import pytest

from fieldwarp.sealed import _format, _reading


@pytest.fixture(autouse=True)
def _small_blocks(monkeypatch, tmp_path):
    """Blocks of two chunks and windows of two stripes or less, so that small files have several."""
    monkeypatch.setattr(_format, "block_size_for", lambda _: 2 * _format.UNIT)
    monkeypatch.setattr(_reading, "_CPU_WINDOW", 12 * _format.UNIT)
    monkeypatch.setattr(_reading, "_GPU_WINDOW", 12 * _format.UNIT)
    monkeypatch.chdir(tmp_path)
