import numpy as np
import pytest
import skimage.data
from PIL import Image

from morelike.core.tables import unit
from morelike.engine.models import fetch_models
from morelike.features.network import Network
from morelike.features.tokens import WEIGHTS
from morelike.presets import load_preset


def test_the_graph_matches_transformers():
    torch = pytest.importorskip("torch", reason="needs the 'reference' extra")
    transformers = pytest.importorskip("transformers", reason="needs the 'reference' extra")
    picture = Image.fromarray(skimage.data.chelsea())
    pixels = np.asarray(picture.resize((280, 210), Image.Resampling.BICUBIC)) / 255
    scaled = (pixels - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    model = transformers.AutoModel.from_pretrained(WEIGHTS.repository, revision=WEIGHTS.revision)
    with torch.no_grad():
        batch = torch.tensor(scaled.transpose(2, 0, 1)[None], dtype=torch.float32)
        expected = model(batch).last_hidden_state[0].numpy()
    first, patches = Network(fetch_models(load_preset("default"))[WEIGHTS]).tokens(picture)
    tokens = np.vstack([first, *patches])
    # The bound allows for processors on which OpenVINO computes in bfloat16.
    assert (unit(tokens) * unit(expected)).sum(axis=1).mean() > 0.999
