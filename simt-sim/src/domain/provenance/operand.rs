//! Operands of matrix products. In a sound kernel each cell of one is the term of its step at the position of its row.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use warpmap_layout::Element;

use super::{cell, position_of, term_of, terms::TermId};
use crate::{
    domain::{CORE_ROWS, Cell, Core, Progression, ZERO, depth},
    ir::Id,
};

/// The position of each row or column, as a cell with no term.
pub type Line = Rc<[Cell]>;
/// In a [`Line`], a row or column whose cells are all zero, as beyond the edge of a matrix.
pub const MASKED: Cell = !0;
/// The term of each step along K.
pub type Strip = SmallVec<[TermId; 32]>;
/// A [`Line`] of evenly spaced positions: its groups of 8 rows that are not masked, and all its groups.
type EvenLine = (Progression, usize, usize);
/// A [`Strip`] of two halves whose terms count up: their first terms, and their length.
type Halves = (TermId, TermId, usize);

#[derive(Clone)]
pub enum Operand {
    Factored { line: Id<Line>, strip: Id<Strip> },
    Cells(Rc<[Cell]>),
}

/// Each line and strip, kept once.
#[derive(Default)]
pub struct Operands {
    lines: Vec<Line>,
    line_ids: FxHashMap<Line, Id<Line>>,
    even_lines: FxHashMap<EvenLine, Id<Line>>,
    strips: Vec<Strip>,
    strip_ids: FxHashMap<Strip, Id<Strip>>,
    strips_of_halves: FxHashMap<Halves, Id<Strip>>,
}

impl Operands {
    pub fn line(&self, id: Id<Line>) -> &Line {
        &self.lines[id.index()]
    }

    pub fn strip(&self, id: Id<Strip>) -> &Strip {
        &self.strips[id.index()]
    }

    pub fn of_cells(&mut self, element: Element, cells: &[Cell]) -> Operand {
        let factored = match depth(element) {
            8 => self.factor::<8>(cells.as_chunks().0),
            16 => self.factor::<16>(cells.as_chunks().0),
            _ => self.factor::<32>(cells.as_chunks().0),
        };
        factored.unwrap_or_else(|| Operand::Cells(cells.into()))
    }

    fn factor<const DEPTH: usize>(&mut self, rows: &[[Cell; DEPTH]]) -> Option<Operand> {
        let is_zero = |row: &[Cell; DEPTH]| row.iter().all(|&cell| cell == ZERO);
        let sample = rows.iter().find(|row| !is_zero(row)).unwrap_or(&rows[0]);
        let terms: [Cell; DEPTH] = std::array::from_fn(|step| cell(term_of(sample[step]), 0));
        let placed: [Cell; DEPTH] = std::array::from_fn(|step| if terms[step] == ZERO { 0 } else { !0 });
        let live = terms.iter().position(|&term| term != ZERO).unwrap_or(0);
        let mut line = SmallVec::<[Cell; 256]>::new();
        for row in rows {
            let position = cell(TermId::ZERO, position_of(row[live]));
            line.push(if fits(row, &terms, &placed, position) { position } else { is_zero(row).then_some(MASKED)? });
        }
        let strip = self.intern_strip(terms.into_iter().map(term_of).collect());
        Some(Operand::Factored { line: self.intern_line(&line), strip })
    }

