"""The web page: static files that call the same routes as any other client."""

from pathlib import Path

import orjson
from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import FileResponse

from monitoring import charts

_FILES = {path.name: path for path in (*Path(__file__).with_name("static").iterdir(), charts.plotly_js())}
# plotly.js adds its rules to an empty <style>. Its sheet for maps, which the page has none of, stays blocked.
_EMPTY = "'sha256-47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU='"
_HEADERS = {
    "Content-Security-Policy": f"default-src 'none'; script-src 'self'; style-src 'self' {_EMPTY}; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-cache",  # kept, but checked each time, so that an upgrade never mixes old files with new
}

router = APIRouter(include_in_schema=False)


@router.get("/")
def index(request: Request) -> Response:
    return page_file(request, "index.html")


@router.get("/page/look.js")
def look() -> Response:
    shared = orjson.dumps({"colours": charts.COLOURS, "template": charts.TEMPLATE, "config": charts.CONFIG})
    return Response(b"export const { colours, template, config } = %b;" % shared, 200, _HEADERS, "text/javascript")


@router.get("/page/colours.css")
def colours() -> Response:
    variables = "".join(f"--{name}: {colour};" for name, colour in charts.COLOURS.items())
    return Response(f":root {{{variables}}}", 200, _HEADERS, "text/css")


@router.get("/page/{name}")
def page_file(request: Request, name: str) -> Response:
    if name not in _FILES:
        raise HTTPException(404)
    response = FileResponse(_FILES[name], headers=_HEADERS, stat_result=_FILES[name].stat())
    tag = response.headers["ETag"]
    return (
        Response(None, 304, _HEADERS | {"ETag": tag}) if tag in request.headers.get("If-None-Match", "") else response
    )
