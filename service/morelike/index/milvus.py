"""The index on a Milvus server: one Milvus collection for each feature version.

A row's key is its image's id in hexadecimal. One more row holds the position in the change stream
that the others have reached, so a Milvus that has lost its data cannot seem up to date.
"""

import logging
import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from urllib.parse import unquote, urlsplit

import numpy as np

from morelike.core import limits
from morelike.core.errors import FailedPreconditionError, InvalidArgumentError, UnavailableError
from morelike.core.filters import Filter
from morelike.core.metadata import Metadata
from morelike.index.milvus_filters import MOST_TERMS, expression, filterable
from morelike.tables import Array

FORMAT_VERSION = 1
# The most results that Milvus gives.
MOST_CANDIDATES = 16_384
_SCHEMES = {"milvus": "http", "milvuss": "https"}
_PORT = 19530
_POSITION_ROW = "position"
_FEWEST_FOLLOWED = 1000
_SECONDS = 30
_CONNECT_SECONDS = 2
_log = logging.getLogger(__name__)


def _library() -> Any:
    os.environ["PYTHON_DOTENV_DISABLED"] = "1"  # On import it would read any .env file nearby.
    try:
        import pymilvus
    except ModuleNotFoundError:
        raise FailedPreconditionError(
            "--index-url needs pymilvus; install morelike with the extra [milvus]"
        ) from None
    logging.getLogger("pymilvus").setLevel(logging.CRITICAL)  # We report each failure ourselves.
    return pymilvus


def _connection_options(url: str) -> dict[str, str]:
    try:
        parts = urlsplit(url)
        address = f"{parts.netloc.rpartition('@')[2]}{'' if parts.port else f':{_PORT}'}"
        if parts.scheme not in _SCHEMES or not parts.hostname:
            raise ValueError
    except ValueError:
        raise InvalidArgumentError(
            "--index-url has the form milvus://[USER:PASSWORD@]HOST[:PORT][/DATABASE], or "
            "milvuss:// for TLS"
        ) from None
    return {
        "uri": f"{_SCHEMES[parts.scheme]}://{address}",
        "token": unquote(parts.netloc.rpartition("@")[0]),
        "db_name": unquote(parts.path.strip("/")),
    }


class Milvus:
    """It connects when it is first used, so a process can start while Milvus is down."""

    def __init__(self, url: str) -> None:
        self._options = _connection_options(url)
        self.library = _library()
        self._lock = threading.Lock()
        self._client: Any = None

    def index(self, feature_version: str) -> "MilvusIndex":
        return MilvusIndex(self, f"morelike_v{FORMAT_VERSION}_{feature_version.replace(':', '_')}")

    @contextmanager
    def client(self) -> Iterator[Any]:
        try:
            yield self._client or self._connect()
        except Exception as error:  # It lets some errors of gRPC through.
            _log.warning("Milvus failed: %s", error)
            raise UnavailableError("the index on Milvus does not answer; try again") from None

    def _connect(self) -> Any:
        client = self.library.MilvusClient(**self._options, timeout=_CONNECT_SECONDS)
        with self._lock:
            self._client = self._client or client
        return self._client


class MilvusIndex:
    """An `Index` of the images that have been written to it."""

    def __init__(self, milvus: Milvus, name: str) -> None:
        self._milvus = milvus
        self._name = name

    def best(self, direction: Array, count: int, where: Filter | None) -> list[str]:
        limit = min(count + 1, MOST_CANDIDATES)
        [hits] = self._call(
            "search",
            [direction.tolist()],
            filter=expression(where),
            limit=limit,
            output_fields=["id"],
            # A graph search follows only `ef` images, however many are asked for.
            search_params={"metric_type": "IP", "params": {"ef": max(limit, _FEWEST_FOLLOWED)}},
            consistency_level="Strong",
        )
        return [bytes.fromhex(key).decode() for key in hits.ids if key != _POSITION_ROW][:count]

    def position(self) -> str | None:
        """None until the index is whole."""
        try:
            rows = self._call("get", [_POSITION_ROW], ["ranges"], consistency_level="Strong")
        except UnavailableError:
            if self._call("has_collection"):
                raise
            return None
        return rows[0]["ranges"]["position"] if rows else None

    def reset(self, width: int) -> None:
        """Start again, empty, for vectors of this many values."""
        library = self._milvus.library
        types, schema = library.DataType, library.MilvusClient.create_schema()
        schema.add_field("id", types.VARCHAR, is_primary=True, max_length=2 * limits.ID_BYTES)
        schema.add_field("vector", types.FLOAT_VECTOR, dim=width)
        schema.add_field("terms", types.ARRAY, element_type=types.INT64, max_capacity=MOST_TERMS)
        schema.add_field("ranges", types.JSON)
        indexes = library.MilvusClient.prepare_index_params()
        indexes.add_index("vector", "AUTOINDEX", metric_type="IP")
        self.drop()
        self._call("create_collection", schema=schema, index_params=indexes)

    def put(self, ids: Sequence[str], vectors: Array, metadata: Sequence[Metadata]) -> None:
        rows = [
            {"id": id.encode().hex(), "vector": vector, **filterable(id, own)}
            for id, vector, own in zip(ids, vectors.tolist(), metadata, strict=True)
        ]
        if rows:
            self._call("upsert", rows)

    def remove(self, ids: Sequence[str]) -> None:
        if ids:
            self._call("delete", [id.encode().hex() for id in ids])

    def reached(self, position: str, width: int) -> None:
        """Record that every change up to `position` has been written."""
        vector, ranges = np.zeros(width).tolist(), {"position": position}
        self._call(
            "upsert", [{"id": _POSITION_ROW, "vector": vector, "terms": [], "ranges": ranges}]
        )

    def seal(self) -> None:
        """Have Milvus index what has been written, which until then it may search row by row."""
        self._call("flush")

    def drop(self) -> None:
        self._call("drop_collection")

    def _call(self, method: str, *arguments: Any, **options: Any) -> Any:
        with self._milvus.client() as client:
            return getattr(client, method)(
                self._name, *arguments, **options, timeout=_SECONDS, retry_times=0
            )
