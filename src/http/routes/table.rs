//! Every route, the action that its caller has to be allowed, and what it takes and gives.

use super::{
    ag_ui, ai_sdk, artifacts, chat, control, dashboard, events, monitoring, read, reload, schedules, share, start,
    stream, streams, threads, workers,
};
use crate::{
    Artifact, Snapshot, Started,
    access::Action,
    http::{
        reload::Reloaded,
        route::{Gives, Gives::*, Route, Takes, Takes::*},
        wire,
    },
    mission::{Seqs, SharedState},
    runtime::protocol,
};
use actix_web::http::Method;
use schemars::{JsonSchema, Schema, SchemaGenerator};

fn schema<T: JsonSchema>(generator: &mut SchemaGenerator) -> Schema {
    generator.subschema_for::<T>()
}

const IDEMPOTENCY_KEY: Takes =
    Header("Idempotency-Key", "A repeat with this key gets the first answer and stores nothing.");
const LAST_EVENT_ID: Takes = Header("Last-Event-ID", "Go on after the frame with this id. It wins over `after`.");
const TYPES: Takes =
    Text("types", "Only these event types, with commas between them. `mission-complete` always passes.");

macro_rules! action {
    (Public) => {
        None
    };
    ($action:ident) => {
        Some(Action::$action)
    };
}