    /// Gives what [`Operands::of_cells`] would, if the steps count up in each core, and the rows' positions are evenly
    /// spaced up to any that are masked.
    #[inline(always)]
    pub fn of_cores(&mut self, element: Element, cores: &[[Core; 2]]) -> Option<Operand> {
        let [low, high] = cores[0];
        let (terms, down) = ([term_of(low.first), term_of(high.first)], cell(TermId::ZERO, position_of(low.down)));
        let positions = Progression { first: cell(TermId::ZERO, position_of(low.first)), step: down };
        let fits = |&(group, pair): &(usize, &[Core; 2])| {
            let core =
                |half: usize| Core { first: positions.at(group * CORE_ROWS) | cell(terms[half], 0), down, along: 1 };
            pair[0] == core(0) && pair[1] == core(1)
        };
        let live = cores.iter().enumerate().take_while(fits).count();
        if terms.contains(&TermId::ZERO) || cores[live..].as_flattened().iter().any(|&core| core != Core::ZEROS) {
            return None;
        }
        let (rows, halves) = ((positions, live, cores.len()), (terms[0], terms[1], depth(element) / 2));
        let line = self.even_lines.get(&rows).copied().unwrap_or_else(|| self.learn_line(rows));
        let strip = self.strips_of_halves.get(&halves).copied().unwrap_or_else(|| self.learn_strip(halves));
        Some(Operand::Factored { line, strip })
    }

    #[cold]
    fn learn_line(&mut self, rows @ (positions, live, all): EvenLine) -> Id<Line> {
        let place = |row| if row < live * CORE_ROWS { positions.at(row) } else { MASKED };
        let id = self.intern_line(&(0..all * CORE_ROWS).map(place).collect::<Vec<_>>());
        self.even_lines.insert(rows, id);
        id
    }

    #[cold]
    fn learn_strip(&mut self, halves @ (low, high, length): Halves) -> Id<Strip> {
        let id = self.intern_strip([low, high].iter().flat_map(|first| (first.0..).map(TermId).take(length)).collect());
        self.strips_of_halves.insert(halves, id);
        id
    }

    fn intern_line(&mut self, line: &[Cell]) -> Id<Line> {
        self.line_ids.get(line).copied().unwrap_or_else(|| {
            let (id, line) = (Id::new(self.lines.len()), Line::from(line));
            self.lines.push(line.clone());
            self.line_ids.insert(line, id);
            id
        })
    }

    fn intern_strip(&mut self, strip: Strip) -> Id<Strip> {
        *self.strip_ids.entry(strip).or_insert_with_key(|strip| {
            self.strips.push(strip.clone());
            Id::new(self.strips.len() - 1)
        })
    }

    pub fn cells(&self, operand: &Operand) -> Rc<[Cell]> {
        match *operand {
            Operand::Cells(ref cells) => cells.clone(),
            Operand::Factored { line, strip } => {
                let steps = itertools::iproduct!(self.line(line).iter(), self.strip(strip));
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

#[cfg(test)]
mod tests {
    use itertools::iproduct;

    use super::*;

    /// Gives whether the cores were taken as they are.
    fn agrees_with_cells(cores: &[[Core; 2]]) -> bool {
        let places = iproduct!(cores, 0..CORE_ROWS, 0..2, 0..8);
        let cells: Vec<Cell> = places.map(|(pair, row, half, column)| pair[half].at(row, column)).collect();
        let mut operands = Operands::default();
        let operand = operands.of_cores(Element::F16, cores);
        operand.inspect(|operand| assert_eq!(*operands.cells(operand), *cells, "{cores:?}")).is_some()
    }

    #[test]
    fn cores_are_factored_only_into_their_own_cells() {
        let core = |k, row| Core { first: cell(TermId(k), row), down: cell(TermId::ZERO, 1), along: 1 };
        let sound = [0, 8, 16].map(|row| [core(40, row), core(8, row)]);
        assert!(agrees_with_cells(&sound));
        assert!(agrees_with_cells(&[sound[0], sound[1], [Core::ZEROS; 2]]));
        for (group, half, field, change) in iproduct!(0..3, 0..2, 0..4, [1, cell(TermId::ZERO, 1)]) {
            let mut cores = sound;
            let core = &mut cores[group][half];
            match field {
                0 => core.first += change,
                1 => core.down += change,
                2 => core.along += change,
                _ => *core = Core::ZEROS,
            }
            assert!(!agrees_with_cells(&cores));
        }
    }
}
