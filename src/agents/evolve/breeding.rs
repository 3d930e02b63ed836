//! How a child's terms differ from its parent's.

use std::collections::BTreeMap;

use fastrand::Rng;

use super::formula::{DIGITS, Formula, Operator, round_to_digits};

/// How many children each kind of change has made.
#[derive(Clone, Copy, Debug, Default)]
pub struct Mutations {
    point: u64,
    structural: u64,
    crossover: u64,
}

impl Mutations {
    pub fn by_kind(self) -> BTreeMap<String, u64> {
        let counts = [("point", self.point), ("structural", self.structural), ("crossover", self.crossover)];
        counts.map(|(kind, count)| (kind.to_owned(), count)).into()
    }
}

pub struct Breeder {
    pub rng: Rng,
    pub mutations: Mutations,
}

impl Breeder {
    /// The parent's terms after one change. Neither parent may be empty.
    pub fn child(&mut self, parent: &[Formula], mate: &[Formula]) -> Vec<Formula> {
        let mut terms = parent.to_vec();
        match self.rng.u8(..10) {
            0..3 => self.mutate_point(&mut terms),
            3..8 => self.mutate_structure(&mut terms),
            _ => self.cross(&mut terms, mate),
        }
        let mut terms: Vec<_> = terms.into_iter().flat_map(Formula::into_terms).collect();
        terms.sort_by_key(|term| std::cmp::Reverse(term.size()));
        terms.dedup();
        terms
    }

    /// Changes one node and keeps the shape.
    fn mutate_point(&mut self, terms: &mut [Formula]) {
        self.mutations.point += 1;
        let term = &mut terms[self.rng.usize(..terms.len())];
        // Numbers get most of the attention, since one needs many small steps where an operator needs one.
        let numbers: Vec<_> =
            (0..term.size()).filter(|&at| matches!(term.subtree_mut(at), Formula::Number(_))).collect();
        let at = self.rng.choice(numbers).filter(|_| self.rng.u8(..4) > 0);
        let at = at.unwrap_or_else(|| self.rng.usize(..term.size()));
        match term.subtree_mut(at) {
            Formula::Binary(operator, ..) => *operator = self.operator(),
            Formula::Number(number) => *number = self.nudged(*number),
            Formula::Sqrt(inner) => self.mutate_leaf(inner),
            leaf @ Formula::X => self.mutate_leaf(leaf),
        }
    }

    fn mutate_leaf(&mut self, formula: &mut Formula) {
        // The last node is always a leaf.
        *formula.subtree_mut(formula.size() - 1) = self.leaf();
    }

    /// Adds or drops a term, grows or prunes a subtree, or starts afresh.
    fn mutate_structure(&mut self, terms: &mut Vec<Formula>) {
        self.mutations.structural += 1;
        match self.rng.u8(..10) {
            0 => terms.push(self.grown(Formula::X)),
            1 => terms.push(Formula::X),
            2 if terms.len() > 1 => drop(terms.remove(self.rng.usize(..terms.len()))),
            3 | 4 => {
                let subtree = self.any_subtree(terms);
                *subtree = self.any_subtree(std::slice::from_mut(subtree)).clone();
            }
            5 => {
                let sibling = self.any_subtree(terms).clone();
                terms.push(self.grown(sibling));
            }
            6 => *terms = vec![self.grown(Formula::X)],
            _ => {
                let subtree = self.any_subtree(terms);
                *subtree = self.grown(subtree.clone());
            }
        }
    }

    /// Takes a subtree of the mate, as a new term or in place of a subtree.
    fn cross(&mut self, terms: &mut Vec<Formula>, mate: &[Formula]) {
        self.mutations.crossover += 1;
        let gift = self.any_subtree(&mut mate.to_vec()).clone();
        if self.rng.u8(..3) == 0 { terms.push(gift) } else { *self.any_subtree(terms) = gift }
    }

    fn any_subtree<'a>(&mut self, terms: &'a mut [Formula]) -> &'a mut Formula {
        let term = &mut terms[self.rng.usize(..terms.len())];
        term.subtree_mut(self.rng.usize(..term.size()))
    }

    /// `formula` under one more operation, or several: `x*x*x` can be right where `x*x` is no step towards it.
    fn grown(&mut self, formula: Formula) -> Formula {
        let formula = if self.rng.bool() { self.grown(formula) } else { formula };
        match self.rng.u8(..5) {
            0 => formula.sqrt(),
            1 | 2 => Formula::binary(self.operator(), formula, self.leaf()),
            _ => Formula::binary(self.operator(), self.leaf(), formula),
        }
    }

    fn operator(&mut self) -> Operator {
        Operator::ALL[self.rng.usize(..Operator::ALL.len())]
    }

    fn leaf(&mut self) -> Formula {
        match self.rng.u8(..6) {
            0 => Formula::Number(1.0),
            1 => Formula::Number(self.rng.u8(2..10).into()),
            2 => Formula::Number(f64::from(self.rng.u8(1..100)) / 10.0),
            _ => Formula::X,
        }
    }

    /// A step of any scale, from a leap to the last digit, sometimes landing on a round number.
    fn nudged(&mut self, number: f64) -> f64 {
        let reach = 2.0 / f64::from(1 << self.rng.u8(..9));
        let moved = number * (1.0 + reach * (2.0 * self.rng.f64() - 1.0));
        round_to_digits(moved, self.rng.usize(1..=DIGITS))
    }
}
