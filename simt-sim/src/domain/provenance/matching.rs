//! Decides whether a term is what a claim says, and if not, says how it differs.

use itertools::Itertools;

use super::{
    Position, cell,
    goal::Goal,
    terms::{Steps, Term, TermId, Terms},
};
use crate::{ir::Function, math::reduction_name};

/// How a term differs from a goal, from the least telling to the most.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Difference {
    /// It is something else altogether.
    Unlike,
    Foreign(TermId),
    Incomplete,
    Repeated(u32),
    Missing(Vec<(u32, u32)>, &'static str),
}

pub struct Matcher<'a> {
    pub terms: &'a Terms<'a>,
    /// Only for messages.
    pub position: Position,
}

impl Matcher<'_> {
    /// The error finishes a sentence that begins with the element.
    pub fn check(&self, term: TermId, goal: &Goal) -> Result<(), String> {
        let describe = |term| self.terms.describe(cell(term, self.position));
        if self.terms.facts(term).junk {
            return Err(format!("is junk, made from {}", describe(term)));
        }
        self.compare(term, goal, None).map_err(|difference| match difference {
            Difference::Foreign(part) if part != term => {
                format!("has the term {}, which its claim lacks", describe(part))
            }
            Difference::Unlike | Difference::Foreign(_) => format!("is {}, unlike its claim", describe(term)),
            Difference::Incomplete => format!("is {}, which lacks a term of its claim", describe(term)),
            Difference::Repeated(k) => format!("has the term of k = {k} more than once"),
            Difference::Missing(runs, name) => {
                let spell =
                    |&(from, to): &(u32, u32)| if from == to { from.to_string() } else { format!("{from} to {to}") };
                let more = if runs.len() > 4 { ", …" } else { "" };
                format!("is a {name} that misses k = {}{more}", runs.iter().take(4).map(spell).join(", "))
            }
        })
    }

    /// `k` is the step of the reduction that `goal` is inside.
    fn compare(&self, term: TermId, goal: &Goal, k: Option<u32>) -> Result<(), Difference> {
        let same = match (goal, self.terms.get(term)) {
            (Goal::Fold { function, once, every_step }, _) => {
                return self.compare_fold(term, *function, once, every_step, k);
            }
            (Goal::Apply(function, goals), Some(Term::Apply(applied, arguments))) if function == applied => {
                return self.compare_arguments(*function, *arguments, goals, k);
            }
            // A product of zeros is folded away, as when a reduction has no steps.
            (Goal::Apply(Function::Mul, goals), None) if term == TermId::ZERO => {
                return self.compare_arguments(Function::Mul, [term; 3], goals, k);
            }
            (Goal::Constant(value), Some(Term::Constant(bits))) => {
                [*value, f64::from(*value as f32)].contains(&f64::from_bits(*bits))
            }
            (Goal::Constant(value), _) => *value == 0.0 && term == TermId::ZERO,
            (Goal::Scalar(index), found) => found == Some(&Term::Scalar(*index)),
            (Goal::Element(buffer), _) => {
                self.terms.sources.leaf(*buffer, k.unwrap_or(0)).is_some_and(|leaf| leaf.0 == term)
            }
            (Goal::Apply(..), _) => false,
        };
        if same { Ok(()) } else { Err(Difference::Unlike) }
    }

    fn compare_arguments(
        &self,
        function: Function,
        [a, b, c]: [TermId; 3],
        goals: &[Goal],
        k: Option<u32>,
    ) -> Result<(), Difference> {
        let in_order =
            |terms: [TermId; 3]| terms.iter().zip(goals).try_for_each(|(&term, goal)| self.compare(term, goal, k));
        match in_order([a, b, c]) {
            Err(first) if matches!(function, Function::Mul | Function::Equal) => {
                in_order([b, a, c]).map_err(|second| first.max(second))
            }
            outcome => outcome,
        }
    }

    fn compare_fold(
        &self,
        root: TermId,
        function: Function,
        once: &[Goal],
        every_step: &[Goal],
        k: Option<u32>,
    ) -> Result<(), Difference> {
        let steps = self.terms.sources.steps() as usize;
        let mut seen = vec![vec![false; steps]; every_step.len()];
        let mut wanted = once.iter().collect_vec();
        let mut stack = vec![root];
        while let Some(term) = stack.pop() {
            let mut closest = Difference::Foreign(term);
            if let Steps::One(step) = self.terms.facts(term).steps {
                let fits = every_step.iter().positions(|goal| self.compare(term, goal, Some(step)).is_ok());
                let (fits, step_index) = (fits.collect_vec(), step as usize);
                if let Some(&fresh) = fits.iter().find(|&&reduction| !seen[reduction][step_index]) {
                    seen[fresh][step_index] = true;
                    continue;
                } else if !fits.is_empty() {
                    return Err(Difference::Repeated(step));
                }
            }
            let inner = match self.terms.get(term) {
                Some(Term::Apply(applied, [a, b, _])) if *applied == function => Some([*a, *b]),
                _ => None,
            };
            let mut found = None;
            // Trying a long chain against each goal at each of its links would take quadratic time.
            if inner.is_none() || self.terms.facts(term).steps != Steps::Many {
                for (place, goal) in wanted.iter().enumerate() {
                    match self.compare(term, goal, k) {
                        Ok(()) => found = Some(place),
                        Err(difference) => closest = closest.max(difference),
                    }
                }
            }
            match (found, inner) {
                (Some(found), _) => _ = wanted.swap_remove(found),
                (None, Some(parts)) => stack.extend(parts.into_iter().rev()),
                (None, None) if self.is_identity(term, function) => {}
                (None, None) => return Err(closest),
            }
        }
        // What is left may have been folded away: a sum of no steps, say.
        if function != Function::Add && !wanted.is_empty()
            || wanted.iter().any(|goal| self.compare(TermId::ZERO, goal, k).is_err())
        {
            return Err(Difference::Incomplete);
        }
        match seen.iter().find(|seen| seen.contains(&false)) {
            None => Ok(()),
            Some(seen) => {
                let missing = seen.iter().positions(|&seen| !seen).map(|step| (step as u32, step as u32));
                let runs = missing.coalesce(|a, b| if a.1 + 1 == b.0 { Ok((a.0, b.1)) } else { Err((a, b)) });
                Err(Difference::Missing(runs.collect(), reduction_name(function)))
            }
        }
    }

    fn is_identity(&self, term: TermId, function: Function) -> bool {
        let infinity = if function == Function::Max { f64::NEG_INFINITY } else { f64::INFINITY };
        match function {
            Function::Add => term == TermId::ZERO,
            _ => self.terms.get(term) == Some(&Term::Constant(infinity.to_bits())),
        }
    }
}
