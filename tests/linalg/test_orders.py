"""Pivots, column orders and `ncols`, against a textbook's elimination and against galois."""

import numpy as np
import oracles
import pytest
import structured
import textbook

import fieldwarp as fw
from fieldwarp._algorithms import stacks
from fieldwarp._backends import CPU, choose_device
from fieldwarp._bench import memory
from fieldwarp.linalg import echelon, solve_each

ORDERS = [2, 256, 2**16, 65521, 2**64 - 59, 7**3]
every_kind = pytest.mark.parametrize("F", ORDERS, indirect=True, ids="GF({})".format)
# The kernels differ for each kind, but the blocked way only for each layout.
every_way = pytest.mark.parametrize(
    ("F", "either_way"),
    [*((order, "one kernel") for order in ORDERS), (2, "blocked"), (2**64 - 59, "blocked")],
    indirect=True,
)
two_layouts = pytest.mark.parametrize("F", [2, 7], indirect=True, ids="GF({})".format)


def shuffled(rng, stack, columns):
    return rng.random((*stack, columns)).argsort()


def stack_of(reference, rng, stack, rows, columns):
    """Matrices of full and of low rank, and sparse ones."""
    makers = [structured.low_rank, structured.dense, structured.bits, structured.sparse]
    matrices = np.zeros((*stack, rows, columns), reference.dtype)
    for number, index in enumerate(np.ndindex(stack) if matrices.size else ()):
        matrices[index] = makers[number % 4](reference, rng, rows, columns)
    return matrices


def each(stack, *operands):
    """The index and the operands of each item. An operand is an array and its item's axes."""
    spread = [np.broadcast_to(x, stack + x.shape[x.ndim - axes :]) for x, axes in operands]
    return ((index, *(x[index] for x in spread)) for index in np.ndindex(stack))


def check_echelon(reference, found, a, orders):
    stack = np.broadcast_shapes(a.shape[:-2], orders.shape[:-1])
    reduced, most = np.asarray(found.reduced), min(a.shape[-2:])
    assert (reduced.shape, found.pivots.shape) == (stack + a.shape[-2:], (*stack, most))
    assert found.pivots.dtype == np.int32
    assert found.rank.dtype == np.int32 if stack else type(found.rank) is int
    for index, matrix, order in each(stack, (a, 2), (orders, 1)):
        form, pivots = textbook.reduce(reference, matrix, order)
        assert np.array_equal(reduced[index], form)
        assert found.pivots[index].tolist() == pivots + [-1] * (most - len(pivots))
        assert (found.rank[index] if stack else found.rank) == len(pivots)


def check_solutions(reference, found, a, b, orders):
    sides = b[:, None] if b.ndim == 1 else b
    stack = np.broadcast_shapes(a.shape[:-2], sides.shape[:-2], orders.shape[:-1])
    result = np.asarray(found.result)
    assert result.shape == (*stack, a.shape[-1], *b.shape[1:][-1:])
    assert found.solved.shape == found.rank.shape == stack
    for index, matrix, side, order in each(stack, (a, 2), (sides, 2), (orders, 1)):
        x, solved, rank = textbook.solve(reference, matrix, side, order)
        assert np.array_equal(result[index], x[:, 0] if b.ndim == 1 else x)
        assert (found.solved[index], found.rank[index]) == (solved, rank)


@every_way
def test_pivots_and_solutions_in_each_order(F, reference, device, either_way, rng):
    for rows, columns in (9, 21), (13, 10):
        a, orders = stack_of(reference, rng, (3,), rows, columns), shuffled(rng, (3,), columns)
        b = reference.matmul(a, reference.random(rng, (columns, 2)))
        b[2, -1] = 1
        A, B = F(a, device=device), F(b, device=device)
        check_echelon(reference, echelon(A), a, np.arange(columns))
        check_echelon(reference, echelon(A[0]), a[0], np.arange(columns))
        check_echelon(reference, echelon(A, column_order=orders), a, orders)
        check_echelon(reference, echelon(A[0], column_order=orders), a[0], orders)
        check_solutions(reference, solve_each(A, B, column_order=orders), a, b, orders)
        found = solve_each(A[0], B[0, :, 0], column_order=orders)
        check_solutions(reference, found, a[0], b[0, :, 0], orders)


