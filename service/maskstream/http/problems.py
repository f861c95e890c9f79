"""Every request's account and, if it fails, its RFC 9457 problem document."""

from collections.abc import Mapping
from http import HTTPStatus

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ConfigDict, Field
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from maskstream.errors import InputError, MaskstreamError, UnauthenticatedError
from maskstream.exports import FORMATS
from maskstream.frontend import Call, Frontend
from maskstream.ndjson import line
from maskstream.options import describe
from maskstream.records import ErrorRecord

PROBLEM = "application/problem+json"
NDJSON = FORMATS["ndjson"].media_type
_EVERY_RESPONSE = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff", "X-Frame-Options": "DENY"}


class Problem(BaseModel):
    """An error, as RFC 9457 has it."""

    model_config = ConfigDict(
        extra="allow",
        json_schema_extra={
            "examples": [
                {
                    "type": "about:blank",
                    "title": "Conflict",
                    "status": 409,
                    "detail": "The next frame is 12.",
                    "code": "frame_conflict",
                    "next_index": 12,
                }
            ]
        },
    )

    type: str = "about:blank"
    title: str
    status: int
    detail: str = Field(description="The cause, in plain words.")
    code: str = Field(description="A stable name for programs.")
    next_index: int | None = Field(None, description="With `frame_conflict`: the frame to send.")
    first_available: int | None = Field(None, description="With `results_expired`: the first frame still kept.")
    limit: str | None = Field(None, description="With `limit_exceeded` and `overloaded`: the setting.")


def problem(error: MaskstreamError, status: int | None = None, headers: Mapping[str, str] | None = None) -> Response:
    status = status or error.http_status
    document = Problem(
        title=HTTPStatus(status).phrase, status=status, detail=error.message, code=error.code, **error.details
    )
    response = Response(document.model_dump_json(exclude_none=True), status, headers, PROBLEM)
    if error.retry_after is not None:
        response.headers["Retry-After"] = str(error.retry_after)
    if isinstance(error, UnauthenticatedError):
        response.headers["WWW-Authenticate"] = "Bearer"
    return response


async def on_invalid_parameter(_: Request, error: RequestValidationError) -> Response:
    raise InputError(describe(error.errors()))


async def on_unknown_route(request: Request, error: HTTPException) -> Response:
    request.state.call.code = InputError.code
    return problem(InputError(f"{error.detail}. See /docs for the routes."), error.status_code, error.headers)


class Problems:
    """Middleware. A failure becomes a problem document or, in records that have begun, an `error` record."""

    def __init__(self, app: ASGIApp, frontend: Frontend) -> None:
        self._app = app
        self._frontend = frontend

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        call = scope["state"]["call"] = Call("http")
        headers: MutableHeaders | None = None
        complete = False

        async def watch(message: Message) -> None:
            nonlocal headers, complete
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_EVERY_RESPONSE)
            else:
                complete = not message.get("more_body")
            await send(message)

        try:
            async with self._frontend.handling(call):
                try:
                    await self._app(scope, receive, watch)
                except ClientDisconnect:
                    if not complete:
                        call.code = "cancelled"
        except MaskstreamError as error:
            if headers is None:
                await problem(error)(scope, receive, watch)
            elif not complete and headers.get("content-type") == NDJSON and "content-length" not in headers:
                await send({"type": "http.response.body", "body": line(ErrorRecord.of(error))})
            # Otherwise the server cuts the connection, and the caller finds the body short of its length.
