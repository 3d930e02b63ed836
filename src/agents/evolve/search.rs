//! The genetic search: each generation breeds children, and the best of parents and children survive.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use fastrand::Rng;
use serde::{Deserialize, Serialize};

use super::breeding::{Breeder, Mutations};
use super::candidate::Candidate;
use super::formula::Formula;
use super::params::Params;
use super::table::mean;

const CHILDREN_PER_PARENT: usize = 2;
/// A smaller rise in merit does not count as progress.
const MIN_GAIN: f64 = 1e-4;
const MIN_PATIENCE: u32 = 40;

#[derive(Debug, thiserror::Error)]
pub enum SearchError {
    #[error("no straight line can be computed for this table: rescale x or y")]
    NoBaseline,
    #[error("the checkpoint does not belong to these params")]
    ForeignCheckpoint,
}

/// All that a search needs to go on. Random numbers follow from the seed and the generation, and fits are redone.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Checkpoint {
    generation: u32,
    improved_at: u32,
    population: Vec<Vec<Formula>>,
}

#[derive(Clone)]
pub struct Search {
    params: Arc<Params>,
    generation: u32,
    improved_at: u32,
    /// Fittest first, and never empty.
    population: Vec<Candidate>,
}

impl Search {
    /// Starts from straight lines alone: any other shape has to evolve.
    pub fn start(params: Arc<Params>) -> Result<Self, SearchError> {
        let line = Candidate::fit(vec![Formula::X], &params.table).ok_or(SearchError::NoBaseline)?;
        Ok(Self { generation: 0, improved_at: 0, population: vec![line; params.population], params })
    }

    pub fn resume(params: Arc<Params>, checkpoint: Checkpoint) -> Result<Self, SearchError> {
        let Checkpoint { generation, improved_at, population } = checkpoint;
        let population: Vec<_> =
            population.into_iter().filter_map(|terms| Candidate::fit(terms, &params.table)).collect();
        if population.len() != params.population || improved_at > generation {
            return Err(SearchError::ForeignCheckpoint);
        }
        Ok(Self { params, generation, improved_at, population })
    }

    pub fn checkpoint(&self) -> Checkpoint {
        let population = self.population.iter().map(|candidate| candidate.terms.clone()).collect();
        Checkpoint { generation: self.generation, improved_at: self.improved_at, population }
    }

    /// Runs one generation.
    pub fn advance(&mut self) -> Mutations {
        self.generation += 1;
        let seed =
            Rng::with_seed(self.params.seed).u64(..) ^ Rng::with_seed(self.generation.into()).u64(..).reverse_bits();
        let mut breeder = Breeder { rng: Rng::with_seed(seed), mutations: Mutations::default() };

        let mut pool = self.population.clone();
        for _ in 0..CHILDREN_PER_PARENT * self.population.len() {
            let (parent, mate) = (self.tournament(&mut breeder.rng), self.tournament(&mut breeder.rng));
            pool.extend(Candidate::fit(breeder.child(&parent.terms, &mate.terms), &self.params.table));
        }

        let merit_before = self.best().merit;
        self.population = survivors(pool, self.params.population);
        if self.best().merit > merit_before + MIN_GAIN {
            self.improved_at = self.generation;
        }
        breeder.mutations
    }

    /// The fitter of two members drawn at random.
    fn tournament(&self, rng: &mut Rng) -> &Candidate {
        let count = self.population.len();
        &self.population[rng.usize(..count).min(rng.usize(..count))]
    }

    pub fn generation(&self) -> u32 {
        self.generation
    }

    pub fn generations_without_progress(&self) -> u32 {
        self.generation - self.improved_at
    }

    /// Whoever allows more generations also waits longer for progress.
    fn patience(&self) -> u32 {
        MIN_PATIENCE.max(self.params.generations * 2 / 5)
    }

    /// Where the search ends unless it makes more progress.
    pub fn last_generation(&self) -> u32 {
        self.params.generations.min(self.improved_at + self.patience())
    }

    pub fn has_converged(&self) -> bool {
        self.generations_without_progress() >= self.patience()
    }

    pub fn is_finished(&self) -> bool {
        self.generation >= self.last_generation()
    }

    /// The fitness of the best, the average and the worst member.
    pub fn fitness(&self) -> (f64, f64, f64) {
        let all: Vec<_> = self.population.iter().map(Candidate::fitness).collect();
        let (best, worst) = (all[0], all[all.len() - 1]);
        // Rounding could put the mean of equal numbers just outside them.
        (best, mean(&all).clamp(worst, best), worst)
    }

    pub fn best_formula(&self) -> Formula {
        self.best().formula(&self.params.table.training)
    }

    fn best(&self) -> &Candidate {
        &self.population[0]
    }
}

