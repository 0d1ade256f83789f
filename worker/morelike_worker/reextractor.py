"""Describing a collection's images again, under its next preset."""

from morelike.core.errors import MorelikeError
from morelike.core.metadata import shown
from morelike.engine.sandbox import Sandbox
from morelike.presets import load_preset
from morelike.state.blobs import rendition_key
from morelike.state.state import State


class Reextractor:
    def __init__(self, state: State, sandbox: Sandbox) -> None:
        self._state = state
        self._sandbox = sandbox

    def step(self) -> bool:
        """Describe one image, and tell whether there was one. One that fails is tried again."""
        task = self._state.reextraction.take()
        if task is None:
            return False
        collection = task.collection
        try:
            collection.check_fingerprint(load_preset(collection.preset).fingerprint)
            data = self._state.blobs.get(rendition_key(collection.generation, task.version))
            if data is None:
                raise MorelikeError("its rendition is missing; remove it, and add it again")
            record = self._sandbox.describe(collection.preset, data).record
        except MorelikeError as error:
            self._state.reextraction.fail(task, f"image {shown(task.id)}: {error}")
            return False
        self._state.reextraction.commit(task, record)
        return True
