//! What Hopper's TMA and `wgmma` can address.
//!
//! Both place a block of a tile by a fixed rule: from a start, step to the element, then swizzle the byte address. A
//! derivation proposes such a rule and compares it with every offset of the layout, so how the layout is written plays
//! no part. Tiles start at a multiple of 1024 bytes, where every swizzle pattern starts.

mod tma;
mod wgmma;

use std::{cmp::Reverse, fmt};

use itertools::iproduct;

pub use self::{
    tma::TmaBox,
    wgmma::{Major, MatrixDescriptor},
};
use super::{AccessError, banks::LINE, tile::Tile};
use crate::{Layout, Swizzle};

/// The bytes that a swizzle moves as one.
const CHUNK: i64 = 16;

/// How TMA and `wgmma` permute the 16-byte chunks of a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum SwizzleMode {
    /// They stay in place. CuTe calls this `INTER`.
    None,
    /// `Sw<1,4,3>` on byte addresses, for rows of 32 bytes.
    Bytes32,
    /// `Sw<2,4,3>` on byte addresses, for rows of 64 bytes.
    Bytes64,
    /// `Sw<3,4,3>` on byte addresses, for rows of 128 bytes.
    Bytes128,
}

impl SwizzleMode {
    pub(super) const ALL: [Self; 4] = [Self::None, Self::Bytes32, Self::Bytes64, Self::Bytes128];

    /// The span of the swizzle: 32, 64 or 128 bytes, or 0 for none.
    pub const fn bytes(self) -> i64 {
        match self {
            Self::None => 0,
            Self::Bytes32 => 32,
            Self::Bytes64 => 64,
            Self::Bytes128 => 128,
        }
    }

    /// The bytes in one of the 8 rows of the pattern.
    pub(super) fn row_bytes(self) -> i64 {
        self.bytes().max(CHUNK)
    }

    /// The bytes after which the pattern repeats.
    pub(super) fn period(self) -> i64 {
        8 * self.row_bytes()
    }

    fn apply(self, address: i64) -> i64 {
        address ^ ((address >> (LINE / CHUNK).ilog2()) & (self.row_bytes() - CHUNK))
    }
}

impl fmt::Display for SwizzleMode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::None => f.write_str("no swizzle"),
            _ => write!(f, "the {}-byte swizzle", self.bytes()),
        }
    }
}

/// One way for the hardware to cut a tile into blocks and place the elements of each.
trait Placement {
    fn mode(&self) -> SwizzleMode;

    /// The elements of a block, as `[contiguous, strided]`.
    fn block(&self) -> [i64; 2];

    /// The rule that a block which starts at this address breaks, if any.
    fn misplaced(&self, start: i64) -> Option<String>;

    /// The bytes from the start of a block to the byte `along` in its row `across`, before the swizzle.
    fn step(&self, along: i64, across: i64) -> i64;

    /// Compares the rule with the tile, block by block.
    fn verify(&self, tile: &Tile) -> Result<(), Mismatch> {
        let ([length, rows], [width, height]) = (tile.grid.pitch_linear(), self.block());
        let (mode, bytes, mut matched) = (self.mode(), tile.element.bytes(1), 0);
        for (top, left) in iproduct!((0..rows).step_by(height as usize), (0..length).step_by(width as usize)) {
            let start = tile.address(tile.grid.orient([left, top]));
            for (across, along) in iproduct!(0..height, 0..width) {
                let at @ [row, column] = tile.grid.orient([left + along, top + across]);
                let (found, wanted) = (tile.address(at), mode.apply(start + self.step(along * bytes, across)));
                let broken = if [along, across] == [0, 0] {
                    self.misplaced(start)
                } else {
                    (found != wanted).then(|| format!("with {mode} it belongs at byte {wanted}"))
                };
                if let Some(rule) = broken {
                    let reason = format!("element ({row},{column}) is at byte {found}, but {rule}");
                    return Err(Mismatch { matched, reason });
                }
                matched += 1;
            }
        }
        Ok(())
    }
}

/// Where a placement and a layout first part.
struct Mismatch {
    matched: i64,
    reason: String,
}

/// The first candidate that places every element as the layout does.
///
/// If none does, the reason comes from the one that got furthest in the mode that the layout seems to mean.
fn first_match<P: Placement>(
    unit: &str,
    layout: &Layout,
    tile: &Tile,
    candidates: impl Iterator<Item = P>,
) -> Result<P, AccessError> {
    let meant = SwizzleMode::ALL.get(layout.swizzles().map(Swizzle::bits).sum::<i64>() as usize);
    let mut mismatches = Vec::new();
    for candidate in candidates {
        match candidate.verify(tile) {
            Ok(()) => return Ok(candidate),
            Err(mismatch) => mismatches.push((Some(&candidate.mode()) == meant, mismatch)),
        }
    }
    let nearest = mismatches.into_iter().min_by_key(|(meant, mismatch)| Reverse((*meant, mismatch.matched)));
    Err(unaddressable(unit, nearest.map_or("no block divides it".into(), |(_, mismatch)| mismatch.reason)))
}

fn unaddressable(unit: &str, reason: String) -> AccessError {
    AccessError::Unaddressable(format!("{unit} cannot address this tile: {reason}"))
}

/// The multiples of `step` up to 256 that divide `extent`, largest first. No box or instruction is larger.
fn block_extents(extent: i64, step: i64) -> impl Iterator<Item = i64> + Clone {
    (1..=extent.min(256) / step).rev().map(move |count| count * step).filter(move |block| extent % block == 0)
}