/// The fittest `count`, with repeats and crowded sizes last in line. Otherwise variants of one long formula would drive
/// out the short ones from which a better answer may grow.
fn survivors(mut pool: Vec<Candidate>, count: usize) -> Vec<Candidate> {
    let fittest_first = |a: &Candidate, b: &Candidate| b.merit.total_cmp(&a.merit);
    pool.sort_by(fittest_first);

    let mut merits = HashSet::new();
    let mut crowds = HashMap::new();
    let (mut chosen, passed_over): (Vec<_>, Vec<_>) = pool.into_iter().partition(|candidate| {
        // Equal merit to nine places means the same curve, however it is spelled.
        merits.insert((candidate.merit * 1e9).round() as i64) && {
            let crowd = crowds.entry(candidate.size()).or_insert(0);
            *crowd += 1;
            *crowd <= count.div_ceil(12)
        }
    });
    chosen.extend(passed_over);
    chosen.truncate(count);
    chosen.sort_by(fittest_first);
    chosen
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn start(params: &Value) -> Search {
        Search::start(Arc::new(Params::read(params).unwrap())).unwrap()
    }

    fn finish(mut search: Search) -> Search {
        while !search.is_finished() {
            search.advance();
        }
        search
    }

    fn sampled(xs: std::ops::RangeInclusive<i32>, mut law: impl FnMut(f64) -> f64) -> Value {
        let x: Vec<_> = xs.map(f64::from).collect();
        json!({"x": x, "y": x.iter().map(|&x| law(x)).collect::<Vec<_>>()})
    }

    fn held_out_score(search: &Search) -> f64 {
        search.params.table.held_out.r_squared(&search.best_formula()).unwrap()
    }

    #[test]
    fn finds_keplers_third_law_in_the_planets() {
        for seed in 0..5 {
            let search = finish(start(&json!({"seed": seed})));
            let formula = search.best_formula().to_string();
            let factor = formula.strip_suffix("x*sqrt(x)").unwrap_or_else(|| panic!("seed {seed} gave {formula}"));
            assert!(factor.is_empty() || factor.starts_with("0.999"), "seed {seed} gave {formula}");
            assert!(held_out_score(&search) > 0.9999);
            assert!(search.has_converged());
        }
    }

    #[test]
    fn recovers_other_exact_laws() {
        for (params, expected) in [
            (sampled(-5..=6, |x| 7.0 - 2.5 * x), "-2.5*x + 7"),
            (sampled(-5..=6, |x| 3.0 * x * x - 2.0 * x + 5.0), "3*x*x - 2*x + 5"),
            (sampled(1..=12, |x| 6.0 / x), "6/x"),
            (sampled(0..=11, |x| 4.0 * x.sqrt() - 1.0), "4*sqrt(x) - 1"),
        ] {
            assert_eq!(finish(start(&params)).best_formula().to_string(), expected);
        }
    }

    #[test]
    fn does_not_fit_the_noise() {
        let mut rng = Rng::with_seed(1);
        let search = finish(start(&sampled(1..=40, |x| 2.0 * x + 30.0 + 4.0 * (rng.f64() - 0.5))));
        assert_eq!(search.best().terms, [Formula::X]);
        assert!((0.99..1.0).contains(&held_out_score(&search)));
    }

    #[test]
    fn held_out_answers_do_not_steer_the_search() {
        let params = json!({"generations": 10});
        let mut altered = Params::read(&params).unwrap();
        altered.table.held_out.y.reverse();
        let altered = finish(Search::start(Arc::new(altered)).unwrap());
        assert_eq!(altered.checkpoint(), finish(start(&params)).checkpoint());
        assert!(held_out_score(&altered) < 0.0);
    }

    #[test]
    fn a_search_restored_from_json_after_every_generation_ends_as_an_unbroken_one() {
        // No formula is exact here, so the population keeps changing and any drift would show.
        let mut params = sampled(1..=12, f64::ln);
        params["generations"] = json!(25);
        let mut search = start(&params);
        while !search.is_finished() {
            search.advance();
            let saved = serde_json::to_string(&search.checkpoint()).unwrap();
            search = Search::resume(search.params, serde_json::from_str(&saved).unwrap()).unwrap();
        }
        let unbroken = finish(start(&params));
        assert_eq!(search.checkpoint(), unbroken.checkpoint());
        assert_eq!(search.best_formula(), unbroken.best_formula());

        params["seed"] = json!(1);
        assert_ne!(finish(start(&params)).checkpoint(), unbroken.checkpoint());
    }

    #[test]
    fn a_checkpoint_of_other_params_is_refused() {
        let checkpoint = start(&json!({"population": 10})).checkpoint();
        assert!(matches!(Search::resume(start(&json!({})).params, checkpoint), Err(SearchError::ForeignCheckpoint)));
    }
}
