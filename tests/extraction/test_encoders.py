"""Our networks against transformers. The bounds allow for processors that compute in fewer bits."""

import gc
from concurrent.futures import ThreadPoolExecutor

import msgspec
import numpy as np
import pytest
import skimage.data
from PIL import Image

from morelike import FailedPreconditionError, UnavailableError
from morelike.extraction.base import Runtime
from morelike.extraction.encoders import graphs
from morelike.extraction.encoders.batches import BatchedNetworks
from morelike.extraction.encoders.checkpoint import Checkpoint
from morelike.extraction.encoders.loading import load_network
from morelike.extraction.encoders.preprocessing import preprocessor
from morelike.extraction.encoders.siglip import TextTower
from morelike.extraction.features import siglip, tokens
from morelike.extraction.model_files import fetch_models
from morelike.presets import load_preset
from morelike.presets.encoder import pinned_preset
from morelike.tables import unit
from support.networks import SMALL, save_network, torch, transformers
from support.processes import eventually

PICTURE = Image.fromarray(skimage.data.chelsea())


def published(name):
    files = fetch_models(pinned_preset(name, "").models)
    return Checkpoint.read(next(iter(files.values())).parent)


def reference(name):
    model = transformers.AutoModel.from_pretrained(name, dtype=torch.float32)
    return getattr(model, "vision_model", model).requires_grad_(False)


def agreement(checkpoint, model, pixels=None):
    """The cosine of the pooled vectors, and the mean cosine of the patches."""
    prepared = preprocessor(checkpoint)(PICTURE).pixels
    if pixels is None:
        pixels = torch.tensor(prepared.transpose(2, 0, 1)[None])
    pooled, patches = load_network(checkpoint)(prepared)
    output, patches = model(pixels), patches.reshape(-1, patches.shape[2])
    hidden = output.last_hidden_state[0].numpy()
    if hidden.ndim == 3:
        hidden = hidden.reshape(len(hidden), -1).T
    whole = hidden[0] if checkpoint.model_type == "vit" else output.pooler_output.numpy().ravel()
    return unit(pooled) @ unit(whole), (unit(patches) * unit(hidden[-len(patches) :])).sum(1).mean()


def own_pixels(name):
    from transformers.models.auto.image_processing_auto import AutoImageProcessor

    processor = AutoImageProcessor.from_pretrained(name, backend="pil")
    return processor(PICTURE, return_tensors="pt").pixel_values


