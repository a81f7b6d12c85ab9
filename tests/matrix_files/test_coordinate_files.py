"""Matrix Market and SMS."""

import gzip
import tracemalloc
from pathlib import Path

import galois
import numpy as np
import pytest
import scipy.io
import scipy.sparse

from fieldwarp._matrix_files import read_matrices

BANNER = "%%MatrixMarket matrix coordinate integer general\n"
SYMMETRIC = BANNER.replace("general", "symmetric")
SKEW = BANNER.replace("general", "skew-symmetric")
ARRAY = BANNER.replace("coordinate", "array")


@pytest.mark.parametrize("storage", [np.asarray, scipy.sparse.coo_array])
@pytest.mark.parametrize("dtype", [int, float])
@pytest.mark.parametrize("symmetry", ["general", "symmetric", "skew-symmetric"])
def test_what_scipy_writes(read, saved, rng, storage, dtype, symmetry):
    a = rng.integers(-3, 4, (6, 6))
    a = {"general": a[:4], "symmetric": a + a.T, "skew-symmetric": a - a.T}[symmetry]
    content = saved(scipy.io.mmwrite, storage(a.astype(dtype)), symmetry=symmetry, precision=16)
    assert read(content, "7") == read(gzip.compress(content), "7") == (a % 7).tolist()


@pytest.mark.parametrize("symmetry", ["general", "symmetric"])
def test_a_pattern_is_ones(read, saved, symmetry):
    a = np.array([[1, 0, 1], [0, 0, 1], [1, 1, 0]])
    content = saved(scipy.io.mmwrite, scipy.sparse.coo_array(a), field="pattern", symmetry=symmetry)
    assert read(content, "2") == a.tolist()


def test_skew_is_symmetric_in_characteristic_2(read):
    assert read(f"{SKEW}2 2 1\n2 1 9") == [[0, 9], [9, 0]]


