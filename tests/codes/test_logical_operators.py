import numpy as np
import oracles
import pytest
import scipy.sparse

from fieldwarp import GF
from fieldwarp._bench.codes.bicycles import bicycle
from fieldwarp.codes import logical_operators


def random_css(F, n, x_rank, z_rank, device=None):
    """Commuting checks with redundant rows, and with pivots that are not the first columns."""
    Hx = F.random((x_rank + 2, x_rank), seed=1) @ F.random((x_rank, n), seed=2)
    Hx[:, :2] = 0
    kernel = Hx.null_space()
    Hz = F.random((z_rank + 1, z_rank), seed=3) @ F.random((z_rank, len(kernel)), seed=4) @ kernel
    return F(Hx, device=device), F(Hz, device=device)


@pytest.mark.parametrize("order", [2, 4, 7, 3**2, 2**61 - 1])
@pytest.mark.parametrize(("x_rank", "z_rank"), [(5, 7), (0, 4), (4, 0)])
def test_the_operators_commute_with_the_checks_and_pair_up(order, x_rank, z_rank):
    F = GF(order)
    theirs = oracles.uncompiled_galois(F)
    checks = random_css(F, 19, x_rank, z_rank)
    Hx, Hz, Lx, Lz = (theirs(each.tolist()) for each in (*checks, *logical_operators(*checks)))
    count = 19 - np.linalg.matrix_rank(Hx) - np.linalg.matrix_rank(Hz)
    assert Lx.shape == Lz.shape == (count, 19)
    assert not (Hz @ Lx.T).any()
    assert not (Hx @ Lz.T).any()
    assert np.array_equal(Lx @ Lz.T, theirs.Identity(count))


def test_every_device_gives_the_same_operators(device):
    found = logical_operators(*random_css(GF(2), 40, 9, 12, device))
    assert all(each.device.startswith(device) for each in found)
    expected = logical_operators(*random_css(GF(2), 40, 9, 12))
    assert [each.tolist() for each in found] == [each.tolist() for each in expected]


@pytest.mark.parametrize("kind", [np.asarray, np.ndarray.tolist, scipy.sparse.csr_array])
def test_plain_arrays_are_binary(kind):
    Lx, Lz = logical_operators(*map(kind, bicycle((12, 6))))
    assert Lx.field == GF(2)
    assert np.array_equal(np.asarray(Lx) @ np.asarray(Lz).T % 2, np.eye(12))


def test_galois_arrays_give_their_own_kind():
    theirs = oracles.uncompiled_galois(GF(3))
    Lx, Lz = logical_operators(theirs([[1, 1, 1]]), theirs([[1, 1, 1]]))
    assert type(Lx) is type(Lz) is theirs
    assert (Lx @ Lz.T).tolist() == [[1]]


def test_a_code_without_logical_qudits_has_no_operators():
    assert [each.shape for each in logical_operators([[1, 1]], [[1, 1]])] == [(0, 2)] * 2


@pytest.mark.parametrize(
    ("Hx", "Hz", "error", "words"),
    [
        ([[1, 1, 0], [0, 1, 1]], [[0, 0, 0], [1, 1, 0]], ValueError, r"Hx\[1\] @ Hz\[1\] is 1"),
        ([[1, 1]], [[1, 1, 0]], ValueError, "Hx has 2 columns and Hz has 3"),
        ([1, 1], [[1, 1]], ValueError, r"Hx must have a row for each check"),
        ([[1, 1]], [[1, 2]], ValueError, r"Hz: .*GF\(q\)\(Hz\)"),
        (GF(3)([[1, 2]]), [[1, 1]], TypeError, r"Hz over GF\(2\); a plain array"),
    ],
)
def test_mistaken_checks_are_named(Hx, Hz, error, words):
    with pytest.raises(error, match=words):
        logical_operators(Hx, Hz)
