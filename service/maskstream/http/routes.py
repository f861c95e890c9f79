"""The `/v1` routes. Each reads its input, calls the session API and names its response."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Depends, Path, Query, Response

from maskstream.exports import FormatName
from maskstream.frontend import alongside
from maskstream.http import schema
from maskstream.http.bodies import OPTIONS_BYTES, BodyReader, declared_size
from maskstream.http.caller import Caller, OwnSession
from maskstream.http.form import read_form
from maskstream.http.responses import Deferred, preview_body, results_body
from maskstream.options import LAST_INDEX, SessionOptions, SessionUpdate
from maskstream.records import Models, SessionStatus

router = APIRouter(prefix="/v1", responses=schema.PROBLEMS)


async def _exit_stack() -> AsyncIterator[AsyncExitStack]:
    async with AsyncExitStack() as stack:
        yield stack


UntilSent = Annotated[AsyncExitStack, Depends(_exit_stack)]
"""Closes once the response has been sent, or has failed."""


@router.post("/segment", tags=["Files"], response_class=Response, responses=schema.RESULTS, openapi_extra=schema.FORM)
async def segment(caller: Caller, bodies: BodyReader, until_sent: UntilSent) -> Response:
    """Segment a video and return its records as they come. Hanging up stops the work, and nothing is kept."""
    sessions, request = caller.frontend.sessions, caller.request
    await sessions.admit(caller.owner, max(0, (declared_size(request) or 0) - OPTIONS_BYTES))
    async with bodies.read(request, "max_upload_bytes", OPTIONS_BYTES) as body, read_form(request, body) as form:
        session = await until_sent.enter_async_context(sessions.one_shot(caller.owner, form.options))
        caller.call.session = session.id
        await session.put_video(form.chunks(), form.video.size)
    return Deferred(results_body(caller, session, form.format))


@router.get("/models", tags=["Service"])
async def get_models(caller: Caller) -> Models:
    """The checkpoints in use and the labels that they know."""
    return await caller.frontend.sessions.models()


@router.post("/sessions", tags=["Sessions"], status_code=201, openapi_extra=schema.json_body(SessionOptions))
async def create_session(caller: Caller, bodies: BodyReader, response: Response) -> SessionStatus:
    """Open a session for live frames or for one video. A `name` that this key already uses resumes that session."""
    session = await caller.frontend.sessions.create(caller.owner, await bodies.options(caller.request, SessionOptions))
    caller.call.session = session.id
    response.headers["Location"] = f"/v1/sessions/{session.id}"
    return await session.status()


@router.put(
    "/sessions/{id}/frames/{index}",
    tags=["Sessions"],
    response_class=Response,
    responses=schema.FRAME,
    openapi_extra=schema.binary_body("image/jpeg", "image/png"),
)
async def put_frame(
    caller: Caller,
    session: OwnSession,
    bodies: BodyReader,
    index: Annotated[int, Path(ge=0, le=LAST_INDEX, description="Counts from 0, without gaps.")],
    time: Annotated[
        float | None, Query(ge=0, allow_inf_nan=False, description="In seconds. The default is index / fps.")
    ] = None,
) -> Response:
    """Send one JPEG or PNG and get its record. The same bytes again return the same record."""
    caller.call.routine = True
    async with bodies.read(caller.request, "max_frame_bytes") as body:
        record = await session.put_frame(index, b"".join([chunk async for chunk in body]), time)
    return Response(record, media_type="application/json")


@router.put(
    "/sessions/{id}/video",
    tags=["Sessions"],
    status_code=202,
    openapi_extra=schema.binary_body("application/octet-stream"),
)
async def put_video(caller: Caller, session: OwnSession) -> SessionStatus:
    """Upload a video file. The work goes on without the caller."""
    await session.put_video(caller.request.stream(), declared_size(caller.request))
    return await session.status()


@router.post("/sessions/{id}/end", tags=["Sessions"])
async def end_session(session: OwnSession) -> SessionStatus:
    """Say that no more frames will come. The results stay."""
    await session.end()
    return await session.status()


@router.get("/sessions/{id}", tags=["Sessions"])
async def get_session(caller: Caller, session: OwnSession) -> SessionStatus:
    """The session's state and progress."""
    caller.call.routine = True
    return await session.status()


@router.patch("/sessions/{id}", tags=["Sessions"], openapi_extra=schema.json_body(SessionUpdate))
async def update_session(caller: Caller, session: OwnSession, bodies: BodyReader) -> SessionStatus:
    """Change the sentences or add prompts, from the next frame on. Ids carry on."""
    return await session.update(await bodies.options(caller.request, SessionUpdate))


@router.delete("/sessions/{id}", tags=["Sessions"], status_code=204)
async def delete_session(session: OwnSession) -> None:
    """Stop the work, and erase the video, frames and results."""
    await session.delete()


@router.get("/sessions/{id}/results", tags=["Sessions"], response_class=Response, responses=schema.RESULTS)
async def get_results(
    caller: Caller,
    session: OwnSession,
    until_sent: UntilSent,
    start: Annotated[int, Query(alias="from", ge=0, le=LAST_INDEX, description="The first frame to return.")] = 0,
    format: Annotated[FormatName, Query(description="All but `ndjson` wait until the work has succeeded.")] = "ndjson",
    ids: Annotated[
        str | None,
        Query(pattern=r"^ *[0-9]{1,15}( *, *[0-9]{1,15})* *$", description="Export only these objects, as in `1,4`."),
    ] = None,
) -> Response:
    """The records from a frame on, following the work until it ends, or an export of them."""
    if format == "ndjson":
        await until_sent.enter_async_context(alongside(caller.frontend.stop_at_drain))
    chosen = None if ids is None else {int(number) for number in ids.split(",")}
    return Deferred(results_body(caller, session, format, start, chosen))


@router.get("/sessions/{id}/preview", tags=["Sessions"], response_class=Response, responses=schema.PREVIEW)
async def get_preview(session: OwnSession) -> Response:
    """A small copy of the uploaded video, without masks, that any browser plays."""
    return Deferred(partial(preview_body, session))
