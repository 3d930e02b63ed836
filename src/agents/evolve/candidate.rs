//! One member of the population: evolved terms, their fitted coefficients, and how good the sum is.
//!
//! Evolution only has to find the shape, such as `x*x` and `x`. Least squares finds the numbers in `3*x*x - 2*x + 5`.

use super::formula::{Formula, Operator, round_to_digits};
use super::least_squares;
use super::table::{Rows, Table};

const MAX_TERMS: usize = 3;
const MAX_NODES: usize = 24;

const BITS_PER_NODE: f64 = 2.5;
const BITS_PER_COEFFICIENT: f64 = 6.0;
/// Explaining more than all but this share of the variation earns nothing: the rest is taken for rounding in the table.
const NEGLIGIBLE: f64 = 1e-8;
/// A table counts as this many rows at least and at most, so that a short one can pay for a formula at all and a long
/// one cannot pay for an unreadable one.
const EVIDENCE: (f64, f64) = (6.0, 40.0);

#[derive(Clone, Debug)]
pub struct Candidate {
    pub terms: Vec<Formula>,
    /// One for each term, then the constant offset if it pays for itself.
    coefficients: Vec<f64>,
    /// Minimum description length: the bits that the formula saves in writing down `y`, less the bits of the formula
    /// itself, as a share of the most that could be saved. Negative if it costs more than it saves.
    pub merit: f64,
}

impl Candidate {
    /// `None` if the terms are too many, redundant, or undefined at some `x` of the table.
    pub fn fit(terms: Vec<Formula>, table: &Table) -> Option<Self> {
        let nodes: usize = terms.iter().map(Formula::size).sum();
        if !(1..=MAX_TERMS).contains(&terms.len()) || nodes > MAX_NODES {
            return None;
        }
        // The answer must have a value on held-out rows too. Their y stays unseen.
        if !terms.iter().all(|term| table.held_out.x.iter().all(|&x| term.at(x).is_some())) {
            return None;
        }

        let rows = &table.training;
        let plain: Vec<_> = terms.iter().map(|term| term.over(&rows.x)).collect::<Option<_>>()?;
        let with_offset = [plain.clone(), vec![vec![1.0; rows.x.len()]]].concat();
        let (merit, coefficients) = [plain, with_offset]
            .into_iter()
            .filter(|columns| columns.len() < rows.x.len())
            .filter_map(|columns| {
                let coefficients = least_squares::solve(columns, &rows.y)?;
                let unexplained = rows.unexplained(&weighted_sum(&terms, &coefficients))?;
                let cost = BITS_PER_NODE * nodes as f64 + BITS_PER_COEFFICIENT * coefficients.len() as f64;
                Some(((bits_saved(unexplained, rows) - cost) / bits_saved(0.0, rows), coefficients))
            })
            .max_by(|a, b| a.0.total_cmp(&b.0))?;
        Some(Self { terms, coefficients, merit })
    }

    /// The merit as viewers chart it, from 0 to 1.
    pub fn fitness(&self) -> f64 {
        self.merit.max(0.0)
    }

    pub fn size(&self) -> usize {
        self.terms.iter().map(Formula::size).sum()
    }

    /// The whole formula, its coefficients cut to the fewest digits that fit `rows` about as well.
    pub fn formula(&self, rows: &Rows) -> Formula {
        let exact = weighted_sum(&self.terms, &self.coefficients);
        let tolerated = rows.unexplained(&exact).unwrap_or(0.0) * 1.02 + 1e-20;
        (1..=15)
            .map(|digits| self.coefficients.iter().map(|&value| round_to_digits(value, digits)).collect::<Vec<_>>())
            .map(|rounded| weighted_sum(&self.terms, &rounded))
            .find(|formula| rows.unexplained(formula).is_some_and(|share| share <= tolerated))
            .unwrap_or(exact)
    }
}

fn bits_saved(unexplained: f64, rows: &Rows) -> f64 {
    let evidence = (rows.x.len() as f64).clamp(EVIDENCE.0, EVIDENCE.1);
    -evidence / 2.0 * (unexplained + NEGLIGIBLE).log2()
}

/// Each term times its coefficient. A coefficient beyond the terms is the offset.
fn weighted_sum(terms: &[Formula], coefficients: &[f64]) -> Formula {
    let terms = terms.iter().cloned().chain([Formula::Number(1.0)]);
    let sum = terms.zip(coefficients).fold(None, |sum, (term, &coefficient)| {
        Some(match sum {
            None => term.scaled(coefficient),
            Some(sum) if coefficient < 0.0 => Formula::binary(Operator::Subtract, sum, term.scaled(-coefficient)),
            Some(sum) => Formula::binary(Operator::Add, sum, term.scaled(coefficient)),
        })
    });
    sum.unwrap_or(Formula::Number(0.0))
}

#[cfg(test)]
mod tests {
    use super::*;
    use Formula::X;

    fn table(law: fn(f64) -> f64) -> Table {
        let x: Vec<_> = (1..=12).map(f64::from).collect();
        Table::split(&x, &x.iter().map(|&x| law(x)).collect::<Vec<_>>(), 0).unwrap()
    }

    #[test]
    fn an_offset_appears_only_where_it_helps() {
        let line = |table: Table| Candidate::fit(vec![X], &table).unwrap().formula(&table.training).to_string();
        assert_eq!(line(table(|x| 0.3 * x)), "0.3*x");
        assert_eq!(line(table(|x| 0.3 * x - 7.0)), "0.3*x - 7");
    }

    #[test]
    fn the_shorter_of_two_exact_formulas_is_fitter() {
        let table = table(|x| 2.0 * x);
        let fitness = |terms| Candidate::fit(terms, &table).unwrap().fitness();
        assert!(fitness(vec![X]) > fitness(vec![X, X.sqrt()]));
    }

    #[test]
    fn a_term_without_a_value_on_a_held_out_row_is_unfit() {
        let mut table = table(f64::sqrt);
        assert!(Candidate::fit(vec![X.sqrt()], &table).is_some());
        table.held_out.x[0] = -1.0;
        assert!(Candidate::fit(vec![X.sqrt()], &table).is_none());
    }
}
