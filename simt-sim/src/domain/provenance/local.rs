//! Provenance within one cluster.

use warpmap_layout::Element;

use super::{
    Followed, cell, position_of,
    product::{Accumulator, Operand, Products},
    term_of,
    terms::{Rule, Term, TermId, Terms},
};
use crate::{
    domain::{Arithmetic, Call, Cell, Run, Strand, ZERO, decode, encode},
    ir::{Function, Site, WARP},
    lanes::{LaneMask, Lanes},
};

pub struct Local<'a> {
    pub(super) terms: Terms<'a>,
    products: Products,
    /// Unrolled code applies one rule many times in a row.
    last: Option<((Function, [TermId; 3]), Rule)>,
    followed: Option<&'a Followed>,
}

impl<'a> Local<'a> {
    pub(super) fn new(terms: Terms<'a>, followed: Option<&'a Followed>) -> Self {
        Self { terms, products: Products::default(), last: None, followed }
    }

    #[inline]
    fn rule(&mut self, function: Function, operands: [Cell; 3]) -> Rule {
        let key = (function, operands.map(term_of));
        match self.last {
            Some((last, rule)) if last == key => rule,
            _ => self.last.insert((key, self.terms.rule(function, key.1))).1,
        }
    }

    /// Provenance sees through the rounding of data. A constant may steer a selection, so it must keep its true value.
    #[inline]
    fn round_constants(&mut self, to: Element, cells: &mut Lanes<Cell>) {
        // A constant has no position.
        for value in cells.iter_mut().filter(|value| position_of(**value) == 0) {
            if let Some(&Term::Constant(bits)) = self.terms.get(term_of(*value)) {
                *value = self.constant(to, encode(to, f64::from_bits(bits)));
            }
        }
    }
}

impl Arithmetic for Local<'_> {
    type Operand = Operand;
    type Accumulator = Accumulator;

    fn constant(&mut self, element: Element, bits: u32) -> Cell {
        cell(self.terms.constant(decode(element, bits)), 0)
    }

    fn scalar(&mut self, index: usize) -> Cell {
        cell(self.terms.scalar(index), 0)
    }

    #[inline]
    fn initial(&self, run: &Run<'_>, cells: &mut [Cell]) {
        self.terms.sources.fill(run, cells);
    }

    #[inline]
    fn compute(&mut self, call: &Call, operands: &[&Lanes<Cell>], lanes: LaneMask, result: &mut Lanes<Cell>) {
        if call.function == Function::Convert {
            *result = *operands[0];
            if call.from != call.to {
                self.round_constants(call.to, result);
            }
            return;
        }
        let [a, b, c] = [0, 1, 2].map(|index| operands.get(index).copied().unwrap_or(&[ZERO; WARP]));
        let first = [a[lanes.first()], b[lanes.first()], c[lanes.first()]];
        let rule = self.rule(call.function, first);
        let (mut other_terms, mut disagreements) = (0, 0);
        for (lane, result) in result.iter_mut().enumerate() {
            let (value, disagreement) = rule.on([a[lane], b[lane], c[lane]]);
            *result = value;
            disagreements |= disagreement;
            other_terms |= (a[lane] ^ first[0]) | (b[lane] ^ first[1]) | (c[lane] ^ first[2]);
        }
        if term_of(other_terms) == TermId::ZERO && disagreements == 0 {
            return;
        }
        for lane in lanes {
            let cells = [a[lane], b[lane], c[lane]];
            let (value, disagreement) = self.rule(call.function, cells).on(cells);
            result[lane] = if disagreement == 0 { value } else { self.terms.mixture(&cells, Some(call.site)) };
        }
    }

    fn operand(&mut self, element: Element, cells: &[Cell]) -> Operand {
        self.products.operand(element, cells)
    }

    fn hold(&mut self, columns: usize, cells: Option<Vec<Cell>>) -> Accumulator {
        Accumulator::new(columns, cells)
    }

    #[inline]
    fn multiply_add(&mut self, sums: &mut Accumulator, a: &Operand, b: &Operand, site: Site) {
        self.products.multiply_add(&mut self.terms, sums, a, b, site);
    }

    fn release(&self, sums: &Accumulator) -> Vec<Cell> {
        sums.cells()
    }

    fn strand(&self, value: Cell) -> Option<Strand> {
        let is_value = |term| term != TermId::ZERO && !self.terms.facts(term).junk;
        // The other terms of a sum share its position, but only what is made of them is the result.
        let axes = || (!self.terms.is_leaf(term_of(value))).then(|| self.terms.axes(term_of(value)));
        self.followed?.strand(value, axes).filter(|_| is_value(term_of(value)))
    }
}
