"""Indexing, transposing and joining, which GF(2) does on packed bits, against NumPy's."""

from types import SimpleNamespace

import numpy as np
import pytest

import fieldwarp as fw
from fieldwarp._fields import layouts

GF2 = fw.GF(2)
SHAPE = (3, 10, 29)
MASK = np.random.default_rng(2).random(SHAPE) < 0.5


@pytest.fixture(params=[2, 7], ids="GF({})".format)
def F(request):
    return fw.GF(request.param)


def check(matrix, expected):
    np.testing.assert_array_equal(np.asarray(matrix), expected, strict=True)
    if matrix.field == GF2 and matrix.ndim:
        assert matrix.to_packed().tolist() == np.packbits(expected, axis=-1).tolist()


@pytest.mark.parametrize(
    "index",
    [
        *np.s_[1, -1, None, ..., (), [2, 0], (1, 2), (1, 2, 9), (1, 2, -1), MASK, MASK[..., 0]],
        *np.s_[(..., 9), (..., None), (..., [28, 3, 3]), (..., MASK[0, 0]), (1, ..., 2, 3)],
        *((..., part) for part in np.s_[8:, 8:16, 8:19, 3:, 5:7, ::-1, 20:2:-3, 1::9, 9:3, 40:]),
        np.s_[::-1, 2:0, 3:],
        np.s_[1, :, [4, 20]],
        np.s_[[0, 1], [2, 3], 5:22],
        np.s_[[[0], [1]], 1:4, [8, 9, 27]],
        np.s_[:, None, 3],
        np.s_[2, 3, 1:12],
        *np.s_[(..., slice(9), slice(3, 12)), (None, slice(None)), (0, None, ..., None, None)],
        *np.s_[(..., np.arange(-29, 29, 3)), (1, ..., np.arange(9)), (..., []), (..., MASK[0])],
        *np.s_[(np.uint8(2), np.array(3)), (0, 1, 2, ...), (..., slice(19, 7, -1))],
    ],
    ids=lambda index: str(index)[:40],
)
def test_indexing(device, F, reference, index, rng):
    array = reference.random(rng, SHAPE)
    check(F(array, device=device)[index], array[index])


@pytest.mark.parametrize(
    ("index", "message"),
    [
        *[((0, i), r"outside axis 1 of the shape \(2, 11\)") for i in (11, -12, [0, 11], [[-12]])],
        *[(i, "2 is outside axis 0") for i in (2, [2], (None, [0, 2], ...))],
        ((0, 0, 0), "too many"),
        ((..., ...), "one ellipsis"),
        ([True] * 3, r"mask of shape \(3,\)"),
        *[(i, "integers, slices and masks") for i in (0.5, [0.0], "0", True)],
    ],
    ids=str,
)
def test_bad_indices(device, F, index, message):
    with pytest.raises(IndexError, match=message):
        F.zeros((2, 11), device=device)[index]


@pytest.mark.parametrize(
    "shape", [(0, 3), (3, 0), (1, 1), (8, 16), (9, 70), (2, 3, 17, 5)], ids=str
)
def test_transpose(device, F, reference, shape, rng):
    array = reference.random(rng, shape)
    A = F(array, device=device)
    check(A.T, array.swapaxes(-1, -2))
    check(A[::-1].T.T, array[::-1])


def test_joining(device, F, reference, rng):
    arrays = [reference.random(rng, (4, width)) for width in (3, 0, 8, 13, 1, 7, 16)]
    parts = [F(array, device=device) for array in arrays]
    for join in (
        np.hstack,
        lambda xs: np.hstack([x[0] for x in xs]),
        lambda xs: np.vstack([x.T for x in xs]),
        lambda xs: np.vstack([xs[3], xs[3][0]]),
        lambda xs: np.concatenate(xs, axis=-1),
        lambda xs: np.stack([xs[3], xs[3][::-1]]),
        lambda xs: np.stack([xs[3], xs[3][::-1]], axis=-1),
    ):
        check(join(parts), join(arrays))
    with pytest.raises(ValueError, match=r"\(4, 3\) and \(4, 0\) do not match outside axis 0"):
        np.concatenate(parts)
    with pytest.raises(TypeError, match="fields differ"):
        np.concatenate([parts[0], fw.GF(3).zeros((4, 3), device=device)])


@pytest.mark.parametrize("bitorder", ["big", "little"])
def test_packed_bits_in_and_out(device, bitorder, rng):
    packed = rng.integers(0, 256, (5, 3), np.uint8)
    bits = np.unpackbits(packed, axis=1, count=21, bitorder=bitorder)
    for form in (packed, packed.tobytes()):
        A = GF2.from_packed(form, 21, bitorder=bitorder, device=device)
        check(A, bits)
    assert A.to_packed(bitorder=bitorder).tolist() == np.packbits(bits, 1, bitorder).tolist()
    check(GF2(A.to_array()), bits)


def test_what_cannot_be_packed():
    with pytest.raises(ValueError, match=r"25 columns take 4 bytes a row, .* \(2, 3\)"):
        GF2.from_packed(np.zeros((2, 3), np.uint8), 25)
    with pytest.raises(TypeError, match="uint8, not uint64"):
        GF2.from_packed(np.zeros((2, 1), np.uint64), 64)
    with pytest.raises(TypeError, match=r"only GF\(2\)"):
        fw.GF(4).identity(2).to_packed()
    with pytest.raises(ValueError, match="'big' or 'little'"):
        GF2.identity(2).to_packed(bitorder="msb")


@pytest.mark.parametrize("shape", [(21,), (45,), (5, 21), (2, 3, 16), (0, 3), (3, 0)], ids=str)
def test_a_library_that_packs_only_flat_arrays(shape, rng, monkeypatch):
    """CuPy is such a library, and its bits go in several parts."""
    monkeypatch.setattr(layouts, "_MOST_WORDS_AT_ONCE", 4)
    monkeypatch.setattr(layouts, "_MOST_WORDS_WITHOUT_TABLE", 4)
    bits, other = rng.integers(0, 2, shape, np.uint8), SimpleNamespace(**vars(np))
    words = layouts.BITS.pack(other, bits)
    np.testing.assert_array_equal(words, np.packbits(bits, -1, "little"), strict=True)
    np.testing.assert_array_equal(layouts.BITS.unpack(other, words, shape), bits, strict=True)
