//! Holds the elements of an output to its claim.

use rustc_hash::FxHashMap;

use super::{
    Position, cell,
    goal::Goal,
    matching::Matcher,
    position_of, term_of,
    terms::{TermId, Terms},
};
use crate::{
    domain::{Cell, Progression},
    report::{Fault, Finding},
};

pub struct Judge<'a> {
    name: &'a str,
    goal: &'a Goal,
    terms: Terms<'a>,
    /// The terms that have matched the goal, with their fields.
    lawful: FxHashMap<TermId, Position>,
}

impl<'a> Judge<'a> {
    pub(super) fn new(name: &'a str, goal: &'a Goal, terms: Terms<'a>) -> Self {
        Self { name, goal, terms, lawful: FxHashMap::default() }
    }

    /// Gives the fields of the element's term.
    #[inline]
    pub fn check(&mut self, coordinates: &[i64], value: Cell) -> Result<Position, Box<Finding>> {
        let wrong = |what: String| {
            Finding::new(Fault::WrongResult, format!("`{}{coordinates:?}` {what}", self.name)).because(
                "each element of an output must be what its claim says, with each term exactly once",
                "look for a tile written and read through different layouts or maps, a loop that skips or repeats a \
                 step, or an edge that is not masked",
            )
        };
        let term = term_of(value);
        let axes = match self.lawful.get(&term) {
            Some(&axes) => axes,
            None => {
                Matcher { terms: &self.terms, position: position_of(value) }.check(term, self.goal).map_err(wrong)?;
                *self.lawful.entry(term).or_insert(self.terms.axes(term))
            }
        };
        match self.terms.sources.position(coordinates) & axes == position_of(value) {
            true => Ok(axes),
            false => Err(wrong(format!("holds another element's value, {}", self.terms.describe(value)))),
        }
    }

    /// Whether it is clear that `cells` are right for the elements from `coordinates` on, along `axis`.
    pub fn passes(&mut self, coordinates: &[i64], axis: usize, cells: Progression) -> bool {
        let axes = self.check(coordinates, cells.first).ok().zip(self.terms.sources.position_step(axis));
        axes.is_some_and(|(axes, step)| cells.step == cell(TermId::ZERO, step & axes))
    }
}
