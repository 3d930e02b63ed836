//! Random logs, most of them ill-ordered, held against the ordering rules of each dialect's client.

use super::*;
use crate::{
    event::{Batch, BatchWriter, NewEvent, ag_ui::TYPES, ingest},
    mission::MissionSpec,
};
use fastrand::Rng;
use serde_json::{Value, json};
use std::{collections::HashSet, sync::Arc};

const OURS: [&str; 11] = [
    "phase-start",
    "phase-complete",
    "phase-error",
    "tool-start",
    "tool-thinking",
    "tool-result",
    "tool-error",
    "state-snapshot",
    "state-delta",
    "log",
    "x.y",
];

fn random_event(random: &mut Rng) -> Value {
    let mut id = || ["a", "b", "c"][random.usize(..3)];
    let patch = json!([{"op": "replace", "path": format!("/{}", id()), "value": 1}]);
    let mut data = json!({
        "messageId": id(), "toolCallId": id(), "stepName": id(), "parentMessageId": id(), "entityId": id(), "taskId": id(),
        "subagentRunId": id(), "toolCallName": "t", "delta": "{\n", "content": "c", "name": "n", "value": null, "message": "m",
        "snapshot": {"a": 0}, "patches": patch, "patch": patch, "activityType": "t", "event": 1, "result": {"__proto__": 1},
        "messages": [{"id": id(), "role": "assistant"}], "subtype": "message", "encryptedValue": "e", "timestamp": 1.5,
    });
    for value in data.as_object_mut().unwrap().values_mut() {
        match random.u8(..20) {
            0 | 1 => *value = Value::Null,
            2 => *value = json!([7]),
            _ => {}
        }
    }
    if random.u8(..4) > 0 {
        data["subagentRunId"] = Value::Null;
    }
    data["phase"] = json!(["a", "b"][random.usize(..2)]);
    let kind = if random.u8(..3) == 0 { OURS[random.usize(..OURS.len())] } else { TYPES[random.usize(3..TYPES.len())] };
    json!({"type": kind, "data": data})
}

fn log_of(events: &[Value], status: &str) -> Vec<Arc<Batch>> {
    log_of_text(&json!(events).to_string(), status)
}

fn log_of_text(events: &str, status: &str) -> Vec<Arc<Batch>> {
    log_of_mission(&MissionSpec::blank(), events, status)
}

fn log_of_mission(spec: &MissionSpec, events: &str, status: &str) -> Vec<Arc<Batch>> {
    let mut log = BatchWriter::after(0, chrono::DateTime::UNIX_EPOCH);
    log.push(&spec.to_event());
    for event in ingest::events(events.as_bytes()).unwrap() {
        log.push(&event);
    }
    log.push(
        &NewEvent::new(
            "mission-complete",
            &json!({"success": status == "completed", "status": status, "errorMessage": "why"}),
        )
        .unwrap(),
    );
    log.finish().into_vec()
}

/// Each frame's id and payload.
fn project(log: &[Arc<Batch>], format: Format, seen: Cursor) -> Vec<(String, Value)> {
    let (mut projector, mut frames) = (format.projector(), Frames::after(seen, 0));
    log.iter().flat_map(|batch| batch.records()).for_each(|record| projector.project(record, &mut frames));
    let text = String::from_utf8(frames.finish().0.into()).unwrap();
    let frame = |frame: &str| {
        let (id, data) = frame.strip_prefix("id: ").unwrap().split_once("\ndata: ").unwrap();
        (id.to_owned(), serde_json::from_str(data).unwrap())
    };
    assert_eq!(text.ends_with("data: [DONE]\n\n"), format == Format::AiSdk);
    text.split_terminator("\n\n").filter(|frame| !frame.ends_with("[DONE]")).map(frame).collect()
}

fn kinds(frames: &[(String, Value)]) -> Vec<&str> {
    frames.iter().map(|(_, frame)| frame["type"].as_str().unwrap()).collect()
}

