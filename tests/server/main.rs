//! The server seen from outside: each test runs the `missions` binary and talks to it over sockets.

mod harness;

mod abort;
mod config;
mod crowds;
mod embedded;
mod events;
mod evolve;
mod idempotency;
mod lifecycle;
mod list;
mod promises;
mod refusals;
mod rust_client;
mod start;
mod state;
mod status;
mod stream;
