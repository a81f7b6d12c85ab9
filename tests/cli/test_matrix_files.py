import gzip
import io
import itertools

import galois
import numpy as np
import pytest

import fieldwarp as fw
from fieldwarp._io.matrices import read_matrix

ENTRIES = [[1, 20, 255], [0, 5, 16]]


@pytest.fixture
def read(tmp_path):
    def entries_of(content, poly=None):
        path = tmp_path / "matrix"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return np.asarray(read_matrix(str(path), fw.GF(256, irreducible_poly=poly))).tolist()

    return entries_of


def saved(save, array, **options):
    file = io.BytesIO()
    save(file, array, **options)
    return file.getvalue()


DENSE = {
    "spaces": "  1  20 255 \n  0   5  16",
    "commas": "1,20,255\n0, 5, 16\n",
    "semicolons": "1;20;255\n0;5;16\n",
    "tabs": "1\t20\t255\n0\t5\t16\n",
    "trailing separators": "1,20,255,\n0,5,16,\n",
    "rows that end in semicolons": "1 20 255;\n0 5 16;\n",
    "quotes": '"1"\t"20"\t"255"\n"0"\t"5"\t"16"\n',
    "Windows": "\ufeff1 20 255\r\n0 5 16\r\n",
    "carriage returns": "1 20 255\r0 5 16\r",
    "savetxt": saved(np.savetxt, ENTRIES, header="1 2 3"),
    "hexadecimal": "0x01 0x14 0XFF\n0x00 0x5 0x10\n",
    "comments": "% one\n1 20 255 # two\n#3 4 5\n0 5 16\n",
    "a comment in Latin-1": b"# caf\xe9\n1 20 255\n0 5 16\n",
    "blank rows": "\n1,20,255\n,,\n \n0,5,16\n\n",
    "a title": "Parity checks of code 7\n1 20 255\n0 5 16\n",
    "a title and column names": "Checks,,\n\nc0,c1,c2\n1,20,255\n0,5,16\n",
}


@pytest.mark.parametrize("form", DENSE)
def test_dense_text_as_people_save_it(read, form):
    assert read(DENSE[form]) == ENTRIES


