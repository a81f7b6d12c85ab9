"""`from_pretrained`, against what transformers makes of the plain folder."""

import json
import os
import re
import sys
import tempfile
from pathlib import Path

import pytest
import sets
import shell
from sets import KEY, SIGNER, SIGNING

from fieldwarp import sealed
from fieldwarp._backends import CPU
from fieldwarp._bench.rig import Rig
from fieldwarp._bench.sealed import pretrained

DOCS = Path(__file__).parents[2] / "docs/sealed.md"
WORDS = ["<end>", "<unknown>", "a", "b", "c"]
CODE = """
import os, transformers
os.environ["RAN"] = "yes"
class Own(transformers.GPT2LMHeadModel): pass
"""


@pytest.fixture(scope="module")
def torch(package):
    return package("torch")


@pytest.fixture(scope="module")
def hf(torch, package):
    return package("transformers")


@pytest.fixture(autouse=True)
def _own_temporary_folder(monkeypatch, tmp_path):
    (tmp_path / "tmp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "tmp"))


@pytest.fixture
def tiny(hf, torch):
    """A random model, whose head is tied to its embedding."""
    torch.manual_seed(0)
    sizes = {"n_layer": 2, "n_head": 2, "n_embd": 32, "n_positions": 16, "vocab_size": 50}
    return hf.GPT2LMHeadModel(hf.GPT2Config(bos_token_id=0, eos_token_id=0, **sizes))


def seal():
    sealed.seal("model", "set", signing_key=SIGNING, key=KEY, overwrite=True)


def load(cls, **options):
    return sealed.from_pretrained(cls, "set", signer=SIGNER, key=KEY, **options)


def edit_config(**changes):
    settings = json.loads(Path("model/config.json").read_text()) | changes
    Path("model/config.json").write_text(json.dumps(settings))


def assert_same(cls, **options):
    """Return the sealed model, once it has proved equal to the plain one."""
    torch = sys.modules["torch"]
    seal()
    ours, theirs = load(cls, **options), cls.from_pretrained("model", **options)
    assert (type(ours).__name__, ours.training) == (type(theirs).__name__, False)
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict(), rtol=0, atol=0)
    assert ours.config.to_dict() == theirs.config.to_dict() | {"_name_or_path": ""}
    words = torch.tensor([[2, 3, 4]], device=ours.device)
    assert torch.equal(ours(words)[0], theirs(words)[0])
    if ours.can_generate():
        assert ours.generation_config == theirs.generation_config
    return ours


def test_sharded_tied_weights_in_bfloat16(hf, torch, tiny):
    tiny.generation_config.update(max_new_tokens=3, repetition_penalty=1.5)
    tiny.to(torch.bfloat16).save_pretrained("model", max_shard_size=20_000)
    assert len([*Path("model").glob("*.safetensors")]) > 2
    for cls in hf.AutoModelForCausalLM, hf.GPT2LMHeadModel:
        model = assert_same(cls)
        assert model.lm_head.weight is model.transformer.wte.weight
        assert (model.dtype, model.generation_config.max_new_tokens) == (torch.bfloat16, 3)
        assert assert_same(cls, dtype=torch.float32, n_layer=1).config.n_layer == 1
        assert_same(cls, eos_token_id=7, attn_implementation="eager")
    assert_same(hf.AutoModel)
    assert load(hf.AutoModel, output_loading_info=True)[1]["missing_keys"] == set()


def test_an_older_folder_with_a_variant_in_a_subfolder(hf, torch, tiny):
    tiny.half().save_pretrained("model", variant="half")
    Path("model/generation_config.json").unlink()
    edit_config(dtype=None, max_length=9)
    model = assert_same(hf.AutoModelForCausalLM, variant="half")
    assert (model.dtype, model.generation_config.max_length) == (torch.half, 9)
    with pytest.raises(FileNotFoundError, match=r"has no model\.safetensors or"):
        load(hf.AutoModel)
    tiny.float().save_pretrained("model/inner")
    assert assert_same(hf.AutoModelForCausalLM, subfolder="inner").dtype == torch.float


def test_a_model_is_decrypted_on_its_gpu(hf, tiny, gpu, package):
    package("accelerate")
    tiny.save_pretrained("model")
    assert assert_same(hf.AutoModelForCausalLM, device_map="cuda").device.type == "cuda"


def test_tokenizers_and_processors(hf, package):
    tokenizers = package("tokenizers")
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel({x: i for i, x in enumerate(WORDS)}))
    words.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    tokenizer = hf.PreTrainedTokenizerFast(tokenizer_object=words, eos_token="<end>")
    tokenizer.chat_template = {"default": "a", "other": "b {{ eos_token }}"}
    features = hf.WhisperFeatureExtractor(feature_size=8)
    tokenizer.save_pretrained("model"), features.save_pretrained("model")
    seal()
    for cls in hf.AutoTokenizer, hf.PreTrainedTokenizerFast:
        loaded = load(cls, padding_side="left")
        assert (loaded("c a").input_ids, loaded.eos_token_id) == ([4, 2], 0)
        assert (loaded.chat_template, loaded.padding_side) == (tokenizer.chat_template, "left")
    hf.WhisperProcessor(features, hf.WhisperTokenizer()).save_pretrained("model")
    seal()
    for cls in hf.AutoProcessor, hf.WhisperProcessor:
        loaded = load(cls)
        assert loaded.feature_extractor.to_dict() == features.to_dict()
        assert loaded.tokenizer.name_or_path == ""