@two_layouts
@pytest.mark.parametrize(
    ("of_a", "of_b", "of_orders"),
    [
        *[((), (), ()), ((3,), (), ()), ((), (3,), ()), ((), (3,), (3,)), ((1,), None, (1, 1))],
        *[((2, 1), (3,), (3,)), ((3,), None, (2, 1)), ((), None, ())],
        *[((0,), (), ()), ((), (), (0,)), ((2, 1), None, (0,)), ((), (0,), ())],
    ],
)
def test_orders_broadcast(F, reference, device, either_way, rng, of_a, of_b, of_orders):
    a, orders = stack_of(reference, rng, of_a, 3, 9), shuffled(rng, of_orders, 9)
    b = reference.random(rng, 3 if of_b is None else (*of_b, 3, 2))
    A, B = F(a.swapaxes(-1, -2), device=device).T, F(b, device=device)
    check_echelon(reference, echelon(A, column_order=orders), a, orders)
    check_solutions(reference, solve_each(A, B, column_order=orders), a, b, orders)


@two_layouts
@pytest.mark.parametrize("shape", [(0, 4), (4, 0), (0, 0), (2, 0, 3), (1, 1)])
def test_the_smallest_shapes(F, reference, device, rng, shape):
    a, orders = reference.random(rng, shape), shuffled(rng, (2,), shape[-1])
    A = F(a, device=device)
    check_echelon(reference, echelon(A), a, np.arange(shape[-1]))
    assert np.array_equal(A.row_reduce(ncols=0), a)
    for order in orders, orders[0]:
        check_echelon(reference, echelon(A, column_order=order.tolist()), a, order)
        for side in shape[-2], (shape[-2], 0), (shape[-2], 2):
            b = reference.random(rng, side)
            found = solve_each(A, F(b, device=device), column_order=order)
            check_solutions(reference, found, a, b, order)


@two_layouts
def test_a_stack_in_many_parts(F, reference, device, rng, monkeypatch):
    monkeypatch.setattr(stacks, "_CPU_PART_BYTES", 1500)
    monkeypatch.setattr(stacks, "_GPU_PART_BYTES", 1500)
    a, b = stack_of(reference, rng, (2, 1), 5, 11), reference.random(rng, 5)
    A, B = F(a, device=device), F(b, device=device)
    orders = np.asfortranarray(shuffled(rng, (7,), 11), np.uint8)
    check_echelon(reference, echelon(A, column_order=orders), a, orders)
    check_solutions(reference, solve_each(A, B, column_order=orders), a, b, orders)
    orders[6, orders[6] == 3] = 4
    with pytest.raises(ValueError, match=r"column_order\[6\] repeats 4"):
        echelon(A, column_order=orders)


@pytest.mark.parametrize(
    ("order", "error", "message"),
    [
        ([0, 1, 1], ValueError, "column_order repeats 1; an order lists each column from 0 to 2"),
        ([[0, 1, 2], [0, 3, 1]], ValueError, r"column_order\[1\] holds 3"),
        ([[[0, 1, 2]], [[0, -1, 1]]], ValueError, r"column_order\[1, 0\] holds -1"),
        ([0, 1, 2**32 + 2], ValueError, "holds 4294967298"),
        (np.array([0, 1, 2**64 - 1], np.uint64), ValueError, "holds 18446744073709551615"),
        ([0, 1], ValueError, r"the shape \(2,\), but needs a last axis of 3 columns"),
        ([[0, 1, 2]] * 3, ValueError, r"broadcast against the stack \(2,\)"),
        ([0.0, 1.0, 2.0], TypeError, "must hold integers, not the dtype float64"),
        ([True, False, True], TypeError, "must hold integers, not the dtype bool"),
        (2, TypeError, "an array of integers, not int"),
    ],
)
def test_what_is_no_order(device, order, error, message):
    A = fw.GF(7).random((2, 2, 3), seed=1, device=device)
    with pytest.raises(error, match=message):
        echelon(A, column_order=order)
    with pytest.raises(error, match=message):
        solve_each(A, A, column_order=order)


