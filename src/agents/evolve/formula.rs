//! Formulas over `x`: their value, their simplest form and their text.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Numbers inside a term are kept this short, to stay readable.
pub const DIGITS: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Operator {
    #[serde(rename = "+")]
    Add,
    #[serde(rename = "-")]
    Subtract,
    #[serde(rename = "*")]
    Multiply,
    #[serde(rename = "/")]
    Divide,
}

use Operator::{Add, Divide, Multiply, Subtract};

impl Operator {
    pub const ALL: [Self; 4] = [Add, Subtract, Multiply, Divide];

    fn apply(self, left: f64, right: f64) -> f64 {
        match self {
            Add => left + right,
            Subtract => left - right,
            Multiply => left * right,
            Divide => left / right,
        }
    }

    fn symbol(self) -> &'static str {
        match self {
            Add => " + ",
            Subtract => " - ",
            Multiply => "*",
            Divide => "/",
        }
    }
}

/// An expression tree. Its JSON is short because checkpoints hold many: `x*sqrt(x)` is `["*","x",{"sqrt":"x"}]`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Formula {
    X,
    Sqrt(Box<Formula>),
    #[serde(untagged)]
    Number(f64),
    #[serde(untagged)]
    Binary(Operator, Box<Formula>, Box<Formula>),
}

use Formula::{Binary, Number, Sqrt, X};

impl Formula {
    pub fn binary(operator: Operator, left: Self, right: Self) -> Self {
        Binary(operator, Box::new(left), Box::new(right))
    }

    fn short(number: f64) -> Self {
        Number(round_to_digits(number, DIGITS))
    }

    pub fn sqrt(self) -> Self {
        Sqrt(Box::new(self))
    }

    /// The value at `x`. `None` if any step is not finite, since Python refuses `1/(1/0)` although IEEE 754 allows it.
    pub fn at(&self, x: f64) -> Option<f64> {
        let value = match self {
            X => x,
            Number(number) => *number,
            Sqrt(inner) => inner.at(x)?.sqrt(),
            Binary(operator, left, right) => operator.apply(left.at(x)?, right.at(x)?),
        };
        value.is_finite().then_some(value)
    }

    pub fn over(&self, xs: &[f64]) -> Option<Vec<f64>> {
        xs.iter().map(|&x| self.at(x)).collect()
    }

    /// The number of nodes.
    pub fn size(&self) -> usize {
        match self {
            X | Number(_) => 1,
            Sqrt(inner) => 1 + inner.size(),
            Binary(_, left, right) => 1 + left.size() + right.size(),
        }
    }

    /// The subtree at `index`, counting parents before children, from 0 to below [`size`](Self::size).
    pub fn subtree_mut(&mut self, index: usize) -> &mut Self {
        if index == 0 {
            return self;
        }
        match self {
            X | Number(_) => self,
            Sqrt(inner) => inner.subtree_mut(index - 1),
            Binary(_, left, right) => match (index - 1).checked_sub(left.size()) {
                Some(index) => right.subtree_mut(index),
                None => left.subtree_mut(index - 1),
            },
        }
    }

    /// Folds constants, drops steps that do nothing and orders operands, so that equal formulas tend to look equal.
    pub fn simplified(self) -> Self {
        match self {
            X | Number(_) => self,
            Sqrt(inner) => match inner.simplified() {
                Number(number) => Self::short(number.sqrt()),
                inner => inner.sqrt(),
            },
            Binary(operator, left, right) => match (operator, left.simplified(), right.simplified()) {
                (_, Number(left), Number(right)) => Self::short(operator.apply(left, right)),
                (Add | Subtract, kept, Number(0.0)) | (Add, Number(0.0), kept) => kept,
                (Multiply | Divide, kept, Number(1.0)) | (Multiply, Number(1.0), kept) => kept,
                (Add, left, right) if left == right => left.scaled(2.0),
                (Subtract, left, right) if left == right => Number(0.0),
                (Divide, left, right) if left == right => Number(1.0),
                (Add, kept, Number(number)) if number < 0.0 => Self::binary(Subtract, kept, Number(-number)),
                (Subtract, kept, Number(number)) if number < 0.0 => Self::binary(Add, kept, Number(-number)),
                (Add, number @ Number(_), other) => Self::binary(Add, other, number).simplified(),
                (Multiply, Number(factor), other) | (Multiply, other, Number(factor)) => other.scaled(factor),
                (Multiply, left @ Sqrt(_), X) => Self::binary(Multiply, X, left),
                (Multiply, first, Binary(operator @ (Multiply | Divide), second, third)) => {
                    Self::binary(operator, Self::binary(Multiply, first, *second), *third).simplified()
                }
                (_, left, right) => Self::binary(operator, left, right),
            },
        }
    }

