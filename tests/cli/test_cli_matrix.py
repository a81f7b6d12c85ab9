import io
from pathlib import Path

import galois
import numpy as np
import pytest

import fieldwarp as fw

ORACLE = galois.GF(2**8, compile="python-calculate")


def random_entries(*shape, seed=0):
    return np.random.default_rng(seed).integers(0, 256, shape, np.uint8)


def printed(cli, line, **options):
    return np.loadtxt(io.BytesIO(cli.ok(f"matrix {line} --field 256", **options)), int, ndmin=2)


def test_rank_and_rref_agree_with_galois(cli, device):
    a = ORACLE(random_entries(7, 4)) @ ORACLE(random_entries(4, 11, seed=1))
    np.save("a.npy", a)
    assert cli.ok(f"matrix rank a.npy --field 2^8 --device {device}") == b"4\n"
    assert printed(cli, f"rref a.npy --device {device}").tolist() == a.row_reduce().tolist()


def test_inv_mul_and_solve_agree_with_galois(cli, device):
    a, b = ORACLE(random_entries(6, 6)), ORACLE(random_entries(6, 3, seed=1))
    np.save("a.npy", a)
    np.savetxt("b.txt", np.asarray(b))
    inverse = np.linalg.inv(a)
    assert printed(cli, f"inv a.npy --device {device}").tolist() == inverse.tolist()
    assert printed(cli, f"mul a.npy b.txt --device {device}").tolist() == (a @ b).tolist()
    assert printed(cli, f"solve a.npy b.txt --device {device}").tolist() == (inverse @ b).tolist()


def test_the_first_operand_picks_the_device_for_both(cli, device, monkeypatch):
    move = fw.Matrix.to

    def by_size(matrix, name):
        return move(matrix, name if name != "auto" else device if len(matrix) == 1 else "cpu")

    monkeypatch.setattr(fw.Matrix, "to", by_size)
    Path("a").write_text("1 2")
    assert cli.ok("matrix mul a - --field 256", stdin=b"3\n4") == b"11\n"


@pytest.mark.parametrize("poly", ["0x11b", "283", "x^8 + x^4 + x^3 + x + 1"])
def test_the_product_in_fips_197(cli, poly):
    Path("a").write_text("0x57")
    Path("b").write_text("0x83")
    assert cli.ok("matrix mul a b --field 256 --poly", poly) == b"%d\n" % 0xC1


@pytest.mark.parametrize(
    ("name", "text"),
    [("r.txt", "1 0 7\n0 1 9\n"), ("r.csv", "1,0,7\n0,1,9\n"), ("r.tsv", "1\t0\t7\n0\t1\t9\n")],
)
def test_text_output_follows_the_ending(cli, name, text):
    assert cli.ok(f"matrix rref - --field 256 -o {name}", stdin=b"0 1 9\n1 0 7") == b""
    assert Path(name).read_text() == text


def test_npy_output_keeps_a_vector_a_vector(cli):
    np.save("b.npy", [5, 6])
    cli.ok("matrix solve - b.npy --field 256 -o x.npy", stdin=b"0 1 0\n1 0 0")
    solution = np.load("x.npy")
    assert (solution.dtype, solution.tolist()) == (np.uint8, [6, 5, 0])
    assert cli.ok("matrix solve - b.npy --field 256", stdin=b"0 1 0\n1 0 0") == b"6\n5\n0\n"


def test_long_text_output_is_whole(cli):
    b = random_entries(300, 500)
    np.save("a.npy", np.identity(300))
    np.save("b.npy", b)
    assert np.array_equal(printed(cli, "mul a.npy b.npy"), b)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("inv singular --field 256", "singular: its rank is 1, not 2"),
        ("inv wide --field 256", "square"),
        ("solve singular column --field 256", "inconsistent"),
        ("solve singular wide --field 256", "(2, 2) and (1, 3)"),
        ("mul wide singular --field 256", "3 columns against 2 rows"),
        ("mul - - --field 256", "only one input"),
        ("mul wide absent --field 256", "absent: No such file"),
        ("rank . --field 256", ".: Is a directory"),
        ("rank wide --field 256 --poly 0x101", "reducible"),
        ("rank wide --field 256 --poly many", "not a polynomial"),
        ("rank wide --field 2^9", "GF(512) is not supported"),
        ("rank wide --field GF256", "256 or 2^8"),
        ("rank wide --field 256 --device gpu", "unknown device"),
    ],
)
def test_mistakes_are_named(cli, arguments, cause):
    files = {"singular": "1 2\n2 4", "wide": "1 2 3", "column": "1\n1"}
    for name, text in files.items():
        Path(name).write_text(text)
    assert cause in cli.refused(f"matrix {arguments} -o out.npy")
    assert {path.name for path in Path().iterdir()} == set(files)


def test_an_ending_that_promises_another_format_is_refused(cli):
    assert "cannot write .mtx" in cli.refused("matrix rref - --field 256 -o r.mtx", stdin=b"1")


def test_an_empty_matrix_has_rank_0_but_not_on_an_absent_device(cli):
    np.save("a.npy", np.zeros((0, 3), np.uint8))
    assert cli.ok("matrix rank a.npy --field 256") == b"0\n"
    assert "cuda" in cli.refused("matrix rank a.npy --field 256 --device cuda:99").lower()
