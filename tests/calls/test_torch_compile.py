"""The operators under `torch.compile` and `torch.export`."""

import copy
import pickle
from functools import partial

import numpy as np
import programs
import pytest

import fieldwarp as fw

KEY, COUNTER = b"a key that no graph may ever hol", bytes(range(16))
# PyTorch's compiler warns about its own use of PyTorch.
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")


@pytest.fixture
def torch(package):
    torch = package("torch")
    torch.compiler.reset()
    return torch


@pytest.fixture(params=["cpu", "cuda"])
def put(request, torch, missing):
    if request.param == "cuda" and request.getfixturevalue("gpu") and not torch.cuda.is_available():
        missing("gpu", "this PyTorch has no CUDA")
    return partial(torch.tensor, device=request.param)


class Graphs(list):
    """A backend that keeps each graph, and runs it as it is."""

    def __call__(self, graph, _):
        self.append(graph)
        return graph

    def operators(self):
        targets = (node.target for graph in self for node in graph.graph.nodes)
        return [each for each in targets if getattr(each, "namespace", "") == "fieldwarp"]


@pytest.mark.parametrize("program", programs.ALL)
def test_one_whole_graph_gives_the_plain_bytes_for_every_key(torch, put, program):
    graphs = Graphs()
    compiled = torch.compile(program, backend=graphs, fullgraph=True)
    for seed in 1, 2:
        assert programs.plain(compiled(programs.put(put, seed))) == programs.expected(program, seed)
    assert len(graphs) == 1
    used = {x.name().removeprefix("fieldwarp::"): x.tags for x in graphs.operators()}
    safe = {name for name, tags in used.items() if torch.Tag.cudagraph_unsafe not in tags}
    helpers = {"erasure_encode", "field_matmul", "field_add", "field_to_elements"}
    assert safe == ({*used} if program in programs.CAPTURED else helpers)


def test_opcheck_passes_for_every_operator(torch, put):
    import fieldwarp.torch_operators  # noqa: F401

    calls, keys = {}, fw.ed25519.PrivateKeys.from_seeds(put(programs.inputs(0)["seeds"]))

    class Recorder(torch.fx.Interpreter):
        def call_function(self, target, args, kwargs):
            if getattr(target, "namespace", "") == "fieldwarp":
                calls.setdefault(target.name().removesuffix("_uncaptured"), (target, args))
            return target(*args, **kwargs)

    def everything(x):
        return [program(x) for program in programs.ALL], keys.sign(x["rows"])

    torch.compile(everything, backend=lambda graph, _: Recorder(graph).run, fullgraph=True)(
        programs.put(put, 0)
    )
    assert {*calls} == {f"fieldwarp::{name}" for name in fw._calls.operators.OPERATORS}
    for operator, arguments in calls.values():
        torch.library.opcheck(operator, arguments)


def test_symbolic_lengths_and_offsets_need_no_second_graph(torch):
    F, graphs = fw.GF(2), Graphs()

    def program(key, rows, offset):
        rows = fw.aes.ctr(key, key[:16], rows, offset=offset)
        H = F(rows > 99)
        return {"product": (H.T @ H).to_array(), "digests": fw.blake3.digests(rows)}

    compiled = torch.compile(program, backend=graphs, fullgraph=True, dynamic=True)
    for n in 0, 11, 50:
        given = torch.tensor([*KEY], dtype=torch.uint8), torch.ones(3 + n, 20 + n).byte(), 77 + n
        assert programs.plain(compiled(*given)) == programs.plain(program(*given))
    assert len(graphs) == 1


