import numpy as np
import oracles
import pytest

from fieldwarp import aes

KEY = bytes(range(32))


@pytest.mark.parametrize("bits", [128, 256])
@pytest.mark.parametrize("tweaks", ["128hexstr", "dataunitseqno"])
def test_nist_vectors(route, bits, tweaks, request):
    """All of whole bytes. The emulator, which takes 10 ms over each, gets a sample."""
    cases = oracles.nist_cases(f"XTS/tweak-{tweaks}/XTSGenAES{bits}.rsp")
    cases = [case for case in cases if case["DataUnitLen"] % 8 == 0]
    for case in cases[:: 25 if "emulated" in request.node.name else 1]:
        first = int.from_bytes(case["i"], "little") if "i" in case else case["DataUnitSeqNumber"]
        options = {"first_sector": first, "device": route.device}
        assert aes.xts_encrypt(case["Key"], case["PT"], **options) == case["CT"]
        assert aes.xts_decrypt(case["Key"], case["CT"], **options) == case["PT"]


@pytest.mark.usefixtures("each_partition")
@pytest.mark.parametrize("sector", [16, 17, 31, 48, 512, 520, 527, 4096, 8209, 2**24])
def test_sectors_of_any_size_with_a_shorter_last_one(route, sector, rng):
    for index, rest in enumerate([0, 16, min(sector, 1500) - 1]):
        size = 40_000 // sector * sector + (rest if 16 <= rest < sector else 0) or 70_001
        key, plain, first = (
            rng.bytes(32 << index % 2),
            rng.bytes(size),
            [0, 2**64 - 2, 2**127][index],
        )
        options = {"sector_size": sector, "first_sector": first, "device": route.device}
        data = aes.xts_encrypt(key, route.put(plain), **options)
        assert route.bytes(data) == oracles.aes_xts(key, plain, sector, first)
        assert route.bytes(aes.xts_decrypt(key, data, out=data, **options)) == plain


def test_stealing_in_place_at_an_odd_address(route):
    buffer = route.put(bytes(20))
    aes.xts_encrypt(KEY, buffer[1:18], out=buffer[1:18], device=route.device)
    assert route.bytes(buffer).hex() == "00ee226b573dbb201546ba6f7e8c092b88f00000"


def test_equal_halves_only_decrypt(route):
    """This is the first vector of IEEE 1619."""
    data = bytes.fromhex("917cf69ebd68b2ec9b9fe9a3eadda692cd43d2f59598ed858c02c2652fbf922e")
    plain = aes.xts_decrypt(bytes(32), route.put(data), device=route.device)
    assert route.bytes(plain) == bytes(32)
    with pytest.raises(ValueError, match="halves of an XTS key must differ"):
        aes.xts_encrypt(bytes(32), plain, device=route.device)


def test_the_shape_is_kept(route):
    for shape in [(3, 512), (0, 512)]:
        data = route.put(np.zeros(shape, np.uint8))
        assert aes.xts_encrypt(KEY, data, sector_size=512, device=route.device).shape == shape


@pytest.mark.parametrize(
    ("key", "size", "options", "message"),
    [
        (KEY, 15, {}, "16 bytes in each sector, but the last has 15"),
        (KEY, 4097, {}, "the last has 1"),
        (KEY[:16], 16, {}, "32 or 64 bytes, not 16"),
        (KEY, 16, {"sector_size": 15}, "16 to 16777216 bytes, not 15"),
        (KEY, 16, {"sector_size": 2**24 + 1}, "not 16777217"),
        (KEY, 16, {"first_sector": -1}, "must not be negative"),
        (KEY, 4112, {"first_sector": 2**128 - 1}, "below 2"),
    ],
)
@pytest.mark.parametrize("call", [aes.xts_encrypt, aes.xts_decrypt])
def test_bad_arguments(device, call, key, size, options, message):
    with pytest.raises(ValueError, match=message):
        call(key, bytes(size), **options, device=device)
