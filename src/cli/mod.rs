//! The `missions` command. It is not part of the library's API.

mod config;
mod error;
mod serve;

use clap::{Parser, Subcommand};
use std::process::ExitCode;

/// Runs long agent jobs that anyone can watch, and an operator can abort.
#[derive(Parser)]
#[command(name = "missions", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the server
    Serve(serve::Arguments),
}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    let Command::Serve(arguments) = Arguments::parse().command;
    match actix::System::new().block_on(serve::run(arguments)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("missions: {error}");
            ExitCode::from(2)
        }
    }
}
