import json
import pprint
from pathlib import Path

import galois
import numpy as np
import pytest

import fieldwarp as fw

PRINTERS = {
    "NumPy's str": str,
    "NumPy's repr": lambda a: repr(a.astype(np.uint8)),
    "floats": lambda a: str(a.astype(float)),
    "a list": lambda a: str(a.tolist()),
    "NumPy's integers": lambda a: str([list(row) for row in a]),
    "tuples": lambda a: str([tuple(row) for row in a]),
    "pprint": lambda a: pprint.pformat(a.tolist(), width=30),
    "JSON": lambda a: json.dumps(a.tolist(), indent=2),
    "our repr": lambda a: repr(fw.GF(256)(a)),
}


@pytest.mark.parametrize("printer", PRINTERS)
def test_what_python_prints(read, printer, rng):
    for shape in [(1, 1), (1, 50), (50, 1), (2, 2), (3, 3), (4, 60)]:
        matrix = rng.integers(0, 256, shape)
        if "..." not in (text := PRINTERS[printer](matrix)):
            assert read(text) == read(text.replace("\n", "\r\n")) == matrix.tolist()


@pytest.mark.parametrize(
    "text",
    [
        "[0 1 2]\n[3 4 6]\n",  # Sage and Magma
        "[0 1|2]\n[---+-]\n[3 4|6]\n",
        "The checks\n\n[ 0  1\n     2]\n[ 3  4\n    -1]\n",
        "H := [ [ 0, 1, 2 ],\n  [ 3, 4, 6 ] ];;\n",  # GAP
        "H = [0 1 2; 3 4 -1];\n",  # MATLAB and Julia
        "[0,1,2;\n 3,4,6]",
        "H = np.array([\n    [0, 1, 2],  # first [row]\n    [3, 4, 6],\n])\n",
        "tensor([[0., 1., 2.],\n        [3., 4., 6.]], device='cuda:0')",
        "Matrix([\n[0, 1, 2],\n[3, 4, 6]])",  # SymPy
        "{{0, 1, 2},\n {3, 4, -1}}\n",  # Mathematica
        "2\u00d73 Matrix{Int64}:\n 0  1  2\n 3  4  6\n",  # Julia
    ],
)
def test_what_others_print_and_people_type(read, text):
    assert read(text, "7") == [[0, 1, 2], [3, 4, 6]]


def test_a_printed_field_counts(tmp_path):
    path, aes = tmp_path / "printed", fw.GF(256, irreducible_poly=0x11B)
    path.write_text(repr(aes([[1, 2], [3, 4]])))
    assert fw.load_matrix(path).field == aes
    path.write_text(repr(galois.GF(7, compile="python-calculate")([[1, 0], [0, 1]])))
    assert fw.load_matrix(path).field == fw.GF(7)
    with pytest.raises(ValueError, match="the fields differ"):
        fw.load_matrix(path, 2)


def test_brackets_in_a_title_above_plain_rows(read):
    assert read("code = [7,4,3]\n1 0 1 1\n0 1 1 0\n") == [[1, 0, 1, 1], [0, 1, 1, 0]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        pytest.param(str(np.eye(40, dtype=int)), r"line 1: .* \.\.\. in place", id="shortened"),
        (str(np.array([[1, 2**31 + 1.0]])), "row 1: .* may have been rounded"),
        ("[[1, 0], [0, 1], [1]]", "row 3: the row has length 1, but row 1 has 2"),
        ("[[1, 0], [0, 256]]", "row 2: the entry 256 is not in GF"),
        ("[[1, 0], [], [0, 1]]", "does not start with an entry"),
        ("[[1,, 0]]", "row 1: an entry is empty"),
        ("[a 1]\n[1 0]", "row 1: 'a' is not an entry"),
        ("[(1), (0)]", "does not start with an entry"),
        ("matrix([1, 0, 0, 1], nrows=2)", "nrows may rearrange"),
        ("    0  1\n0   1  0\n.. .. ..\n98  0  1\n", r"line 3: this printout has \.\. in place"),
        ("9\u00d79 Matrix{Int64}:\n 1  …  0\n 0     1\n", "line 2: this printout has …"),
        ("[01 10]\n[10 01]", "leading zero"),
        ("[1 0\n 0 1]", "ambiguous: each line may be a row, or part"),
        *[
            (text, "line 1: these brackets do not hold one matrix")
            for text in [
                "[[1, 0], [0, 1]",
                "[[[1, 0], [0, 1]]]",
                "[[1, 0]]\n[[0, 1]]",
                "Hx = [[1, 0]]\nHz = [[0, 1]]",
                "[1 0; 1 1]'",
                "np.array([[1, 0],\n[1, 1]], dtype=int).reshape(1, 4)",
                "transpose([[1, 0],\n[1, 1]])",
                "matrix(GF(4), [[1, 0], [0, 1]])",
                "[(1, 0), 1]",
                "first [1 0]\n[0 1]",
                "[\n[1 0]  [0 1]\n[0 1], [1 0]\n]",
                "[\n[1 0]\n[0 1],\n\n[0 1]\n[1 0]\n]",
            ]
        ],
    ],
)
def test_faults_are_named(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


def test_the_commands_read_them(cli):
    Path("h").write_text("[[1 1 0]\n [0 1 1]]")
    assert cli.ok("matrix null h --field 2") == b"1 1 1\n"
    assert b"distance <= 3" in cli.ok("distance h --trials 2")
