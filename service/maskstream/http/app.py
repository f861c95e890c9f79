"""The HTTP application: the API, its documentation, the probes and the web page."""

from importlib.metadata import version
from pathlib import Path
from typing import Any

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException

from maskstream.frontend import Frontend
from maskstream.http import routes, schema
from maskstream.http.bodies import Bodies
from maskstream.http.probes import probes
from maskstream.http.problems import Problems, on_invalid_parameter, on_unknown_route

_WEB = Path(__file__).parents[1] / "web"
_PAGE_POLICY = "default-src 'self'; img-src 'self' blob: data:; media-src 'self' blob:"


def create_app(frontend: Frontend) -> FastAPI:
    app = FastAPIOffline(
        title="maskstream",
        version=version("maskstream"),
        summary="Send a video or live frames, with or without a sentence. Get a mask and a lasting id for each object.",
        redoc_url=None,
        # Otherwise the page would hand the schema's address to an online validator.
        swagger_ui_parameters={"validatorUrl": None},
        generate_unique_id_function=lambda route: route.name,
        separate_input_output_schemas=False,
        exception_handlers={RequestValidationError: on_invalid_parameter, HTTPException: on_unknown_route},
    )
    app.state.frontend = frontend
    app.state.bodies = Bodies(frontend.settings)
    app.add_middleware(Problems, frontend)
    app.include_router(routes.router)
    app.include_router(probes(frontend.ready, frontend.sessions.refresh_metrics))
    app.mount("/static", StaticFiles(directory=_WEB))

    @app.get("/", include_in_schema=False)
    async def page() -> FileResponse:
        return FileResponse(_WEB / "index.html", headers={"Content-Security-Policy": _PAGE_POLICY})

    inferred = app.openapi

    def openapi() -> dict[str, Any]:
        document = inferred()
        document["components"]["schemas"] |= schema.components()
        return document

    app.openapi = openapi  # type: ignore[method-assign]
    return app
