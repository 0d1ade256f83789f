"""What surrounds every RPC: its registration, its metrics and its errors."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import grpc
from google.protobuf.descriptor import MethodDescriptor, ServiceDescriptor
from google.protobuf.message_factory import GetMessageClass

from morelike.core.errors import MorelikeError
from morelike.server.metrics import Metrics
from morelike.wire.errors import status_code, status_of

_log = logging.getLogger(__name__)


def register(
    server: grpc.Server, descriptor: ServiceDescriptor, service: object, metrics: Metrics
) -> None:
    """Serve each RPC of `descriptor` by the method of the same name."""
    handlers = {
        method.name: _handler(method, getattr(service, method.name), metrics)
        for method in descriptor.methods
    }
    generic = grpc.method_handlers_generic_handler(descriptor.full_name, handlers)
    server.add_generic_rpc_handlers([generic])


def _handler(method: MethodDescriptor, call: Callable[..., Any], metrics: Metrics) -> Any:
    @contextmanager
    def guarded(context: grpc.ServicerContext) -> Iterator[None]:
        started, code = time.perf_counter(), grpc.StatusCode.CANCELLED
        try:
            yield
            code = grpc.StatusCode.OK
        except grpc.RpcError:
            raise  # The caller went away in the middle of its stream.
        except Exception as error:
            if not isinstance(error, MorelikeError):
                _log.exception("%s failed", method.name)
                error = MorelikeError("the server failed on this call; its log has the cause")
            code = status_code(error)
            context.abort_with_status(status_of(error))
        finally:
            metrics.called(method.name, code.name, time.perf_counter() - started)

    def unary(request: Any, context: grpc.ServicerContext) -> Any:
        with guarded(context):
            return call(request, context)

    def streaming(requests: Any, context: grpc.ServicerContext) -> Iterator[Any]:
        with guarded(context):
            yield from call(requests, context)

    codecs = (
        GetMessageClass(method.input_type).FromString,
        GetMessageClass(method.output_type).SerializeToString,
    )
    if method.client_streaming:
        return grpc.stream_stream_rpc_method_handler(streaming, *codecs)
    return grpc.unary_unary_rpc_method_handler(unary, *codecs)
