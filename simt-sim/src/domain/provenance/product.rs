//! Matrix products on provenance.
//!
//! The product of two factored operands is one term at every pair of positions, so it costs nothing for each element.
//! Anything else is multiplied cell by cell.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::{
    Position, cell,
    operand::{Line, MASKED, Operand, Operands, Strip},
    position_of, term_of,
    terms::{TermId, Terms},
};
use crate::{
    domain::{Cell, ROWS, ZERO},
    ir::{Function, Id, Site},
};

/// Two strips, and the sum to which their product is added.
type Addition = ([Id<Strip>; 2], TermId);

pub enum Accumulator {
    Zero { columns: usize },
    Factored { frame: Frame, rows: Line, columns: Line, term: TermId },
    Cells(Vec<Cell>),
}

/// The lines of a product's operands, and the fields that both sides of it have.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Frame {
    lines: [Id<Line>; 2],
    axes: [Position; 2],
}

impl Accumulator {
    pub fn new(columns: usize, cells: Option<Vec<Cell>>) -> Self {
        cells.filter(|cells| cells.iter().any(|&cell| cell != ZERO)).map_or(Self::Zero { columns }, Self::Cells)
    }

    pub fn cells(&self) -> Vec<Cell> {
        match self {
            Self::Zero { columns } => vec![ZERO; ROWS * columns],
            Self::Cells(cells) => cells.clone(),
            Self::Factored { frame, rows, columns, term } => {
                let kept = cell(TermId::ZERO, frame.axes[0] | frame.axes[1]);
                let mut cells = Vec::with_capacity(rows.len() * columns.len());
                for row in rows.iter() {
                    cells.extend(columns.iter().map(|column| match row | column {
                        MASKED => cell(TermId::TIMES_ZERO, 0),
                        position => position & kept | cell(*term, 0),
                    }));
                }
                cells
            }
        }
    }
}

/// The sum over two strips' steps.
#[derive(Clone, Copy)]
struct Dot {
    term: TermId,
    /// The fields that every step of A, and of B, has. `None` if the steps differ in that.
    axes: Option<[Position; 2]>,
}

#[derive(Default)]
pub struct Products {
    pub operands: Operands,
    dots: FxHashMap<[Id<Strip>; 2], Dot>,
    /// The last addition, with its product and the new sum.
    last: Option<(Addition, (Dot, TermId))>,
}

impl Products {
    #[inline(always)]
    pub fn multiply_add(
        &mut self,
        terms: &mut Terms<'_>,
        sums: &mut Accumulator,
        a: &Operand,
        b: &Operand,
        site: Site,
    ) {
        // Unrolled code makes the same addition in one frame after another.
        if let (&Operand::Factored { line: rows, strip: left }, &Operand::Factored { line: columns, strip: right }) =
            (a, b)
            && let Accumulator::Factored { frame, term, .. } = sums
            && let Some((addition, (Dot { axes: Some(axes), .. }, after))) = self.last
            && (addition, *frame) == (([left, right], *term), Frame { lines: [rows, columns], axes })
        {
            *term = after;
        } else {
            self.multiply_add_anew(terms, sums, a, b, site);
        }
    }

    #[inline(never)]
    fn multiply_add_anew(
        &mut self,
        terms: &mut Terms<'_>,
        sums: &mut Accumulator,
        a: &Operand,
        b: &Operand,
        site: Site,
    ) {
        if let (&Operand::Factored { line: rows, strip: left }, &Operand::Factored { line: columns, strip: right }) =
            (a, b)
        {
            let before = if let Accumulator::Factored { term, .. } = sums { *term } else { TermId::ZERO };
            let (dot, after) = self.add_dot(terms, [left, right], before);
            if dot.term == TermId::ZERO {
                return;
            }
            let product = dot.axes.map(|axes| Frame { lines: [rows, columns], axes });
            match (&mut *sums, product) {
                (Accumulator::Factored { frame, term, .. }, Some(product)) if *frame == product => {
                    *term = after;
                    return;
                }
                (Accumulator::Zero { .. }, Some(frame)) if self.sides_agree(frame) => {
                    let [rows, columns] = frame.lines.map(|line| self.operands.line(line).clone());
                    *sums = Accumulator::Factored { frame, rows, columns, term: after };
                    return;
                }
                _ => {}
            }
        }
        *sums = Accumulator::Cells(self.multiply_cells(terms, sums.cells(), a, b, site));
    }

    #[inline]
    fn add_dot(&mut self, terms: &mut Terms<'_>, strips: [Id<Strip>; 2], sum: TermId) -> (Dot, TermId) {
        if let Some((_, result)) = self.last.filter(|&(key, _)| key == (strips, sum)) {
            return result;
        }
        let dot = *self.dots.entry(strips).or_insert_with(|| {
            let [left, right] = strips.map(|strip| self.operands.strip(strip));
            let steps = left.iter().zip(right);
            let term = steps.fold(TermId::ZERO, |sum, (&a, &b)| terms.apply(Function::Fma, [a, b, sum]));
            let axes = |strip: &Strip| {
                let mut axes = strip.iter().filter(|&&term| term != TermId::ZERO).map(|&term| terms.axes(term));
                let first = axes.next().unwrap_or(0);
                axes.all(|axes| axes == first).then_some(first & terms.axes(term))
            };
            Dot { term, axes: axes(left).zip(axes(right)).map(Into::into) }
        });
        let result = (dot, terms.apply(Function::Add, [sum, dot.term, TermId::ZERO]));
        self.last = Some(((strips, sum), result));
        result
    }

    /// Whether all rows and columns have the same value in the fields that both have, such as a batch.
    fn sides_agree(&self, frame: Frame) -> bool {
        let positions = frame.lines.iter().flat_map(|&line| self.operands.line(line).iter());
        let positions = positions.filter(|&&place| place != MASKED).map(|&place| position_of(place));
        positions.map(|position| position & frame.axes[0] & frame.axes[1]).all_equal()
    }

    #[cold]
    fn multiply_cells(
        &self,
        terms: &mut Terms<'_>,
        mut sums: Vec<Cell>,
        a: &Operand,
        b: &Operand,
        site: Site,
    ) -> Vec<Cell> {
        let (a, b) = (self.operands.cells(a), self.operands.cells(b));
        let depth = a.len() / ROWS;
        let pairs = itertools::iproduct!(a.chunks_exact(depth), b.chunks_exact(depth));
        for (sum, (row, column)) in sums.iter_mut().zip(pairs) {
            for (&left, &right) in row.iter().zip(column) {
                if terms.facts(term_of(*sum)).junk {
                    break;
                }
                *sum = terms.combine(Function::Fma, &[left, right, *sum], Some(site));
            }
        }
        sums
    }
}
