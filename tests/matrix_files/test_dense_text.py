import gzip
import itertools

import numpy as np
import pytest

from fieldwarp._matrix_files import integers

ENTRIES = [[1, 20, 255], [0, 5, 16]]

FORMS = {
    "spaces": "  1  20 255 \n  0   5  16",
    "commas": "1,20,255\n0, 5, 16\n",
    "semicolons": "1;20;255\n0;5;16\n",
    "tabs": "1\t20\t255\n0\t5\t16\n",
    "bars": "1|20|255\n0|5|16\n",
    "trailing separators": "1,20,255,\n0,5,16,\n",
    "rows that end in semicolons": "1 20 255;\n0 5 16;\n",
    "quotes": '"1"\t"20"\t"255"\n"0"\t"5"\t"16"\n',
    "Windows": "\ufeff1 20 255\r\n0 5 16\r\n",
    "carriage returns": "1 20 255\r0 5 16\r",
    "floats": "1.000e+00 2.000E+01 255.\n-0.0 +5 .16e2\n",
    "hexadecimal": "0x01 0x14 0XFF\n0x00 0x5 0x10\n",
    "comments": "% one 011\n1 20 255 # two 011\n#3 4 5\n0 5 16\n",
    "a comment in Latin-1": b"# caf\xe9\n1 20 255\n0 5 16\n",
    "blank rows": "\n1,20,255\n,,\n \n0,5,16\n\n",
    "blank rows in quotes": '""\n1,20,255\n"","",""\n0,5,16\n',
    "a title": "Parity checks of code 7\n1 20 255\n0 5 16\n",
    "a title of as many words as columns": "A check matrix\n1 20 255\n0 5 16\n",
    "a title that names the field": "Matrix over GF(256)\n1 20 255\n0 5 16\n",
    "a title and column names": "Checks,,\n\nc0,c1,c2\n1,20,255\n0,5,16\n",
    "column names from R": '"V1","V2","V3"\n1,20,255\n0,5,16\n',
    "column names with spaces": "col 1,col 2,col 3\n1,20,255\n0,5,16\n",
    "a margin of tabs": "\t1\t20\t255\t\t\n\t\t\t\n\t0\t5\t16\t\t\n",
    "uneven indentation": "\t1 20 255\n0 5 16\t\t# last\n",
    "a title that begins like an index": "Index of codes\n1 20 255\n0 5 16\n",
    "a comment that names a type": "# name: H\n# type: check matrix\n1 20 255\n0 5 16\n",
    "letters as column names": "x,y,z\n1,20,255\n0,5,16\n",
}


@pytest.mark.parametrize("form", FORMS)
def test_as_people_save_it(read, form):
    assert read(FORMS[form]) == ENTRIES


@pytest.mark.parametrize("order", [2, 256, 65521, 2**31 - 1])
@pytest.mark.parametrize("options", [{}, {"fmt": "%d"}, {"fmt": "%.1f", "delimiter": ","}])
def test_what_savetxt_writes(read, saved, rng, order, options):
    entries = rng.integers(0, order, (9, 70))
    content = saved(np.savetxt, entries, header="1 2 3", **options)
    assert read(content, str(order)) == entries.tolist()
    assert read(gzip.compress(content), str(order)) == entries.tolist()


@pytest.mark.parametrize("fmt", ["%d", "%.18e"])
def test_clean_text_is_not_parsed_line_by_line(read, saved, monkeypatch, fmt):
    monkeypatch.delattr(integers, "row")
    assert read(saved(np.savetxt, [range(5)] * 9, fmt=fmt, header="a")) == [list(range(5))] * 9


@pytest.mark.parametrize("row", ["1", " 1 1", "1,1", "1\t1"])
def test_a_matrix_of_ones_is_read(read, row):
    assert read(f"# Ones\n{row}\n\n{row} # again\n{row}") == [[1] * row.count("1")] * 3


def test_leading_zeros_pass_where_the_base_cannot_matter(read):
    assert read("02 03\n01 01") == [[2, 3], [1, 1]]


