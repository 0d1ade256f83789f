"""One gRPC server, with its engine and its background threads."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

import grpc
import prometheus_client
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from morelike.core import limits
from morelike.core.background import repeat
from morelike.core.errors import FailedPreconditionError, MorelikeError, UnavailableError
from morelike.core.processes import core_count
from morelike.engine.catalogue import Catalogue
from morelike.engine.fitting import warm_up
from morelike.engine.ingestion import Ingestion
from morelike.engine.replicas import Replicas
from morelike.engine.retrieval import Retrieval
from morelike.engine.sandbox import Sandbox
from morelike.presets import load_preset
from morelike.server.handlers import register
from morelike.server.metrics import Metrics
from morelike.server.services import CollectionService, ImageService, RetrievalService
from morelike.state.state import State
from morelike.v1 import collections_pb2, images_pb2, retrieval_pb2

_CALL_THREADS = 256
_DRAIN_SECONDS = 5
_FOLLOW_SECONDS = 0.1
_MAINTAIN_SECONDS = 0.25
_CHECK_SECONDS = 1.0


def _endpoint(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


class Server:
    """Takes its ports when it is made, and answers from `start` to `stop`. Port 0 is any port."""

    def __init__(
        self, state: State, snapshots: Path, host: str, port: int, metrics_port: int
    ) -> None:
        self._state = state
        self._stopping = threading.Event()
        metrics = Metrics(state)
        self._grpc = grpc.server(
            ThreadPoolExecutor(_CALL_THREADS),
            options=[
                ("grpc.so_reuseport", 0),
                ("grpc.max_receive_message_length", limits.MESSAGE_BYTES),
            ],
        )
        try:
            self.address = _endpoint(host, self._grpc.add_insecure_port(_endpoint(host, port)))
            port = metrics_port
            self._http, _ = prometheus_client.start_http_server(port, host, metrics.registry)
        except (RuntimeError, OSError):
            raise FailedPreconditionError(
                f"cannot listen on {_endpoint(host, port)}: it is in use, or not an address of "
                "this machine; choose another --port or --metrics-port"
            ) from None
        self.metrics_url = f"http://{_endpoint(host, self._http.server_port)}/metrics"

        cores = core_count()
        self._inspector = Sandbox(max(2, cores))
        self._describer = Sandbox(2, threads=min(cores, 4))
        self._prepared: set[str] = set()
        self._replicas = Replicas(state, snapshots)
        self._retrieval = Retrieval(state, self._replicas, self._describer, metrics.learned)
        catalogue = Catalogue(state)
        services = {
            collections_pb2: CollectionService(catalogue),
            images_pb2: ImageService(catalogue, Ingestion(state, self._inspector)),
            retrieval_pb2: RetrievalService(self._retrieval),
        }
        self._names = []
        for module, service in services.items():
            descriptor = module.DESCRIPTOR.services_by_name[type(service).__name__]
            register(self._grpc, descriptor, service, metrics)
            self._names.append(descriptor.full_name)

        # Health has threads of its own, so that it answers while all others are busy.
        self._health = health.HealthServicer(experimental_thread_pool=ThreadPoolExecutor(2))
        self._health.Check = partial(self._health.Check)
        self._health.Check.experimental_thread_pool = ThreadPoolExecutor(2)
        self._set_health(serving=False)
        health_pb2_grpc.add_HealthServicer_to_server(self._health, self._grpc)
        listed = [*self._names, health.SERVICE_NAME, reflection.SERVICE_NAME]
        reflection.enable_server_reflection(listed, self._grpc)

    def start(self) -> None:
        """Returns once every collection is loaded. Until then, health is NOT_SERVING."""
        self._grpc.start()
        self._replicas.follow()
        self._set_health(serving=True)
        repeat(self._replicas.follow, _FOLLOW_SECONDS, self._stopping)
        repeat(self._replicas.maintain, _MAINTAIN_SECONDS, self._stopping)
        repeat(self._warm_up, _MAINTAIN_SECONDS, self._stopping)
        repeat(self._check, _CHECK_SECONDS, self._stopping)

    def stop(self) -> None:
        self._stopping.set()
        self._health.enter_graceful_shutdown()
        self._grpc.stop(_DRAIN_SECONDS).wait()
        self._http.shutdown()
        self._http.server_close()
        self._inspector.close()
        self._describer.close()
        self._replicas.save()

    def _warm_up(self) -> None:
        """Load what each preset in use needs, so that its first query does not wait for that."""
        for preset in {record.preset for record in self._state.collections.all()} - self._prepared:
            self._prepared.add(preset)
            with suppress(MorelikeError):  # A call that needs the preset reports why it fails.
                warm_up(load_preset(preset))
                self._describer.prepare(preset)

    def _check(self) -> None:
        self._retrieval.forget_unused()
        try:
            self._state.database.call("PING")
            self._set_health(serving=True)
        except UnavailableError:
            self._set_health(serving=False)

    def _set_health(self, serving: bool) -> None:
        statuses = health_pb2.HealthCheckResponse
        for name in ("", *self._names):
            self._health.set(name, statuses.SERVING if serving else statuses.NOT_SERVING)
