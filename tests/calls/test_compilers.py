"""Every call within a compiled function, and those that no trace or CUDA graph may record."""

import inspect
import io
import subprocess
import sys
import warnings

import numpy as np
import operations
import pytest
import sets

import fieldwarp as fw

KEY = bytes(range(32))
# These only add or hand on what they are given.
TRIVIAL = {
    *("encrypted_size", "decrypted_size", "expected_seconds", "secret_files", "secret_text"),
    *("encrypt_into", "decrypt_into", "random_bytes", "reconstruct"),
    *("column_space", "left_null_space"),
    *("keys", "offset_keys", "metadata", "get_slice"),
}


def public_functions():
    for part in (getattr(fw, name) for name in fw.__all__):
        names = getattr(part, "__all__", ["digests"]) if inspect.ismodule(part) else ()
        for member in [getattr(part, name) for name in names] or [part]:
            methods = inspect.getmembers(member, inspect.isroutine)
            own = (getattr(x, "__func__", x) for name, x in methods if not name.startswith("_"))
            yield from own if inspect.isclass(member) else [member]


def test_every_public_function_keeps_the_compiler_out():
    ours = [x for x in public_functions() if inspect.isfunction(x) and "fieldwarp" in x.__module__]
    assert len(ours) > 70
    assert {x.__name__ for x in ours if not hasattr(x, "__wrapped__")} == TRIVIAL


@pytest.mark.parametrize("where", ["cpu", "cuda"])
def test_torch_compile_gives_the_results_of_plain_calls(request, package, where):
    torch = package("torch")
    if where == "cuda":
        request.getfixturevalue("gpu")
    calls = operations.every(lambda array: torch.tensor(array, device=where), None, 2)
    stream, data = fw.aes.Keystream(KEY), torch.ones(64, dtype=torch.uint8, device=where)

    def model(x, key):
        F = fw.GF(256)
        A = F(fw.aes.ctr(key, key[:16], x + 1).reshape(8, 8))
        return (A @ A.T)[1].to_array() ^ stream.fill(x[:8].clone())

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        compiled = {name: torch.compile(call, backend="eager") for name, call in calls.items()}
        assert operations.results(compiled) == operations.expected(2)
        results = [torch.compile(model, backend="eager")(data, key) for key in (KEY, KEY[::-1])]
    stream.seek(0)
    assert [x.tolist() for x in results] == [model(data, x).tolist() for x in (KEY, KEY[::-1])]


def drawing_calls(data):
    stream, gcm = fw.aes.Keystream(KEY), fw.aes.AESGCM(KEY)
    return [
        lambda: stream.fill(data),
        lambda: stream.integers(4),
        lambda: gcm.encrypt(KEY[:12], data),
        lambda: gcm.encrypt_batch(data[:, :12], data),
        lambda: gcm.generate_key(128),
        lambda: fw.cobblestone.encrypt(KEY, data),
        lambda: fw.ed25519.PrivateKeys.generate(1),
        lambda: fw.GF(7).random(3),
        lambda: fw.codes.distance_bound([[1, 1]]),
        lambda: fw.sealed.seal(io.BytesIO(), "set", signing_key=sets.SIGNING, encrypt=False),
        lambda: fw.vanity.Search("onion", prefix="a", device="cpu").run(),
    ]


def assert_refused(calls):
    for call in calls:
        with pytest.raises(RuntimeError, match="every replay would have the same"):
            call()


def test_nothing_is_drawn_while_jax_traces(package, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    jax = package("jax")
    calls = drawing_calls(jax.numpy.zeros((2, 32), np.uint8))
    jax.jit(lambda: assert_refused(calls))()
    assert jax.grad(lambda x: x * calls[1]().size)(1.0) == 4


def test_nothing_is_drawn_while_pytorch_traces(package):
    torch, stream = package("torch"), fw.aes.Keystream(KEY)

    class Noisy(torch.nn.Module):
        def forward(self, x):
            return x + torch.from_numpy(stream.random_bytes(4))

    model, inputs = Noisy(), (torch.zeros(4),)
    assert_refused(
        [lambda: torch.export.export(model, inputs), lambda: torch.fx.symbolic_trace(model)]
    )


def test_nothing_is_drawn_while_pytorch_captures_a_graph(gpu, package, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    torch = package("torch")
    data, graph = torch.zeros((2, 32), dtype=torch.uint8, device="cuda"), torch.cuda.CUDAGraph()
    calls = drawing_calls(data)
    with torch.cuda.graph(graph):
        assert_refused(calls)
        data += 1
    graph.replay()
    assert data.unique().tolist() == [1]


def test_nothing_is_drawn_while_cupy_captures_a_graph(gpu, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    calls = drawing_calls(gpu.xp.zeros((2, 32), np.uint8))
    with gpu.new_stream() as stream:
        stream.begin_capture()
        try:
            assert_refused(calls)
        finally:
            stream.end_capture()


def test_neither_library_is_imported():
    program = (
        "import sys, fieldwarp as fw; [getattr(fw, name) for name in fw.__all__];"
        " fw.aes.AESGCM(bytearray(16)); fw.GF(7)([1]).T;"
        " assert not {'torch', 'jax'} & {*sys.modules}"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
