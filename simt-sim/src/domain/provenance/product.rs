//! Matrix products on provenance.
//!
//! In a sound kernel each cell of an operand is the term of its step at the position of its row. The product of two such
//! operands is one term at every pair of positions, so it costs the size of the operands and not that of the result.
//! Anything else is multiplied cell by cell.

use std::rc::Rc;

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

/// The position of each row or column; `None` where all its cells are zero, as beyond the edge of a matrix.
type Line = [Option<Position>];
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
                let kept = frame.axes[0] | frame.axes[1];
                let at = |row: Option<Position>, column: Option<Position>| Some(cell(*term, (row? | column?) & kept));
                let cells = rows.iter().flat_map(|&row| columns.iter().map(move |&column| at(row, column)));
                cells.map(|value| value.unwrap_or(cell(TermId::TIMES_ZERO, 0))).collect()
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
    strip_ids: FxHashMap<Strip, Id<Strip>>,
    dots: FxHashMap<[Id<Strip>; 2], Dot>,
    /// The last addition, with its product and the new sum.
    last: Option<(Addition, (Dot, TermId))>,
    scratch: Vec<Option<Position>>,
}

impl Products {
    pub fn operand(&mut self, element: Element, cells: &[Cell]) -> Operand {
        let mut rows = cells.chunks_exact(depth(element));
        let sample = rows.clone().find(|row| row.iter().any(|&cell| cell != ZERO)).unwrap_or(&cells[..depth(element)]);
        let strip: Strip = sample.iter().map(|&cell| term_of(cell)).collect();
        let live = strip.iter().position(|&term| term != TermId::ZERO).unwrap_or(0);
        let terms: SmallVec<[Cell; 32]> = strip.iter().map(|&term| cell(term, 0)).collect();
        let placed: SmallVec<[Cell; 32]> = terms.iter().map(|&term| if term == ZERO { 0 } else { !0 }).collect();
        self.scratch.clear();
        let factors = rows.all(|row| {
            let position = cell(TermId::ZERO, position_of(row[live]));
            let expected = terms.iter().zip(&*placed).map(|(term, placed)| term | position & placed);
            let fits =
                row.iter().zip(expected).fold(0, |differences, (cell, expected)| differences | cell ^ expected) == 0;
            self.scratch.push(fits.then_some(position_of(position)));
            fits || row.iter().all(|&cell| cell == ZERO)
        });
        if !factors {
            return Operand::Cells(cells.to_vec());
        }
        let line = self.line_ids.get(&self.scratch[..]).copied().unwrap_or_else(|| {
            let (id, line) = (Id::new(self.lines.len()), Rc::<Line>::from(&self.scratch[..]));
            self.lines.push(line.clone());
            self.line_ids.insert(line, id);
            id
        });
        let strip = *self.strip_ids.entry(strip).or_insert_with_key(|strip| {
            self.strips.push(strip.clone());
            Id::new(self.strips.len() - 1)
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
        let positions = frame.lines.iter().flat_map(|line| self.lines[line.index()].iter().flatten());
        itertools::Itertools::all_equal(&mut positions.map(|position| position & frame.axes[0] & frame.axes[1]))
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
                let live = |position: &Option<Position>, term| position.filter(|_| term != TermId::ZERO);
                steps.map(|(position, &term)| live(position, term).map_or(ZERO, |at| cell(term, at))).collect()
            }
        }
    }
}
