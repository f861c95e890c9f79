"""Health, readiness and metrics, which frontends and workers both serve. They need no key."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Literal

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from pydantic import BaseModel

from maskstream.errors import UnavailableError
from maskstream.http import schema
from maskstream.http.problems import problem


class Health(BaseModel):
    status: Literal["ok"] = "ok"


def probes(ready: Callable[[], Awaitable[bool]], refresh: Callable[[], Awaitable[None]] | None = None) -> APIRouter:
    """`refresh` brings gauges up to date before a scrape."""
    router = APIRouter(tags=["Service"])

    @router.get("/healthz")
    async def alive() -> Health:
        """Answers while the process runs, also while models load or the store is away."""
        return Health()

    @router.get("/readyz", response_model=Health, responses={503: schema.PROBLEMS[503]})
    async def is_ready() -> Health | Response:
        """Whether to send work here."""
        if await ready():
            return Health()
        return problem(UnavailableError("Not ready: loading models, shutting down, or cut off from the store."))

    @router.get("/metrics", response_class=PlainTextResponse)
    async def metrics() -> Response:
        """Prometheus metrics."""
        if refresh:
            await refresh()
        return Response(await asyncio.to_thread(generate_latest), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    return router
