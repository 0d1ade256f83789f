"""Collections on a network of the caller's choice, and on two."""

import shutil

import pytest
import skimage.data
from PIL import Image

import morelike
from support.networks import SMALL, save_network, torch
from support.pictures import encode, picture
from support.processes import Service, cli, eventually


@pytest.fixture(scope="module")
def allowed(tmp_path_factory):
    return tmp_path_factory.mktemp("networks")


@pytest.fixture(scope="module")
def batching(tmp_path_factory, allowed):
    """Its worker takes the path that a GPU takes."""
    flags = "--allow-encoder", allowed, "--device", "torch-cpu"
    with Service(tmp_path_factory.mktemp("batching"), *flags) as service:
        yield service


@pytest.fixture(scope="module")
def connected(batching):
    with morelike.Client(batching.address) as client:
        yield client


def test_a_local_network_serves_and_is_pinned(batching, connected, allowed):
    folder = save_network(allowed / "own", "dinov2", **SMALL)
    photos = connected.create_collection("own", encoder=folder)
    assert connected.create_collection("own", encoder=folder, exist_ok=True).name == "own"
    assert not photos.add_many((str(n), picture(n)) for n in range(6)).failed
    info = photos.info()
    assert (info.preset, info.encoder.rpartition("@")[0]) == ("encoder", str(folder))
    # The server describes the upload on OpenVINO, and the worker has used torch.
    [best, *_] = photos.search(picture(3), rank="cosine")
    assert (best.id, best.similarity) == ("3", pytest.approx(1, abs=0.005))
    assert info.encoder in cli("status", "--address", batching.address)

    save_network(folder, "dinov2", **SMALL | {"num_hidden_layers": 1})
    assert connected.create_collection("newer", encoder=folder).info().encoder != info.encoder
    with pytest.raises(morelike.FailedPreconditionError, match="learned under preset"):
        connected.collection("newer").import_concept(
            "c", photos.query(image_id="0").save("c").export()
        )


def test_a_caller_cannot_reach_beyond_what_the_operator_allows(connected, allowed, tmp_path):
    outside = save_network(tmp_path / "outside", "dinov2", **SMALL)
    (allowed / "link").symlink_to(outside)
    for path in (outside, "/no/such/folder", allowed / "link", f"{allowed}/../..{outside}"):
        with pytest.raises(morelike.PermissionDeniedError, match="--allow-encoder"):
            connected.create_collection("refused", encoder=path)
    for options in (
        {"preset": f"encoder:{outside}@0"},
        {"preset": "encoder"},
        {"preset": "text", "encoder": "facebook/dinov2-small"},
        {"encoder": "../up"},
        {"encoder": "a/b/c"},
    ):
        with pytest.raises(morelike.InvalidArgumentError):
            connected.create_collection("refused", **options)


def test_with_keys_a_hub_name_needs_a_pattern(tmp_path):
    made = cli("keys", "create", "ops", "--access", "admin", "--data", tmp_path / "data", "--json")
    with (
        Service(tmp_path, "--no-worker", "--allow-encoder", "facebook/*") as service,
        morelike.Client(service.address, key=made["secret"]) as client,
    ):
        with pytest.raises(morelike.PermissionDeniedError):
            client.create_collection("a", encoder="microsoft/resnet-50")
        info = client.create_collection("a", encoder="facebook/dinov2-small").info()
    assert info.encoder == "facebook/dinov2-small@ed25f3a31f01632728cabb09d1542f84ab7b0056"


def test_pickles_and_a_models_own_code_are_never_loaded(connected, allowed, tmp_path):
    pickled = save_network(allowed / "pickled", "vit", image_size=64, **SMALL)
    (pickled / "model.safetensors").unlink()
    torch.save({}, pickled / "pytorch_model.bin")
    with pytest.raises(morelike.InvalidArgumentError, match=r"model\.safetensors"):
        connected.create_collection("refused", encoder=pickled)

    custom = save_network(allowed / "custom", "vit", image_size=64, **SMALL)
    (custom / "code.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    classes = '{"AutoConfig": "code.Config", "AutoModel": "code.Model"}'
    (custom / "config.json").write_text(f'{{"model_type": "own", "auto_map": {classes}}}')
    with pytest.raises(morelike.InvalidArgumentError, match="could not be loaded"):
        connected.create_collection("refused", encoder=custom)
    assert not (tmp_path / "ran").exists()
    assert "refused" not in [info.name for info in connected.collections()]
    shutil.rmtree(custom)


@pytest.mark.long
def test_reextracting_to_large_keeps_sessions_and_concepts_and_adds_words(photos):
    for name in ("chelsea", "coffee", "rocket", "astronaut"):
        photos.add(name, encode(Image.fromarray(getattr(skimage.data, name)()), "JPEG"))
    session = photos.query(image_id="chelsea")
    session.feedback(irrelevant=["rocket"])
    concept = session.save("cats")
    photos.reextract("large")
    eventually(lambda: photos.info().preset == "large", 240)

    assert (session.info().relevant, session.info().irrelevant) == (["chelsea"], ["rocket"])
    assert session.results()[0].id == concept.search()[0].id == "chelsea"
    networks = session.explain().networks
    assert (set(networks), sum(networks.values())) == ({"dinov2", "siglip"}, pytest.approx(1))
    parts = session.explain_result("coffee")
    assert sum(parts.shares.values()) == pytest.approx(parts.score, abs=1e-4)
    for words, expected in ("Eine Katze", "chelsea"), ("une tasse de café", "coffee"):
        assert photos.search(text=words)[0].id == expected


@pytest.mark.long
def test_idle_networks_are_unloaded_and_come_back(tmp_path):
    with (
        Service(tmp_path, "--idle-seconds", 1) as service,
        morelike.Client(service.address) as client,
    ):
        photos = client.create_collection("photos", "codewords")
        photos.add("a", picture(1))
        eventually(lambda: not service.family("decoder_main"))
        assert photos.search(picture(1))[0].id == "a"
