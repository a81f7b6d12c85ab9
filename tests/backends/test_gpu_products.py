"""Every way in which a GPU may make a product, whichever its estimates would choose."""

import numpy as np
import pytest
from oracles import Reference

import fieldwarp as fw
from fieldwarp import _backends
from fieldwarp._backends.cuda.linalg.product_mode import Mode

EACH_FAMILY = [2, 256, 2**16, 2**31 - 1, 2**64 - 59, 7**3]


@pytest.fixture(params=["emulated_gpu", "gpu"])
def card(request):
    request.getfixturevalue(request.param)
    return _backends.gpu()


def products(reference, a, b):
    count = max(len(a), len(b))
    a, b = (np.broadcast_to(each, (count, *each.shape[1:])) for each in (a, b))
    return np.stack([*map(reference.matmul, a, b)])


def window(F, values):
    """Words on the GPU, whose rows have all alignments, and neighbours that are not zero."""
    words = F(values, device="cuda")._words
    count, rows, width = words.shape
    around = F.ones((count, rows + 1, (width + 3) * F._kind.layout.per_word), device="cuda")._words
    around[:, 1:, 1:-2] = words
    return around[:, 1:, 1:-2]


@pytest.mark.parametrize("order", EACH_FAMILY)
@pytest.mark.parametrize(
    ("counts", "rows", "depth", "columns"),
    [((1, 1), 3, 700, 5), ((3, 3), 9, 37, 24), ((1, 2), 2, 70, 75), ((2, 1), 67, 33, 3)],
    ids=str,
)
def test_every_route(card, monkeypatch, order, counts, rows, depth, columns, rng):
    F, count = fw.GF(order), max(counts)
    reference, product = Reference(F), F._kernels(card)._product
    monkeypatch.setattr(card, "multiprocessors", max(card.multiprocessors, 4))
    a = reference.random(rng, (counts[0], rows, depth))
    b = reference.random(rng, (counts[1], depth, columns))
    c = reference.random(rng, (count, rows, columns))
    expected = F(reference.subtract(c, products(reference, a, b)))._words
    A, B = (card.xp.broadcast_to(x, (count, *x.shape[1:])) for x in (window(F, a), window(F, b)))
    for route in product.routes(sizes := product.sizes(window(F, c), A, B)):
        product.follow(route, sizes, C := window(F, c), A, B, Mode.SUBTRACT)
        np.testing.assert_array_equal(card.download(C), expected, str(route))


@pytest.mark.parametrize("order", [2, 65521, 7**3])
@pytest.mark.parametrize("variant", ["wgmma", "mma", "portable"])
@pytest.mark.parametrize("workspace", [1 << 30, 20_000])
def test_a_stack_holds_its_operands(card, monkeypatch, order, variant, workspace, rng):
    if card.architecture != 90 and variant != "portable":
        pytest.skip("the card has other kernels")
    monkeypatch.setenv("FIELDWARP_CUDA_PRODUCT", variant)
    monkeypatch.setattr(card, "memory_bytes", 8 * workspace)
    F = fw.GF(order)
    reference, per_word = Reference(F), F._kind.layout.per_word
    c = reference.random(rng, (3, 140, 264 if workspace > 1 << 20 else 40))
    C = window(F, c)
    F._kernels(card).subtract_product(C, C[..., 8 // per_word : 24 // per_word], C[:, 5:21])
    expected = reference.subtract(c, products(reference, c[..., 8:24], c[:, 5:21]))
    np.testing.assert_array_equal(card.download(C), F(expected)._words)
