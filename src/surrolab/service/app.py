"""The FastAPI application: DSCTool's routes, error handlers and request limits."""

from collections.abc import Callable
from importlib.metadata import version

from fastapi import Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from surrolab.core import InputError
from surrolab.service import endpoints
from surrolab.service.messages import ErrorResponse

BASE_PATHS = ("/dsc/service", "/dsc-1.5/service", "/dsc/1.5/service")
MAX_BODY_BYTES = 20_000_000

app = FastAPIOffline(  # serves the viewer of /docs itself
    title="surrolab: Deep Statistical Comparison",
    description=f"DSCTool's web services, offline. The base paths are {', '.join(BASE_PATHS)}.",
    version=version("surrolab"),
    redoc_url=None,
    responses={"4XX": {"model": ErrorResponse, "description": "An invalid or oversized request."}},
)
for base_path in BASE_PATHS:
    routes: dict[str, Callable[..., object]] = {
        "rank": endpoints.rank_algorithms,
        "ensemble": endpoints.rank_by_ensemble,
        "multiobjective": endpoints.rank_fronts,
        "omnibus": endpoints.run_omnibus_test,
        "posthoc": endpoints.run_posthoc_test_v15 if "1.5" in base_path else endpoints.run_posthoc_test,
        "support/create/ensemble": endpoints.create_ensemble_request,
        "manage/user": endpoints.register_user,
    }
    for path, endpoint in routes.items():
        is_documented = base_path == BASE_PATHS[0] or (base_path, path) == (BASE_PATHS[1], "posthoc")
        app.post(f"{base_path}/{path}", response_model_exclude_none=True, include_in_schema=is_documented)(endpoint)


def _build_error_response(status_code: int, message: str) -> JSONResponse:
    return JSONResponse(ErrorResponse(message=message[:1000]).model_dump(), status_code)


@app.exception_handler(InputError)
async def _handle_input_error(request: Request, error: InputError) -> JSONResponse:
    return _build_error_response(400, str(error))


@app.exception_handler(HTTPException)
async def _handle_http_error(request: Request, error: HTTPException) -> JSONResponse:
    hint = f". Use POST, for example at {BASE_PATHS[0]}/rank; see /docs." * (error.status_code in (404, 405))
    return _build_error_response(error.status_code, error.detail + hint)


@app.exception_handler(RequestValidationError)
async def _handle_validation_error(request: Request, error: RequestValidationError) -> JSONResponse:
    first_error = error.errors()[0]
    if "json" not in request.headers.get("content-type", ""):
        return _build_error_response(415, "Send JSON, with the header Content-Type: application/json.")
    if first_error["type"] == "json_invalid":
        return _build_error_response(
            400, f"The body is not valid JSON: {first_error['ctx']['error']}, at character {first_error['loc'][1]}."
        )
    field_path = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in first_error["loc"])
    return _build_error_response(
        422, f"{field_path.removeprefix('.body').lstrip('.') or 'The body'}: {first_error['msg']}."
    )


def _limit_body_size(app: ASGIApp) -> ASGIApp:
    """Reject a body over `MAX_BODY_BYTES`, by Content-Length before reading or by the byte count of its chunks."""

    async def handle_request(scope: Scope, receive: Receive, send: Send) -> None:
        declared_bytes, received_bytes = int(dict(scope.get("headers", [])).get(b"content-length", 0)), 0

        async def receive_message() -> Message:
            nonlocal received_bytes
            if max(declared_bytes, received_bytes) > MAX_BODY_BYTES:
                raise HTTPException(413, f"The body is larger than {MAX_BODY_BYTES:,} bytes. Use `surrolab compare`.")
            message = await receive()
            received_bytes += len(message.get("body", b""))
            return message

        await app(scope, receive_message, send)

    return handle_request


app.add_middleware(_limit_body_size)
app.add_middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost"])  # prevents DNS rebinding
