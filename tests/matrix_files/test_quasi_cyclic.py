from pathlib import Path

import numpy as np
import pytest

import fieldwarp as fw


def lifted(shifts, lift):
    identity = np.eye(lift, dtype=int)
    return np.block([[np.roll(identity, s, axis=1) * (s >= 0) for s in row] for row in shifts])


def lines(rows, separator=" "):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


def test_the_direction_of_a_shift(read):
    assert read("1 -1\n", None, lift=[3]) == [
        [0, 1, 0, 0, 0, 0],
        [0, 0, 1, 0, 0, 0],
        [1, 0, 0, 0, 0, 0],
    ]


@pytest.mark.parametrize("shape", [(1, 2), (2, 2), (2, 3), (4, 4), (3, 7), (12, 24)])
def test_tables_and_qc_files(read, saved, shape, rng):
    shifts, lift = rng.integers(-1, 40, shape), 11
    shifts[-1, -1] = -1
    expected, table = lifted(shifts, lift).tolist(), lines(shifts)
    for content in (table, lines(shifts, ";"), str(shifts), saved(np.save, shifts)):
        assert read(content, None, lift=[lift]) == read(content, "9", lift=[lift]) == expected
    for transmitted in ("", lines([[1] * (shape[1] - 1) + [0]])):
        content = f"{shape[1]} {shape[0]} {lift}\n\n{table}\n{transmitted}"
        assert read(content, "2", lift=[lift]) == expected
        if shape[1] != 3:
            assert read(content, None) == expected


def test_three_columns_are_a_plain_matrix_without_a_lift(read):
    rows = [[3, 2, 5], [0, 1, -1], [-1, 2, 0]]
    assert read(lines(rows), "7") == (np.array(rows) % 7).tolist()
    assert read(lines(rows), "2", lift=[4], header=[False]) == lifted(rows, 4).tolist()
    with pytest.raises(ValueError, match=r"lift 5, but --lift says 4; give --no-header"):
        read(lines(rows), "2", lift=[4])


@pytest.mark.parametrize(
    ("text", "field", "lift", "message"),
    [
        ("0 1 -1\n-1 2 0\n", "2", [], "line 2: the entry 2 is not in GF.* give --lift"),
        ("0 1\n-2 0\n", "2", [3], "the shift -2 in row 2, column 1 is negative"),
        ("0,,1\n1,2,0\n", "2", [3], "empty.* write -1 for a block of zeros"),
        ("0 - 1\n", "2", [3], "'-' is not an entry.* a block of zeros is -1"),
        ("0 1\n", "2", [10**9], "a lift of 1000000000 gives .* more than memory holds"),
        ("2 1 10000000000000000000\n0 -1\n", "2", [], "more than memory holds"),
        ("0 1\n", "2", [-3], "must be from 1"),
        ("2 2 M\n1 1 1\n0 0 0\n", "2", [3], "only for a table of shifts"),
        ("4 2 2\n1 0 1 1\n0 1 1 0\n", "2", [], "line 1: this is ambiguous.* give --lift 2"),
        ("4 2 3\n1 0 1 -1\n0 1 1 0\n", "3", [], "line 1: this is ambiguous.* give --lift 3"),
        ("2 1 0\n0 -1\n", "2", [], "at least 1"),
        ("2 3 8\n0 -1\n5 1\n", "2", [], "line 3: the file ends after 2 of 3 rows"),
        ("2 1 8\n0 -1\n5 1\n", "2", [], "line 3: after the 1 rows of shifts, only"),
        ("2 2 8\n0 -1\n5\n", "2", [], "line 3: the row has length 1"),
    ],
)
def test_faults_are_named(read, text, field, lift, message):
    with pytest.raises(ValueError, match=message):
        read(text, field, lift=lift)


def test_the_commands_and_the_library_take_a_lift(cli):
    H = lifted([[0, 1, -1], [-1, 2, 0]], 3)
    Path("h").write_text("0 1 -1\n-1 2 0\n")
    Path("x").write_text(lines(x := np.arange(9)[:, None] % 2))
    assert np.array_equal(fw.load_matrix("h", lift=3), fw.GF(2)(H))
    assert cli.ok("matrix mul h x --lift 3 --lift 0").decode() == lines(H @ x % 2)
    assert b"distance <= 3, an upper bound for this [9, 3]" in cli.ok("distance h --lift 3")
    assert "give --lift" in cli.refused("distance h")
    with pytest.raises(ValueError, match="give `lift`"):
        fw.load_matrix("h", 2)
    with pytest.raises(ValueError, match="at least 1"):
        fw.load_matrix("h", lift=0)
