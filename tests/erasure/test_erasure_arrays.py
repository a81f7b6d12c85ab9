"""Shards of every kind, form and layout, on the host and on a GPU."""

import numpy as np
import pytest

from fieldwarp.erasure import InconsistentShards, ReedSolomon

RS = ReedSolomon(4, 2, matrix="zfec")


@pytest.fixture
def parity_of(package):
    encoder = package("zfec").Encoder(4, 6)

    def encode(data):
        stripes = [encoder.encode([shard.tobytes() for shard in each], (4, 5)) for each in data]
        return np.array([[list(shard) for shard in stripe] for stripe in stripes], np.uint8)

    return encode


@pytest.fixture
def whole(parity_of, rng):
    """Three stripes of all six shards."""
    data = rng.integers(0, 256, (3, 4, 100), np.uint8)
    return np.concatenate([data, parity_of(data)], axis=1)


def test_results_have_the_kind_of_the_shards(library, whole):
    shards = library.make(whole)
    survivors = {i: shards[:, i] for i in (1, 2, 4, 5)}
    for result, expected in [
        (RS.encode(shards[:, :4]), whole[:, 4:]),
        (RS.encode([shards[:, i] for i in range(4)]), whole[:, 4:]),
        (RS.encode(shards[:, :4, :0]), whole[:, 4:, :0]),
        (RS.reconstruct(survivors), whole[:, :4]),
        (RS.rebuild(survivors, [3]), whole[:, 3:4]),
    ]:
        assert library.same_kind(result, shards)
        np.testing.assert_array_equal(library.read(result), expected, strict=True)
    RS.verify(shards)
    whole[1, 0, 0] ^= 1
    with pytest.raises(InconsistentShards, match=r"1 of 3 stripes, first at \[1\]"):
        RS.verify(library.make(whole))


@pytest.mark.parametrize("kind", [bytes, bytearray, memoryview])
def test_buffers_give_bytes_and_fill_buffers(device, kind, whole):
    data, parity = [kind(bytes(shard)) for shard in whole[0, :4]], list(map(bytes, whole[0, 4:]))
    result = RS.encode(data, device=device)
    assert (result, type(result[0])) == (parity, bytes)
    assert RS.encode(data, out=[bytearray(100), bytearray(100)], device=device) == parity
    assert RS.encode(data, out=bytearray(200), device=device) == b"".join(parity)


def test_kinds_mix_and_the_first_shard_decides(library, whole):
    first = library.make(whole[0, 0])
    others = [library.make(shard) for shard in whole[0, 1:4]]
    if library.device == "cpu":
        others = [bytes(whole[0, 1]), whole[0, 2].view(np.int32), others[2]]
    result = RS.encode([first, *others])
    assert library.same_kind(result, first)
    assert np.array_equal(library.read(result), whole[0, 4:])


def test_any_dtype_is_taken_as_its_bytes(library, whole):
    result = RS.encode(library.make(whole[:, :4].view(np.int32)))
    np.testing.assert_array_equal(library.read(result), whole[:, 4:], strict=True)


LAYOUTS = {
    "unaligned": lambda x: x[:, :, 3:-2],
    "every other byte": lambda x: x[:, :, ::2],
    "one byte": lambda x: x[:, :, 5::100],
    "every other stripe": lambda x: x[::2],
}


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_parity_lands_beside_its_data_and_nowhere_else(writable, layout, whole):
    blank = whole.copy()
    layout(blank)[:, 4:] = 0
    buffer = writable.make(blank)
    out = layout(buffer)[:, 4:]
    assert RS.encode(layout(buffer)[:, :4], out=out) is out
    assert np.array_equal(writable.read(buffer), whole)


def test_strides_that_only_numpy_has(device, whole):
    for view in whole[::-1, :, ::-1], whole[::-1], np.asfortranarray(whole):
        out = np.zeros_like(whole)[::-1, 4:]
        assert np.array_equal(RS.encode(view[:, :4], out=out, device=device), view[:, 4:])
    repeated = np.broadcast_to(whole, (2, *whole.shape))
    for view in repeated, repeated[:, 0]:
        assert np.array_equal(RS.encode(view[..., :4, :], device=device), view[..., 4:, :])


def test_lost_shards_are_rebuilt_in_their_place(writable, whole):
    damaged = whole.copy()
    damaged[:, [0, 3]] = 0
    buffer = writable.make(damaged)
    RS.reconstruct({i: buffer[:, i] for i in (1, 2, 4, 5)}, out=buffer[:, :4])
    assert np.array_equal(writable.read(buffer), whole)


@pytest.mark.parametrize("elsewhere", [False, True])
def test_spare_shards_of_any_kind_are_checked(library, elsewhere, request, whole):
    device = None
    if elsewhere:
        request.getfixturevalue("gpu")
        device = "cpu" if library.device == "cuda" else "cuda"

    def decode():
        shards = library.make(whole)
        return RS.reconstruct({i: shards[:, i] for i in range(1, 6)}, device=device)

    assert np.array_equal(library.read(decode()), whole[:, :4])
    whole[2, 1, 99] ^= 1
    with pytest.raises(InconsistentShards, match=r"1 of 3 stripes, first at \[2\]"):
        decode()


def test_a_bad_out_is_left_as_it_was(writable, whole):
    buffer = writable.make(whole)
    data, survivors = buffer[:, :4], {i: buffer[:, i] for i in (1, 2, 4, 5)}
    for out, message in [
        (buffer[:, 3:5], "overlaps a shard that is read"),
        ([buffer[:, 4], buffer[:, 4]], "overlap each other"),
        ([buffer[:, 4]], "out must hold 2 shards, not 1"),
        (buffer[:, 4:, 1:], r"shape \(3, 2, 99\) in bytes, but the result has \(3, 2, 100\)"),
    ]:
        with pytest.raises(ValueError, match=message):
            RS.encode(data, out=out)
    with pytest.raises(ValueError, match="overlaps a shard that is read"):
        RS.reconstruct(survivors, out=buffer[:, 1:5])
    assert np.array_equal(writable.read(buffer), whole)


def test_read_only_out(whole):
    with pytest.raises(ValueError, match=r"out\[1\] is read-only"):
        RS.encode(whole[0, :4], out=[bytearray(100), bytes(100)])


def test_pytorch_learns_that_out_changed(package, whole):
    torch = package("torch")
    out = torch.zeros((2, 25))
    product = (out * torch.ones(25, requires_grad=True)).sum()
    RS.encode(whole[0, :4], out=out)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        product.backward()


def test_shards_visit_the_other_device(library, gpu, whole):
    shards, other = library.make(whole), "cpu" if library.device == "cuda" else "cuda"
    result = RS.reconstruct({i: shards[:, i] for i in (1, 2, 4, 5)}, device=other)
    assert library.same_kind(result, shards)
    assert np.array_equal(library.read(result), whole[:, :4])


def test_mixed_devices_are_refused(on_gpu, whole):
    data = [on_gpu.make(shard) for shard in whole[0, :3]]
    with pytest.raises(ValueError, match="different devices"):
        RS.encode([*data, whole[0, 3]])


def test_shards_on_a_gpu_are_not_copied(on_gpu, gpu, whole, monkeypatch):
    data, seen = on_gpu.make(whole[:, :4].copy()), []
    monkeypatch.setattr(
        type(gpu.shards),
        "make",
        lambda _, targets, sources, __: seen.extend(map(gpu.address, (targets[0], sources[0]))),
    )
    parity = RS.encode(data)
    assert seen == [on_gpu.address(parity), on_gpu.address(data)]
