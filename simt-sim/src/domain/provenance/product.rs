//! Matrix products on provenance.
//!
//! In a sound kernel each cell of an operand is the term of its step at the position of its row. The product of two such
//! operands is one term at every pair of positions, so it costs the size of the operands and not that of the result.
//! Anything else is multiplied cell by cell.

use std::rc::Rc;

use itertools::Itertools;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use warpmap_layout::Element;

use super::{
    Position, cell, position_of, term_of,
    terms::{TermId, Terms},
};
use crate::{
    domain::{Cell, ROWS, ZERO, depth},
    ir::{Function, Id, Site},
};

/// The position of each row or column, as a cell with no term.
type Line = [Cell];
/// In a [`Line`], a row or column whose cells are all zero, as beyond the edge of a matrix.
const MASKED: Cell = !0;
/// The term of each step along K.
type Strip = SmallVec<[TermId; 32]>;
/// Two strips, and the sum to which their product is added.
type Addition = ([Id<Strip>; 2], TermId);

pub enum Operand {
    Factored { line: Id<Rc<Line>>, strip: Id<Strip> },
    Cells(Vec<Cell>),
}

pub enum Accumulator {
    Zero { columns: usize },
    Factored { frame: Frame, rows: Rc<Line>, columns: Rc<Line>, term: TermId },
    Cells(Vec<Cell>),
}

/// The lines of a product's operands, and the fields that both sides of it have.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Frame {
    lines: [Id<Rc<Line>>; 2],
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
    lines: Vec<Rc<Line>>,
    line_ids: FxHashMap<Rc<Line>, Id<Rc<Line>>>,
    strips: Vec<Strip>,
    strip_ids: FxHashMap<Box<[Cell]>, Id<Strip>>,
    dots: FxHashMap<[Id<Strip>; 2], Dot>,
    /// The last addition, with its product and the new sum.
    last: Option<(Addition, (Dot, TermId))>,
    scratch: Vec<Cell>,
}

impl Products {
    pub fn operand(&mut self, element: Element, cells: &[Cell]) -> Operand {
        match depth(element) {
            8 => self.factor::<8>(cells.as_chunks().0),
            16 => self.factor::<16>(cells.as_chunks().0),
            _ => self.factor::<32>(cells.as_chunks().0),
        }
    }

    fn factor<const DEPTH: usize>(&mut self, rows: &[[Cell; DEPTH]]) -> Operand {
        let is_zero = |row: &[Cell; DEPTH]| row.iter().all(|&cell| cell == ZERO);
        let sample = rows.iter().find(|row| !is_zero(row)).unwrap_or(&rows[0]);
        let terms: [Cell; DEPTH] = std::array::from_fn(|step| cell(term_of(sample[step]), 0));
        let placed: [Cell; DEPTH] = std::array::from_fn(|step| if terms[step] == ZERO { 0 } else { !0 });
        let live = terms.iter().position(|&term| term != ZERO).unwrap_or(0);
        self.scratch.resize(rows.len(), MASKED);
        for (row, place) in rows.iter().zip(&mut self.scratch) {
            let position = cell(TermId::ZERO, position_of(row[live]));
            *place = match fits(row, &terms, &placed, position) {
                true => position,
                false if is_zero(row) => MASKED,
                false => return Operand::Cells(rows.as_flattened().to_vec()),
            };
        }
        let line = self.line_ids.get(&self.scratch[..]).copied().unwrap_or_else(|| {
            let (id, line) = (Id::new(self.lines.len()), Rc::<Line>::from(&self.scratch[..]));
            self.lines.push(line.clone());
            self.line_ids.insert(line, id);
            id
        });
        let strip = self.strip_ids.get(&terms[..]).copied().unwrap_or_else(|| {
            let id = Id::new(self.strips.len());
            self.strips.push(terms.into_iter().map(term_of).collect());
            self.strip_ids.insert(terms.into(), id);
            id
        });
        Operand::Factored { line, strip }
    }

    #[inline]
    pub fn multiply_add(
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
                    let [rows, columns] = frame.lines.map(|line| self.lines[line.index()].clone());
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
            let [left, right] = strips.map(|strip| &self.strips[strip.index()]);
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
        let positions = frame.lines.iter().flat_map(|line| self.lines[line.index()].iter());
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
        let (a, b) = (self.cells(a), self.cells(b));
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

    fn cells(&self, operand: &Operand) -> Vec<Cell> {
        match operand {
            Operand::Cells(cells) => cells.clone(),
            Operand::Factored { line, strip } => {
                let steps = itertools::iproduct!(&*self.lines[line.index()], &self.strips[strip.index()]);
                let is_live = |place, term| place != MASKED && term != TermId::ZERO;
                steps.map(|(&place, &term)| if is_live(place, term) { place | cell(term, 0) } else { ZERO }).collect()
            }
        }
    }
}

/// Whether `row` is `terms` at `position`, in the steps that are `placed`, and zero in the others.
#[inline(never)]
fn fits<const DEPTH: usize>(
    row: &[Cell; DEPTH],
    terms: &[Cell; DEPTH],
    placed: &[Cell; DEPTH],
    position: Cell,
) -> bool {
    (0..DEPTH).fold(0, |differences, step| differences | row[step] ^ (terms[step] | position & placed[step])) == 0
}
