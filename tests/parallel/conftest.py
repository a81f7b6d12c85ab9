import pytest
from sets import KEY, SIGNING


@pytest.fixture(autouse=True)
def _key_files(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    SIGNING.save("id")
    (tmp_path / "key").write_text(KEY.hex())


@pytest.fixture
def files(rng, tmp_path):
    """Four files, with their contents."""
    contents = {f"file{n}": rng.bytes(size) for n, size in enumerate([70_000, 0, 1, 40_000])}
    for name, data in contents.items():
        (tmp_path / name).write_bytes(data)
    return contents
