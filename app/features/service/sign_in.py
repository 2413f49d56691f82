"""Sign in to the pages with a key, and out again."""

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import RedirectResponse

from app.infra.browser import form_fields, own_path
from app.infra.problems import ApiError
from app.keys import store
from app.keys.guard import SESSION_COOKIE, require_own_page, require_scope, viewer
from app.reports import render
from app.reports.document import Form, Input, Report, Section

router = APIRouter(include_in_schema=False, max_body_size=2**16)


def page(then: str, refusal: str = "") -> Report:
    inputs = [Input("key", "API key", "password", is_required=True)]
    inputs.append(Input("then", kind="hidden", value=then))
    return Report(
        "Sign in",
        [
            refusal or "This service needs a key.",
            "Whoever runs it can make you one, with the command “tailgauge keys create”.",
        ],
        [Section("", [Form("Sign in", "/sign-in", inputs)])],
        is_alarming=bool(refusal),
    )


@router.get("/sign-in")
async def leave_sign_in() -> Response:
    """A refused key leaves the browser at this address. Any page asks again if need be."""
    return RedirectResponse("/", 303)


@router.post("/sign-in")
async def sign_in(request: Request) -> Response:
    require_own_page(request)
    viewer.set(None)
    state, fields = request.app.state, dict(form_fields(await request.body()))
    then = own_path(fields.get("then", ""))
    access: store.Access = await state.keys.access(fields.get("key", "").strip())
    if not access.keys_exist:
        return RedirectResponse(then, 303)
    if not access.key_id:
        return render.html_page(page(then, "That key is not known, or has been revoked."), 403)
    try:
        require_scope(access, [store.Scope.READ])
    except ApiError as error:
        return render.html_page(page(then, error.problem.detail), 403)
    state.rate_limit.spend(access.key_id)
    token = await run_in_threadpool(store.begin_session, state.services.database, access.key_id)
    response = RedirectResponse(then, 303)
    # The origin has the scheme that the browser sees, whatever a proxy does with it.
    is_secure = request.headers.get("origin", "").startswith("https:")
    seconds = int(store.SESSION_LASTS.total_seconds())
    # Lax, so that the link in an alert opens signed in.
    response.set_cookie(
        SESSION_COOKIE, token, seconds, secure=is_secure, httponly=True, samesite="lax"
    )
    return response


@router.post("/sign-out")
async def sign_out(request: Request) -> Response:
    require_own_page(request)
    state, token = request.app.state, request.cookies.get(SESSION_COOKIE, "")
    if (await state.keys.access(token, is_session=True)).key_id:
        await run_in_threadpool(store.end_session, state.services.database, token)
    # The documentation page keeps its own copy of a key there.
    response = RedirectResponse("/", 303, {"Clear-Site-Data": '"storage"'})
    response.delete_cookie(SESSION_COOKIE)
    return response
