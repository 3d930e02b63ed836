//! Events as lines: the time in UTC, the type, and what happened.

use super::summary::summary;
use crate::{
    Event,
    cli::output::harmless,
    event::{Fields, kind},
};
use chrono::{DateTime, Utc};
use clap::builder::styling::{AnsiColor, Style};

const KIND_WIDTH: usize = 20;
/// Streamed text without a line break is printed once there is this much.
const TEXT_LINE_BYTES: usize = 4096;

pub struct Transcript {
    colored: bool,
    /// Streamed text comes a word at a time, and is printed a line at a time.
    text: String,
}

impl Transcript {
    pub fn new(colored: bool) -> Self {
        Self { colored, text: String::new() }
    }

    pub fn unfinished_text(&self) -> &str {
        &self.text
    }

    pub fn write(&mut self, event: &Event, out: &mut String) {
        let data = Fields::of(event.data.as_str());
        let is_text = matches!(event.kind.as_str(), "TEXT_MESSAGE_CONTENT" | "TEXT_MESSAGE_CHUNK");
        if is_text {
            self.text += &data.text("delta").unwrap_or_default();
        }
        let finished = match self.text.rfind('\n') {
            _ if !is_text || self.text.len() >= TEXT_LINE_BYTES => self.text.len(),
            line_break => line_break.map_or(0, |offset| offset + 1),
        };
        let text: String = self.text.drain(..finished).collect();
        if !text.trim().is_empty() {
            self.entry(event.timestamp, "text", Style::new(), &text, out);
        }
        if !is_text && !matches!(event.kind.as_str(), "TEXT_MESSAGE_START" | "TEXT_MESSAGE_END") {
            self.entry(event.timestamp, &event.kind, style(&event.kind, &data), &summary(event), out);
        }
    }

    /// Further lines are indented, so that no text can pass for an event of its own.
    fn entry(&self, time: DateTime<Utc>, kind: &str, style: Style, text: &str, out: &mut String) {
        let (dim, style) = if self.colored { (Style::new().dimmed(), style) } else { Default::default() };
        let (time, kind) = (time.time().to_string(), harmless(kind));
        let time = time.split('.').next().unwrap_or_default();
        let mut lines = text.lines().map(harmless);
        let first =
            format!("{dim}{time}{dim:#} {style}{kind:KIND_WIDTH$}{style:#} {}", lines.next().unwrap_or_default());
        out.extend([first.trim_end(), "\n"]);
        let indent = " ".repeat(time.len() + KIND_WIDTH + 2);
        lines.for_each(|line| out.extend([&indent, line.trim_end(), "\n"]));
    }
}

fn style(kind: &str, data: &Fields) -> Style {
    let color = match kind {
        kind::MISSION_COMPLETE if data.get("success") == Some(true) => AnsiColor::Green,
        kind::MISSION_COMPLETE | kind::ERROR_OCCURRED | kind::PHASE_ERROR | "task-error" | "tool-error" => {
            AnsiColor::Red
        }
        kind::MISSION_PAUSED | kind::INPUT_REQUESTED | kind::RECOVERY_ATTEMPT => AnsiColor::Yellow,
        kind::PHASE_START | kind::PHASE_COMPLETE => AnsiColor::Cyan,
        _ => return Style::new().dimmed(),
    };
    color.on_default().bold()
}
