//! The search as a mission: five phases, and the events that let people follow them.

use std::sync::Arc;
use std::time::Instant;

use serde::Serialize;
use serde_json::{Value, json};
use tokio::task::spawn_blocking;

use super::formula::Formula;
use super::params::Params;
use super::search::{Checkpoint, Search};
use super::table::{Rows, Summary};
use crate::event::{Json, payload};
use crate::runtime::{AgentError, EventEmitter};

const DISCOVERY: &str = "discovery";
const RESEARCH: &str = "research";
const PROTOTYPE: &str = "prototype";
const EVOLUTION: &str = "evolution";
const SUBMISSION: &str = "submission";
pub const PHASES: [&str; 5] = [DISCOVERY, RESEARCH, PROTOTYPE, EVOLUTION, SUBMISSION];

const GENERATIONS_PER_CHECKPOINT: u32 = 5;

type Outcome<T = ()> = Result<T, AgentError>;

pub struct Mission<'a> {
    pub params: Arc<Params>,
    pub emitter: &'a EventEmitter,
}

impl Mission<'_> {
    pub async fn run(&self, checkpoint: Option<Checkpoint>) -> Outcome {
        let mut search = match checkpoint {
            // Checkpoints begin once the first three phases are complete.
            Some(checkpoint) => self.restore(checkpoint).await?,
            None => {
                self.phase(DISCOVERY, "Hold rows out of the search", self.discover()).await?;
                self.phase(RESEARCH, "Describe the training rows", self.research()).await?;
                let search = self.phase(PROTOTYPE, "Fit a straight line as the baseline", self.prototype()).await?;
                self.save(&search).await?;
                search
            }
        };
        self.phase(EVOLUTION, "Evolve a short formula that fits", self.evolve(&mut search)).await?;
        let answer = self.phase(SUBMISSION, "Score the formula on the held-out rows", self.submit(&search)).await?;
        self.emitter.emit_mission_complete(true, &answer).await?;
        Ok(())
    }

    async fn discover(&self) -> Outcome {
        let table = &self.params.table;
        let split = json!({"trainingRows": table.training.x.len(), "heldOutRows": table.held_out.x.len()});
        self.emitter.task("discovery-split", DISCOVERY, "Split the table", async { Outcome::Ok(split) }).await?;
        self.emitter.emit_memory_store("split", "session", "data").await?;
        Ok(())
    }

    async fn research(&self) -> Outcome {
        const TASK: &str = "research-describe";
        let rows = &self.params.table.training;
        let work = async {
            let x = self.tool(TASK, "summarize-x", || Ok(Summary::of(&rows.x))).await?;
            let y = self.tool(TASK, "summarize-y", || Ok(Summary::of(&rows.y))).await?;
            let correlation = self.tool(TASK, "correlate", || Ok(rows.correlation())).await?;
            Outcome::Ok(json!({"x": x, "y": y, "correlation": correlation}))
        };
        self.emitter.task(TASK, RESEARCH, "Measure x and y", work).await?;
        Ok(())
    }

    async fn prototype(&self) -> Outcome<Search> {
        const TASK: &str = "prototype-baseline";
        let search = Search::start(self.params.clone())?;
        let work =
            self.tool(TASK, "score-baseline", || Scored::on(&self.params.table.training, &search.best_formula()));
        self.emitter.task(TASK, PROTOTYPE, "Fit a straight line", work).await?;
        self.emitter.emit_memory_store("baseline", "session", "formula").await?;
        Ok(search)
    }

    async fn restore(&self, checkpoint: Checkpoint) -> Outcome<Search> {
        let params = self.params.clone();
        let search = spawn_blocking(|| Search::resume(params, checkpoint)).await??;
        self.emitter.emit(payload::MemoryRetrieve::new("population", true)).await?;
        Ok(search)
    }

    async fn evolve(&self, search: &mut Search) -> Outcome {
        const TASK: &str = "evolution-optimize";
        let work = async {
            while !search.is_finished() {
                self.generation(search).await?;
                let done = f64::from(search.generation()) / f64::from(search.last_generation());
                let mut progress = payload::TaskProgress::new(TASK, done);
                progress.message = Some(format!("y = {}", search.best_formula()));
                self.emitter.emit(progress).await?;
                if search.generation().is_multiple_of(GENERATIONS_PER_CHECKPOINT) {
                    self.save(search).await?;
                }
                tokio::time::sleep(self.params.pace).await;
            }
            if search.has_converged() {
                let reason = format!("no progress in {} generations", search.generations_without_progress());
                self.emitter.emit(payload::ConvergenceDetected::new(search.generation(), reason)).await?;
            }
            Scored::on(&self.params.table.training, &search.best_formula())
        };
        self.emitter.task(TASK, EVOLUTION, "Breed and select formulas", work).await?;
        self.emitter.emit_memory_store("best-formula", "session", "formula").await?;
        Ok(())
    }

    async fn generation(&self, search: &mut Search) -> Outcome {
        let (number, size) = (search.generation() + 1, self.params.population);
        self.emitter.emit(payload::GenerationStart::new(number, size)).await?;

        let mut next = search.clone();
        let (mutations, next) = spawn_blocking(move || (next.advance(), next)).await?;
        *search = next;

        let (best, mean, worst) = search.fitness();
        let mut report = payload::GenerationComplete::new(number, best, mean, worst, size);
        report.mutations = mutations.by_kind();
        self.emitter.emit(report).await?;
        Ok(())
    }

    async fn save(&self, search: &Search) -> Outcome {
        self.emitter.checkpoint(&format!("generation-{}", search.generation()), &search.checkpoint()).await?;
        Ok(())
    }

    /// Returns the fields of the mission's ending.
    async fn submit(&self, search: &Search) -> Outcome<Value> {
        const TASK: &str = "submission-submit";
        let (table, formula) = (&self.params.table, search.best_formula());
        let training = Scored::on(&table.training, &formula)?;
        let work = self.tool(TASK, "score-held-out", || Scored::on(&table.held_out, &formula));
        let held_out = self.emitter.task(TASK, SUBMISSION, "Score on rows that the search never saw", work).await?;

        let mut submission = payload::SubmissionResult::new("best-formula", search.generation(), training.r_squared);
        submission.public_score = Some(held_out.r_squared);
        self.emitter.emit(submission).await?;
        Ok(json!({
            "formula": held_out.formula,
            "finalScore": held_out.r_squared,
            "trainingScore": training.r_squared,
            "evolutionGenerations": search.generation(),
            "heldOutRows": table.held_out.positions,
        }))
    }

    async fn phase<T>(&self, name: &str, objective: &str, work: impl Future<Output = Outcome<T>>) -> Outcome<T> {
        let started = Instant::now();
        let mut start = payload::PhaseStart::new(name);
        start.objectives.push(objective.into());
        self.emitter.emit(start).await?;

        let outcome = work.await;
        let mut end = payload::PhaseComplete::new(name, outcome.is_ok());
        end.duration_ms = started.elapsed().as_millis() as u64;
        self.emitter.emit(end).await?;
        outcome
    }

    /// Shows one quick computation as a tool call. A mission calls each operation once, so its name serves as the id.
    async fn tool<T: Serialize>(&self, task: &str, operation: &str, work: impl FnOnce() -> Outcome<T>) -> Outcome<T> {
        self.emitter.emit(payload::ToolStart::new(task, operation, "statistics", operation)).await?;
        let started = Instant::now();
        let outcome = work();
        match &outcome {
            Ok(value) => {
                let mut result = payload::ToolResult::new(task, operation, Json::new(value)?);
                result.duration_ms = started.elapsed().as_millis() as u64;
                self.emitter.emit(result).await?
            }
            Err(error) => self.emitter.emit(payload::ToolError::new(task, operation, error.to_string())).await?,
        };
        outcome
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Scored {
    formula: String,
    r_squared: f64,
}

impl Scored {
    fn on(rows: &Rows, formula: &Formula) -> Outcome<Self> {
        match rows.r_squared(formula) {
            Some(r_squared) => Ok(Self { formula: formula.to_string(), r_squared }),
            None => Err(AgentError::new(format!("{formula} misses some rows by too much to be scored"))),
        }
    }
}