def test_objects_are_inputs_of_one_graph(torch, put):
    def program(gcm, keys, A, nonces, rows):
        sealed = gcm.encrypt_batch(nonces, rows, b"header")
        opened = gcm.decrypt_batch(nonces, sealed, b"header").messages
        product = (A.field(opened) @ A.T).to_array()
        valid = fw.ed25519.verify_each(keys.public_keys(), keys.sign(rows), rows)
        return {"sealed": sealed, "signed": keys.sign(rows), "product": product, "valid": valid}

    compiled = torch.compile(program, backend=(graphs := Graphs()), fullgraph=True)
    for seed in range(3):
        x = programs.put(put, seed)
        keys, A = fw.ed25519.PrivateKeys.from_seeds(x["seeds"]), fw.GF(256)(x["rows"])
        given = fw.aes.AESGCM(KEY[seed:][:16]), keys, A, x["ivs"], x["rows"]
        assert programs.plain(compiled(*given)) == programs.plain(program(*given))
    assert len(graphs) == 1


def test_no_key_reaches_the_graph_or_the_cache(torch, put, monkeypatch, tmp_path):
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path))
    gcm, keys = fw.aes.AESGCM(KEY), fw.ed25519.PrivateKeys.from_seeds(KEY)

    def program(key, tensor_key, nonces, rows):
        return {
            "bytes": fw.aes.ctr(key, COUNTER, rows, offset=2**70),
            "tensor": fw.aes.ecb_encrypt(tensor_key, rows),
            "gcm": gcm.encrypt_batch(nonces, rows),
            "signed": keys.sign(rows),
        }

    x, compiled = programs.put(put, 0), torch.compile(program, fullgraph=True)
    for key in KEY, KEY[::-1]:
        given = key, put(np.array([*key], np.uint8)), x["ivs"], x["rows"]
        assert programs.plain(compiled(*given)) == programs.plain(program(*given))
    stored = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert b"aes_ctr" in stored
    for spelling in KEY[:8], KEY[:8].hex().encode(), str([*KEY[:8]])[1:-1].encode():
        assert spelling not in stored


def test_what_a_graph_made_serves_outside_it(torch, put):
    def make(x):
        A = fw.GF(251)(x["units"])
        keys = fw.ed25519.PrivateKeys.from_seeds(x["seeds"])
        return A @ A, A.T, fw.aes.AESGCM(x["key"]), keys

    def use(product, view, gcm, keys):
        product[0, 0] = 7
        with pytest.raises(ValueError, match="slice, a transpose"):
            view[0] = 1
        return {
            "matrix": (view + product).row_reduce().to_array(),
            "sealed": gcm.encrypt(COUNTER, x["rows"]),
            "batch": gcm.encrypt_batch(x["ivs"], x["rows"]),
            "signed": keys[2].sign(x["rows"]),
            "public": keys.public_keys(),
        }

    x = programs.put(put, 0)
    plain, made = make(x), torch.compile(make, backend="aot_eager", fullgraph=True)(x)
    x["key"][:], x["seeds"][:], x["units"][:] = 0, 0, 0
    assert pickle.loads(pickle.dumps(made[0])).tolist() == copy.copy(plain[0]).tolist()
    assert programs.plain(use(*made)) == programs.plain(use(*plain))


def test_a_result_has_the_library_of_its_left_operand(torch):
    G, x = fw.GF(7).random((4, 4), seed=1), torch.ones((4, 4), dtype=torch.int32)

    def program(x):
        return (G.T @ G.field(x)).to_array(), (G.field(x) @ G).to_array(), G * G.field(x)

    left, right, matrix = torch.compile(program, backend="eager", fullgraph=True)(x)
    assert [type(each) for each in (left, right)] == [np.ndarray, torch.Tensor]
    assert type(matrix.to_array()) is np.ndarray
    assert [left.tolist(), right.tolist(), matrix.tolist()] == [y.tolist() for y in program(x)]


def test_out_is_filled_and_no_gradient_is_followed(torch, put):
    def program(key, rows, weights):
        fw.aes.ctr(key, COUNTER, rows, out=rows)
        return (weights * fw.blake3.digests(weights)[:, :8]).sum()

    results = []
    for function in program, torch.compile(program, backend="aot_eager", fullgraph=True):
        x = programs.put(put, 0)
        function(x["key"], x["rows"], x["floats"].requires_grad_()).backward()
        results.append(programs.plain({"rows": x["rows"], "gradient": x["floats"].grad}))
    assert results[0] == results[1]


