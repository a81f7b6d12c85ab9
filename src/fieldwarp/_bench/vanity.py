"""Address searches, each for a time. libsodium confirms the hits, which must match the odds."""

from collections.abc import Iterator

from fieldwarp._bench import limits
from fieldwarp._bench.ed25519 import SQUARE, products_of_base_multiple
from fieldwarp._bench.rig import Rig
from fieldwarp._bench.row import Aim, Row, Scale
from fieldwarp.vanity import Search

_FROM_SEEDS, _BY_STEPPING = Aim(400, 900), Aim(13e3, 20e3)


def rows(rig: Rig) -> Iterator[Row]:
    from_seed = products_of_base_multiple(256 // rig.device.curve.variable_time_bits)
    for kind, prefix, how, products, aim in [
        (
            "solana",
            rig.choose(gpu="AAAAA", cpu="AAA", quick="AAA"),
            "from seeds",
            from_seed,
            _FROM_SEEDS,
        ),
        (
            "onion",
            rig.choose(gpu="aaaaaa", cpu="aaaa", quick="aaaa"),
            "by stepping",
            3.5,
            _BY_STEPPING,
        ),
        (
            "wireguard",
            rig.choose(gpu="aaaaa", cpu="aaa", quick="aaa"),
            "by stepping",
            2.5 + SQUARE,
            _BY_STEPPING,
        ),
    ]:
        work, seconds = f"address search {how}, {kind}", rig.choose(gpu=1, cpu=1, quick=0.001)
        search = Search(kind, prefix=prefix, count=1 << 30, timeout=seconds, device=rig.device.name)
        rig.require(rig.quick or search.rate > 0, work)  # That brings its rounds to full size.
        search.run()
        mean = float(search.tried * search.chance)
        rig.require(abs(search.hits - mean) < 7 * mean**0.5 + 7, work)
        scale = Scale("M/s", search.tried)
        limit = limits.field25519_products(rig).of(search.tried * products)
        yield Row(work, rig.name, scale, search.seconds, limit, {}, *rig.aims(scale, {}, gpu=aim))
