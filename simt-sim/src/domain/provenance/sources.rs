//! Names each element of each input by the claim's coordinates.

use itertools::Itertools;

use super::{Position, cell, terms::TermId};
use crate::{
    claim::{Axis, Claim, Formula, Shape, Variable},
    domain::{Cell, Progression, Run},
    ir::Id,
    plan::{Buffer, Plan, PlanError, Purpose},
};

/// Leaves take half of the terms' numbers at most.
const MAX_LEAVES: i64 = 1 << 31;

/// Where one coordinate is kept in a [`Position`].
#[derive(Clone, Copy)]
struct Field<'a> {
    axis: Axis,
    /// The index tensor that the output's coordinate goes through.
    indices: Option<&'a [i32]>,
    shift: u32,
    mask: Position,
}

/// An input. Its terms are `first + k`, or `first` alone if no reduction runs over it.
#[derive(Clone)]
struct Source {
    first: TermId,
    /// How the claim indexes it, if at all.
    subscripts: Option<Vec<Axis>>,
    /// What one step along each axis adds to a cell.
    steps: Vec<Cell>,
    axes: Position,
    is_reduced: bool,
}

/// An element of an input, less its position.
#[derive(Clone, Copy)]
pub struct Leaf {
    pub buffer: Id<Buffer>,
    pub k: Option<u32>,
    pub claimed: bool,
}

pub struct Sources<'a> {
    pub plan: &'a Plan,
    fields: Vec<Field<'a>>,
    /// One for each buffer.
    sources: Vec<Source>,
    steps: u32,
    end: TermId,
}

impl<'a> Sources<'a> {
    pub fn new(plan: &'a Plan, claims: &[Claim]) -> Result<Self, PlanError> {
        let mut subscripts = vec![None; plan.buffers.items().len()];
        for claim in claims {
            collect_subscripts(plan, &claim.formula, &mut subscripts)?;
        }
        let uses = subscripts.iter().zip(plan.buffers.items()).flat_map(|(axes, buffer): (&Option<Vec<Axis>>, _)| {
            axes.iter().flatten().zip(&buffer.extents).map(move |(&axis, &extent)| (axis, extent, &buffer.name))
        });
        let (reduced, open): (Vec<_>, Vec<_>) = uses.partition(|(axis, ..)| axis.variable == Variable::Step);
        let steps = reduced.first().map_or(0, |&(_, extent, _)| extent);
        for &(axis, extent, name) in &reduced {
            PlanError::unless(axis.through.is_none(), name, || "is reduced through an index tensor".into())?;
            PlanError::unless(extent == steps, name, || {
                format!("is reduced over {extent} steps, others over {steps}")
            })?;
            PlanError::unless(steps * (reduced.len() as i64) < MAX_LEAVES, name, || "is too long to reduce".into())?;
        }
        let mut this = Self { plan, fields: vec![], sources: vec![], steps: steps as u32, end: TermId::FIRST_LEAF };
        for &(axis, _, name) in &open {
            let extents = open.iter().filter(|other| other.0 == axis).map(|other| other.1);
            this.add_field(axis, extents.max().unwrap_or(1), name)?;
        }
        subscripts.into_iter().for_each(|subscripts| this.add_source(subscripts));
        Ok(this)
    }

    fn add_field(&mut self, axis: Axis, extent: i64, user: &str) -> Result<(), PlanError> {
        if self.field(axis).is_some() {
            return Ok(());
        }
        let indices = axis.through.map(|name| match self.plan.buffer(name).map(|id| &self.plan.buffers[id].purpose) {
            Some(Purpose::Indices(indices)) => Ok(&indices[..]),
            _ => Err(PlanError::invalid(name, "is claimed to hold indices, but is no index tensor")),
        });
        let shift = self.fields.iter().map(|field| field.mask.count_ones()).sum::<u32>();
        let bits = (extent.max(2) - 1).ilog2() + 1;
        PlanError::unless(shift + bits <= Position::BITS, user, || {
            "makes the claim's coordinates exceed 32 bits".into()
        })?;
        let mask = (((1_u64 << bits) - 1) << shift) as Position;
        self.fields.push(Field { axis, indices: indices.transpose()?, shift, mask });
        Ok(())
    }

    fn add_source(&mut self, subscripts: Option<Vec<Axis>>) {
        let fields = subscripts.iter().flatten().map(|&axis| self.field(axis));
        let steps = fields.clone().map(|field| field.map_or(1, |field| cell(TermId::ZERO, 1 << field.shift))).collect();
        let axes = fields.flatten().fold(0, |axes, field| axes | field.mask);
        let is_reduced = subscripts.iter().flatten().any(|axis| axis.variable == Variable::Step);
        let source = Source { first: self.end, subscripts, steps, axes, is_reduced };
        self.end.0 += if source.is_reduced { self.steps.max(1) } else { 1 };
        self.sources.push(source);
    }