def test_errors_are_those_of_plain_calls(torch, put):
    x, gcm, F = programs.put(put, 0), fw.aes.AESGCM(KEY), fw.GF(7)

    def only_checks(x):
        gcm.decrypt(x["iv"], x["rows"])
        return x["iv"] + 1

    for call, error, message in [
        (only_checks, fw.aes.InvalidTag, "the tag is wrong"),
        (lambda x: gcm.encrypt_batch(x["ivs"] * 0, x["rows"]), ValueError, "nonce 1 repeats"),
        (lambda x: fw.aes.ctr(x["key"][1:], x["iv"], x["rows"]), ValueError, "not 31"),
        (lambda x: fw.aes.ctr(x["floats"], x["iv"], x["rows"]), TypeError, "bytes or uint8"),
        (lambda x: F(x["rows"]).to_array(), ValueError, "is not in GF"),
        (lambda x: (F(x["bits"]) @ F(x["bits"])).to_array(), ValueError, "do not match for @"),
        (lambda x: fw.GF(6)(x["bits"]), ValueError, "GF"),
        (lambda x: F(x["bits"]) + fw.GF(2)(x["bits"]), TypeError, "the fields differ"),
    ]:
        with pytest.raises(error, match=message):
            torch.compile(call, backend="aot_eager")(x)


@pytest.mark.parametrize(
    ("call", "why"),
    [
        (lambda x: fw.GF(256)(x).row_reduce().to_array(), "fieldwarp has no operator"),
        (lambda x: x * len(fw.ed25519.PrivateKeys.from_seeds(x[:2].ravel())), "has no operator"),
        (lambda x: fw.GF(256)(x)[::-1].to_array(), "ints and ascending slices"),
        (lambda x: fw.blake3.digests(fw.Ragged(x[0], [0, 3, 9])), "needs a tensor for messages"),
    ],
)
def test_other_calls_break_the_graph_or_say_why(torch, call, why):
    x = torch.tensor(programs.inputs(0)["keys"])
    with pytest.raises(torch._dynamo.exc.Unsupported, match=why):
        torch.compile(call, backend="eager", fullgraph=True)(x)
    assert torch.compile(call, backend="eager")(x).tolist() == call(x).tolist()


@pytest.mark.parametrize("strict", [False, True])
def test_an_exported_program_takes_its_keys_as_inputs(torch, strict):
    def exported(function):
        module = type("Module", (torch.nn.Module,), {"forward": lambda _, x: function(x)})()
        return torch.export.export(module, (x,), strict=strict).module()

    def program(x):
        rows = fw.aes.ctr(x["key"], x["iv"], x["rows"])
        return {"product": (fw.GF(256)(rows) @ fw.GF(256)(rows).T).to_array()}

    x, gcm = programs.put(torch.tensor, 0), fw.aes.AESGCM(KEY)
    result = exported(program)(programs.put(torch.tensor, 1))
    assert programs.plain(result) == programs.expected(program, 1)
    for call in (
        lambda x: fw.aes.ecb_encrypt(KEY, x["rows"]),
        lambda x: gcm.decrypt_batch(x["ivs"], x["rows"]).valid,
    ):
        with pytest.raises(Exception, match="would hold the key"):
            exported(call)


@pytest.mark.filterwarnings("ignore")
def test_torchscript_gets_no_result_as_a_constant(torch):
    with pytest.raises(TypeError, match=r"need torch\.compile"):
        torch.jit.trace(lambda x: fw.blake3.digests(x), torch.zeros(4))


def test_no_function_of_ours_is_compiled_for_each_key(torch):
    # PyTorch would end that with a warning that shows a key.
    @torch.compiler.disable(recursive=False)
    def encrypt(x):
        return [fw.aes.ecb_encrypt(bytes([n] * 16), x).tolist() for n in range(3)]

    x, graphs = torch.zeros(16, dtype=torch.uint8), Graphs()
    assert torch.compile(lambda x: encrypt(x), backend=graphs)(x) == encrypt(x)
    assert not graphs.operators()
