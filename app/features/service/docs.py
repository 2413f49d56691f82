"""Swagger UI, with a link that opens each page that an answer is or names."""

from fastapi import APIRouter, Request
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import HTMLResponse

router = APIRouter(include_in_schema=False)

_PARAMETERS = {"defaultModelsExpandDepth": 0, "validatorUrl": None, "persistAuthorization": True}
_PLUGIN = """plugins: [() => ({wrapComponents: {responseBody: (Body, {React}) => props => {
    const {content, contentType, url, headers} = props;
    let page = /html|svg/.test(contentType) && (headers["content-location"] || url);
    try { page = JSON.parse(content).links.self + "/report"; } catch {}
    const link = page && React.createElement("a", {href: page, target: "_blank"}, "Open the page");
    return React.createElement("div", null, link, React.createElement(Body, props));
}}})],
"""


@router.get("/docs")
async def get_docs(request: Request) -> HTMLResponse:
    root = request.scope.get("root_path", "")
    static = f"{root}/static-offline-docs"
    page = get_swagger_ui_html(
        openapi_url=f"{root}/openapi.json",
        title="API · Tailgauge",
        swagger_js_url=f"{static}/swagger-ui-bundle.js",
        swagger_css_url=f"{static}/swagger-ui.css",
        swagger_favicon_url="data:,",
        swagger_ui_parameters=_PARAMETERS,
    )
    return HTMLResponse(bytes(page.body).decode().replace("presets:", f"{_PLUGIN}presets:"))