def test_negative_entries_are_residues_in_a_prime_field(read):
    assert read("-1 -7 -9.0 6", "7") == [[6, 0, 5, 6]]
    assert read("-1 -2", "2") == read(f"-{2**53 + 1} -1e18", "2") == [[1, 0]]
    with pytest.raises(ValueError, match=r"line 2: the entry 7 is not in GF\(7\)"):
        read("-1\n7", "7")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("# c\n1 2 3\n\n4 5\n", "line 4: the row has length 2, but that on line 2 has 3"),
        ("1 2 4\n4 5\n", "line 2: the row has length 2"),
        ("5 2\n4 5\n1 2 3\n", "line 3: the row has length 3"),
        ("3 3\n1 0 0\n0 1 0\n0 0 1\n", "line 2: .* if that line gives the shape, remove it"),
        ("1 2\n3 x\n", "line 2: 'x' is not an entry"),
        ("1 2\n3 1_0\n", "line 2: '1_0' is not an entry"),
        ("1 2\n3 nan\n", "line 2: 'nan' is not an entry"),
        ("1 2\n#N/A 4\n", "line 2: '#N/A' is not an entry"),
        ('1,2\n"#REF!",4\n', "line 2: '#REF!' is not an entry"),
        ("1 2\n\n# c\n3 256\n", r"line 4: the entry 256 is not in GF\(2\^8\)"),
        ("1 2 256\n3 4 5\n", "line 1: the entry 256 is not in GF"),
        ("1 -1\n", "line 1: the entry -1 is not in GF"),
        ("1 18446744073709551617\n", "line 1: '18446744073709551617' is too large"),
        ("1 1.5\n", "line 1: '1.5' is not a whole number"),
        ("1 1e-400\n", "line 1: '1e-400' is not a whole number"),
        ("1 2.00000000000000000001\n", "line 1: '2.0+1' is not a whole number"),
        ("1 1.999999999999999999e+00\n", "line 1: '1.9+e.00' is not a whole number"),
        ("1,,3\n4,,6\n", "line 1: an entry is empty"),
        ("1\t\t3\n4\t\t6\n", "line 1: an entry is empty"),
        ("a b\n1 7 8\n2 9 9\n", "line 1: .* row numbers"),
        ("a,b,c\n1,2,\n3,4,\n", "line 1: this names 3 columns, but only 2"),
        ("1,0;2,0\n", "line 1: '1,0' is not an entry"),
        ("01 02\n10 20\n", "line 1: the leading zero of '01' .* decimal, hexadecimal or bits"),
        ("101\n011\n", "line 2: the leading zero of '011' leaves it open"),
        ("1 2\ntotal 2\n", "line 2: 'total' is not an entry"),
        ("only words\n", "line 1: no row of numbers"),
        ("# nothing\n", "no matrix"),
        ("", "no matrix"),
        pytest.param(b"MATLAB 5.0\0\1IM", "not .npy, .npz or text", id="binary"),
        pytest.param(gzip.compress(b"1 2")[:-3], "cut short or damaged", id="short gzip"),
        pytest.param(gzip.compress(b"1 2")[:-8] + bytes(8), "damaged: CRC", id="damaged gzip"),
    ],
)
def test_faulty_or_ambiguous_text_is_refused(read, content, message):
    with pytest.raises(ValueError, match=f"matrix: .*{message}"):
        read(content)


@pytest.mark.parametrize("mark", "\t,;|")
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_a_sheet_with_blanks_for_zeros_is_refused(read, mark, ending):
    for cells in itertools.product(["", "1"], repeat=6):
        for width in (2, 3):
            rows = [mark.join(cells[start : start + width]) for start in range(0, 6, width)]
            if "" in cells and "1" in cells:
                with pytest.raises(ValueError, match=r"line \d: .*empty.* column \d"):
                    read(ending.join([*rows, ""]), "2")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("1\t\t\n\t1\t\n\t\t1\n", "line 1: an entry is empty: the cell in column 2"),
        ("3\t\n\t4\n", "line 2: .* column 1"),
        ("\t3\t4\n\t5\t6\n", "line 1: .* column 1"),
        ("3,,\n4,,\n", "line 1: .* column 2"),
        ("3,4\n,\n5,6\n", "line 2: .* column 1"),
        ('3\n""\n5\n', "line 2: .* column 1"),
        ("3\t0\t\n\t0\t4\n", "line 2: .* column 1"),
        ("3\t \t4\n5\t \t6\n", "line 1: .* column 2"),
        ("id,c0,c1\n0,1,1\n1,,1\n", "line 3: an entry is empty: the cell in column 2"),
        ("one\tother\n1\t\n0\t\n", "line 1: this names 2 columns, but only 1"),
        ("1 1\n  1 1\n", "line 2: .* the gaps may be empty cells"),
    ],
)
def test_an_empty_cell_is_named(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


@pytest.mark.parametrize("content", ["3\t4\t\n5\t6\t\n", ",\n3,4,\n\n5,6,\n,,\n", "3 4\n\t\n 5 6"])
def test_a_matrix_without_zeros_may_have_some_padding(read, content):
    assert read(content) == [[3, 4], [5, 6]]


def test_bits_need_spaces_between_them(read):
    with pytest.raises(ValueError, match="line 1: '001' looks like a row of bits; put spaces"):
        read("001\n000\n", "2")


@pytest.mark.parametrize(
    "content",
    [
        "l 2 3\n4 5 6",
        "A = 1 2 3\n4 5 6",
        "ff a0\n10 20",
        "nan nan\n1 2",
        "a a^2 a+1\n1 0 1",
        "x x+1\n1 0",
        "x x+1\n1 0 1 1 0",
        "x + 1, x^2 + x\n1,0",
        "a b\n1 0",
        "a3 a7 a2\n1 0 1",
        "x\n1",
        "z8 z8\n1 0",
        "alpha alpha2\n1 0",
        "α α²\n1 0",  # noqa: RUF001
        "Z(4) Z(2)\n1 0",
        "None,None\n1,0",
        "NULL,NA\n1,0",
        "True False\n1 0",
        "unknown,unknown\n1,0",
    ],
)
def test_a_row_in_another_notation_is_not_dropped_as_a_title(read, content):
    with pytest.raises(ValueError, match="line 2: this could be a title, or a row with the bad"):
        read(f"The checks of my favourite code\n{content}")


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32-le"])
def test_text_from_excel_and_powershell(read, encoding):
    content = "\ufeffPrüfmatrix\r\n1\t0\t7\r\n0\t1\t9\r\n".encode(encoding)
    assert read(content) == read(gzip.compress(content)) == [[1, 0, 7], [0, 1, 9]]


@pytest.mark.parametrize("row", ["0,True,False", "0,NA,0", "0,,1", "0,2,", ",1,0"])
@pytest.mark.parametrize("names", [",0,1", '"","V1","V2"'])
def test_column_names_above_a_bad_row_are_not_taken_for_a_row(read, names, row):
    with pytest.raises(ValueError, match="unless this line names the columns: then the next"):
        read(f"{names}\n{row}\n")
