//! The table of routes. A handler parses its request, calls the runtime, and maps the result.

mod ag_ui;
mod chat;
mod control;
mod events;
mod health;
mod read;
mod start;
mod stream;

use super::{
    Api,
    call::{Call, Reply},
    error::ApiError,
};
use crate::mission::Caller;
use actix_web::{
    HttpRequest, ResponseError,
    http::{Method, StatusCode, header},
    web::{self, Payload, ServiceConfig},
};
use futures::future::LocalBoxFuture;

struct Route {
    method: Method,
    path: &'static str,
    handler: fn(Call) -> LocalBoxFuture<'static, Reply>,
}

macro_rules! routes {
    ($($method:ident $path:literal => $handler:path;)*) => {
        &[$(Route { method: Method::$method, path: $path, handler: |call| Box::pin($handler(call)) }),*]
    };
}

/// Paths are tried in this order, so the busiest comes first. Routes with one path stand together.
static ROUTES: &[Route] = routes! {
    POST "/api/mission/{id}/events" => events::append;
    GET "/api/mission/{id}/events" => events::page;
    GET "/api/mission/{id}/stream" => stream::mission;
    GET "/api/mission/{id}/status" => read::status;
    GET "/api/mission/{id}/state" => read::state;
    POST "/api/mission/{id}/abort" => control::abort;
    POST "/api/mission/{id}/heartbeat" => control::heartbeat;
    POST "/api/mission/{id}/input" => control::input;
    POST "/api/mission/{id}/resume" => control::resume;
    POST "/api/mission/start" => start::start;
    GET "/api/missions" => read::list;
    GET "/api/agents" => read::agents;
    POST "/api/thread/{threadId}/abort" => control::abort_thread;
    POST "/ag-ui/{agent}" => ag_ui::run;
    POST "/agentic_generative_ui/" => chat::send;
    POST "/agentic_generative_ui" => chat::send;
    GET "/agentic_generative_ui/{chatId}/stream" => chat::resume;
    GET "/agentic_generative_ui//{chatId}/stream" => chat::resume;
    GET "/health" => health::health;
    GET "/ready" => health::ready;
};

pub fn mount(api: &Api, app: &mut ServiceConfig) {
    for routes in ROUTES.chunk_by(|one, next| one.path == next.path) {
        let api = api.clone();
        let serve = move |request: HttpRequest, payload: Payload| {
            let api = api.clone();
            async move {
                let Some(route) = routes.iter().find(|route| route.method == request.method()) else {
                    return wrong_method(routes);
                };
                let reply = (route.handler)(Call { api, request, payload, caller: Caller::default() }).await;
                reply.unwrap_or_else(|error| error.error_response())
            }
        };
        app.service(web::resource(routes[0].path).to(serve));
    }
}

fn wrong_method(routes: &[Route]) -> actix_web::HttpResponse {
    let allowed = routes.iter().map(|route| route.method.as_str()).collect::<Vec<_>>().join(", ");
    let mut response =
        ApiError::new(StatusCode::METHOD_NOT_ALLOWED, "method_not_allowed", format!("this route takes {allowed}"))
            .error_response();
    response.headers_mut().insert(header::ALLOW, allowed.parse().expect("methods are tokens"));
    response
}
