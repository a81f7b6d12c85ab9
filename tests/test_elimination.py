from functools import cache

import numpy as np
import oracles
import pytest
import structured

import fieldwarp as fw
from fieldwarp import _backends
from fieldwarp.linalg import LinAlgError, inv, matrix_rank, solve

F = fw.GF(256)


@cache
def example(make, shape):
    matrix = make(np.random.default_rng(shape), *shape)
    return matrix, oracles.rref(matrix)


def check_reduction(matrix, echelon, device):
    A = F(matrix, device=device)
    np.testing.assert_array_equal(np.asarray(A.row_reduce()), echelon, strict=True)
    assert A.pivots() == oracles.leading_columns(echelon)
    np.testing.assert_array_equal(np.asarray(A), matrix)


def check_solution(matrix, echelon, device, rng):
    """The solution whose free variables are zero is unique, so start from one."""
    x = np.zeros((matrix.shape[1], 3), np.uint8)
    pivots = list(oracles.leading_columns(echelon))
    x[pivots] = structured.dense(rng, len(pivots), 3)
    found = solve(F(matrix, device=device), F(oracles.matmul(matrix, x), device=device))
    np.testing.assert_array_equal(np.asarray(found), x, strict=True)


@pytest.mark.parametrize("make", structured.ALL)
@pytest.mark.parametrize("shape", [(330, 270), (190, 391)], ids=str)
def test_structured_matrices(device, make, shape, rng):
    check_reduction(*example(make, shape), device)
    check_solution(*example(make, shape), device, rng)


@pytest.mark.parametrize("make", [structured.dense, structured.repeated_columns])
def test_each_product_kernel(product_device, make):
    check_reduction(*example(make, (190, 391)), product_device)


@pytest.mark.parametrize("make", structured.ALL)
def test_tiny_panels_reach_every_branch(device, make, monkeypatch, rng):
    kernels = _backends.choose_device(device).gf256(F.irreducible_poly)
    monkeypatch.setattr(kernels, "panel_width", 3)
    monkeypatch.setattr(kernels, "panel_height", 4)
    for shape in rng.integers(1, 40, (40 if device == "cpu" else 4, 2)).tolist():
        matrix, echelon = example(make, tuple(shape))
        check_reduction(matrix, echelon, device)
        check_solution(matrix, echelon, device, rng)


@pytest.mark.parametrize(
    "shape", [(1, 1), (1, 300), (300, 1), (64, 64), (65, 63), (128, 129), (161, 128)], ids=str
)
def test_sizes_around_a_panel(device, shape):
    check_reduction(*example(structured.dense, shape), device)


def test_another_polynomial(device, rng):
    matrix = structured.repeated_columns(rng, 140, 200)
    reduced = fw.GF(256, irreducible_poly=0x11B)(matrix, device=device).row_reduce()
    np.testing.assert_array_equal(np.asarray(reduced), oracles.rref(matrix, 0x11B))


@pytest.mark.parametrize("shape", [(0, 0), (0, 4), (4, 0)], ids=str)
def test_empty_matrices(device, shape):
    A = F.zeros(shape, device=device)
    assert (A.row_reduce().shape, A.pivots(), matrix_rank(A)) == (shape, (), 0)
    assert np.array_equal(solve(A, F.zeros((shape[0], 2), device=device)), np.zeros((shape[1], 2)))
    assert inv(F.zeros((0, 0), device=device)).shape == (0, 0)
    assert solve(F.identity(3, device=device), F.zeros((3, 0), device=device)).shape == (3, 0)


@pytest.mark.parametrize("size", [1, 2, 129, 270])
def test_inverse(device, size, rng):
    unit = np.identity(size, np.uint8)
    lower, upper = np.tril(structured.sparse(rng, size, size), -1) + unit, unit.copy()
    upper += np.triu(structured.dense(rng, size, size), 1)
    matrix = rng.permutation(oracles.matmul(lower, upper))
    inverse = np.asarray(inv(F(matrix, device=device)))
    np.testing.assert_array_equal(oracles.matmul(matrix, inverse), unit)


def test_a_vector_on_the_right(device):
    A = F([[1, 1, 0], [0, 1, 1]], device=device)
    assert np.asarray(solve(A, F([1, 0], device=device))).tolist() == [1, 0, 0]


def test_rank_is_not_that_of_the_real_numbers(device):
    assert matrix_rank(F([[1, 1, 0], [0, 1, 1], [1, 0, 1]], device=device)) == 2


def test_what_has_no_answer(device):
    singular = F([[1, 2], [2, 4]], device=device)
    with pytest.raises(LinAlgError, match="singular: its rank is 1, not 2"):
        inv(singular)
    with pytest.raises(LinAlgError, match=r"square .* \(1, 2\)"):
        inv(singular[:1])
    for A in (singular, F.zeros((2, 0), device=device)):
        with pytest.raises(LinAlgError, match="inconsistent"):
            solve(A, F([1, 0], device=device))
    with pytest.raises(ValueError, match="two axes"):
        singular[0].row_reduce()
    with pytest.raises(TypeError, match="expected a Matrix"):
        matrix_rank(np.identity(2))