@pytest.mark.parametrize("shape", [(0, 2, 3), (2, 0, 2, 3), (0, 3), (2, 0, 3)])
def test_a_wrong_order_for_no_elements(device, shape):
    with pytest.raises(ValueError, match="column_order repeats 1"):
        echelon(fw.GF(7).zeros(shape, device=device), column_order=[0, 1, 1])


def test_orders_and_results_of_each_library(library, rng):
    F = fw.GF(256)
    reference, orders = oracles.Reference(F), shuffled(rng, (4,), 7).astype(np.int32)
    a = reference.random(rng, (3, 7))
    given = library.make(a)
    for A, order in (F(given), library.make(orders)), (F(given), orders):
        reduced, pivots, rank = echelon(A, column_order=order)
        assert all(library.same_kind(x, given) for x in (reduced.to_array(), pivots, rank))
        found = fw.linalg.Echelon(reduced, library.read(pivots), library.read(rank))
        check_echelon(reference, found, a, orders)
    check_echelon(reference, echelon(F(a), column_order=library.make(orders)), a, orders)


def test_one_matrix_takes_no_memory_for_each_order(rng):
    A = fw.GF(2).random((16, 1000), seed=1)
    count, b = 12_000, A[:, 0]
    orders = np.tile(shuffled(rng, (100,), 1000).astype(np.int16), (count // 100, 1))
    for call, each_result in [
        (lambda: solve_each(A, b, column_order=orders), 125 + 5),
        (lambda: echelon(A, column_order=orders), 16 * 125 + 17 * 4),
    ]:
        peak = memory.measure(CPU, call, operands=0, result=0).peak
        assert peak < count * each_result + (9 << 20)


def check_first_columns(F, reference, device, a, ncols):
    expected = textbook.reduce(reference, a, range(ncols))[0]
    assert np.array_equal(F(a, device=device).row_reduce(ncols=ncols), expected)


@every_way
def test_reducing_the_first_columns(F, reference, device, either_way, rng):
    for rows, columns in (7, 12), (19, 10):
        a = stack_of(reference, rng, (3,), rows, columns)
        a = np.concatenate([a, np.broadcast_to(np.eye(rows, dtype=a.dtype), (3, rows, rows))], -1)
        expected = [textbook.reduce(reference, matrix, range(columns))[0] for matrix in a]
        assert np.array_equal(F(a, device=device).row_reduce(ncols=columns), expected)
        check_first_columns(F, reference, device, a[0], columns + 2)


@pytest.mark.parametrize("F", [2, 3], indirect=True, ids="GF({})".format)
@pytest.mark.parametrize("make", [*structured.ALL, *structured.WITH_PIVOTS_FAR_APART])
def test_the_exchanges_of_rows_over_many_panels(F, reference, device, width, rng, make):
    for rows, columns in (9 * width, 3 * width + 1), (3 * width, 5 * width - 1):
        a = np.hstack([make(reference, rng, rows, columns), np.eye(rows, dtype=reference.dtype)])
        check_first_columns(F, reference, device, a, columns)


@every_kind
def test_the_exchanges_of_rows_in_whole_panels(F, reference, device, monkeypatch, rng):
    kernels = F._kernels(choose_device(device))
    monkeypatch.setattr(kernels, "takes_stack", lambda *sizes: False)
    columns = kernels.panel_width + 9
    a = structured.uneven_runs_of_equal_rows(reference, rng, 2 * columns + 5, columns)
    a = np.hstack([a, reference.random(rng, (len(a), 5))])
    check_first_columns(F, reference, device, a, columns)


@two_layouts
def test_ncols_means_what_it_does_in_galois(F, reference, device, either_way, rng):
    a = np.hstack([structured.sparse(reference, rng, 22, 13), np.eye(22, dtype=reference.dtype)])
    theirs = oracles.galois_field(F.order)(a)
    for ncols in 0, 1, 13, 20, 35:
        expected = np.asarray(theirs.row_reduce(ncols))
        assert np.array_equal(F(a, device=device).row_reduce(ncols), expected)


def test_ncols_must_count_columns():
    A = fw.GF(7).identity(3)
    for ncols in -1, 4:
        with pytest.raises(ValueError, match=f"from 0 to the matrix's 3 columns, not {ncols}"):
            A.row_reduce(ncols=ncols)
    with pytest.raises(TypeError, match="cannot be interpreted as an integer"):
        A.row_reduce(ncols=1.0)