def test_leading_zeros_pass_where_the_base_cannot_matter(read):
    assert read("02 03\n01 01") == [[2, 3], [1, 1]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("# c\n1 2 3\n\n4 5\n", "line 4: the row has length 2, but that on line 2 has 3"),
        ("1 2 4\n4 5\n", "line 2: the row has length 2"),
        ("1 2\n3 x\n", "line 2: 'x' is not an entry"),
        ("1 2\n3 1_0\n", "line 2: '1_0' is not an entry"),
        ("1 2\n#N/A 4\n", "line 2: '#N/A' is not an entry"),
        ("1 2\n3 256\n", "line 2: the entry '256' is not in GF"),
        ("1 2 256\n3 4 5\n", "line 1: the entry '256' is not in GF"),
        ("1 -1\n", "line 1: the entry '-1' is not in GF"),
        ("1 2.00000000000000000001\n", "line 1: the entry '2.0+1' is not in GF"),
        ("1,,3\n4,,6\n", "line 1: an entry is empty"),
        ("1\t\t3\n4\t\t6\n", "line 1: an entry is empty"),
        (",0,1\n0,7,8\n", "line 1: .* row labels"),
        ("a b\n1 7 8\n2 9 9\n", "line 1: .* row numbers"),
        ("a,b,c\n1,2,\n3,4,\n", "line 1: this names 3 columns, but only 2"),
        ("1,0;2,0\n", "line 1: '1,0' is not an entry"),
        ("01 02\n10 20\n", "line 2: .* could be decimal, hexadecimal"),
        ("011\n101\n", "line 1: .* a row of bits"),
        ("l 2 3\n4 5 6\n", "line 1: this could be a title, or a row with the bad entry 'l'"),
        ("A = 1 2 3\n4 5 6\n", "line 1: this could be a title"),
        ("ff a0\n10 20\n", "line 1: this could be a title"),
        ("nan nan\n1 2\n", "line 1: this could be a title"),
        ("1 2\ntotal 2\n", "line 2: 'total' is not an entry"),
        ("only words\n", "line 1: no row of numbers"),
        ("# nothing\n", "no matrix"),
        ("2 2 M\n1 1 1\n0 0 0\n", "line 1: 'M' is not an entry"),
        ("%%MatrixMarket matrix coordinate integer general\n2 2 1\n1 1 1\n", "Matrix Market"),
        pytest.param("1 2".encode("utf-16"), "UTF-8", id="UTF-16"),
        pytest.param(gzip.compress(b"1 2"), "unpack", id="gzip"),
    ],
)
def test_faulty_or_ambiguous_text_is_refused(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


@pytest.mark.parametrize("dtype", ["u1", ">i4", "f8"])
@pytest.mark.parametrize("order", "CF")
def test_npy_of_any_layout(read, dtype, order):
    assert read(saved(np.save, np.array(ENTRIES, dtype, order=order))) == ENTRIES


def npy_header(shape):
    header = {"descr": "|u1", "fortran_order": False, "shape": shape}
    return saved(np.lib.format.write_array_header_1_0, header)


BAD_NPY = {
    r"the entry 300 at \[0, 1\]": saved(np.save, [[1, 300]]),
    r"the entry 0.5 at \[0, 0\]": saved(np.save, [[0.5]]),
    "dtype complex128": saved(np.save, [[1j]]),
    r"the shape \(1, 1, 1\)": saved(np.save, [[[1]]]),
    "Object arrays cannot be loaded": saved(np.save, np.array([[1]], object)),
    "not a readable .npy file": saved(np.save, ENTRIES)[:-1],
    "more entries than memory holds": npy_header((2**30, 2**30)),
}


@pytest.mark.parametrize("message", BAD_NPY)
def test_faulty_npy_is_refused(read, message):
    with pytest.raises(ValueError, match=f"matrix: .*{message}"):
        read(BAD_NPY[message])


def alist(exponents, *, largest=False, columns=False, padded=False):
    """The text of the matrix with these exponents, where -1 stands for a zero entry."""

    def lists(matrix):
        longest = (matrix >= 0).sum(1).max()
        for row in matrix:
            pairs = [(index, e) for index, e in enumerate(row, 1) if e >= 0]
            yield itertools.chain(*pairs, *[(0, 0)] * (longest - len(pairs)) * padded)

    degrees = [(exponents >= 0).sum(axis) for axis in (0, 1)]
    lines = [(*exponents.T.shape, 256), *[map(max, degrees)] * largest, *degrees]
    lines += [*(lists(exponents.T) if columns else ()), *lists(exponents)]
    return "\n".join(" ".join(map(str, line)) for line in lines)


@pytest.mark.parametrize("shape", [(1, 1), (1, 2), (2, 2), (3, 2), (2, 3), (3, 3), (6, 13)])
def test_nonbinary_alist_in_every_layout(read, shape):
    x = galois.GF(2**8, compile="python-calculate")(2)
    generator = np.random.default_rng(shape)
    for largest, columns, padded in itertools.product([False, True], repeat=3):
        exponents = np.where(generator.random(shape) < 0.6, generator.integers(0, 255, shape), -1)
        expected = np.where(exponents < 0, 0, np.asarray(x**exponents)).tolist()
        text = alist(exponents, largest=largest, columns=columns, padded=padded)
        assert read(text) == expected
        assert read(f"A code\n{text}\n".replace("\n", "\r\n")) == expected


def test_a_dense_matrix_that_begins_like_an_alist_stays_dense(read):
    rows = [[3, 3, 4], [1, 1, 1], [1, 1, 1], [1, 0, 0], [2, 0, 0], [3, 0, 0]]
    for height in range(1, len(rows) + 1):
        assert read(saved(np.savetxt, rows[:height], fmt="%d")) == rows[:height]


HEAD = "4 2 256\n1 1 1 1\n2 2\n"
ROWS = "1 0 3 8\n2 1 4 254\n"


def test_an_exponent_is_a_power_of_x_modulo_0x11d(read):
    assert read(HEAD + ROWS) == [[1, 0, 0x1D, 0], [0, 2, 0, 0x8E]]
    with pytest.raises(ValueError, match="0x11d"):
        read(HEAD + ROWS, poly=0x11B)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("4000000000 2000000000 256\n2 8\n", "line 1: .* more than memory holds"),
        ("4 2 64\n1 1 1 1\n2 2\n" + ROWS, r"line 1: .* over GF\(64\)"),
        ("4 2 256\n1 1 1 1\n", "ends before its lists of degrees"),
        ("4 2 256\n1 1 1\n2 2\n" + ROWS, "line 2: .* needs 4 column degrees"),
        ("4 2 256\n1 1 2 0\n2 2\n" + ROWS, "line 2: these column degrees disagree"),
        (HEAD + "1 0 3 8\n", "line 4: .* ends after 1 lines"),
        (HEAD + "1 0 3 8\n2 1 4\n", "line 5: the degrees call for 2 pairs"),
        (HEAD + "1 0 3 8\n2 1 5 1\n", "line 5: the index 5 is past the last, 4"),
        (HEAD + "1 0 3 8\n2 1 2 1\n", "line 5: the index 2 occurs twice"),
        (HEAD + "1 0 3 8\n2 1 4 255\n", "line 5: the exponent 255"),
        (HEAD + "1 0 3 8\n2 1 4 -1\n", "line 5: .* not '-1'"),
        (HEAD + "1 0\n2 1\n1 9\n2 254\n" + ROWS, "row 1 and column 3 disagree"),
    ],
)
def test_a_faulty_alist_is_refused(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)
