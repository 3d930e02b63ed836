//! `missions abort`, `resume`, `answer` and `delete`.

use super::{
    error::CliError,
    remote::{Remote, Target},
};
use crate::{Json, MissionId};
use serde_json::json;

#[derive(clap::Args)]
pub struct AbortArguments {
    #[command(flatten)]
    target: Target,
    /// Why, for the log and for everyone who watches
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
}

#[derive(clap::Args)]
pub struct AnswerArguments {
    #[command(flatten)]
    target: Target,
    /// The question's id, which `status` and `watch` show
    input: String,
    /// JSON if it reads as JSON, and otherwise a string
    #[arg(value_parser = json_or_string, allow_negative_numbers = true)]
    value: Json,
}

pub async fn abort(remote: &Remote, arguments: AbortArguments) -> Result<(), CliError> {
    let id = remote.find(&arguments.target).await?;
    remote.client.abort(id, arguments.reason.as_deref()).await?;
    report(remote, id, "aborted").await
}

pub async fn resume(remote: &Remote, target: &Target) -> Result<(), CliError> {
    let id = remote.find(target).await?;
    remote.client.resume(id).await?;
    report(remote, id, "resumed").await
}

pub async fn answer(remote: &Remote, arguments: AnswerArguments) -> Result<(), CliError> {
    let id = remote.find(&arguments.target).await?;
    remote.client.answer(id, &arguments.input, &arguments.value).await?;
    report(remote, id, "answered").await
}

pub async fn delete(remote: &Remote, target: &Target) -> Result<(), CliError> {
    let id = remote.find(target).await?;
    remote.client.delete(id).await?;
    remote.report(json!({"missionId": id, "deleted": true}), &format!("deleted {id}"))
}

async fn report(remote: &Remote, id: MissionId, done: &str) -> Result<(), CliError> {
    let status = remote.client.snapshot(id).await?.status;
    remote.report(json!({"missionId": id, "status": status}), &format!("{done} {id}"))
}

fn json_or_string(text: &str) -> Result<Json, serde_json::Error> {
    serde_json::from_str(text).or_else(|_| Json::new(text))
}
