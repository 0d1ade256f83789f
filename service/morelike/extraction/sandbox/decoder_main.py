"""The program of a decoding process. Its standard output is a socket to its parent."""

import logging
import os
import sys
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from multiprocessing.connection import Connection
from typing import TYPE_CHECKING

import msgspec
from PIL import Image

from morelike.core.errors import FailedPreconditionError, MorelikeError
from morelike.core.metadata import shown
from morelike.extraction.base import Runtime
from morelike.extraction.encoders.checkpoint import Checkpoint, Network, Tokens
from morelike.extraction.sandbox.messages import (
    Description,
    Reply,
    Request,
    receive_array,
    send_array,
)
from morelike.tables import Array

if TYPE_CHECKING:
    from morelike.presets import Preset

# A network may be compiled for each shape, and most photos are 4:3.
_COMMONEST_SHAPE = 320, 240


class _Decoder:
    """It imports what a task needs only then, so one that just inspects files stays small."""

    def __init__(self, parent: Connection, threads: int, parent_has_networks: bool) -> None:
        self._parent = parent
        self._threads = threads
        self._remote = self._network_of_parent if parent_has_networks else None
        self._image_encoder = cache(self._load_image_encoder)
        self._text_encoder = cache(self._load_text_encoder)

    def answer(self, request: Request) -> Description:
        from morelike.extraction.decoding import pictures

        if request.task == "inspect":
            pictures.inspect(request.data)
        elif request.task == "read":
            return Description(self._text_encoder(request.preset)(request.data.decode()))
        elif request.task != "prepare":
            picture = pictures.decode(request.data, request.box)
            record = self._image_encoder(request.preset)(picture.pixels) if request.preset else b""
            return Description(record, picture.rendition(), picture.width, picture.height)
        elif request.preset:
            self._prepare(request.preset)
        return Description()

    def _prepare(self, preset: str) -> None:
        """The first picture compiles the kernels, and shows whether a caller's network suits."""
        picture = Image.radial_gradient("L").resize(_COMMONEST_SHAPE).convert("RGB")
        try:
            self._image_encoder(preset)(picture)
        except MorelikeError:
            raise
        except Exception as error:
            logging.exception("preset %r failed to load", preset)
            raise FailedPreconditionError(f"it fails on a picture, with {shown(error)}") from None

    def _load_image_encoder(self, name: str) -> Callable[[Image.Image], bytes]:
        preset, runtime = self._loaded(name)
        return preset.image_encoder(runtime)

    def _load_text_encoder(self, name: str) -> Callable[[str], bytes]:
        preset, runtime = self._loaded(name)
        return preset.text_encoder(runtime)

    def _loaded(self, name: str) -> "tuple[Preset, Runtime]":
        from morelike.extraction.model_files import fetch_models
        from morelike.presets import load_preset

        preset = load_preset(name)
        return preset, Runtime(fetch_models(preset.models), self._threads, self._remote)

    def _network_of_parent(self, checkpoint: Checkpoint) -> Network:
        asking = msgspec.msgpack.encode(Reply(checkpoint=msgspec.msgpack.encode(checkpoint)))

        def run(pixels: Array) -> Tokens:
            self._parent.send_bytes(asking)
            send_array(self._parent, pixels)
            return Tokens(receive_array(self._parent), receive_array(self._parent))

        return run


def main(threads: int, niceness: int, parent_has_networks: int) -> None:
    os.nice(niceness)
    descriptor = os.dup(1)
    os.dup2(2, 1)  # What a library prints goes to the log.
    warnings.filterwarnings("ignore", module="PIL")
    with Connection(descriptor) as parent, suppress(EOFError, ConnectionError):
        decoder = _Decoder(parent, threads, bool(parent_has_networks))
        while True:
            request = msgspec.msgpack.decode(parent.recv_bytes(), type=Request)
            request.data = parent.recv_bytes()
            try:
                reply = Reply(decoder.answer(request))
            except MorelikeError as error:
                reply = Reply(reason=error.reason, message=str(error))
            except Exception as error:
                logging.exception("feature extraction failed")
                message = f"feature extraction failed ({type(error).__name__}); see the log"
                reply = Reply(reason=MorelikeError.reason, message=message)
            parent.send_bytes(msgspec.msgpack.encode(reply))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