macro_rules! routes {
    ($(#[doc = $summary:literal] $method:ident $path:literal, $action:ident, $handler:path, $takes:tt -> $gives:expr;)*) => {
        &[$(Route {
            method: Method::$method,
            path: $path,
            action: action!($action),
            handler: |call| Box::pin($handler(call)),
            summary: $summary,
            takes: &$takes,
            gives: $gives,
        }),*]
    };
}

/// A host's app tries the paths in this order, so the busiest comes first. Routes with one path stand together.
pub static ROUTES: &[Route] = routes! {
    /// Log an outside agent's events, all or none
    POST "/api/mission/{id}/events", Emit, events::append, [Body(schema::<wire::Events>), IDEMPOTENCY_KEY] -> Json(schema::<Seqs>);
    /// Read a page of the log
    GET "/api/mission/{id}/events", Read, events::page, [
        Number("after", "Begin after this seq."),
        Number("limit", "At most this many events; 1000 by default."),
        TYPES,
        Text("except", "Not these event types, with commas between them."),
    ] -> Json(schema::<wire::EventPage>);
    /// Replay the log and follow it live
    GET "/api/mission/{id}/stream", Read, stream::mission, [
        LAST_EVENT_ID,
        Text("after", "Go on after the frame with this id."),
        Text("format", "`native` (the default), `ag-ui` or `ai-sdk`."),
        Number("tail", "Begin this many events before the end."),
        TYPES,
    ] -> EventStream;
    /// The mission as it stands
    GET "/api/mission/{id}/status", Read, read::status, [] -> Json(schema::<Snapshot>);
    /// The last state snapshot with its later deltas
    GET "/api/mission/{id}/state", Read, read::state, [] -> Json(schema::<SharedState>);
    /// Stop the mission for good
    POST "/api/mission/{id}/abort", Abort, control::abort, [OptionalBody(schema::<wire::Abort>)] -> Json(schema::<wire::Steered>);
    /// Say that an outside agent is alive
    POST "/api/mission/{id}/heartbeat", Emit, control::heartbeat, [] -> Json(schema::<wire::Steered>);
    /// Answer an open question
    POST "/api/mission/{id}/input", Answer, control::input, [Body(schema::<wire::Answer>), IDEMPOTENCY_KEY] -> Json(schema::<wire::Steered>);
    /// Run a mission again that a restart has paused
    POST "/api/mission/{id}/resume", Operate, control::resume, [] -> Json(schema::<wire::Steered>);
    /// Start a new mission like a failed or aborted one
    POST "/api/mission/{id}/retry", Retry, start::retry, [OptionalBody(schema::<wire::Retry>), IDEMPOTENCY_KEY] -> Json(schema::<Started>);
    /// The mission's metrics, as curves
    GET "/api/mission/{id}/metrics", Read, read::curves, [
        Number("points", "About this many points in each curve; 1000 by default."),
        Text("name", "Only this metric."),
    ] -> Json(schema::<wire::Curves>);
    /// What a person said to start the mission
    GET "/api/mission/{id}/prompt", Read, read::prompt, [] -> Json(schema::<wire::Prompt>);
    /// List the mission's files
    GET "/api/mission/{id}/artifacts", Read, artifacts::list, [] -> Json(schema::<wire::Artifacts>);
    /// Store a file, in place of any with that name
    PUT "/api/mission/{id}/artifacts/{name:.+}", Produce, artifacts::put, [Takes::Bytes] -> Json(schema::<Artifact>);
    /// Download a file
    GET "/api/mission/{id}/artifacts/{name:.+}", Read, artifacts::get,
        [Header("Range", "One range of bytes."), Header("If-Range", "The `ETag` of the file that it continues.")] -> Gives::Bytes;
    /// Start a mission that is aborted when this one ends
    POST "/api/mission/{id}/children", Produce, start::child,
        [OptionalBody(schema::<wire::Start>), IDEMPOTENCY_KEY] -> Json(schema::<Started>);
    /// Make the token for a command that an outside agent runs
    POST "/api/mission/{id}/attempt-token", Emit, share::attempt_token, [] -> Json(schema::<wire::AttemptToken>);
    /// Make a token that reads this mission alone
    POST "/api/mission/{id}/share", Share, share::create, [OptionalBody(schema::<wire::NewShare>)] -> Json(schema::<wire::Shared>);
    /// Revoke the mission's share tokens
    DELETE "/api/mission/{id}/share", Share, share::revoke, [] -> NoContent;
    /// Start a mission, or create a record for an outside agent
    POST "/api/mission/start", Start, start::start, [OptionalBody(schema::<wire::Start>), IDEMPOTENCY_KEY] -> Json(schema::<Started>);
    /// Delete a finished mission
    DELETE "/api/mission/{id}", Delete, control::delete, [] -> NoContent;
    /// Log the events of a worker's attempt, all or none
    POST "/api/worker/{session}/attempt/{id}/{attempt}/events", Work, workers::events, [Body(schema::<wire::Events>), IDEMPOTENCY_KEY] -> Json(schema::<Seqs>);
    /// Wait up to 20 s for answers, or for the refusal that says that the attempt is over
    POST "/api/worker/{session}/attempt/{id}/{attempt}/wait", Work, workers::wait_for_answers, [Body(schema::<protocol::WaitForAnswers>)] -> Json(schema::<protocol::Answered>);
    /// Say how a worker's attempt has ended
    POST "/api/worker/{session}/attempt/{id}/{attempt}/end", Work, workers::end, [Body(schema::<protocol::EndAttempt>)] -> NoContent;
    /// What a worker needs to run its attempt
    GET "/api/worker/{session}/attempt/{id}/{attempt}", Work, workers::briefing, [] -> Json(schema::<protocol::Briefing>);
    /// Say that a worker is alive, and take missions for its free slots
    POST "/api/worker/{session}/check-in", Work, workers::check_in, [Body(schema::<protocol::CheckIn>)] -> Json(schema::<protocol::Assignments>);
    /// Wait up to 20 s until a check-in may get a mission
    POST "/api/worker/{session}/wait", Work, workers::wait_for_work, [Body(schema::<protocol::WaitForWork>)] -> NoContent;
    /// Take a worker off the list, and treat its attempts as after a restart
    DELETE "/api/worker/{session}", Work, workers::leave, [] -> NoContent;
    /// The workers that are connected, or not yet given up for lost
    GET "/api/workers", Monitor, workers::list, [] -> Json(schema::<protocol::Workers>);
    /// The schedules, and when each fires next
    GET "/api/schedules", Monitor, schedules::list, [] -> Json(schema::<wire::Schedules>);
    /// Start a schedule's mission now
    POST "/api/schedules/{name}/fire", Operate, schedules::fire, [IDEMPOTENCY_KEY] -> Json(schema::<Started>);
    /// The webhooks whose delivery has failed, newest first
    GET "/api/webhooks/deliveries", Monitor, monitoring::failed_deliveries,
        [Number("limit", "At most this many; 100 by default.")] -> Json(schema::<wire::Deliveries>);
    /// Read the config and token files again
    POST "/api/reload", Operate, reload::reload, [] -> Json(schema::<Reloaded>);
    /// Abort and erase all that an end user has
    DELETE "/api/owner/{owner}", Erase, control::erase, [] -> NoContent;
    /// List missions, newest first
    GET "/api/missions", List, read::list, [
        Text("status", "Only these statuses, with commas between them."),
        Text("agent", "Only this agent's."),
        Text("owner", "Only this end user's."),
        Text("thread", "Only this thread's."),
        Text("q", "Only those whose title has this text, or whose id begins with it."),
        Flag("waiting", "Only those that wait for a person's answer or approval."),
        Flag("outside", "Only those whose agent runs outside the server."),
        Text("parent", "Only this mission's children."),
        Text("id", "Only those whose id begins so."),
        Number("limit", "At most this many; 100 by default."),
        Text("cursor", "The `next` of the previous page."),
    ] -> Json(schema::<wire::MissionPage>);
    /// Follow the unfinished missions, and each that is created, changes or is deleted
    GET "/api/missions/stream", List, stream::list, [Text("thread", "Only this thread's.")] -> EventStream;
    /// Follow several missions, and the list, on one connection
    POST "/api/streams", Introspect, streams::follow, [Body(schema::<wire::Streams>)] -> EventStream;
    /// Each agent's queue
    GET "/api/queues", Monitor, read::queues, [] -> Json(schema::<wire::Queues>);
    /// Turn Markdown into a tree of harmless elements
    POST "/api/markdown", Introspect, dashboard::markdown, [Body(schema::<wire::Markdown>)] -> Json(schema::<wire::Rendered>);
    /// The agents that can be started
    GET "/api/agents", List, read::agents, [] -> Json(schema::<wire::Agents>);
    /// The limits that a client has to keep to
    GET "/api/limits", Introspect, read::limits, [] -> Json(schema::<wire::Limits>);
    /// What the request's token may do
    GET "/api/session", Introspect, share::session, [] -> Json(schema::<wire::Session>);
    /// List threads, latest activity first
    GET "/api/threads", List, threads::list, [
        Text("agent", "Only those whose newest mission is this agent's."),
        Number("limit", "At most this many; 100 by default."),
        Text("cursor", "The `next` of the previous page."),
    ] -> Json(schema::<wire::ThreadPage>);
    /// The thread's conversation
    GET "/api/thread/{threadId}/messages", List, threads::messages, [OneOf("format", &["ai-sdk", "ag-ui"])] -> Json(schema::<wire::History>);
    /// Give the thread another title
    PATCH "/api/thread/{threadId}", Start, threads::rename, [Body(schema::<wire::Rename>)] -> Json(schema::<wire::Thread>);
    /// Abort and erase the thread with its missions
    DELETE "/api/thread/{threadId}", Delete, threads::delete, [] -> NoContent;
    /// Abort the thread's unfinished mission
    POST "/api/thread/{threadId}/abort", Abort, control::abort_thread, [OptionalBody(schema::<wire::AbortThread>)] -> Json(schema::<wire::ThreadAborted>);
    /// Start a mission and stream it as AG-UI, or attach to the one with this run id
    POST "/ag-ui/{agent}", Start, ag_ui::run, [Body(schema::<wire::RunAgentInput>), LAST_EVENT_ID] -> EventStream;
    /// Stream the thread's messages and state as AG-UI, and then its run under way
    POST "/ag-ui/{agent}/connect", List, ag_ui::connect, [Body(schema::<wire::Connect>)] -> EventStream;
    /// Start a mission on the chat's thread, and stream its reply in the AI SDK's format
    POST "/ai-sdk/{agent}", Start, ai_sdk::send, [Body(schema::<wire::ChatTurn>), IDEMPOTENCY_KEY, LAST_EVENT_ID] -> EventStream;
    /// Replay and follow the reply that is under way
    GET "/ai-sdk/{agent}/{chatId}/stream", List, ai_sdk::resume, [
        LAST_EVENT_ID,
        Text("missionId", "Replay this reply of the chat, even if it has ended."),
    ] -> EventStream;
    /// Answer a chat message in the AI SDK's format
    POST "/agentic_generative_ui/", Start, chat::send, [Body(schema::<wire::Chat>)] -> EventStream;
    /// The same without its slash
    POST "/agentic_generative_ui", Start, chat::send, [] -> Unlisted;
    /// Replay and follow the chat's unfinished mission
    GET "/agentic_generative_ui/{chatId}/stream", List, chat::resume, [LAST_EVENT_ID] -> EventStream;
    /// The same as the AI SDK spells it after a trailing slash
    GET "/agentic_generative_ui//{chatId}/stream", List, chat::resume, [] -> Unlisted;
    /// Whether the process answers
    GET "/health", Public, monitoring::health, [] -> Json(schema::<wire::Health>);
    /// Whether the store can be written
    GET "/ready", Public, monitoring::ready, [] -> Json(schema::<wire::Health>);
    /// Metrics for Prometheus
    GET "/metrics", Monitor, monitoring::metrics, [] -> PlainText;
    /// This document
    GET "/openapi.json", Monitor, monitoring::openapi, [] -> Json(schema::<serde_json::Value>);
    /// The dashboard's list
    GET "/", Public, dashboard::page, [] -> Unlisted;
    /// The dashboard's page for a mission
    GET "/mission/{id}", Public, dashboard::page, [] -> Unlisted;
    /// The dashboard's threads
    GET "/threads", Public, dashboard::page, [] -> Unlisted;
    /// The dashboard's workers
    GET "/workers", Public, dashboard::page, [] -> Unlisted;
    /// The dashboard's schedules
    GET "/schedules", Public, dashboard::page, [] -> Unlisted;
    /// The dashboard's webhooks
    GET "/webhooks", Public, dashboard::page, [] -> Unlisted;
    /// The dashboard's files
    GET "/assets/{file:.+}", Public, dashboard::asset, [] -> Unlisted;
};
