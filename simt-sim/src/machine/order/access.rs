//! Memory accesses, and the order that each pair of them needs.

use super::{Epoch, Knowledge, Order, Slots};
use crate::{
    ir::{WARP, WARPGROUP},
    lanes::LaneMask,
    machine::code::Pc,
};

/// What touches the memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Agent {
    /// Lanes, with an ordinary instruction.
    #[default]
    Lanes,
    /// A whole warp, with `ldmatrix` or `stmatrix`. Any of its lanes may be the one.
    Warp,
    /// `cp.async`.
    Copy,
    /// `st.async`.
    Store,
    /// TMA, in the asynchronous proxy.
    Tma,
    /// `wgmma`, in the asynchronous proxy. It is complete once each of the four warps has waited for it.
    Wgmma,
}

impl Agent {
    pub fn is_asynchronous(self) -> bool {
        !matches!(self, Self::Lanes | Self::Warp)
    }

    pub fn is_in_async_proxy(self) -> bool {
        matches!(self, Self::Tma | Self::Wgmma)
    }
}

/// One access, as memory remembers it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Access {
    /// When it is complete. An asynchronous access is in flight until then. Time 0 stands for no access.
    pub end: Epoch,
    pub pc: Pc,
    /// In the cluster. For a warpgroup, its first.
    pub warp: u8,
    pub agent: Agent,
}

impl Access {
    pub fn exists(&self) -> bool {
        self.end.time > 0
    }

    /// All that must be known for the access to be over.
    #[inline]
    pub fn ends(&self) -> impl Iterator<Item = Epoch> {
        let warps = if self.agent == Agent::Wgmma { WARPGROUP / WARP } else { 1 };
        (0..warps).map(|warp| Epoch { slot: Slots::shifted(self.end.slot, warp), ..self.end })
    }

    /// Whether whatever follows this access also follows `older`.
    #[inline]
    pub fn supersedes(&self, older: &Self) -> bool {
        let same = (self.end.slot, self.agent) == (older.end.slot, older.agent);
        same && self.end.time >= older.end.time && self.end.lanes.covers(older.end.lanes)
    }
}

/// An access about to be made, with what its threads know.
#[derive(Clone, Copy)]
pub struct Accessor<'a> {
    pub access: Access,
    pub writes: bool,
    /// The lanes that issue it, in each of `warps`.
    pub lanes: LaneMask,
    pub warps: &'a [Knowledge],
}

/// The weakest order that an access lacks with an earlier one.
#[derive(Clone, Copy, Debug)]
pub struct Gap {
    pub earlier: Access,
    pub earlier_writes: bool,
    pub missing: Order,
}

impl<'a> Accessor<'a> {
    /// For each slot, a time up to which this follows all accesses but `wgmma`. It may be empty.
    #[inline]
    pub fn settled(&self) -> &'a [u32] {
        match self.warps {
            [warp] if !self.access.agent.is_in_async_proxy() => warp.seen_by_all(),
            _ => &[],
        }
    }

    /// Whether this has the order that it needs with `earlier`.
    #[inline(never)]
    pub fn is_after(&self, earlier: &Access) -> bool {
        let needed = match (earlier.agent.is_in_async_proxy(), self.access.agent.is_in_async_proxy()) {
            (false, true) => Order::Proxy,
            (true, true) if self.writes => Order::Execution,
            _ => Order::Visibility,
        };
        self.follows(earlier, needed)
    }

    pub fn follow(&self, earlier: &Access, earlier_writes: bool) -> Result<(), Gap> {
        if self.is_after(earlier) {
            return Ok(());
        }
        let weaker = [Order::Execution, Order::Visibility].into_iter().find(|&order| !self.follows(earlier, order));
        Err(Gap { earlier: *earlier, earlier_writes, missing: weaker.unwrap_or(Order::Proxy) })
    }

    #[inline]
    fn follows(&self, earlier: &Access, order: Order) -> bool {
        self.warps.iter().all(|warp| earlier.ends().all(|end| warp.knows(self.lanes, end, order)))
    }
}
