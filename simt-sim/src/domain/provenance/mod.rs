//! Cells that say what a number is, rather than how large.
//!
//! A cell is a **term** and a **position**. The term is an expression over the inputs in which the output's coordinates
//! are left open, such as `a[i, 3] * b[3, j]`; the position gives those coordinates. So all elements of a tile share one
//! term, and a warp's instruction costs one look-up. Combining values of different positions gives junk, which is a
//! fault only if it reaches an output. Terms are compared with the claim once, at the end.

mod digest;
mod goal;
mod judge;
mod local;
mod matching;
mod operand;
mod product;
mod sources;
mod terms;

use itertools::Itertools;
use warpmap_layout::Element;

use super::{Cell, Domain, Strand};
use crate::{
    claim::Claim,
    ir::{Function, Id},
    plan::{Buffer, Plan, PlanError},
};
use goal::Goal;
use judge::Judge;
use local::Local;
use sources::Sources;
use terms::{Layer, TermId, Terms};

/// The output coordinates that a term depends on, as bit fields. The other fields are zero.
type Position = u32;
/// An input, and the coordinates in it at which a path starts.
type Start = (Id<Buffer>, Vec<i64>);

#[inline]
fn cell(term: TermId, position: Position) -> Cell {
    Cell::from(position) << 32 | Cell::from(term.0)
}

#[inline]
fn term_of(cell: Cell) -> TermId {
    TermId(cell as u32)
}

#[inline]
fn position_of(cell: Cell) -> Position {
    (cell >> 32) as Position
}

pub struct Provenance<'a> {
    plan: &'a Plan,
    sources: Sources<'a>,
    goals: Vec<(Id<Buffer>, Goal)>,
    /// The terms that have reached global memory.
    shared: Layer,
    followed: Option<Followed>,
}

/// An element of an output, and one element of each input that goes into it.
struct Followed {
    position: Position,
    axes: Position,
    inputs: Vec<(Id<Buffer>, Cell)>,
}

impl<'a> Provenance<'a> {
    pub fn new(plan: &'a Plan, claims: &[Claim]) -> Result<Self, PlanError> {
        if let Some(tensor) = claims.iter().map(|claim| &claim.tensor).duplicates().next() {
            return Err(PlanError::invalid(tensor, "has more than one claim; keep one"));
        }
        let sources = Sources::new(plan, claims)?;
        let goals = claims.iter().map(|claim| Ok((sources.output(claim)?, Goal::new(&claim.formula, plan)?)));
        let goals = goals.collect::<Result<_, PlanError>>()?;
        Ok(Self { plan, shared: Layer::starting_at(sources.end()), sources, goals, followed: None })
    }

    /// Follows the element of `output` at `coordinates`, and the inputs of step `k` of its reduction. Gives each input's
    /// buffer and coordinates, in the order of their strands.
    pub fn follow(&mut self, output: Id<Buffer>, coordinates: &[i64], k: i64) -> Result<Vec<Start>, PlanError> {
        let Buffer { name, extents, .. } = &self.plan.buffers[output];
        let goal = self.goals.iter().find(|(claimed, _)| *claimed == output);
        let (_, goal) =
            goal.ok_or_else(|| PlanError::invalid(name, "has no claim, so its elements cannot be followed"))?;
        let inside =
            coordinates.len() == extents.len() && coordinates.iter().zip(extents).all(|(at, n)| (0..*n).contains(at));
        PlanError::unless(inside, name, || format!("of extents {extents:?} has no element {coordinates:?}"))?;
        let steps = self.sources.steps();
        PlanError::unless((0..i64::from(steps).max(1)).contains(&k), name, || {
            format!("has {steps} terms, so no k = {k}")
        })?;
        let position = self.sources.position(coordinates);
        let leaves = goal.inputs().into_iter().filter_map(|input| Some((input, self.sources.leaf(input, k as u32)?)));
        let inputs: Vec<_> = leaves.map(|(input, (term, axes))| (input, cell(term, position & axes))).collect();
        let axes = inputs.iter().fold(0, |axes, &(input, _)| axes | self.sources.axes(input));
        let starts =
            inputs.iter().map(|&(input, leaf)| (input, self.sources.coordinates(input, k as u32, position_of(leaf))));
        let starts = starts.collect();
        self.followed = Some(Followed { position: position & axes, axes, inputs });
        Ok(starts)
    }

    /// `None` if nothing is claimed of `output`.
    pub fn judge(&self, output: Id<Buffer>) -> Option<Judge<'_>> {
        let (_, goal) = self.goals.iter().find(|(claimed, _)| *claimed == output)?;
        Some(Judge::new(&self.plan.buffers[output].name, goal, Terms::over(&self.sources, &self.shared)))
    }
}

impl<'p> Domain for Provenance<'p> {
    type Local<'a>
        = Local<'a>
    where
        Self: 'a;
    type Notes = Layer;

    fn local(&self) -> Local<'_> {
        Local::new(Terms::over(&self.sources, &self.shared), self.followed.as_ref())
    }

    fn finish(&self, local: Local<'_>) -> Layer {
        local.terms.into_layer()
    }

    fn adopt<'c>(&mut self, notes: Layer, cells: impl Iterator<Item = &'c mut Cell>) {
        let mut import = self.shared.importer(&notes);
        cells.for_each(|value| *value = cell(import(term_of(*value)), position_of(*value)));
    }

    #[inline]
    fn adopts_alike(a: Cell, b: Cell) -> bool {
        term_of(a) == term_of(b)
    }

    fn add(&mut self, _: Element, total: Cell, part: Cell) -> Cell {
        let empty = Layer::starting_at(self.sources.end());
        let mut terms = Terms::extending(&self.sources, &empty, std::mem::take(&mut self.shared));
        let sum = terms.combine(Function::Add, &[total, part], None);
        self.shared = terms.into_layer();
        sum
    }
}

impl Followed {
    fn strand(&self, value: Cell, axes: impl FnOnce() -> Option<Position>) -> Option<Strand> {
        let input = self.inputs.iter().position(|&(_, leaf)| leaf == value).map(Strand);
        input.or_else(|| (position_of(value) == self.position && axes() == Some(self.axes)).then_some(Strand::RESULT))
    }
}
