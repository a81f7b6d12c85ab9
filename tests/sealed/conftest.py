import pytest

from fieldwarp.sealed import _format, _reading, _stripes


@pytest.fixture(autouse=True)
def _small_blocks(monkeypatch, tmp_path):
    """Use blocks of two chunks and short windows, so that small files have several of each."""
    monkeypatch.setattr(_format, "block_size_for", lambda _: 2 * _format.UNIT)
    monkeypatch.setattr(_reading, "_GPU_WINDOW", 12 * _format.UNIT)
    monkeypatch.setattr(_reading, "_HOST_WINDOW", 12 * _format.UNIT)
    monkeypatch.setattr(_reading, "_FAR_TENSOR_WINDOW", 12 * _format.UNIT)
    monkeypatch.setattr(_stripes, "_WINDOW", 20 * _format.UNIT)
    monkeypatch.chdir(tmp_path)
