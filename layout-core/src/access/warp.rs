//! One instruction as one warp runs it, with the detail that findings and pictures show.

use std::{cmp::Reverse, fmt, ops::Range};

use itertools::Itertools;

use super::{
    Cost, Op, OpKind,
    banks::{self, LINE, WARP, WORD},
};

/// An instruction and the byte address that each lane of a warp gives it.
///
/// Addresses count from a base aligned to 128 bytes.
///
/// ```
/// use warpmap_layout::access::WarpAccess;
///
/// // A column of a 32x32 tile of floats lies in one bank.
/// let column = WarpAccess::new("ld.b32".parse()?, std::array::from_fn(|lane| Some(128 * lane as i64)))?;
/// assert_eq!((column.cost().wavefronts(), column.cost().ideal()), (32, 1));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WarpAccess {
    op: Op,
    addresses: [i64; WARP],
    active: u32,
}

/// An address that is no multiple of the bytes that its lane moves.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("lane {lane} is misaligned: {op} needs a multiple of {} bytes, and its address is {address}", op.bytes())]
pub struct Misaligned {
    op: Op,
    lane: usize,
    address: i64,
}

impl WarpAccess {
    /// Takes each lane's address, or `None` for an idle lane. A matrix instruction ignores the lanes past its rows.
    pub fn new(op: Op, mut addresses: [Option<i64>; WARP]) -> Result<Self, Misaligned> {
        addresses[op.lanes()..].fill(None);
        let mut active = 0;
        for (lane, address) in addresses.into_iter().enumerate() {
            match address {
                Some(address) if address % op.bytes() != 0 => return Err(Misaligned { op, lane, address }),
                Some(_) => active |= 1 << lane,
                None => {}
            }
        }
        Ok(Self { op, addresses: addresses.map(Option::unwrap_or_default), active })
    }

    /// The instruction.
    pub fn op(&self) -> Op {
        self.op
    }

    /// The address of `lane`, unless it is idle.
    pub fn address(&self, lane: usize) -> Option<i64> {
        self.addresses.get(lane).copied().filter(|_| self.active & (1 << lane) != 0)
    }

    /// The banks that `lane` touches, unless it is idle.
    pub fn banks(&self, lane: usize) -> Option<Range<usize>> {
        let first = bank(self.address(lane)?);
        Some(first..first + (self.op.bytes().max(WORD) / WORD) as usize)
    }

    /// What the access costs in shared memory.
    pub fn cost(&self) -> Cost {
        banks::wavefronts(self.op, &self.addresses, self.active)
    }

    /// What the access costs in global memory: the aligned blocks of 32 bytes that it touches.
    pub fn sectors(&self) -> u32 {
        banks::sectors(&self.addresses, self.active)
    }

    /// The groups of consecutive lanes that shared memory serves together. Only lanes of one phase can collide.
    pub fn phases(&self) -> Vec<Phase> {
        let phase = |set: u32| Phase {
            lanes: set.trailing_zeros() as usize..WARP - set.leading_zeros() as usize,
            wavefronts: banks::passes(self.op, &self.addresses, set & self.active),
            collisions: self.collisions(set & self.active),
        };
        self.phase_sets().map(phase).collect()
    }

    /// The first of the collisions that cost most, if any lanes collide.
    pub fn worst_collision(&self) -> Option<Collision> {
        self.phases().into_iter().flat_map(|phase| phase.collisions).min_by_key(|collision| Reverse(collision.ways()))
    }

    /// Global memory has no banks.
    pub(super) fn has_conflicts(&self) -> bool {
        self.op.kind() != OpKind::LoadGlobal && self.cost().conflicts() > 0
    }

    /// The addresses of the active lanes of each phase.
    pub(super) fn addresses_by_phase(&self) -> impl Iterator<Item = impl Iterator<Item = i64>> {
        self.phase_sets().map(|set| banks::lanes(set & self.active).map(|lane| self.addresses[lane]))
    }

    fn phase_sets(&self) -> impl Iterator<Item = u32> {
        banks::phases(self.op, banks::phase_size(self.op, &self.addresses, self.active))
    }

    fn collisions(&self, set: u32) -> Vec<Collision> {
        let lanes = banks::lanes(set).map(|lane| (lane, self.addresses[lane]));
        let by_bank = lanes.into_group_map_by(|&(_, address)| bank(address)).into_iter().sorted();
        by_bank.map(|(bank, lanes)| Collision { bank, lanes }).filter(|collision| collision.ways() > 1).collect()
    }
}

fn bank(address: i64) -> usize {
    (address.rem_euclid(LINE) / WORD) as usize
}

/// Consecutive lanes that shared memory serves together.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Phase {
    lanes: Range<usize>,
    wavefronts: u32,
    collisions: Vec<Collision>,
}

impl Phase {
    /// The lanes of the phase, idle ones included.
    pub fn lanes(&self) -> Range<usize> {
        self.lanes.clone()
    }

    /// The most distinct words in any one bank: 1 without conflicts, and 0 if every lane is idle.
    pub fn wavefronts(&self) -> u32 {
        self.wavefronts
    }

    /// The banks in which lanes want different words, in order.
    pub fn collisions(&self) -> &[Collision] {
        &self.collisions
    }
}

/// Lanes of one phase that want different words of one bank. It prints as a table of lanes, bytes and banks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Collision {
    bank: usize,
    lanes: Vec<(usize, i64)>,
}

impl Collision {
    /// The bank; for lanes wider than a word, the first of the banks that they share.
    pub fn bank(&self) -> usize {
        self.bank
    }

    /// Each lane in that bank, with its byte address.
    pub fn lanes(&self) -> &[(usize, i64)] {
        &self.lanes
    }

    /// The number of distinct words that the lanes want.
    pub fn ways(&self) -> usize {
        self.lanes.iter().map(|(_, address)| address.div_euclid(WORD)).unique().count()
    }
}

impl fmt::Display for Collision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const MOST_COLUMNS: usize = 8;
        let column = |(lane, byte): &(usize, i64)| [lane.to_string(), byte.to_string(), self.bank.to_string()];
        let mut columns = self.lanes.iter().map(column).collect_vec();
        if columns.len() > MOST_COLUMNS {
            columns.splice(MOST_COLUMNS - 2..columns.len() - 1, [["..."; 3].map(String::from)]);
        }
        let width = columns.iter().flatten().map(String::len).max().unwrap_or(0);
        let row = |(row, name): (usize, &str)| {
            format!("{name}{}", columns.iter().map(|column| format!("  {:>width$}", column[row])).join(""))
        };
        f.write_str(&["lane", "byte", "bank"].into_iter().enumerate().map(row).join("\n"))
    }
}