    fn field(&self, axis: Axis) -> Option<&Field<'a>> {
        self.fields.iter().find(|field| field.axis == axis)
    }

    /// The buffer that `claim` speaks of, once it is clear that each element which it names exists.
    pub fn output(&self, claim: &Claim) -> Result<Id<Buffer>, PlanError> {
        let id = find(self.plan, &claim.tensor, claim.rank)?;
        let output @ Buffer { name, extents, .. } = &self.plan.buffers[id];
        PlanError::unless(output.is_result(), name, || "has a claim, but is no output".into())?;
        let mut named = vec![None; self.sources.len()];
        collect_subscripts(self.plan, &claim.formula, &mut named)?;
        for (subscripts, input) in named.iter().zip(self.plan.buffers.items()) {
            for (axis, &extent) in subscripts.iter().flatten().zip(&input.extents) {
                let Variable::Output(along) = axis.variable else { continue };
                let count = extents.get(along).copied().unwrap_or(i64::MAX);
                let fits = match self.field(*axis).and_then(|field| field.indices) {
                    Some(indices) => indices
                        .get(..count as usize)
                        .is_some_and(|at| at.iter().all(|&at| (0..extent).contains(&at.into()))),
                    None => count <= extent,
                };
                PlanError::unless(fits, &input.name, || {
                    format!("has no element for some {axis} of `{name}{extents:?}`")
                })?;
            }
        }
        Ok(id)
    }

    /// The first term that is no leaf.
    pub fn end(&self) -> TermId {
        self.end
    }

    /// The length of the reduced axis.
    pub fn steps(&self) -> u32 {
        self.steps
    }

    /// The fields that the elements of `buffer` have.
    #[inline]
    pub fn axes(&self, buffer: Id<Buffer>) -> Position {
        self.sources[buffer.index()].axes
    }

    /// The term and fields of `buffer` at step `k`, if it has such a step.
    pub fn leaf(&self, buffer: Id<Buffer>, k: u32) -> Option<(TermId, Position)> {
        let source = &self.sources[buffer.index()];
        let step = if source.is_reduced { (k < self.steps).then_some(k)? } else { 0 };
        Some((TermId(source.first.0 + step), source.axes))
    }

    #[inline]
    pub fn identify(&self, term: TermId) -> Leaf {
        let index = self.sources.iter().skip(1).take_while(|source| source.first <= term).count();
        let source = &self.sources[index];
        let k = source.is_reduced.then_some(term.0 - source.first.0);
        Leaf { buffer: Id::new(index), k, claimed: source.subscripts.is_some() }
    }

    #[inline]
    pub fn spacing(&self, buffer: Id<Buffer>) -> (Cell, &[Cell]) {
        let source = &self.sources[buffer.index()];
        (cell(source.first, 0), &source.steps)
    }

    #[inline]
    pub fn progression(&self, run: &Run<'_>) -> Progression {
        let (first, steps) = self.spacing(run.buffer);
        let first = steps.iter().zip(run.coordinates).fold(first, |cell, (step, &at)| cell + step * at as Cell);
        Progression { first, step: steps.get(run.axis).copied().unwrap_or(0) }
    }

    /// The fields of the output element at `coordinates`.
    #[inline]
    pub fn position(&self, coordinates: &[i64]) -> Position {
        self.fields.iter().fold(0, |position, field| {
            let Variable::Output(axis) = field.axis.variable else { return position };
            let at = coordinates.get(axis).copied().unwrap_or(0);
            let at = field.indices.map_or(at, |indices| indices.get(at as usize).map_or(0, |&at| at.into()));
            position | (at as Position) << field.shift & field.mask
        })
    }

    /// What one step along an output's `axis` adds to its position. `None` if an index tensor decides that.
    pub fn position_step(&self, axis: usize) -> Option<Position> {
        let fields = self.fields.iter().filter(|field| field.axis.variable == Variable::Output(axis));
        fields.map(|field| field.indices.is_none().then_some(1 << field.shift)).sum()
    }

    /// The coordinates in `buffer` of its element for `position` and step `k`.
    pub fn coordinates(&self, buffer: Id<Buffer>, k: u32, position: Position) -> Vec<i64> {
        let subscripts = self.sources[buffer.index()].subscripts.iter().flatten();
        subscripts
            .map(|&axis| self.field(axis).map_or(k, |field| (position & field.mask) >> field.shift).into())
            .collect()
    }
}

pub fn find(plan: &Plan, name: &str, rank: usize) -> Result<Id<Buffer>, PlanError> {
    let id = plan.buffer(name).ok_or_else(|| {
        let names = plan.buffers.items().iter().map(|buffer| &buffer.name).join(", ");
        PlanError::invalid(name, format!("is in a claim, but the tensors are: {names}"))
    })?;
    let axes = plan.buffers[id].extents.len();
    PlanError::unless(axes == rank, name, || format!("has {axes} axes, but a claim gives it {rank}"))?;
    Ok(id)
}

fn collect_subscripts(plan: &Plan, formula: &Formula, all: &mut [Option<Vec<Axis>>]) -> Result<(), PlanError> {
    match &*formula.0 {
        Shape::Constant(_) | Shape::Scalar(_) => Ok(()),
        Shape::Apply(_, arguments) => arguments.iter().try_for_each(|argument| collect_subscripts(plan, argument, all)),
        Shape::Reduce(_, term) => collect_subscripts(plan, term, all),
        Shape::Element(name, axes) => {
            let id = find(plan, name, axes.len())?;
            PlanError::unless(plan.buffers[id].is_given(), name, || "is read by a claim, but is no input".into())?;
            let distinct = axes.iter().enumerate().all(|(place, axis)| !axes[..place].contains(axis));
            PlanError::unless(distinct && all[id.index()].get_or_insert_with(|| axes.clone()) == axes, name, || {
                "must be indexed in one way by all claims, with distinct axes; pass it twice under two names".into()
            })
        }
    }
}
