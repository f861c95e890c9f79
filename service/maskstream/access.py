"""Who may call the service, decided from a request's headers alone."""

import hashlib
import hmac
import ipaddress
import socket
from collections.abc import Mapping
from urllib.parse import urlsplit

from maskstream.errors import ForbiddenError, InputError, UnauthenticatedError
from maskstream.settings import Settings

_PRIVATE_SUFFIXES = (".localhost", ".local", ".internal", ".svc")
"""Nobody can register a name under these, so no stranger's website can have one."""


class Access:
    def __init__(self, settings: Settings) -> None:
        self._digests = [_digest(key.get_secret_value()) for key in settings.api_keys]
        self._hosts = settings.allowed_hosts

    def owner(self, headers: Mapping[str, str]) -> str:
        """Names the caller's sessions: a digest of its key, or "" without keys. Header names are lower case."""
        if self._digests:
            # A browser never adds a bearer key by itself, so other websites gain nothing here.
            return self._check_key(headers.get("authorization", ""))
        self._check_site(headers)
        return ""

    def _check_key(self, authorization: str) -> str:
        scheme, _, key = authorization.partition(" ")
        if scheme.lower() != "bearer":
            raise UnauthenticatedError("This service needs an API key. Send `Authorization: Bearer KEY`.")
        # Digests all have one length, and all are compared, so the time taken says nothing about any key.
        given = _digest(key.strip())
        if not sum(hmac.compare_digest(given, digest) for digest in self._digests):
            raise UnauthenticatedError("The API key is not one of this service's.")
        return given[:32]

    def _check_site(self, headers: Mapping[str, str]) -> None:
        host, origin = headers.get("host", ""), headers.get("origin")
        # A website that points its own name at this machine (DNS rebinding) passes for the same origin.
        if not self._is_ours(_host_name(f"//{host}")):
            raise ForbiddenError(
                "A service without API keys does not answer to this host name. "
                "Add the name to MASKSTREAM_ALLOWED_HOSTS, or set MASKSTREAM_API_KEYS."
            )
        same_origin = origin in (None, f"http://{host}", f"https://{host}") or _host_name(origin) in self._hosts
        if not same_origin or headers.get("sec-fetch-site") in ("cross-site", "same-site"):
            raise ForbiddenError("A service without API keys takes no requests from other websites' pages.")

    def _is_ours(self, name: str) -> bool:
        try:
            ipaddress.ip_address(name)
        except ValueError:
            return "." not in name or name.endswith(_PRIVATE_SUFFIXES) or name in self._hosts
        return True


def check_exposure(settings: Settings) -> None:
    """Refuse to offer the service to other machines without keys, unless the operator has said so."""
    try:
        addresses = [found[4][0] for found in socket.getaddrinfo(settings.host, None)]
    except OSError, UnicodeError:
        raise InputError(f"Cannot listen on {settings.host!r}: it is not an address or a known name.") from None
    if settings.api_keys or settings.allow_no_keys:
        return
    if not all(ipaddress.ip_address(address).is_loopback for address in addresses):
        raise InputError(
            f"Listening on {settings.host} would open the service to other machines without a key. "
            "Set MASKSTREAM_API_KEYS, or MASKSTREAM_ALLOW_NO_KEYS=true if that is what you want."
        )


def _digest(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()


def _host_name(url: str | None) -> str:
    try:
        return urlsplit(url or "").hostname or ""
    except ValueError:
        raise ForbiddenError("The Host or Origin header is malformed.") from None
