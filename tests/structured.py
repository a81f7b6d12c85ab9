"""Matrices that take an elimination off its easy path."""

import numpy as np
import oracles


def dense(rng, rows, columns):
    return rng.integers(0, 256, (rows, columns), np.uint8)


def low_rank(rng, rows, columns):
    rank = min(rows, columns) // 2
    return oracles.matmul(dense(rng, rows, rank), dense(rng, rank, columns))


def sparse(rng, rows, columns):
    return dense(rng, rows, columns) * (rng.random((rows, columns)) < 2 / rows)


def bits(rng, rows, columns):
    return dense(rng, rows, columns) & 1


def zero(rng, rows, columns):
    return np.zeros((rows, columns), np.uint8)


def zero_columns_first(rng, rows, columns):
    return dense(rng, rows, columns) * (np.arange(columns) >= 2 * columns // 3)


def only_the_last_rows(rng, rows, columns):
    return dense(rng, rows, columns) * (np.arange(rows) >= 3 * rows // 4)[:, None]


def repeated_columns(rng, rows, columns):
    return dense(rng, rows, columns)[:, np.sort(rng.integers(0, columns, columns))]


def uneven_runs_of_equal_rows(rng, rows, columns):
    return dense(rng, rows, columns)[(rows * np.linspace(0, 0.99, rows) ** 8).astype(int)]


def upside_down_staircase(rng, rows, columns):
    return np.triu(dense(rng, rows, columns))[::-1]


ALL = [
    dense,
    low_rank,
    sparse,
    bits,
    zero,
    zero_columns_first,
    only_the_last_rows,
    repeated_columns,
    uneven_runs_of_equal_rows,
    upside_down_staircase,
]
