//! Solves for the swizzles that part every two lanes of a phase.
//!
//! An address is a line of 128 bytes and a bank. Swizzles xor `M(line)` into the bank, where `M` is linear over F2. So
//! two addresses collide exactly when `M(line ^ line') == bank ^ bank'`, and all that matters about an access is the
//! set of such differences. That holds for any extents, powers of two or not.

use itertools::Itertools;

use crate::{
    Swizzle,
    access::{
        OpKind, WarpAccess,
        banks::{LINE, WARP, WORD},
    },
};

/// The differences looked at for one limit on the number of swizzles, after which the solver gives up on that limit.
const EFFORT: usize = 1 << 17;

/// What `M` must not be.
pub(super) struct Clashes {
    /// For each difference of lines, a bit for each difference of banks that some two lanes have with it.
    forbidden: Vec<u32>,
    /// The banks of the widest vector, which must move together.
    slot: usize,
}

impl Clashes {
    /// For addresses in `0..span`, and vectors of 4 to `vector` bytes.
    pub fn new(span: i64, vector: i64) -> Self {
        let lines = (span as usize).div_ceil(LINE as usize).next_power_of_two();
        Self { forbidden: vec![0; lines], slot: (vector / WORD) as usize }
    }

    /// Notes the differences within each phase, or says that no swizzle can part its lanes.
    pub fn add(&mut self, access: &WarpAccess) -> Option<()> {
        if access.op().kind() == OpKind::LoadGlobal {
            return Some(());
        }
        for addresses in access.addresses_by_phase() {
            let words = addresses.map(|address| (address / WORD) as usize).sorted_unstable().dedup().collect_vec();
            // A word keeps its place within a slot, so it can reach only one bank of each slot.
            let rivals = |place: usize| words.iter().filter(|&word| word % self.slot == place).count();
            if (0..self.slot).any(|place| rivals(place) > WARP / self.slot) {
                return None;
            }
            for [a, b] in words.iter().array_combinations() {
                self.forbidden[(a ^ b) / WARP] |= 1 << ((a ^ b) % WARP);
            }
        }
        Some(())
    }

    /// Swizzles of byte addresses that avoid every clash: the fewest, if up to three will do. They commute.
    pub fn solve(&self) -> Option<Vec<Swizzle>> {
        let clashes =
            |bit: u32| (1 << bit..2 << bit).map(|line| (line, self.forbidden[line])).filter(|c| c.1 != 0).collect();
        let by_top_bit: Vec<Vec<(usize, u32)>> = (0..self.forbidden.len().ilog2()).map(clashes).collect();
        let values = (0..WARP as u32).step_by(self.slot).sorted_by_key(|value| value.count_ones()).collect_vec();
        [0, 1, 2, 3, u32::MAX].into_iter().find_map(|most_swizzles| {
            let mut solver = Solver { by_top_bit: &by_top_bit, values: &values, columns: Vec::new(), effort: 0 };
            solver.extend(most_swizzles).ok().map(|()| swizzles(&solver.columns))
        })
    }
}

/// Chooses the columns of `M`, lowest line bit first, and backtracks.
struct Solver<'a> {
    by_top_bit: &'a [Vec<(usize, u32)>],
    /// What a column may be, simplest first.
    values: &'a [u32],
    columns: Vec<u32>,
    effort: usize,
}

impl Solver<'_> {
    /// Completes `M`, or gives the set of columns that are to blame, so that others are not tried again in vain.
    fn extend(&mut self, swizzles_left: u32) -> Result<(), usize> {
        let bit = self.columns.len();
        let Some(clashes) = self.by_top_bit.get(bit) else { return Ok(()) };
        self.effort += clashes.len() + 1;
        if self.effort > EFFORT {
            return Err(0);
        }
        let images = clashes.iter().map(|&(line, _)| self.image(line)).collect_vec();
        let continued = self.columns.last().map_or(0, |column| column << 1);
        let mut blame = 0;
        for &value in self.values {
            let mut hits = clashes.iter().zip(&images);
            if let Some(((line, _), _)) = hits.find(|&((_, banks), image)| banks >> (image ^ value) & 1 != 0) {
                blame |= line;
                continue;
            }
            // A swizzle is a diagonal run of ones in `M`.
            let Some(left) = swizzles_left.checked_sub((value & !continued).count_ones()) else {
                blame = usize::MAX;
                continue;
            };
            self.columns.push(value);
            let Err(culprits) = self.extend(left) else { return Ok(()) };
            self.columns.pop();
            if culprits >> bit & 1 == 0 {
                return Err(culprits);
            }
            blame |= culprits;
        }
        Err(blame)
    }

    /// `M(line)`, from the columns chosen so far.
    fn image(&self, line: usize) -> u32 {
        self.columns.iter().enumerate().fold(0, |image, (bit, column)| image ^ (column * (line >> bit & 1) as u32))
    }
}

/// One swizzle for each diagonal run of ones.
fn swizzles(columns: &[u32]) -> Vec<Swizzle> {
    let [first_bank_bit, first_line_bit] = [WORD, LINE].map(|bytes| i64::from(bytes.ilog2()));
    let one = |line: i64, bank: i64| {
        bank >= 0 && usize::try_from(line).ok().and_then(|line| columns.get(line)).is_some_and(|c| c >> bank & 1 != 0)
    };
    (0..columns.len() as i64)
        .cartesian_product(0..first_line_bit - first_bank_bit)
        .filter(|&(line, bank)| one(line, bank) && !one(line - 1, bank - 1))
        .filter_map(|(line, bank)| {
            let bits = (0..).take_while(|step| one(line + step, bank + step)).count() as i64;
            Swizzle::new(bits, first_bank_bit + bank, first_line_bit + line - first_bank_bit - bank).ok()
        })
        .collect()
}