fn check_ag_ui(frames: &[(String, Value)], status: &str) {
    let (mut open, mut used) = (HashSet::new(), HashSet::new());
    for (kind, (_, event)) in kinds(frames).into_iter().zip(frames) {
        assert!(
            event
                .as_object()
                .unwrap()
                .iter()
                .all(|(key, value)| !value.is_null() || ["value", "snapshot", "event"].contains(&key.as_str()))
        );
        let (family, verb) = kind.rsplit_once('_').unwrap_or_default();
        let span = match family {
            "TEXT_MESSAGE" | "REASONING_MESSAGE" | "REASONING" => format!("{family} {}", event["messageId"]),
            "TOOL_CALL" => format!("{family} {}", event["toolCallId"]),
            "STEP" => format!("{family} {} {}", event["stepName"], event["subagentRunId"]),
            "SUBAGENT" => format!("{family} {}", event["subagentRunId"]),
            _ => continue,
        };
        let in_order = match verb {
            "START" | "STARTED" if matches!(family, "TOOL_CALL" | "SUBAGENT") => {
                used.insert(span.clone()) && open.insert(span)
            }
            "START" | "STARTED" => open.insert(span),
            "CONTENT" | "ARGS" => open.contains(&span),
            "RESULT" => !open.contains(&span),
            _ => open.remove(&span),
        };
        assert!(in_order, "{event}");
    }
    assert!(open.is_empty(), "{open:?}");
    let ending = if status == "failed" { "RUN_ERROR" } else { "RUN_FINISHED" };
    let run: Vec<_> = kinds(frames).into_iter().enumerate().filter(|(_, kind)| kind.starts_with("RUN_")).collect();
    assert_eq!(run, [(0, "RUN_STARTED"), (frames.len() - 1, ending)]);
}

