//! A program of your own that serves missions beside its other routes, with an agent written in Rust.
//!
//! ```sh
//! cargo run --example embedded
//! curl -d '{"agent":"primes","params":{"below":5000000}}' localhost:9000/api/mission/start
//! ```

use actix_web::{App, HttpServer, web};
use mission_runtime::{Agent, AgentError, AgentOptions, Api, Attempt, InvalidParams, Json, Runtime, async_trait};
use serde::{Deserialize, Serialize};
use std::ops::Range;

const STEPS: u32 = 20;

/// Counts the primes below a number.
struct Primes;

#[derive(Deserialize)]
struct Params {
    below: u32,
}

#[derive(Default, Serialize, Deserialize)]
struct Tally {
    reached: u32,
    primes: usize,
}

#[async_trait]
impl Agent for Primes {
    fn check(&self, params: &Json) -> Result<(), InvalidParams> {
        params.parse::<Params>().map(drop).map_err(InvalidParams::new)
    }

    async fn run(&self, attempt: Attempt) -> Result<(), AgentError> {
        let (Params { below }, emitter) = (attempt.params.parse()?, attempt.emitter);
        let mut tally = attempt.checkpoint.map_or(Ok(Tally::default()), |state| state.parse())?;
        emitter.emit_phase_start("count", ["Test every number"]).await?;
        let count = async {
            while tally.reached < below {
                let step = tally.reached..tally.reached.saturating_add(below.div_ceil(STEPS)).min(below);
                tally.reached = step.end;
                tally.primes += tokio::task::spawn_blocking(|| count_primes(step)).await?;
                // After an abort these fail, and `?` ends the attempt.
                emitter.emit_task_progress("sieve", f64::from(tally.reached) / f64::from(below), None).await?;
                emitter.checkpoint("counted", &tally).await?;
            }
            Ok::<_, AgentError>(tally.primes)
        };
        let primes = emitter.task("sieve", "count", "Trial division", count).await?;
        Ok(emitter.emit_mission_complete(true, &serde_json::json!({"primes": primes})).await?)
    }
}

fn count_primes(numbers: Range<u32>) -> usize {
    numbers.filter(|number| *number > 1 && (2..=number.isqrt()).all(|divisor| number % divisor != 0)).count()
}

#[actix_web::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut options = AgentOptions::default();
    options.phases = vec!["count".to_owned()];
    options.resume_on_restart = true;
    let runtime = Runtime::builder().sqlite("embedded.db").agent("primes", Primes, options).start().await?;

    let api = Api::new(runtime.clone(), Default::default());
    let on_connect = api.on_connect();
    let app = move || App::new().route("/hello", web::get().to(async || "Hello\n")).configure(|app| api.mount(app));
    let address = std::env::args().nth(1).unwrap_or_else(|| "127.0.0.1:9000".to_owned());
    let server = HttpServer::new(app).h1_allow_half_closed(false).on_connect(on_connect).bind(address)?;
    println!("listening on http://{}", server.addrs()[0]);

    // The runtime goes first, since the server would wait for its streams.
    let shutdown = async move {
        let _ = tokio::signal::ctrl_c().await;
        runtime.shutdown().await;
    };
    Ok(server.shutdown_signal(shutdown).run().await?)
}
