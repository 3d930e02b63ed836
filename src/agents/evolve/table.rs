//! The rows to fit, split into those that the search sees and those that judge its answer.

use fastrand::Rng;
use serde::Serialize;

use super::formula::Formula;

/// Two rows to hold out, and three so that a straight line can be wrong.
const MIN_ROWS: usize = 5;
const MAX_ROWS: usize = 5_000;
/// More rows would slow every generation and hardly move four coefficients, so the rest is held out.
const MAX_TRAINING_ROWS: usize = 400;
/// Keeps sums of squares finite.
const MAX_MAGNITUDE: f64 = 1e100;
const SPLIT_ATTEMPTS: usize = 64;

#[derive(Debug, thiserror::Error)]
pub enum TableError {
    #[error("x and y must be equally long, but x has {x} values and y has {y}")]
    Unequal { x: usize, y: usize },
    #[error("too few rows: x and y have {0}, and at least {MIN_ROWS} are needed so that some can be held out")]
    TooFewRows(usize),
    #[error("too many rows: x and y have {0}, and the limit is {MAX_ROWS}")]
    TooManyRows(usize),
    #[error("{0} has a value beyond ±{MAX_MAGNITUDE:e}")]
    TooLarge(&'static str),
    #[error("{0} is constant, so there is nothing to fit")]
    Constant(&'static str),
    #[error("x or y is nearly constant: too few rows differ to both search on some and score on others")]
    NearlyConstant,
}

#[derive(Debug, Default)]
pub struct Rows {
    pub x: Vec<f64>,
    pub y: Vec<f64>,
    /// Where each row stood in the params, so that anyone can check a score.
    pub positions: Vec<usize>,
}

impl Rows {
    /// The share of the variation in `y` that `formula` leaves unexplained: 1 − R².
    pub fn unexplained(&self, formula: &Formula) -> Option<f64> {
        let misses = self.x.iter().zip(&self.y).map(|(&x, y)| formula.at(x).map(|value| (y - value) * (y - value)));
        Some(misses.sum::<Option<f64>>()? / variation(&self.y)).filter(|share| share.is_finite())
    }

    pub fn r_squared(&self, formula: &Formula) -> Option<f64> {
        self.unexplained(formula).map(|share| 1.0 - share)
    }

    /// Pearson's r: how near the rows are to a rising (1) or falling (-1) line.
    pub fn correlation(&self) -> f64 {
        let (mean_x, mean_y) = (mean(&self.x), mean(&self.y));
        let shared: f64 = self.x.iter().zip(&self.y).map(|(x, y)| (x - mean_x) * (y - mean_y)).sum();
        shared / variation(&self.x).sqrt() / variation(&self.y).sqrt()
    }
}

#[derive(Debug, Default)]
pub struct Table {
    pub training: Rows,
    pub held_out: Rows,
}

impl Table {
    pub fn split(x: &[f64], y: &[f64], seed: u64) -> Result<Self, TableError> {
        match x.len() {
            rows if rows != y.len() => return Err(TableError::Unequal { x: rows, y: y.len() }),
            rows if rows < MIN_ROWS => return Err(TableError::TooFewRows(rows)),
            rows if rows > MAX_ROWS => return Err(TableError::TooManyRows(rows)),
            _ => {}
        }
        for (name, column) in [("x", x), ("y", y)] {
            if column.iter().any(|value| value.abs() > MAX_MAGNITUDE) {
                return Err(TableError::TooLarge(name));
            }
            if !varies(column) {
                return Err(TableError::Constant(name));
            }
        }

        let mut rows: Vec<_> = (0..x.len()).map(|position| (x[position], y[position], position)).collect();
        rows.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut rng = Rng::with_seed(seed);
        // R² means nothing where y does not vary, so such a draw is repeated.
        (0..SPLIT_ATTEMPTS)
            .map(|_| Self::draw(&rows, &mut rng))
            .find(|table| varies(&table.training.x) && varies(&table.training.y) && varies(&table.held_out.y))
            .ok_or(TableError::NearlyConstant)
    }

    /// Holds out one row from each stretch of the sorted rows, so that both parts span the range of `x`.
    fn draw(rows: &[(f64, f64, usize)], rng: &mut Rng) -> Self {
        let stretches = (rows.len() / 4).max(2).max(rows.len().saturating_sub(MAX_TRAINING_ROWS));
        let mut table = Self::default();
        for number in 0..stretches {
            let stretch = &rows[number * rows.len() / stretches..(number + 1) * rows.len() / stretches];
            let chosen = rng.usize(..stretch.len());
            for (index, &(x, y, position)) in stretch.iter().enumerate() {
                let part = if index == chosen { &mut table.held_out } else { &mut table.training };
                part.x.push(x);
                part.y.push(y);
                part.positions.push(position);
            }
        }
        table
    }
}

/// The extent of a column.
#[derive(Debug, Serialize)]
pub struct Summary {
    min: f64,
    max: f64,
    mean: f64,
}

impl Summary {
    pub fn of(values: &[f64]) -> Self {
        let min = values.iter().copied().fold(f64::INFINITY, f64::min);
        let max = values.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        Self { min, max, mean: mean(values) }
    }
}

pub fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// The sum of squared distances from the mean.
fn variation(values: &[f64]) -> f64 {
    let mean = mean(values);
    values.iter().map(|value| (value - mean) * (value - mean)).sum()
}

fn varies(values: &[f64]) -> bool {
    // Rounding in the mean can give equal values a variation, and underflow can rob unequal ones of theirs.
    values.windows(2).any(|pair| pair[0] != pair[1]) && variation(values).is_normal()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_row_lands_in_exactly_one_part() {
        for (rows, held_out) in [(5, 2), (8, 2), (41, 10), (5_000, 4_600)] {
            let values: Vec<_> = (0..rows).map(f64::from).collect();
            let table = Table::split(&values, &values, 7).unwrap();
            assert_eq!(table.held_out.x.len(), held_out);
            let mut together = [table.training.x, table.held_out.x].concat();
            together.sort_by(f64::total_cmp);
            assert_eq!(together, values);
        }
    }

    #[test]
    fn held_out_rows_always_vary() {
        for seed in 0..100 {
            let table = Table::split(&[-2.0, -1.0, 0.0, 1.0, 2.0], &[4.0, 1.0, 0.0, 1.0, 4.0], seed).unwrap();
            assert_ne!(table.held_out.y[0], table.held_out.y[1]);
        }
    }

    #[test]
    fn r_squared_compares_the_misses_with_the_variation() {
        let rows = Rows { x: vec![1.0, 2.0, 4.0], y: vec![1.0, 2.0, 3.0], ..Rows::default() };
        assert_eq!(rows.r_squared(&Formula::X), Some(0.5));
        assert_eq!(rows.r_squared(&Formula::Number(2.0)), Some(0.0));
    }
}
