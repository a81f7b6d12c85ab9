"""A real Dask cluster on loopback: the scheduler in this process, and a process for each worker."""

import base64
import json
import logging
import operator
import signal
import socket
import subprocess
import sys
import warnings
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
import sets
from nacl.signing import SigningKey
from sets import KEY, SEED, SIGNER

from fieldwarp import GF, codes, linalg, parallel
from fieldwarp.cli import main
from fieldwarp.parallel import _workers


class Cluster(ExitStack):
    def __init__(self, distributed, folder):
        super().__init__()
        self.distributed, self.folder, self.workers = distributed, folder, []
        self.log = folder / "workers.log"

    def start(self):
        patch = self.enter_context(pytest.MonkeyPatch.context())
        patch.setattr(self.distributed.utils, "_get_ip", lambda *_, **__: "127.0.0.1")
        patch.setenv("DASK_TEMPORARY_DIRECTORY", str(self.folder))
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Port 8787 is already in use")
            options = {"n_workers": 0, "host": "127.0.0.1", "dashboard_address": None}
            self.address = self.enter_context(
                self.distributed.LocalCluster(**options)
            ).scheduler_address
        self.client = self.enter_context(
            self.distributed.Client(self.address, set_as_default=False)
        )
        self.options = {"executor": self.client, "device": "cpu"}
        self.add_workers([], [])

    def add_workers(self, *arguments):
        """Returns the last, once all that live have joined."""
        command = [sys.executable, Path(__file__).with_name("dask_worker.py"), self.address]
        with self.log.open("ab") as log:
            for each in arguments:
                process = subprocess.Popen(command + each, cwd=self.folder, stdout=log, stderr=log)
                self.workers.append(self.enter_context(process))
                self.callback(process.kill)
        self.client.wait_for_workers(sum(each.poll() is None for each in self.workers), timeout=60)
        return self.workers[-1]

    def until_one_is_killed(self, after):
        """Yields the numbers of jobs to run. The last job loses a worker, after that function."""
        victim = self.add_workers([after])
        for number in range(30):
            yield number
            if victim.poll() is not None:
                break
        assert victim.poll() == -signal.SIGKILL


@pytest.fixture(scope="module")
def cluster(package, tmp_path_factory):
    with Cluster(package("distributed"), tmp_path_factory.mktemp("cluster")) as running:
        running.start()
        yield running


@pytest.fixture
def traffic(cluster, monkeypatch):
    """Every frame that the scheduler sends or receives, on any of its connections."""
    tcp, frames = cluster.distributed.comm.tcp, []
    to_frames, from_frames = tcp.to_frames, tcp.from_frames

    async def sending(*arguments, **options):
        sent = await to_frames(*arguments, **options)
        frames.extend(map(bytes, sent))
        return sent

    async def receiving(received, *arguments, **options):
        frames.extend(map(bytes, received))
        return await from_frames(received, *arguments, **options)

    monkeypatch.setattr(tcp, "to_frames", sending)
    monkeypatch.setattr(tcp, "from_frames", receiving)
    return frames


def command(line, capsys):
    with pytest.raises(SystemExit) as ending:
        main(line.split())
    return ending.value.code, *capsys.readouterr()


def test_the_cluster_listens_on_loopback_alone(cluster, package):
    psutil = package("psutil")
    for process in [psutil.Process(), *(psutil.Process(each.pid) for each in cluster.workers[:2])]:
        listening = [each for each in process.net_connections() if each.status == "LISTEN"]
        assert {each.laddr.ip for each in listening} == {"127.0.0.1"}


def test_a_worker_killed_while_it_seals_leaves_each_file_one_whole_set(cluster, files):
    for job in cluster.until_one_is_killed("fieldwarp.sealed._writing:write_each"):
        folders = [Path(f"{name}-{job}") for name in files]
        ids = parallel.seal(
            files, folders, signing_key="id", key="key", shards="2+1", **cluster.options
        )
        for folder, set_id, data in zip(folders, ids, files.values(), strict=True):
            shards = sorted(folder.iterdir())
            assert [each.name for each in shards] == [f"{set_id[:8]}-00{n}.shard" for n in range(3)]
            assert sets.read_by_the_specification(shards[1:], KEY) == data
    reports = parallel.check(folders, signer="id.pub", **cluster.options)
    assert [(each.set_id, each.state) for each in reports] == [(each, "whole") for each in ids]


def test_a_worker_killed_in_a_distance_search_changes_nothing(cluster, capsys):
    np.save("H.npy", H := np.asarray(GF(2).random((40, 80), seed=1)))
    expected = codes.distance_bound(H, trials=3000, seed=1)
    line = f"distance H.npy --trials 3000 --seed 1 --json --scheduler {cluster.address}"
    for _ in cluster.until_one_is_killed("fieldwarp.parallel._distance:_Done"):
        status, out, _ = command(line, capsys)
        report = json.loads(out)
        assert (status, report["trials"], report["hits"]) == (0, 3000, expected.hits)
        assert report["word"] == expected.word.tolist()


def test_a_worker_killed_with_keys_in_hand_costs_the_search_none(cluster):
    for job in cluster.until_one_is_killed("fieldwarp.vanity._engine:Round"):
        keys = parallel.Search("solana", prefix="A", count=300, **cluster.options).run()
        pairs = {bytes(json.loads(*key.secret_files().values())) for key in keys}
        assert len(pairs) == 300, job
        assert all(bytes(SigningKey(pair[:32]).verify_key) == pair[32:] for pair in pairs)


