//! Happens-before. Nothing here depends on the order in which the simulator happens to run warps.

mod access;
mod clock;
mod knowledge;

pub use access::{Access, Accessor, Agent, Gap};
pub use clock::{Clock, Epoch, Order, Slot};
pub use knowledge::Knowledge;

use crate::ir::Queue;

/// The barriers that `bar.sync` can name.
pub const NAMED_BARRIERS: usize = 16;

/// Numbers the slots of one cluster's clocks.
#[derive(Clone, Copy, Debug)]
pub struct Slots {
    pub warps: usize,
    pub blocks: usize,
    pub mbarriers_per_block: usize,
}

impl Slots {
    /// Reaches time 1 when the previous kernel is complete.
    pub const PREVIOUS_GRID: Slot = Slot(0);
    /// A warp's program and its four queues.
    const PER_WARP: usize = 5;

    pub fn len(&self) -> usize {
        usize::from(self.named_barrier(self.blocks, 0).0)
    }

    pub fn warp(&self, warp: usize) -> Slot {
        Slot((1 + warp * Self::PER_WARP) as u16)
    }

    pub fn queue(program: Slot, queue: Queue) -> Slot {
        Slot(program.0 + 1 + queue as u16)
    }

    /// The slot that `slot` is for the warp `by` places on.
    pub fn shifted(slot: Slot, by: usize) -> Slot {
        Slot(slot.0 + (by * Self::PER_WARP) as u16)
    }

    pub fn named_barrier(&self, block: usize, id: usize) -> Slot {
        Slot(self.warp(self.warps).0 + (block * (NAMED_BARRIERS + self.mbarriers_per_block) + id) as u16)
    }

    pub fn mbarrier(&self, block: usize, index: usize) -> Slot {
        self.named_barrier(block, NAMED_BARRIERS + index)
    }
}
