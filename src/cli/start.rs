//! `missions start`.

use super::{error::CliError, remote::Remote, watch};
use crate::{Json, StartRequest, Started, event::Fields};
use serde_json::json;
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Arguments {
    /// The agent to run [default: the server's `default_agent`, or else as --outside]
    agent: Option<String>,
    /// Create a record that executes nothing, for `missions emit` or an agent that runs elsewhere
    #[arg(long, conflicts_with = "agent")]
    outside: bool,
    #[command(flatten)]
    details: Details,
    /// Go on to watch it, and exit as `watch` does
    #[arg(long, short)]
    watch: bool,
}

/// What `start` and `run` can say about a new mission.
#[derive(clap::Args)]
pub struct Details {
    /// A JSON object for the agent
    #[arg(long, value_name = "JSON", value_parser = object)]
    params: Option<Json>,
    /// What people will call the mission
    #[arg(long)]
    title: Option<String>,
    /// The phases that progress is measured against, with commas between them
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    phases: Option<Vec<String>>,
    /// Its thread, which has at most one unfinished mission
    #[arg(long, value_name = "ID")]
    thread: Option<String>,
}

impl Details {
    pub fn add_to(self, request: StartRequest) -> StartRequest {
        StartRequest {
            params: self.params,
            title: self.title.or(request.title),
            phases: self.phases.map(|names| names.iter().map(|name| name.trim().to_owned()).collect()),
            thread_id: self.thread,
            ..request
        }
    }
}

pub async fn run(remote: &Remote, arguments: Arguments) -> Result<ExitCode, CliError> {
    let request = match arguments.agent {
        Some(agent) => StartRequest::agent(agent),
        None if arguments.outside => StartRequest::outside(),
        None => StartRequest::default(),
    };
    let Started { mission_id, status, .. } = remote.client.start(arguments.details.add_to(request)).await?;
    // Among events as JSON the id would be a line of another shape, and the first event has it anyway.
    if !(arguments.watch && remote.json) {
        match remote.report(json!({"missionId": mission_id, "status": status}), &mission_id.to_string()) {
            Err(CliError::OutputClosed) => {}
            printed => printed?,
        }
    }
    if arguments.watch { watch::run(remote, mission_id).await } else { Ok(ExitCode::SUCCESS) }
}

fn object(text: &str) -> Result<Json, String> {
    let json: Json = serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(|error| error.to_string())?;
    Fields::parse(json.as_str()).ok_or(r#"it must be a JSON object, such as {"seed": 7}"#)?;
    Ok(json)
}