@pytest.mark.parametrize(
    ("arithmetic", "bound"), [("float32", 0.9999), ("int16", 0.9999), ("native", 0.998)]
)
def test_the_default_network(monkeypatch, arithmetic, bound):
    if arithmetic != "native":
        monkeypatch.setitem(graphs.SETTINGS, "INFERENCE_PRECISION_HINT", "f32")
        monkeypatch.setattr(graphs, "MULTIPLIES_BYTES", False)
        monkeypatch.setattr(graphs, "MULTIPLIES_INT16", arithmetic == "int16")
    checkpoint = tokens.default_checkpoint(Runtime(fetch_models(load_preset("default").models)))
    resized = np.asarray(PICTURE.resize((280, 210), Image.Resampling.BICUBIC)) / 255
    scaled = (resized - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    pixels = torch.tensor(scaled.transpose(2, 0, 1)[None], dtype=torch.float32)
    assert agreement(checkpoint, reference(tokens.WEIGHTS.repository), pixels)[1] > bound


@pytest.mark.long
def test_a_larger_dinov2():
    name = "facebook/dinov2-base"
    assert min(agreement(published(name), reference(name))) > 0.995


@pytest.mark.long
@pytest.mark.parametrize(
    "name",
    ["google/siglip2-base-patch16-224", "google/vit-base-patch16-224", "microsoft/resnet-50"],
)
def test_a_published_network_on_its_own_preprocessing(name):
    assert min(agreement(published(name), reference(name), own_pixels(name))) > 0.995


@pytest.mark.parametrize(
    ("model_type", "settings"),
    [
        ("dinov2", {"use_swiglu_ffn": True, "patch_size": 8, "dtype": torch.float16}),
        ("dinov2_with_registers", {"image_size": 518, "patch_size": 14}),
        ("siglip_vision_model", {"image_size": 64, "patch_size": 14, "dtype": torch.bfloat16}),
    ],
)
def test_other_members_of_the_families_run_from_their_config(tmp_path, model_type, settings):
    folder = save_network(tmp_path, model_type, **SMALL, **settings)
    assert min(agreement(Checkpoint.read(folder), reference(folder))) > 0.995


def test_pictures_of_changing_shapes_leave_no_operations_behind(tmp_path, monkeypatch):
    monkeypatch.setitem(graphs.SETTINGS, "INFERENCE_PRECISION_HINT", "f32")
    monkeypatch.setattr(graphs, "MULTIPLIES_INT16", True)
    network = load_network(Checkpoint.read(save_network(tmp_path, "dinov2", **SMALL)))
    counts = []
    for _ in range(3):
        for width in 28, 42:
            network(np.zeros((28, width, 3), np.float32))
        counts.append(sum(type(each) is graphs._Int16Operation for each in gc.get_objects()))
    assert counts[0] == counts[2] > 0


def test_a_cropping_processor_says_what_it_has_kept():
    prepare = preprocessor(published("microsoft/resnet-50"))
    side = 0.875 * 200 / 400
    region = prepare(Image.new("RGB", (400, 200))).region
    assert list(region) == pytest.approx([0.5 - side / 2, 0.0625, 0.5 + side / 2, 0.9375], abs=0.01)
    for size in (1, 1), (512, 1), (3, 3):
        assert prepare(Image.new("RGB", size)).pixels.shape == (224, 224, 3)


@pytest.mark.parametrize(
    ("preset", "texts"),
    [
        ("text", ["a cat", "Two RED cars,  at a café!", "a long list of words " * 30]),
        pytest.param(
            "large",
            ["a cat", "eine katze im schnee", "一只猫", "a long list of words " * 30],
            marks=pytest.mark.long,
        ),
    ],
)
def test_siglips_text_tower(preset, texts):
    files = fetch_models(load_preset(preset).models)
    [file] = [file for file in files if file.filename == "tokenizer.json"]
    tower = TextTower(Checkpoint(str(files[file].parent), {}, {}), files[file])
    model = transformers.SiglipTextModel.from_pretrained(file.repository).requires_grad_(False)
    tokenizer = transformers.AutoTokenizer.from_pretrained(file.repository)
    for text in texts:
        ids = tokenizer([text], padding="max_length", max_length=64, truncation=True).input_ids
        assert tower(text) @ unit(model(torch.tensor(ids)).pooler_output[0].numpy()) > 0.999


def test_the_image_tower_of_the_preset_text():
    checkpoint = siglip.text_checkpoint(Runtime(fetch_models(load_preset("text").models)))
    name = siglip.WEIGHTS.repository
    assert agreement(checkpoint, reference(name), own_pixels(name))[0] > 0.999


def test_batches_give_each_caller_its_own_tokens_and_an_idle_network_is_unloaded(tmp_path):
    checkpoint = Checkpoint.read(save_network(tmp_path, "dinov2", **SMALL))
    networks, alone = BatchedNetworks("torch-cpu", idle_seconds=1), load_network(checkpoint)
    random = np.random.default_rng(0)
    inputs = [random.normal(size=(28, 14 * (2 + n % 3), 3)).astype(np.float32) for n in range(24)]
    with ThreadPoolExecutor(24) as pool:
        found = list(pool.map(networks, [msgspec.msgpack.encode(checkpoint)] * 24, inputs))
    for pixels, (pooled, patches) in zip(inputs, found, strict=True):
        assert unit(pooled) @ unit(alone(pixels).pooled) > 0.995
        assert patches.shape == alone(pixels).patches.shape
    eventually(lambda: not networks._networks)

    checkpoint.weights.unlink()
    with pytest.raises(UnavailableError):
        networks(msgspec.msgpack.encode(checkpoint), inputs[0])


def test_a_device_that_is_not_there_is_refused():
    with pytest.raises(FailedPreconditionError, match="cannot use device 'cuda:99'"):
        BatchedNetworks("cuda:99", 1)
