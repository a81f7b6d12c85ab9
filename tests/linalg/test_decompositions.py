import numpy as np
import oracles
import pytest
import scipy.sparse
import structured

import fieldwarp as fw
from fieldwarp import _native

SPACES = ["null_space", "left_null_space", "row_space", "column_space"]
KINDS = [structured.dense, structured.low_rank, structured.sparse, structured.zero]


@pytest.mark.parametrize("order", [2, 256])
@pytest.mark.parametrize("make", KINDS)
def test_spaces_are_those_of_galois(device, order, make, rng):
    F = fw.GF(order)
    matrix = make(oracles.Reference(F), rng, 21, 35)
    ours, theirs = F(matrix, device=device), oracles.galois_field(order)(matrix)
    for space in SPACES:
        assert np.array_equal(getattr(ours, space)(), getattr(theirs, space)()), space


def test_null_space(device, F, reference, rng):
    matrix = structured.repeated_columns(reference, rng, 40, 150)
    basis = np.asarray(F(matrix, device=device).null_space())
    assert not reference.matmul(matrix, basis.T).any()
    assert np.array_equal(reference.rref(basis), basis)
    assert len(oracles.leading_columns(basis)) == len(basis)
    assert len(basis) == 150 - len(oracles.leading_columns(reference.rref(matrix)))


def test_an_example_over_gf7(device):
    F = fw.GF(7)
    A = F([[1, 2, 3, 4], [2, 4, 6, 1], [0, 0, 1, 5]], device=device)
    assert np.array_equal(A.row_reduce(), [[1, 2, 0, 3], [0, 0, 1, 5], [0, 0, 0, 0]])
    assert np.array_equal(A.null_space(), [[1, 0, 4, 2], [0, 1, 1, 4]])
    assert np.array_equal(A.left_null_space(), [[1, 3, 0]])
    with pytest.raises(fw.linalg.LinAlgError, match="inconsistent"):
        fw.linalg.solve(A, F([1, 0, 0], device=device))


@pytest.mark.parametrize("form", [np.array, scipy.sparse.csr_matrix])
def test_sparse_input_gives_the_same_result(form):
    assert np.array_equal(fw.GF(2)(form([[1, 1, 0], [0, 1, 1]])).null_space(), [[1, 1, 1]])


def check_plu(F, matrix, device):
    p, lower, upper = map(np.asarray, F(matrix, device=device).plu_decompose())
    reference, unit = oracles.Reference(F), np.identity(len(matrix))
    assert np.array_equal(p.astype(int) @ p.T, unit)
    assert np.array_equal(np.triu(lower), unit)
    assert oracles.leading_columns(upper) == oracles.leading_columns(reference.rref(matrix))
    assert not np.tril(upper, -1).any()
    assert np.array_equal(reference.matmul(p, reference.matmul(lower, upper)), matrix)


@pytest.mark.parametrize("make", KINDS)
def test_plu(device, F, reference, make, rng):
    for shape in [(13, 22), (19, 11), *[(1, 1), (170, 150)] * (device == "cpu")]:
        check_plu(F, make(reference, rng, *shape), device)


@pytest.mark.parametrize("instruction_set", _native.instruction_sets())
@pytest.mark.parametrize("make", structured.ALL)
def test_plu_of_bits_in_one_kernel(instruction_set, make, monkeypatch, rng):
    monkeypatch.setenv("FIELDWARP_CPU_PRODUCT", instruction_set)
    F = fw.GF(2)
    for shape in (64, 64), (257, 131), (135, 600):
        check_plu(F, make(oracles.Reference(F), rng, *shape), "cpu")


@pytest.mark.parametrize("device", ["emulated", "cuda"], indirect=True)
@pytest.mark.parametrize("order", [2, 4, 256, 2**16])
@pytest.mark.parametrize("spacing", [1, 40])
def test_plu_with_pivots_far_apart(device, order, spacing, rng):
    """A round of the GPU's panel searches 32 adjacent rows, so here a word takes many rounds."""
    reference, size = oracles.Reference(F := fw.GF(order)), 80 // spacing + 3
    triangle = np.triu(reference.random(rng, (size, size + 6)))
    np.fill_diagonal(triangle, reference.random(rng, (size,), low=1))
    matrix = np.zeros((size * spacing, size + 6), F.dtype)
    matrix[::spacing] = rng.permutation(triangle)
    matrix[:, 2] = matrix[:, 0]
    matrix[-1] = reference.add(matrix[0], matrix[spacing])
    check_plu(F, matrix, device)


def test_plu_of_a_tall_matrix(device):
    matrix = np.vstack([[1, 0, 0, 0, 0, 1], [1, 1, 1, 1, 0, 1], np.identity(6, int)])
    assert fw.linalg.matrix_rank(fw.GF(2)(matrix, device=device)) == 6
    check_plu(fw.GF(2), matrix, device)


@pytest.mark.parametrize(("m", "n"), [(0, 0), (0, 4), (4, 0)])
def test_empty_matrices(device, F, m, n):
    A = F.zeros((m, n), device=device)
    assert [getattr(A, space)().shape for space in SPACES] == [(n, n), (m, m), (0, n), (0, m)]
    assert np.array_equal(A.null_space(), np.identity(n))
    check_plu(F, np.zeros((m, n), F.dtype), device)


def test_matrix_powers_are_repeated_products(F, reference, device, rng):
    a = np.triu(reference.random(rng, (2, 9, 9), low=1))[:, ::-1]
    A, expected = F(a, device=device), np.broadcast_to(np.eye(9, dtype=a.dtype), a.shape)
    unit = expected
    for n in range(7):
        assert np.array_equal(np.linalg.matrix_power(A, n), expected)
        inverse = np.asarray(fw.linalg.matrix_power(A, -n))
        assert np.array_equal(reference.matmul(inverse, expected), unit)
        expected = reference.matmul(expected, a)
    assert fw.linalg.matrix_power(A, 1) is not A
    assert fw.linalg.matrix_power(A[:, :0, :0], 0).shape == (2, 0, 0)
    with pytest.raises(np.linalg.LinAlgError, match="only a square matrix has a power"):
        fw.linalg.matrix_power(A[:, 1:], 2)
    with pytest.raises(np.linalg.LinAlgError, match="singular"):
        fw.linalg.matrix_power(A - A, -1)
