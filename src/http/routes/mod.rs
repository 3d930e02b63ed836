//! The handlers. Each parses its request, calls the runtime, and maps the result.

mod ag_ui;
mod chat;
mod control;
mod dashboard;
mod events;
mod monitoring;
mod openapi;
mod read;
mod share;
mod start;
mod stream;
mod table;

use super::{
    Api,
    access::{self, Need},
    call::{Call, Reply},
    error::ApiError,
};
use actix_web::{
    HttpRequest, HttpResponse, ResponseError,
    http::{Method, StatusCode, header},
    web::{self, Payload, ServiceConfig},
};
use table::{ROUTES, Route};

/// The table is the only way to a handler, so no route can lack its checks.
pub fn mount(api: &Api, app: &mut ServiceConfig) {
    for routes in ROUTES.chunk_by(|one, next| one.path == next.path) {
        let api = api.clone();
        app.service(
            web::resource(routes[0].path).to(move |request, payload| serve(api.clone(), routes, request, payload)),
        );
    }
}

/// Also answers a path that has no routes.
pub async fn serve(api: Api, routes: &'static [Route], request: HttpRequest, payload: Payload) -> HttpResponse {
    let cross_origin = match access::check_source(&api.0.options, &request) {
        Ok(origin) => origin,
        Err(refusal) => return refusal.error_response(),
    };
    let mut response = dispatch(api, routes, request, payload).await.unwrap_or_else(|error| error.error_response());
    if let Some(origin) = cross_origin {
        access::allow_cross_origin(&mut response, origin);
    }
    response
}

async fn dispatch(api: Api, routes: &[Route], request: HttpRequest, payload: Payload) -> Reply {
    let method = request.method();
    let takes = |route: &&Route| route.method == method || (method == Method::HEAD && route.need == Need::Nothing);
    if let Some(route) = routes.iter().find(takes) {
        let credential = access::authorize(&api.0, &request, route.need).await?;
        return (route.handler)(Call { api, request, payload, credential }).await;
    }
    let methods = routes.iter().map(|route| route.method.as_str()).collect::<Vec<_>>().join(", ");
    if routes.is_empty() {
        Err(ApiError::no_such_route())
    } else if method == Method::OPTIONS && request.headers().contains_key(header::ORIGIN) {
        Ok(access::preflight(&request, &methods))
    } else {
        let mut refusal =
            ApiError::new(StatusCode::METHOD_NOT_ALLOWED, "method_not_allowed", format!("this route takes {methods}"))
                .error_response();
        refusal.headers_mut().insert(header::ALLOW, methods.parse().expect("methods are tokens"));
        Ok(refusal)
    }
}
