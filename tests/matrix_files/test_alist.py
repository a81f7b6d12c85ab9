import itertools
from pathlib import Path

import galois
import numpy as np
import pytest

SHAPES = [(1, 1), (1, 2), (2, 2), (3, 2), (2, 3), (3, 3), (6, 13)]


def alist(exponents, order=None, *, largest, columns, padded):
    """The text of the matrix with these exponents, where -1 stands for a zero entry."""

    def lists(matrix):
        longest = (matrix >= 0).sum(1).max()
        for row in matrix:
            pairs = [(index, e) for index, e in enumerate(row, 1) if e >= 0]
            pairs += [(0, 0)] * (longest - len(pairs)) * padded
            yield itertools.chain(*pairs) if order else [index for index, _ in pairs]

    degrees = [(exponents >= 0).sum(axis) for axis in (0, 1)]
    lines = [(*exponents.T.shape, order or ""), *[map(max, degrees)] * largest, *degrees]
    lines += [*(lists(exponents.T) if columns else ()), *lists(exponents)]
    return "\n".join(" ".join(map(str, line)) for line in lines)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("order", [4, 256])
def test_non_binary_in_every_layout(read, shape, order):
    x = galois.GF(order, compile="python-calculate")(2)
    generator = np.random.default_rng(shape)
    for largest, columns, padded in itertools.product([False, True], repeat=3):
        exponents = generator.integers(0, order - 1, shape)
        exponents[generator.random(shape) < 0.4] = -1
        expected = np.where(exponents < 0, 0, np.asarray(x**exponents)).tolist()
        text = alist(exponents, order, largest=largest, columns=columns, padded=padded)
        assert read(text, None, values=["exponents"]) == expected
        titled = f"A code\n{text}\n".replace("\n", "\r\n")
        assert read(titled, str(order), values=["exponents"]) == expected


@pytest.mark.parametrize("shape", SHAPES)
def test_binary_in_every_layout(read, shape):
    ones = np.random.default_rng(shape).random(shape) < 0.6
    for padded in (False, True):
        text = alist(ones - 1, largest=True, columns=True, padded=padded)
        assert read(text, "2") == read(text.replace(" ", ","), "2") == ones.tolist()


TWO_BY_TWO = "2 2\n2 2\n2 1\n1 2\n1 2\n2 0\n1 0\n1 2\n"


def test_two_by_two_with_lines_of_two_numbers(read):
    assert read(TWO_BY_TWO, "2") == read(TWO_BY_TWO, "7", header=[True]) == [[1, 0], [1, 1]]
    assert np.shape(read(TWO_BY_TWO, "7", header=[False])) == (8, 2)
    with pytest.raises(ValueError, match=r"line 1: .* 2 x 2 alist.* --header .* --no-header"):
        read(TWO_BY_TWO, "7")


@pytest.mark.parametrize("name", ["r.txt", "r.csv", "r.tsv"])
def test_our_own_rows_are_never_taken_for_an_alist(cli, name):
    Path("one").write_text("1 0\n0 1")
    cli.ok(f"matrix mul - one --field 7 --no-header -o {name}", stdin=TWO_BY_TWO.encode())
    assert cli.ok(f"matrix mul {name} one --field 7") == f"+{TWO_BY_TWO}".encode()


def test_a_dense_matrix_that_begins_like_an_alist_stays_dense(read, saved):
    rows = [[3, 3, 4], [1, 1, 1], [1, 1, 1], [1, 0, 0], [2, 0, 0], [3, 0, 0]]
    for height in range(1, len(rows) + 1):
        assert read(saved(np.savetxt, rows[:height], fmt="%d")) == rows[:height]
    assert read("2 2\n1 1\n1 1\n1 0\n", "3") == [[2, 2], [1, 1], [1, 1], [1, 0]]


HEAD = "4 2 256\n1 1 1 1\n2 2\n"
ROWS = "1 0 3 8\n2 1 4 254\n"


