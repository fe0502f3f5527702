//! The threads that share a tile.

use crate::{Builder, Index};

pub const WARP: i64 = 32;
pub const WARPS_PER_GROUP: i64 = 4;
pub const WARPGROUP: i64 = WARP * WARPS_PER_GROUP;

#[derive(Clone, Copy, Debug)]
pub struct Members<'k> {
    pub k: &'k Builder,
    /// This thread's warp among them.
    pub warp: Index<'k>,
    pub warps: i64,
    /// Their named barrier.
    pub barrier: Index<'k>,
}

impl Members<'_> {
    pub fn own_warp(self) -> Self {
        Self { warp: self.k.index(0), warps: 1, ..self }
    }

    pub fn sync(self) {
        match self.warps {
            1 => self.k.sync_warp(),
            warps => self.k.sync_named(self.barrier, warps * WARP),
        }
    }

    /// Runs `body` in one lane of each warp.
    pub fn elect(self, body: impl FnOnce()) {
        self.k.when(self.k.lane().equals(0), body);
    }
}
