"""Adding pictures until they are searchable, beside transformers on torch, which only embeds."""

import multiprocessing
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path
from typing import Any

import cpuinfo
import numpy as np
from PIL import Image

from benchmarks.support.deployment import deployed
from benchmarks.support.figures import Row, timed
from benchmarks.support.photos import Photos
from benchmarks.support.variants import map_of, redescribed
from morelike.extraction.base import Runtime
from morelike.extraction.decoding.pictures import decode
from morelike.extraction.model_files import fetch_models
from morelike.presets import load_preset
from morelike.runtime.processes import core_count

_BATCHES = (1, 8)
_PHOTOS = 1000
_LARGE_PHOTOS = 400
_PEER_PHOTOS = 32
_TILE = 500, 375


def run(data: Path) -> Iterator[Row]:
    photos = Photos(data / "voc2007")
    paths = photos.dataset.paths
    yield compare("ingestion, `default`", paths[:_PHOTOS])
    with tempfile.TemporaryDirectory(prefix="morelike-benchmark-") as folder:
        large = [_mosaic(paths, Path(folder, f"{n}.jpg"), n) for n in range(_LARGE_PHOTOS)]
        size = np.mean([path.stat().st_size for path in large]) / 1e6
        yield compare(f"ingestion, 12-megapixel JPEGs of {size:.1f} MB", large)
    ours, precise = (
        map_of("default", photos, records)
        for records in (photos.records, redescribed(_in_float32, paths))
    )
    measured = f"{ours:.1f}, and {precise:.1f} in float32"
    yield Row("MAP of `default` on voc2007", measured)


def _mosaic(paths: Sequence[Path], target: Path, seed: int) -> Path:
    """64 photos in one picture of 4000 x 3000, so that it has real detail throughout."""
    canvas = Image.new("RGB", (8 * _TILE[0], 8 * _TILE[1]))
    for position, choice in enumerate(np.random.default_rng(seed).choice(len(paths), 64)):
        with Image.open(paths[choice]) as tile:
            canvas.paste(tile.resize(_TILE), (position % 8 * _TILE[0], position // 8 * _TILE[1]))
    canvas.save(target, quality=90)
    return target


def compare(work: str, paths: Sequence[Path], preset: str = "default") -> Row:
    with deployed() as deployment:
        collection = deployment.client.create_collection("photos", preset)
        collection.add_many((f"warm/{n}", path) for n, path in enumerate(paths[:16]))
        deployment.settle(collection.name)

        def add() -> None:
            assert not collection.add_many((str(n), path) for n, path in enumerate(paths)).failed
            collection.search(image_id=str(len(paths) - 1))

        ours = 1000 * len(paths) / timed(add)[0]
    measured = f"{ours:.1f} images a second"
    # Without the instructions, torch emulates bfloat16, and no one would choose it.
    has_bfloat16 = "avx512_bf16" in cpuinfo.get_cpu_info()["flags"]
    for kind in ("float32", "bfloat16") if has_bfloat16 else ("float32",):
        measured += f"; torch in {kind}: {_torch_rate(paths[:_PEER_PHOTOS], preset, kind):.1f}"
    return Row(work, measured)


def _torch_rate(paths: Sequence[Path], preset: str, kind: str) -> float:
    """One process a core, at the best batch size."""
    rates = []
    with ProcessPoolExecutor(core_count(), multiprocessing.get_context("spawn")) as pool:

        def embed_all(some: Sequence[Path], size: int) -> None:
            batches = [some[start : start + size] for start in range(0, len(some), size)]
            list(pool.map(partial(_embed, preset, kind), batches))

        for size in _BATCHES:
            embed_all(paths[:16], size)
            rates.append(1000 * len(paths) / timed(lambda size=size: embed_all(paths, size))[0])
    return max(rates)


@cache
def _reference(repository: str, revision: str, kind: str) -> tuple[Any, Any]:
    import torch
    import transformers
    from transformers.models.auto.image_processing_auto import AutoImageProcessor

    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    transformers.logging.disable_progress_bar()
    model = transformers.AutoModel.from_pretrained(repository, revision=revision, dtype=kind).eval()
    processor = AutoImageProcessor.from_pretrained(repository, revision=revision, backend="pil")
    return processor, getattr(model, "vision_model", model)


def _embed(preset: str, kind: str, paths: Sequence[Path]) -> None:
    pictures = [Image.open(path).convert("RGB") for path in paths]
    for source in {(file.repository, file.revision) for file in load_preset(preset).models}:
        processor, model = _reference(*source, kind)
        model(processor(pictures, return_tensors="pt")["pixel_values"].to(model.dtype))


@cache
def _float32_encoder() -> Any:
    from morelike.extraction.encoders import graphs

    graphs.SETTINGS["INFERENCE_PRECISION_HINT"] = "f32"
    graphs.MULTIPLIES_BYTES = graphs.MULTIPLIES_INT16 = False
    preset = load_preset("default")
    return preset.image_encoder(Runtime(fetch_models(preset.models)))


def _in_float32(path: Path) -> bytes:
    return _float32_encoder()(decode(path.read_bytes()).pixels)