def test_an_exponent_is_a_power_of_x(read):
    assert read(HEAD + ROWS) == [[1, 0, 0x1D, 0], [0, 2, 0, 0x8E]]
    assert read(HEAD + ROWS, poly="0x187") == [[1, 0, 0x87, 0], [0, 2, 0, 0xC3]]
    with pytest.raises(ValueError, match="must be primitive, and 0x11b is not"):
        read(HEAD + ROWS, poly="0x11b")


OPEN = "3 2 8\n2 3\n2 2 2\n3 3\n1 1 2 2\n1 2 2 4\n1 3 2 6\n1 1 2 2 3 3\n1 2 2 4 3 6\n"


def test_values_that_may_be_exponents_or_elements_need_the_option(cli):
    Path("a").write_text(OPEN)
    assert "a: line 8: " in (message := cli.refused("matrix rank a"))
    assert "--values exponents or --values elements" in message
    assert cli.ok("matrix rank a --values exponents") == b"2\n"
    assert cli.ok("matrix rank a --values elements") == b"1\n"


def test_the_last_element_shows_that_the_values_are_elements(read):
    content = HEAD + "1 1 3 8\n2 1 4 255\n"
    assert read(content) == read(content, poly="0x11b") == [[1, 0, 8, 0], [0, 1, 0, 255]]
    assert read("2 1 7\n1 1\n2\n1 6 2 3\n", None) == [[6, 3]]
    with pytest.raises(ValueError, match=r"line 5: 255 is no exponent.* --values says exponents"):
        read(content, values=["exponents"])
    with pytest.raises(ValueError, match=r"line 4: .* value 0.* --values says elements"):
        read(HEAD + ROWS, values=["elements"])


def test_padding_says_nothing_of_the_values(read):
    with pytest.raises(ValueError, match="give --values"):
        read("2 2 8\n2 1\n2 1\n1 3 2 4\n1 5 0 0\n", None)


def test_values_go_to_the_file_that_leaves_them_open(cli):
    Path("open").write_text("1 1 8\n1\n1\n1 3\n")
    Path("elements").write_text("1 1 8\n1\n1\n1 7\n")
    Path("dense").write_text("7")
    for files in ("open elements", "elements open", "open dense", "dense open"):
        assert cli.ok(f"matrix mul {files} --values exponents") == b"2\n"
    Path("open").write_text("1 1 8\n1\n1\n1 2\n")
    assert cli.ok("matrix mul open open --values exponents --values elements") == b"3\n"
    assert "only for" in cli.refused("matrix rank dense --field 8 --values exponents")
    assert "once for each" in cli.refused("matrix rank open --values elements --values elements")


@pytest.mark.parametrize(
    ("order", "customary", "conway"), [(64, "0x43", "0x5b"), (128, "0x89", "0x83")]
)
def test_where_customs_differ_the_polynomial_must_be_named(read, order, customary, conway):
    degree = order.bit_length() - 1
    content = f"2 1 {order}\n1 2\n1 1\n2\n1 0\n1 {degree}\n1 0 2 {degree}\n"
    with pytest.raises(ValueError, match=f"line 1: .* --poly {customary} .* --poly {conway}"):
        read(content, None)
    for poly in (customary, conway):
        assert read(content, None, poly) == [[1, int(poly, 16) - order]]


def test_the_databases_polynomial_of_gf_64(cli):
    content = b"2 1 64\n1 2\n1 1\n2\n1 0\n1 6\n1 0 2 6\n"
    assert cli.ok("matrix rref - --poly 0x43", stdin=content) == b"1 3\n"


def test_a_prime_field_has_no_exponents(read):
    with pytest.raises(ValueError, match=r"line 1: .* exponents of x, which GF\(7\) does not"):
        read("4 2 7\n1 1 1 1\n2 2\n1 0 3 1\n2 1 4 2\n", None)


BINARY = "4 2\n1 2\n1 1 1 1\n2 2\n"