fn check_ai_sdk(frames: &[(String, Value)], status: &str) {
    let (mut open, mut awaiting_output, mut has_text) = (HashSet::new(), HashSet::new(), false);
    for (kind, (_, chunk)) in kinds(frames).into_iter().zip(frames).take(frames.len() - 1).skip(1) {
        assert!(!chunk.to_string().contains(r#"{"__proto__":"#), "{chunk}");
        let (family, verb) = kind.rsplit_once('-').unwrap_or_default();
        let (span, call) =
            (format!("{family} {} {}", chunk["id"], chunk["toolCallId"]), chunk["toolCallId"].to_string());
        has_text |= kind == "text-delta";
        let in_order = match (family, verb) {
            _ if kind.starts_with("data-") => true,
            (_, "start") => open.insert(span),
            (_, "delta") => open.contains(&span),
            (_, "end") => open.remove(&span),
            ("tool-input", "available") => open.remove(&span) && awaiting_output.insert(call),
            ("tool-output", _) => awaiting_output.remove(&call),
            _ => false,
        };
        assert!(in_order, "{chunk}");
    }
    assert!(open.is_empty() && has_text && (status == "completed" || awaiting_output.is_empty()));
    let last = [("completed", "finish"), ("failed", "error"), ("aborted", "abort")]
        .into_iter()
        .find(|(name, _)| *name == status)
        .unwrap()
        .1;
    assert_eq!((kinds(frames)[0], &kinds(frames)[frames.len() - 2..]), ("start", &["data-mission-complete", last][..]));
}

#[test]
fn any_log_is_a_valid_stream_in_each_dialect_and_resumes_exactly_from_any_frame() {
    for seed in 0..300 {
        println!("seed {seed}");
        let mut random = Rng::with_seed(seed);
        let events: Vec<_> = (0..random.usize(..40)).map(|_| random_event(&mut random)).collect();
        let status = ["completed", "failed", "aborted"][random.usize(..3)];
        let log = log_of(&events, status);
        for (format, check) in [(Format::AgUi, check_ag_ui as fn(&_, &_)), (Format::AiSdk, check_ai_sdk)] {
            let frames = project(&log, format, Cursor::default());
            check(&frames, status);
            for (index, (id, _)) in frames.iter().enumerate().filter(|_| seed < 15) {
                assert_eq!(project(&log, format, id.parse().unwrap()), frames[index + 1..]);
            }
        }
    }
}

#[test]
fn any_chunks_of_an_ai_sdk_agent_are_a_valid_ag_ui_stream_with_all_of_their_text() {
    let types = "start-step finish-step reset-step text-start text-delta text-end reasoning-start reasoning-delta \
                 reasoning-end tool-input-start tool-input-delta tool-input-available tool-input-error \
                 tool-output-available tool-output-error tool-output-denied tool-approval-request finish";
    let types: Vec<_> = types.split(' ').collect();
    let spec = MissionSpec { protocol: Some(crate::mission::Protocol::AiSdk), ..MissionSpec::blank() };
    for seed in 0..300 {
        println!("seed {seed}");
        let mut random = Rng::with_seed(seed);
        let status = ["completed", "failed", "aborted"][random.usize(..3)];
        let mut chunk = |_| {
            let (kind, id) = (types[random.usize(..types.len())], ["0", "1"][random.usize(..2)]);
            let chunk = json!({
                "type": kind, "id": id, "toolCallId": id, "approvalId": id, "toolName": "t", "delta": "d",
                "inputTextDelta": "{", "input": {}, "output": 1, "errorText": "e",
            });
            json!({"type": "ai-sdk-chunk", "data": chunk})
        };
        let events: Vec<_> = (0..40).map(&mut chunk).collect();
        let frames =
            project(&log_of_mission(&spec, &json!(events).to_string(), status), Format::AgUi, Cursor::default());
        check_ag_ui(&frames, status);
        let sent = events.iter().filter(|event| event["data"]["type"] == "text-delta").count();
        assert_eq!(kinds(&frames).iter().filter(|kind| **kind == "TEXT_MESSAGE_CONTENT").count(), sent);
    }
}

#[test]
fn an_abort_closes_text_reasoning_a_call_and_a_step_before_the_ending() {
    let events = [
        json!({"type": "phase-start", "data": {"phase": "p"}}),
        json!({"type": "REASONING_MESSAGE_CHUNK", "messageId": "r", "delta": "hm"}),
        json!({"type": "TEXT_MESSAGE_CONTENT", "messageId": "m", "delta": "hi"}),
        json!({"type": "TOOL_CALL_START", "toolCallId": "c", "toolCallName": "t"}),
    ];
    let expected = "RUN_STARTED STEP_STARTED CUSTOM REASONING_MESSAGE_START REASONING_MESSAGE_CONTENT REASONING_MESSAGE_END \
                    TEXT_MESSAGE_START TEXT_MESSAGE_CONTENT TOOL_CALL_START TOOL_CALL_END TEXT_MESSAGE_END TOOL_CALL_RESULT \
                    STEP_FINISHED RUN_FINISHED";
    assert_eq!(kinds(&project(&log_of(&events, "aborted"), Format::AgUi, Cursor::default())).join(" "), expected);
}

#[test]
fn a_repeated_call_id_is_made_unique_and_its_result_follows_it() {
    let call = |kind, result| json!({"type": kind, "data": {"taskId": "t", "toolCallId": "c", "toolType": "search", "result": result}});
    let log = log_of(
        &[call("tool-start", 0), call("tool-result", 1), call("tool-start", 0), call("tool-result", 2)],
        "completed",
    );
    let frames = project(&log, Format::AiSdk, Cursor::default());
    let outputs = frames.iter().filter(|(_, chunk)| chunk["type"] == "tool-output-available");
    let outputs: Vec<_> = outputs.map(|(_, chunk)| json!([chunk["toolCallId"], chunk["output"]])).collect();
    assert_eq!(outputs, [json!(["c", 1]), json!(["c~4", 2])]);
}

#[test]
fn a_delta_that_would_not_apply_is_carried_as_custom_data() {
    let delta = |path| json!({"type": "state-delta", "data": [{"op": "replace", "path": path, "value": 2}]});
    let log = log_of(
        &[json!({"type": "state-snapshot", "data": {"a": 1}}), delta("/a"), delta("/b"), delta("a")],
        "completed",
    );
    assert_eq!(
        kinds(&project(&log, Format::AgUi, Cursor::default()))[1..5],
        ["STATE_SNAPSHOT", "STATE_DELTA", "CUSTOM", "CUSTOM"]
    );
}

/// The most that each dialect's projector holds along a log.
fn peak_memory(events: &[Value]) -> [usize; 2] {
    let log = log_of(events, "completed");
    [Format::AgUi, Format::AiSdk].map(|format| {
        let (mut projector, mut frames) = (format.projector(), Frames::after(Cursor::after(u64::MAX), 0));
        let held = log.iter().flat_map(|batch| batch.records()).map(|record| {
            projector.project(record, &mut frames);
            projector.memory_bytes()
        });
        held.max().unwrap()
    })
}

#[test]
fn an_ordinary_reply_holds_less_than_4_kib() {
    let events = [
        json!({"type": "TOOL_CALL_CHUNK", "toolCallId": "call-1", "toolCallName": "search", "delta": "{\"for\":\"tea\"}"}),
        json!({"type": "TOOL_CALL_RESULT", "toolCallId": "call-1", "messageId": "result-1", "content": "found"}),
        json!({"type": "TEXT_MESSAGE_CHUNK", "messageId": "reply-1", "delta": "word ".repeat(5000)}),
    ];
    assert!(peak_memory(&events).iter().all(|bytes| *bytes < 4 << 10), "{:?}", peak_memory(&events));
}

fn doubling_activity(id: usize, doublings: usize) -> [Value; 2] {
    let patch = vec![json!({"op": "copy", "from": "/a", "path": "/a/-"}); doublings];
    [
        json!({"type": "ACTIVITY_SNAPSHOT", "messageId": id.to_string(), "activityType": "x", "content": {"a": [[0]]}}),
        json!({"type": "ACTIVITY_DELTA", "messageId": id.to_string(), "activityType": "x", "patch": patch}),
    ]
}

#[test]
fn the_memory_bound_holds_over_all_of_a_runs_documents() {
    let events: Vec<_> = (0..100).flat_map(|id| doubling_activity(id, 18)).collect();
    assert!(peak_memory(&events).iter().all(|bytes| (4 << 20..10 << 20).contains(bytes)), "{:?}", peak_memory(&events));
}

#[test]
fn copies_that_would_fill_a_clients_memory_are_carried_as_custom_data() {
    let frames = project(&log_of(&doubling_activity(0, 21), "completed"), Format::AgUi, Cursor::default());
    assert_eq!(kinds(&frames)[1..3], ["ACTIVITY_SNAPSHOT", "CUSTOM"]);
}

#[test]
fn half_an_emoji_erases_nothing_of_a_tool_call() {
    let log = log_of_text(
        r#"{"type":"TOOL_CALL_CHUNK","toolCallId":"c","toolCallName":"post \ud83d","delta":"{\"text\":\"a\ud83d"}
           {"type":"TOOL_CALL_CHUNK","delta":"\ude00b\ud83d\"}"}
           {"type":"TOOL_CALL_RESULT","toolCallId":"c","messageId":"m","content":"sent \ud83d"}
           {"type":"tool-start","data":{"toolCallId":"d","\ud83d":1}}
           {"type":"tool-error","data":{"toolCallId":"d","error":"full \ud83d"}}"#,
        "completed",
    );
    let frames = project(&log, Format::AiSdk, Cursor::default());
    let all = |key| frames.iter().filter_map(|(_, chunk)| chunk.get(key)).cloned().collect::<Value>();
    assert_eq!(all("toolName")[0], "post \u{fffd}");
    assert_eq!(all("input"), json!([{"text": "a😀b\u{fffd}"}, {"\u{fffd}": 1}]));
    assert_eq!((all("output"), all("errorText")), (json!(["sent \u{fffd}"]), json!(["full \u{fffd}"])));
}

#[test]
fn an_id_is_the_same_however_it_is_spelt() {
    let log = log_of_text(
        r#"{"type":"TEXT_MESSAGE_START","messageId":"é"} {"type":"TEXT_MESSAGE_END","messageId":"\u00e9"}"#,
        "completed",
    );
    let frames = project(&log, Format::AgUi, Cursor::default());
    assert_eq!(kinds(&frames)[1..], ["TEXT_MESSAGE_START", "TEXT_MESSAGE_END", "RUN_FINISHED"]);
}
