"""A gRPC server, with health checks and reflection, that runs for the length of a block."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_health.v1.health_pb2 import HealthCheckResponse as Health
from grpc_reflection.v1alpha import reflection

from maskstream.errors import InputError
from maskstream.frontend import Frontend
from maskstream.rpc.segmenter import Segmenter
from maskstream.v1 import segmenter_pb2, segmenter_pb2_grpc

SERVICE = segmenter_pb2.DESCRIPTOR.services_by_name["Segmenter"].full_name
_HEALTH_SERVICE = health_pb2.DESCRIPTOR.services_by_name["Health"].full_name
_ENVELOPE_BYTES = 2**20


class _Readiness(health_pb2_grpc.HealthServicer):
    """Answers as `/readyz` does. The library's own servicer would start out as SERVING, and must be kept in step."""

    def __init__(self, frontend: Frontend) -> None:
        self._frontend = frontend

    async def Check(self, request: health_pb2.HealthCheckRequest, context: grpc.aio.ServicerContext) -> Health:
        health = await self._health(request.service)
        if health.status == Health.SERVICE_UNKNOWN:
            await context.abort(grpc.StatusCode.NOT_FOUND, f"The only service is {SERVICE}.")
        return health

    async def Watch(self, request: health_pb2.HealthCheckRequest, _: object) -> AsyncIterator[Health]:
        last = None
        while True:
            if (health := await self._health(request.service)) != last:
                yield (last := health)
            await asyncio.sleep(1)

    async def _health(self, service: str) -> Health:
        if service not in ("", SERVICE):
            return Health(status=Health.SERVICE_UNKNOWN)
        return Health(status=Health.SERVING if await self._frontend.ready() else Health.NOT_SERVING)


@asynccontextmanager
async def serve_grpc(frontend: Frontend) -> AsyncIterator[int]:
    """Gives the port, which the system chooses if the setting is 0."""
    settings = frontend.settings
    options = {
        # By default, a second server on the same port would silently take half of the calls.
        "grpc.so_reuseport": 0,
        "grpc.max_receive_message_length": min(settings.max_frame_bytes + _ENVELOPE_BYTES, 2**31 - 1),
        # Find callers that vanished, and let callers ping us for the same purpose.
        "grpc.keepalive_time_ms": 30_000,
        "grpc.keepalive_permit_without_calls": 1,
        "grpc.http2.max_pings_without_data": 0,
        "grpc.http2.min_ping_interval_without_data_ms": 1000,
    }
    server = grpc.aio.server(options=list(options.items()))
    segmenter_pb2_grpc.add_SegmenterServicer_to_server(Segmenter(frontend), server)
    health_pb2_grpc.add_HealthServicer_to_server(_Readiness(frontend), server)
    reflection.enable_server_reflection([SERVICE, _HEALTH_SERVICE, reflection.SERVICE_NAME], server)

    address = f"[{settings.host}]" if ":" in settings.host else settings.host
    address += f":{settings.grpc_port}"
    try:
        if settings.tls_cert and settings.tls_key:
            pair = (settings.tls_key.read_bytes(), settings.tls_cert.read_bytes())
            port = server.add_secure_port(address, grpc.ssl_server_credentials([pair]))
        else:
            port = server.add_insecure_port(address)
    except RuntimeError:
        raise InputError(f"Cannot listen for gRPC on {address}. Is the port in use?") from None
    await server.start()
    try:
        yield port
    finally:
        await server.stop(grace=1)