def test_a_binary_alist_goes_with_any_field(read):
    assert read(BINARY + "1\n2\n1\n2\n1 3\n2 4", "7") == [[1, 0, 1, 0], [0, 1, 0, 1]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("4000000000 2000000000 256\n2 8\n", "line 1: .* more than memory holds"),
        ("4000000000 2000000000\n2 8\n2 2 2\n", "line 1: .* more than memory holds"),
        ("4 2 64\n1 1 1 1\n2 2\n" + ROWS, r"--field names GF\(256\), and .* names GF\(64\)"),
        ("% Field: GF(256)\n4 2 64\n1 1 1 1\n2 2\n" + ROWS, r"line 2: .* over GF\(64\)"),
        ("4 2 256\n1 1 1 1\n", "ends before its lists of degrees"),
        ("4 2 256\n1 1 1\n2 2\n" + ROWS, "line 2: .* needs 4 column degrees"),
        ("4 2 256\n1 1 2 0\n2 2\n" + ROWS, "line 2: these column degrees disagree"),
        (HEAD + "1 0 3 8\n", "line 4: .* ends after 1 lines"),
        (HEAD + "1 0 3 8\n2 1 4\n", "line 5: the degrees call for 2 pairs"),
        (HEAD + "1 0 3 8\n2 1 5 1\n", "line 5: row 2, column 5 is outside the 2 x 4 matrix"),
        (HEAD + "1 0 3 8\n2 1 2 1\n", "line 5: row 2, column 2 is given a second time"),
        (HEAD + "1 0 3 8\n2 1 4 255\n", "line 5: the exponent 255 is not from 0 to 254"),
        (HEAD + "1 0 3 8\n2 1 4 -1\n", "line 5: the exponent -1"),
        (HEAD + "1 0 3 8\n2 1 4 x\n", "line 5: 'x' is not an entry"),
        (HEAD + "1 0\n2 1\n1 9\n2 254\n" + ROWS, "line 6: .* row 1 and column 3 disagree"),
        (BINARY + "1 3\n2 4\n", "line 6: .* ends after 2 lines .* call for 6"),
        (BINARY + "1\n2\n1\n2\n1 3\n2\n", "line 10: the degrees call for 2 indices"),
        (BINARY + "1\n2\n2\n1\n1 3\n2 4\n", "line 7: .* row 2 and column 3 disagree"),
        (BINARY + "1\n2\n1\n3\n1 3\n2 4\n", "line 8: row 3, column 4 is outside"),
    ],
)
def test_faults_are_named(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


@pytest.mark.parametrize("shape", SHAPES)
def test_values_after_all_the_indices(read, shape, rng):
    x = galois.GF(16, compile="python-calculate")(2)
    for base, largest in itertools.product([0, 1], [False, True]):
        values = rng.integers(1, 16, shape) * (rng.random(shape) < 0.7)
        values[-1, -1] = 15
        degrees = [np.count_nonzero(values, axis) for axis in (0, 1)]
        lines = [(*shape[::-1], 16), *[map(max, degrees)] * largest, *degrees]
        lines += [*(row.nonzero()[0] + base for row in values), (), *(r[r > 0] for r in values)]
        text = "\n".join(" ".join(map(str, line)) for line in lines)
        assert read(text, None, values=["elements"]) == values.tolist()
        powers = np.where(values, np.asarray(x ** (values - 1)), 0)
        assert read(text, None, values=["exponents"]) == powers.tolist()
        with pytest.raises(ValueError, match="both go from 1 to 15; give --values"):
            read(text, None)


def test_a_zero_among_later_values_shows_exponents_from_zero(read):
    text = "4 2 8\n1 1 1 1\n2 2\n0 2\n1 3\n\n0 1\n2 3\n"
    assert read(text, None) == [[1, 0, 2, 0], [0, 4, 0, 3]]
    with pytest.raises(ValueError, match="line 8: the exponent 7 is not from 0 to 6"):
        read(text.replace("2 3", "2 7"), None)
    with pytest.raises(ValueError, match="line 2: these column degrees disagree"):
        read(text.replace("1 3", "2 3"), None)
