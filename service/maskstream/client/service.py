"""Where a service is, and how long to keep trying it."""

import asyncio
import logging
import os
import random
import ssl
import time
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from urllib.parse import urlsplit

import grpc
import httpx

from maskstream.errors import InputError, MaskstreamError, OverloadedError, UnavailableError

logger = logging.getLogger(__name__)

PATIENCE = 120.0
GRPC_PORT = 50051
CHANNEL_OPTIONS = [
    ("grpc.max_receive_message_length", -1),
    # A shared pool would hand each new attempt the last one's back-off.
    ("grpc.use_local_subchannel_pool", 1),
]

Addresses = str | Sequence[str]


class Service:
    def __init__(
        self,
        url: Addresses | None,
        grpc: Addresses | None,
        api_key: str | None,
        ca_file: str | Path | None,
        patience: float,
    ) -> None:
        self.urls = [
            address.rstrip("/") if "://" in address else f"http://{address}"
            for address in _split(url or os.environ.get("MASKSTREAM_URL") or "http://127.0.0.1:8000")
        ]
        hosts = [_host(address) for address in self.urls]
        self.targets = _split(grpc or os.environ.get("MASKSTREAM_GRPC") or [f"{host}:{GRPC_PORT}" for host in hosts])
        self.patience = patience
        key = (api_key or os.environ.get("MASKSTREAM_API_KEY", "")).strip()
        if not (key.isascii() and key.isprintable()):
            raise InputError("The API key holds characters that a header cannot carry.")
        self.headers = {"authorization": f"Bearer {key}"} if key else {}
        ca_file = ca_file or os.environ.get("MASKSTREAM_CA_FILE")
        self._authority = Path(ca_file).read_text() if ca_file else None

    @cached_property
    def _trust(self) -> ssl.SSLContext:
        """Reading the usual authorities takes 25 ms, so it is done once, and only where there is TLS."""
        if self._authority:
            return ssl.create_default_context(cadata=self._authority)
        uses_tls = any(urlsplit(url).scheme == "https" for url in self.urls)
        return httpx.create_ssl_context() if uses_tls else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)

    def http(self) -> httpx.AsyncClient:
        return httpx.AsyncClient(
            headers=self.headers,
            verify=self._trust,
            # Longer than the service waits for a worker, so that its own answer is heard.
            timeout=httpx.Timeout(180, connect=10),
        )

    def channel(self, target: str) -> grpc.aio.Channel:
        scheme, _, address = target.rpartition("://")
        secure = scheme in ("grpcs", "https") if scheme else self._authority or self.urls[0].startswith("https:")
        if not secure:
            return grpc.aio.insecure_channel(address, CHANNEL_OPTIONS)
        credentials = grpc.ssl_channel_credentials(self._authority.encode() if self._authority else None)
        return grpc.aio.secure_channel(address, credentials, CHANNEL_OPTIONS)


class Attempts:
    """Takes addresses in turn. Until one has answered, each gets a single try, so that a typo fails at once."""

    def __init__(self, addresses: Sequence[str], patience: float) -> None:
        self._addresses = addresses
        self._patience = patience
        self._count = 0
        self._answered = False
        self._failing_since: float | None = None

    @property
    def address(self) -> str:
        return self._addresses[self._count % len(self._addresses)]

    def succeeded(self) -> None:
        self._answered = True
        self._failing_since = None

    def failed(self, error: MaskstreamError) -> float:
        """The seconds to wait before the next try. Raises the error when there should be none."""
        self._count += 1
        if not self._answered and self._count == len(self._addresses):
            raise error
        if self._failing_since is None:
            self._failing_since = time.monotonic()
            logger.warning("%s Trying again.", error)
        waited = time.monotonic() - self._failing_since
        if waited >= self._patience:
            raise error
        if isinstance(error, OverloadedError) and self._answered:
            return error.retry_after
        # Spread out, or all the clients of a stopped frontend would arrive together.
        return min(0.05 + waited / 2, 2) * random.uniform(0.5, 1)

    async def recover(self, error: MaskstreamError) -> None:
        await asyncio.sleep(self.failed(error))


def unreachable(address: str, reason: object) -> UnavailableError:
    return UnavailableError(f"Cannot reach a maskstream service at {address}: {str(reason).rstrip('.')}.")


def _split(addresses: Addresses) -> list[str]:
    items = addresses.split(",") if isinstance(addresses, str) else addresses
    return [item.strip() for item in items]


def _host(url: str) -> str:
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return f"[{parts.hostname}]" if ":" in parts.hostname else parts.hostname
    except ValueError:
        pass
    raise InputError(f"{url!r} is not a URL such as http://127.0.0.1:8000.")
