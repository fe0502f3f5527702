//! Registers whose lanes all have one term.
//!
//! From one step of a sum to the next only the terms change. So each pattern of positions is kept once, and what
//! combining three of them gives is worked out once.

use rustc_hash::FxHashMap;

use super::{
    Position, cell, position_of, term_of,
    terms::{Rule, TermId},
};
use crate::{
    domain::{Cell, ZERO},
    ir::{Id, WARP},
    lanes::Lanes,
};

/// Past this many patterns or combinations, a kernel does not seem to repeat them.
const LIMIT: usize = 1 << 16;

type Pattern = Lanes<Position>;

#[derive(Clone, Copy)]
pub struct Digest {
    pub term: TermId,
    pattern: Id<Pattern>,
}

#[derive(Default)]
pub struct Digests {
    patterns: Vec<Pattern>,
    ids: FxHashMap<Pattern, Id<Pattern>>,
    /// By each operand's pattern and the fields that are taken of it.
    combinations: FxHashMap<(u64, u64, u64), Option<Id<Pattern>>>,
}

impl Digests {
    pub fn digest(&mut self, cells: &Lanes<Cell>) -> Option<Digest> {
        let differences = cells.iter().fold(0, |differences, cell| differences | cell ^ cells[0]);
        if term_of(differences) != TermId::ZERO {
            return None;
        }
        let positions: Pattern = std::array::from_fn(|lane| position_of(cells[lane]));
        let pattern = self.ids.get(&positions).copied().or_else(|| {
            let id = Some(Id::new(self.patterns.len())).filter(|id| id.index() < LIMIT)?;
            self.patterns.push(positions);
            self.ids.insert(positions, id);
            Some(id)
        })?;
        Some(Digest { term: term_of(cells[0]), pattern })
    }

    pub fn expand(&self, digest: Digest) -> Lanes<Cell> {
        self.patterns[digest.pattern.index()].map(|position| cell(digest.term, position))
    }

    /// `None` if the positions disagree in some lane.
    #[inline(always)]
    pub fn combine(&mut self, rule: Rule, operands: [Digest; 3]) -> Option<Digest> {
        let part = |index: usize| u64::from(rule.axes[index]) << 32 | operands[index].pattern.index() as u64;
        let key = (part(0), part(1), part(2));
        let pattern = self.combinations.get(&key).copied().unwrap_or_else(|| self.work_out(key, rule, operands))?;
        Some(Digest { term: rule.term, pattern })
    }

    #[cold]
    fn work_out(&mut self, key: (u64, u64, u64), rule: Rule, operands: [Digest; 3]) -> Option<Id<Pattern>> {
        if self.combinations.len() >= LIMIT {
            return None;
        }
        let ([a, b, c], mut result) = (operands.map(|operand| self.expand(operand)), [ZERO; WARP]);
        let agree = rule.on_all([a[0], b[0], c[0]], [&a, &b, &c], &mut result);
        let pattern = self.digest(&result).filter(|_| agree).map(|digest| digest.pattern);
        self.combinations.insert(key, pattern);
        pattern
    }
}
