"""The program that `sandbox` runs. Its argument is a thread count, and its output a socket."""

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

from morelike.core.errors import MorelikeError
from morelike.core.processes import use_one_thread_for_algebra
from morelike.engine.sandbox import Description, Reply, Request

if TYPE_CHECKING:
    from PIL.Image import Image


@cache
def _describer(name: str, threads: int) -> "Callable[[Image], bytes]":
    from morelike.engine.models import fetch_models
    from morelike.features.base import Runtime
    from morelike.presets import load_preset

    preset = load_preset(name)
    return preset.describer(Runtime(fetch_models(preset), threads))


def _answer(request: Request, threads: int) -> Description:
    from PIL import Image

    from morelike.features import pictures

    if request.task == "inspect":
        pictures.inspect(request.data)
    elif request.task == "describe":
        picture = pictures.decode(request.data)
        record = _describer(request.preset, threads)(picture.pixels)
        return Description(record, picture.rendition(), picture.width, picture.height)
    elif request.preset:  # The first picture compiles the kernels.
        _describer(request.preset, threads)(Image.radial_gradient("L").convert("RGB"))
    return Description()


def main(threads: int) -> None:
    descriptor = os.dup(1)
    os.dup2(2, 1)  # What a library prints goes to the log.
    use_one_thread_for_algebra()
    warnings.filterwarnings("ignore", module="PIL")
    with Connection(descriptor) as parent, suppress(EOFError, ConnectionError):
        while True:
            request = msgspec.msgpack.decode(parent.recv_bytes(), type=Request)
            try:
                reply = Reply(_answer(request, threads))
            except MorelikeError as error:
                reply = Reply(reason=error.reason, message=str(error))
            except Exception as error:
                logging.exception("feature extraction failed")
                message = f"feature extraction failed ({type(error).__name__}); see the log"
                reply = Reply(reason=MorelikeError.reason, message=message)
            parent.send_bytes(msgspec.msgpack.encode(reply))


if __name__ == "__main__":
    main(int(sys.argv[1]))