    /// `factor` times this formula, the way a person writes it: `2*x*x` and `2/x`, not `2*(x*x)` and `2*(1/x)`.
    pub fn scaled(self, factor: f64) -> Self {
        match self {
            _ if factor == 1.0 => self,
            Number(number) => Number(factor * number),
            Binary(operator @ (Multiply | Divide), left, right) => Self::binary(operator, left.scaled(factor), *right),
            _ => Self::binary(Multiply, Number(factor), self),
        }
    }

    /// The parts of a sum that depend on `x`, without their constant factors: `2*x*x - x/3 + 1` gives `x*x` and `x`.
    pub fn into_terms(self) -> Vec<Self> {
        match self.simplified().unscaled().simplified() {
            Number(_) => Vec::new(),
            Binary(Add | Subtract, left, right) => [left.into_terms(), right.into_terms()].concat(),
            term => vec![term],
        }
    }

    fn unscaled(self) -> Self {
        match self {
            Number(_) => Number(1.0),
            Binary(operator @ (Multiply | Divide), left, right) => {
                Self::binary(operator, left.unscaled(), right.unscaled())
            }
            _ => self,
        }
    }

    fn precedence(&self) -> u8 {
        match self {
            Binary(Add | Subtract, ..) => 0,
            Binary(Multiply | Divide, ..) => 1,
            X | Number(_) | Sqrt(_) => 2,
        }
    }
}

/// An expression that Python and JavaScript evaluate in this tree's order, and so to the same bits.
impl fmt::Display for Formula {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let operand = |formula: &Self, bracketed| if bracketed { format!("({formula})") } else { formula.to_string() };
        match self {
            X => f.write_str("x"),
            Number(number) => write!(f, "{number}"),
            Sqrt(inner) => write!(f, "sqrt({inner})"),
            Binary(operator, left, right) => {
                let left = operand(left, left.precedence() < self.precedence());
                let right = operand(right, right.precedence() <= self.precedence());
                write!(f, "{left}{}{right}", operator.symbol())
            }
        }
    }
}

/// The nearest number with at most `digits` significant decimal digits.
pub fn round_to_digits(number: f64, digits: usize) -> f64 {
    format!("{number:.*e}", digits.saturating_sub(1)).parse().unwrap_or(number)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tree(json: &str) -> Formula {
        serde_json::from_str(json).unwrap()
    }

    #[test]
    fn text_has_the_brackets_that_keep_the_order_and_no_others() {
        assert_eq!(tree(r#"["*",["+","x",1],["/","x",2.5]]"#).to_string(), "(x + 1)*(x/2.5)");
        assert_eq!(tree(r#"["-",["-","x",["*","x","x"]],["-","x",1]]"#).to_string(), "x - x*x - (x - 1)");
    }

    #[test]
    fn a_step_that_is_not_finite_leaves_the_formula_undefined() {
        let twice_inverted = tree(r#"["/",1,["/",1,"x"]]"#);
        assert_eq!(twice_inverted.at(4.0), Some(4.0));
        assert_eq!(twice_inverted.at(0.0), None);
        assert_eq!(X.sqrt().at(-1.0), None);
    }

    #[test]
    fn simplifying_folds_drops_and_orders() {
        let padded = tree(r#"["*",["+",{"sqrt":"x"},["-","x","x"]],["/","x",["-",{"sqrt":4},1]]]"#);
        assert_eq!(padded.simplified().to_string(), "x*sqrt(x)");
    }

    #[test]
    fn a_factor_joins_the_first_operand() {
        assert_eq!(tree(r#"["/",1,"x"]"#).scaled(3.0).to_string(), "3/x");
        assert_eq!(tree(r#"["*","x","x"]"#).scaled(-2.0).to_string(), "-2*x*x");
        assert_eq!(tree(r#"["+","x",1]"#).scaled(2.0).to_string(), "2*(x + 1)");
    }

    #[test]
    fn terms_lose_their_factors_and_the_offset() {
        let sum = tree(r#"["+",["-",["*",["*",2,"x"],"x"],["/",3,["+","x",4]]],1]"#);
        let terms: Vec<_> = sum.into_terms().iter().map(Formula::to_string).collect();
        assert_eq!(terms, ["x*x", "1/(x + 4)"]);
    }

    #[test]
    fn subtrees_are_numbered_parents_first() {
        let mut formula = tree(r#"["+",{"sqrt":"x"},2]"#);
        let subtrees: Vec<_> = (0..formula.size()).map(|index| formula.subtree_mut(index).to_string()).collect();
        assert_eq!(subtrees, ["sqrt(x) + 2", "sqrt(x)", "x", "2"]);
    }
}