MATRIX_MARKET = f"{BANNER}% Field: GF(7)\n%% more\n\n2 3 3\n1 1 1\n\n2 3 -1\n% c\n1 2 4 "
SMS = "# Field: GF(7)\n2 3 M\n1 1 1\n2 3 -1\n1 2 4\n0 0 0\n"
CHANGES = {
    "none": lambda text: text,
    "upper case": str.upper,
    "lower case": str.lower,
    "Windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "tabs": lambda text: text.replace(" ", "\t"),
    "a title": lambda text: f"My code\n\n{text}",
    "empty rows": lambda text: text.replace("\n", "\n \n"),
    "a spreadsheet": lambda text: text.replace(" ", ",").replace(":,", ": ").replace("\n", ",,\n"),
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("text", [MATRIX_MARKET, SMS], ids=["mtx", "sms"])
def test_as_people_save_them(read, text, change):
    assert read(CHANGES[change](text), None) == [[1, 4, 0], [0, 0, 6]]


@pytest.mark.parametrize("text", [f"{BANNER}1 2 0", "1 2 M\n0 0 0"])
def test_no_entries(read, text):
    assert read(text) == [[0, 0]]


@pytest.mark.parametrize("records", ["", " Format: PowerInt"])
def test_under_a_primitive_polynomial_the_entries_are_exponents(read, records):
    x = galois.GF(8, irreducible_poly="x^3 + x^2 + 1", compile="python-calculate")(2)
    text = f"{ARRAY}% Field: GF(8) PrimitiveP(x): x^3+x^2+1{records}\n1 4\n0\n-1\n3\n9"
    assert read(text, None) == [[1, 0, int(x**3), int(x**9)]]


def test_under_a_bare_order_the_entries_are_elements(read):
    assert read(f"{ARRAY}% Field: GF(8)\n1 2\n0\n3", None) == [[0, 3]]


BARE = f"{BANNER}% Field: GF(8)\n1 2 2\n1 1 2\n"


def test_coordinates_under_a_bare_order_may_be_exponents(read):
    with pytest.raises(ValueError, match=r"line 4: .* give --values exponents or --values"):
        read(f"{BARE}1 2 0", None)
    assert read(f"{BARE}1 2 0", None, values=["exponents"]) == [[4, 1]]
    assert read(f"{BARE}1 2 0", None, values=["elements"]) == [[2, 0]]
    assert read(f"{BARE}1 2 -1", None) == [[4, 0]]
    assert read(f"{BARE}1 2 7", None) == [[2, 7]]


def test_the_option_gives_exponents_unless_the_file_says_otherwise(read):
    assert read(f"{BANNER}1 1 1\n1 1 2", "8", values=["exponents"]) == [[4]]
    with pytest.raises(ValueError, match="--values says exponents"):
        read(f"{BANNER}% Field: GF(8) Format: VectorInt\n1 1 1\n1 1 2", "8", values=["exponents"])


@pytest.mark.parametrize("gap", [" ", ", ", "\n% "])
def test_records_come_in_any_order(read, gap):
    records = gap.join(["Field: GF(8)", "Format: PowerInt", "PrimitiveP(x): x^3+x^2+1"])
    assert read(f"{ARRAY}% {records}\n1 1\n3", None) == [[5]]


@pytest.mark.parametrize("start", ["", "# ", "#%%"])
def test_a_banner_counts_without_its_percent_signs(read, start):
    assert read(f"{start}{BANNER[2:]}1 2 1\n1 2 5") == [[0, 5]]


def test_a_field_of_study_is_only_a_comment(read):
    assert read(f"{ARRAY}% field: combinatorics\n1 1\n3") == [[3]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (BANNER, "line 1: no line of sizes"),
        (BANNER.replace("integer", "rational") + "1 1 1\n1 1 1", "line 1: .* integer, real"),
        (ARRAY.replace("integer", "pattern") + "1 1\n1", "line 1: the banner must"),
        (f"{BANNER}% Field: GF(6)\n1 1 0", r"line 2: GF\(6\) is not supported"),
        (f"{BANNER}% Field: GF(256) Format: Hex\n1 1 0", "line 2: the format 'Hex'"),
        (f"{BANNER}2 2\n1 1 1", "line 2: .* rows, columns and entries"),
        (f"{BANNER}2 -2 0", "line 2: .* rows, columns and entries"),
        (f"{BANNER}4000000000 2000000000 1\nx", "line 2: .* more than memory holds"),
        (f"{BANNER}2 2 4000000000000000\nx", "line 2: .* more than memory holds"),
        (f"{BANNER}2 2 2\n1 1 1\n", "line 3: the file ends after 1 of the 2 entries"),
        (f"{BANNER}2 2 1\n1 1 1\n\n2 2 1", "line 5: this is past the 1 entries"),
        (f"{BANNER}2 2 2\n1 1 1\n2 2", "line 4: the row has length 2, but the banner calls for 3"),
        (f"{BANNER}2 2 1\n1 1 1 7", "line 3: the row has length 4"),
        (f"{BANNER}2 2 1\n1 1 1.5", "line 3: '1.5' is not a whole number"),
        (f"{BANNER}2 2 1\n1 1 3abc", "line 3: '3abc' is not an entry"),
        (f"{BANNER}2 2 2\n1 1 1\n% c\n2 2 256", "line 5: the entry 256 is not in GF"),
        (f"{BANNER}2 2 1\n1 1 -1", "line 3: the entry -1 is not in GF"),
        (f"{BANNER}2 2 1\n0 1 1", "line 3: row 0, column 1 is outside .* counts from 1"),
        (f"{BANNER}2 2 1\n1 3 1", "line 3: row 1, column 3 is outside the 2 x 2 matrix"),
        (f"{BANNER}2 2 3\n1 2 1\n2 1 1\n1 2 1", "line 5: row 1, column 2 is given a second time"),
        (f"{SYMMETRIC}2 2 2\n1 2 1\n2 1 1", "line 4: row 2, column 1 is given a second time"),
        (f"{SYMMETRIC}2 3 0", "line 2: .* square, not 2 x 3"),
        (f"{SKEW}2 2 1\n1 1 1", "line 3: .* zeros on its diagonal"),
        (f"{ARRAY}2 2\n1\n2\n3", "line 5: the file ends after 3 of the 4"),
        ("4000000000 2000000000 M\nx", "line 1: .* more than memory holds"),
        ("2 2 M\n", "line 1: .* must end with 0 0 0"),
        ("2 2 M\n1 1 1\n", "line 2: .* must end with 0 0 0"),
        ("2 2 M\n0 0 0\n1 1 1\n0 0 0", "line 2: .* but more follows"),
        ("2 2 M\n1 1\n0 0 0", "line 2: the row has length 2"),
        ("2 2 M\n1 1 1\n3 1 1\n0 0 0", "line 3: row 3, column 1 is outside"),
        ("2 2 M\n1 1 1\n2 1 300\n0 0 0", "line 3: the entry 300"),
        ("# Field: GF(256) Format: PowerInt\n1 1 M\n0 0 0", "only Matrix Market"),
    ],
)
def test_faults_are_named(read, content, message):
    with pytest.raises(ValueError, match=f"matrix: .*{message}"):
        read(content)


def test_a_sparse_binary_matrix_takes_a_bit_an_entry(tmp_path):
    path = Path(tmp_path, "a.mtx")
    path.write_text(f"{BANNER}20000 20000 1\n20000 19999 1")
    tracemalloc.start()
    (matrix,) = read_matrices([str(path)], "2", None)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 20000**2 / 4
    assert np.flatnonzero(np.asarray(matrix[-1])).tolist() == [19998]


def test_a_complex_column_stands_for_two(read, saved, rng):
    matrix = rng.integers(-1, 7, (4, 10)) * (rng.random((4, 10)) < 0.5)
    content = saved(scipy.io.mmwrite, scipy.sparse.coo_array(matrix.astype(float).view(complex)))
    assert read(content, "7") == (matrix % 7).tolist()


def test_complex_exponents(read):
    text = BANNER.replace("integer", "complex") + "% Field: GF(4)\n2 2 2\n1 2 0 1\n2 1 2 -1\n"
    assert read(text, None) == [[0, 0, 1, 2], [3, 0, 0, 0]]
    with pytest.raises(ValueError, match="line 5: -1 is no element"):
        read(text, None, values=["elements"])
    with pytest.raises(ValueError, match=r"line 1: .* coordinate complex general"):
        read(text.replace("general", "symmetric"), None)
