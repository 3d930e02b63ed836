//! The benchmark's load generator and delivery checker. It talks to loopback addresses only.

mod abort;
mod api;
mod deliver;
mod http;
mod populate;
mod publisher;
mod stamp;
mod subscriber;
mod template;
mod usage;

use anyhow::Result;
use clap::Parser;
use std::io::{BufWriter, Write, stdout};
use std::process::ExitCode;
use tokio::task::LocalSet;

/// Loads a server on loopback and prints one line of JSON. Exits 1 if a check fails, and 2 on an error.
#[derive(Parser)]
enum Command {
    /// Publish to any Server-Sent Events server, and check that each subscriber gets each event once and in order
    Deliver(deliver::Options),
    /// Time an abort's way to the last viewer, under a flood of events
    Abort(abort::Options),
    /// Fill a server with finished missions
    Populate(populate::Options),
    /// Be a command agent: print stamped events, one to a line
    Print {
        #[arg(long, value_parser = clap::value_parser!(u32).range(..=publisher::MAX_EVENTS))]
        events: u32,
    },
}

fn main() -> ExitCode {
    match run(Command::parse()) {
        Ok(passed) => ExitCode::from(u8::from(!passed)),
        Err(error) => {
            eprintln!("missions-load: {error:#}");
            ExitCode::from(2)
        }
    }
}

fn run(command: Command) -> Result<bool> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let tasks = LocalSet::new();
    let report = match command {
        Command::Deliver(options) => tasks.block_on(&runtime, deliver::run(options))?,
        Command::Abort(options) => tasks.block_on(&runtime, abort::run(options))?,
        Command::Populate(options) => tasks.block_on(&runtime, populate::run(options))?,
        Command::Print { events } => return print_events(events as usize).map(|()| true),
    };
    println!("{report}");
    Ok(report["ok"] == true)
}

fn print_events(events: usize) -> Result<()> {
    let template = template::Template::new(template::TASK_PROGRESS, template::EVENT_BYTES)?;
    let mut out = BufWriter::with_capacity(64 * 1024, stdout().lock());
    for sequence in 0..events {
        writeln!(out, "{}", template.render(0, sequence..sequence + 1, 0))?;
    }
    Ok(out.flush()?)
}