def test_a_worker_killed_while_it_signs_costs_no_signature(cluster, monkeypatch, rng):
    monkeypatch.setattr(_workers, "_SENT_PART_BYTES", 1000)
    messages = [rng.bytes(n % 50) for n in range(200)]
    expected = [SigningKey(SEED).sign(message).signature for message in messages]
    for _ in cluster.until_one_is_killed("fieldwarp.parallel._signatures:_sign"):
        signatures = parallel.sign("id", messages, **cluster.options)
        assert list(map(bytes, signatures)) == expected
    signatures[123, 0] ^= 1
    verdicts = parallel.verify_each(SIGNER, signatures, messages, **cluster.options)
    assert np.flatnonzero(~verdicts).tolist() == [123]


def test_stacks_go_through_the_client_and_through_its_executor(cluster, F, reference, rng):
    a, b = reference.random(rng, (2, 5, 4, 4))
    expected = list(map(reference.matmul, a, b))
    for executor in cluster.client, cluster.client.get_executor():
        product = parallel.map_stack(operator.matmul, F(a), F(b), executor=executor, device="cpu")
        assert np.array_equal(product, expected)


def test_a_clients_executor_is_as_wide_as_the_cluster(cluster, monkeypatch):
    monkeypatch.setenv("FIELDWARP_THREADS", "1")
    width = _workers.Workers(cluster.client.get_executor(), "cpu").width
    assert width == len(cluster.client.nthreads()) > 1


@pytest.mark.parametrize("name", [None, "all"])
def test_workers_use_their_gpu(gpu, cluster, name):
    options, A = {"executor": cluster.client, "device": name}, GF(256).random((99, 8, 8), seed=1)
    search = parallel.Search("onion", prefix="abc", count=2, **options)
    assert [key.address[:3] for key in search.run()] == ["abc"] * 2
    assert search.device.startswith("cuda")
    assert np.array_equal(parallel.map_stack(linalg.det, A, **options), linalg.det(A))


def test_no_secret_is_in_the_schedulers_traffic_or_in_a_log(cluster, traffic, files, caplog):
    caplog.set_level(logging.DEBUG, "distributed")
    keys = parallel.Search("wireguard", prefix="A", count=3, **cluster.options).run()
    parallel.seal(["file0"], ["set"], signing_key="id", key="key", **cluster.options)
    signature = parallel.sign("id", b"a message in the open", **cluster.options)
    Path("bad").write_bytes(b"\xff" + KEY.hex().encode())
    with pytest.raises(ValueError, match="not a key file"):
        parallel.seal(["file0"], ["other"], signing_key="id", key="bad", **cluster.options)
    # An error that quotes a key, as none of ours does.
    path, stack = Path("key").absolute(), GF(2).zeros((1, 1, 1))
    with pytest.raises(ValueError, match=KEY.hex()):
        parallel.map_stack(lambda _: int(path.read_text()), stack, **cluster.options)

    seen = b"".join(traffic)
    # Arguments and results do show, so that a secret among them would.
    assert all(each in seen for each in (bytes(path), b"in the open", signature))
    seen += caplog.text.encode() + cluster.log.read_bytes()
    found = [base64.b64decode(key.secret_text()) for key in keys]
    for secret in [KEY, SEED, files["file0"][:32], *found]:
        for form in secret, secret.hex().encode(), base64.b64encode(secret), ascii(secret).encode():
            assert form[2:-2] not in seen
    assert Path("id").read_bytes().splitlines()[1] not in seen


def test_the_commands_use_the_cluster(cluster, traffic, files, capsys):
    there = f"--scheduler {cluster.address} --device cpu"
    status, out, _ = command(
        f"seal --each file0 file1 -o sets --signing-key id --key key {there}", capsys
    )
    assert (status, out.split()[1::2]) == (0, ["file0", "file1"])
    assert sets.unseal("sets/file0") == files["file0"]
    min(Path("sets/file1").iterdir()).unlink()
    status, out, _ = command(f"check --each sets --signer id.pub {there}", capsys)
    assert (status, [line.split(": ")[1] for line in out.splitlines()]) == (
        3,
        ["whole", "repairable"],
    )
    status, out, _ = command(f"vanity wireguard --prefix A -o found --json {there}", capsys)
    (key,) = json.loads(out)["keys"]
    assert (status, key["address"][0]) == (0, "A")
    secret, seen = base64.b64decode(Path(key["path"], "privatekey").read_text()), b"".join(traffic)
    assert all(each in seen for each in (b"_attempt", b"_check", b"_Plan"))
    assert not any(each in seen for each in (KEY, KEY.hex().encode(), SEED, secret))


def test_a_client_that_closes_ends_the_search(cluster):
    with cluster.distributed.Client(cluster.address, set_as_default=False) as client:
        search = parallel.Search("onion", prefix="a" * 12, executor=client, device="cpu")
        with pytest.raises(ConnectionError):
            search.run(progress=lambda _: client.close())


def test_a_scheduler_that_is_lost_while_it_counts_workers_is_a_connection_error(
    cluster, monkeypatch
):
    def lost():
        raise cluster.distributed.comm.CommClosedError

    monkeypatch.setattr(cluster.client, "nthreads", lost)
    with pytest.raises(ConnectionError, match="lost its scheduler"):
        parallel.sign("id", b"m", **cluster.options)


def test_an_address_without_a_scheduler_is_named(cluster, package, capsys):
    line = "vanity onion --prefix a -o found --scheduler"
    quickly = package("dask").config.set({"distributed.comm.timeouts.connect": "0.1s"})
    with socket.socket() as deaf, quickly:
        deaf.bind(("127.0.0.1", 0))
        status, _, err = command(f"{line} 127.0.0.1:{deaf.getsockname()[1]}", capsys)
    assert (status, err.count("\n")) == (1, 1)
    assert "no Dask scheduler answers at 127.0.0.1" in err
    assert "is no scheduler's address" in command(f"{line} tcp://127.0.0.1:port", capsys)[2]
    assert not Path("found").exists()