def test_no_result_names_the_folder_that_is_gone(hf, tiny):
    tiny.save_pretrained("model"), hf.GPT2Tokenizer().save_pretrained("model")
    seal()
    config, _ = load(hf.AutoConfig, return_unused_kwargs=True)
    model = load(hf.AutoModel)
    for each in config, load(hf.AutoTokenizer), model, model.config:
        assert each.name_or_path == ""


def test_only_small_files_touch_the_disk_and_only_in_private(hf, tiny, monkeypatch):
    tiny.save_pretrained("model")
    sets.make_folder(dict.fromkeys(["model.onnx", "x.bin", "x.new", "code.py"], b"weights"))
    seal()
    seen, original = {}, hf.GPT2LMHeadModel.post_init

    def post_init(model):
        seen.update((path.name, path.parent.stat().st_mode & 0o77) for path in sets.contents("tmp"))
        original(model)

    monkeypatch.setattr(hf.GPT2LMHeadModel, "post_init", post_init)
    load(hf.AutoModelForCausalLM)
    assert (seen, sets.names("tmp")) == ({"config.json": 0, "generation_config.json": 0}, [])
    with pytest.raises(ValueError, match="never touch the disk"):
        load(hf.AutoModel, offload_folder="offload")
    sets.flip(Path("set"), 80_000)
    with pytest.raises(sealed.Lost):
        load(hf.AutoModelForCausalLM)
    assert sets.names("tmp") == []


def test_code_runs_only_if_the_caller_asks(hf, tiny, monkeypatch, tmp_path):
    monkeypatch.setenv("RAN", "no")
    for module in hf.dynamic_module_utils, hf.utils:
        monkeypatch.setattr(module, "HF_MODULES_CACHE", str(tmp_path / "modules"))
    monkeypatch.setattr(sys, "path", [*sys.path])
    tiny.save_pretrained("model"), Path("model/own.py").write_text(CODE)
    edit_config(auto_map={"AutoModelForCausalLM": "own.Own"})
    seal()
    assert (type(load(hf.AutoModelForCausalLM)), os.environ["RAN"]) == (type(tiny), "no")
    assert type(assert_same(hf.AutoModelForCausalLM, trust_remote_code=True)).__name__ == "Own"


def test_a_pickle_is_loaded_only_if_the_caller_asks(hf, torch, tiny):
    tiny.config.save_pretrained("model")
    torch.save(tiny.state_dict(), "model/pytorch_model.bin")
    seal()
    with pytest.raises(FileNotFoundError, match="only with use_safetensors=False"):
        load(hf.AutoModelForCausalLM)
    assert_same(hf.AutoModelForCausalLM, use_safetensors=False)


def test_the_benchmarks_row(hf):
    (row,) = pretrained.rows(Rig(CPU, quick=True, threads=1), Path())
    assert row.report()["figure"] > 0


def test_mistakes_are_named(hf, monkeypatch):
    sets.seal(b"one file", "set")
    with pytest.raises(ValueError, match="seal the model's whole folder"):
        load(hf.AutoConfig)
    with pytest.raises(TypeError, match="give a class"):
        load("gpt2")
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(ImportError, match=r"pip install '\.\[transformers\]'"):
        load(hf.AutoConfig)


def test_the_way_of_distilgpt2_in_the_docs(hf, package, monkeypatch, tmp_path):
    monkeypatch.undo()  # The command writes blocks of their real size.
    monkeypatch.chdir(tmp_path)
    name, patterns = "distilbert/distilgpt2", ["config.json", "g*.json", "t*.json", "*.safetensors"]
    try:
        folder = package("huggingface_hub").snapshot_download(name, allow_patterns=patterns)
    except Exception as error:
        pytest.skip(f"{name} cannot be fetched: {type(error).__name__}")
    Path("distilgpt2").symlink_to(folder)
    commands, program = re.findall(r"(?s)```\w+ manual\n(.*?)```", DOCS.read_text())[:2]
    shell.run("\n".join(x for x in commands.splitlines() if x.startswith("fieldwarp")), tmp_path)
    exec(program, names := {})
    tokenizer, plain = names["tokenizer"], hf.AutoModelForCausalLM.from_pretrained(folder)
    assert (tokenizer.eos_token, tokenizer.eos_token_id) == ("<|endoftext|>", 50256)
    assert plain.generate(**names["prompt"], max_new_tokens=12).tolist() == names["words"].tolist()
