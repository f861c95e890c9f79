"""Who is asking, and about which session. FastAPI parses no body for us, so this runs before any is read."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Path, Request, Security
from fastapi.security import HTTPBearer

from maskstream.frontend import Call, Frontend
from maskstream.sessions import Session

_KEY = HTTPBearer(auto_error=False, scheme_name="ApiKey", description="Needed if `MASKSTREAM_API_KEYS` is set.")


@dataclass(frozen=True)
class Admitted:
    request: Request
    frontend: Frontend
    call: Call
    owner: str


async def _admit(request: Request, _: Annotated[object, Security(_KEY)]) -> Admitted:
    frontend: Frontend = request.app.state.frontend
    call: Call = request.state.call
    call.route = f"{request.method} {request.scope['route'].path}"
    return Admitted(request, frontend, call, frontend.admit(request.headers))


Caller = Annotated[Admitted, Depends(_admit)]


async def _find(caller: Caller, id: Annotated[str, Path(description="The session's id.")]) -> Session:
    session = await caller.frontend.sessions.get(caller.owner, id)
    caller.call.session = session.id
    return session


OwnSession = Annotated[Session, Depends(_find)]
