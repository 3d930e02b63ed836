//! The server seen from outside: each test runs the `missions` binary and talks to it over sockets.

mod harness;

mod abort;
mod agent_config;
mod commands;
mod config;
mod crowds;
mod embedded;
mod events;
mod evolve;
mod failures;
mod idempotency;
mod inputs;
mod lifecycle;
mod list;
mod outside;
mod processes;
mod promises;
mod queues;
mod refusals;
mod restarts;
mod rust_client;
mod start;
mod state;
mod status;
mod stream;
mod threads;
