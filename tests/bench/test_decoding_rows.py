"""The benchmark's rows of the decoder."""

import numpy as np
import pytest

from fieldwarp import _backends
from fieldwarp._bench.codes import decoding
from fieldwarp._bench.codes.circuits import memory_model
from fieldwarp._bench.rig import Rig


def test_the_model_is_the_size_that_stim_gives_for_its_circuit():
    H, priors = memory_model((12, 6), 12, 0.003)
    assert (H.shape, H.nnz) == ((936, 8784), 30672)
    assert np.bincount(np.diff(H.indptr)).tolist() == [0, 0, 864, 5328, 864, 864, 864]
    assert priors.sum() == pytest.approx(32.3, rel=0.01)


def test_each_order_stands_beside_ldpc(package):
    package("ldpc")
    rows = list(decoding.rows(Rig(_backends.CPU, quick=True, threads=1)))
    assert [(row.seconds > 0, *row.peers) for row in rows] == [(True, "ldpc")] * 2


def test_a_wrong_answer_stops_it(monkeypatch):
    monkeypatch.setattr(decoding.BpOsd, "decode", lambda *_: np.zeros((3, 216), np.uint8))
    with pytest.raises(ValueError, match="gave a wrong result"):
        list(decoding.rows(Rig(_backends.CPU, quick=True, threads=1)))
