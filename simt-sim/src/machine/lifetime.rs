//! How long a block's shared memory lasts, and why a warp cannot go on.

use super::{
    cluster::{Cluster, Here, Outcome},
    order::{Access, Agent, Epoch},
};
use crate::{
    domain::Arithmetic,
    ir::{Op, WARP},
    report::Fault,
};

impl<A: Arithmetic> Cluster<'_, A> {
    /// A block has started if anything that it did is known.
    pub(super) fn check_started(&self, here: Here, block: usize) -> Outcome {
        let warps = block * self.warps_per_block()..(block + 1) * self.warps_per_block();
        let mut clocks = self.knowledge[here.warp].clocks(here.lanes);
        if clocks
            .all(|(_, clock)| warps.clone().any(|warp| !clock.executed.lanes_past(self.slots.warp(warp), 1).is_empty()))
        {
            return Ok(());
        }
        let summary =
            format!("the shared memory of block {} is used before it is known to run", self.first_block + block as i64);
        Err(self
            .finding(here, Fault::BlockLifetime, summary)
            .because("another block's memory exists only while it runs", "sync the cluster first"))
    }

    /// Every access to a block's memory must be over before its last thread exits.
    pub(super) fn check_exit(&self, block: usize) -> Outcome {
        let state = &self.blocks[block];
        let is_late = |access: &Access| !access.ends().all(|end: Epoch| state.farewell.executed.knows(end));
        // That another block has run its store or arrival does not show that it has landed.
        let is_unseen = |access: &Access| {
            access.agent == Agent::Lanes
                && self.origin(*access).block != block
                && !state.farewell.visible.knows(access.end)
        };
        let uncounted = state.visits.iter().filter(|(_, end)| !state.farewell.executed.knows(*end));
        let late = uncounted.map(|&(arrival, _)| arrival).find(is_unseen);
        let late = late.or_else(|| state.shared.shadow.find(|access| is_late(access) || is_unseen(access)));
        let Some(late) = late else { return Ok(()) };
        let (name, origin) = (self.code.name(late.pc), self.origin(late));
        let summary = format!(
            "block {} may exit before this {name} on its shared memory is over",
            self.first_block + block as i64
        );
        let (fault, fix) = match origin.block == block {
            true => (Fault::InFlight, "wait for it before the block ends"),
            false => (
                Fault::BlockLifetime,
                "wait for the phase that counts it, or sync the cluster before the blocks end; a relaxed barrier is not enough",
            ),
        };
        Err(self.finding(origin, fault, summary).because("a block's shared memory goes when the block does", fix))
    }

    /// Finishes the sentence "the warp waits".
    pub(super) fn cause_of_wait(&mut self, here: Here) -> String {
        let block = &self.blocks[here.block];
        match self.code.stmt(here.pc).op {
            Op::Barrier { .. } => {
                let mut barriers =
                    block.named.iter().enumerate().filter_map(|(id, barrier)| Some((id, barrier.as_ref()?)));
                let joined = barriers.find(|(_, barrier)| {
                    barrier.arrived.iter().any(|&(other, waits)| waits && other.warp == here.warp)
                });
                joined.map_or_else(String::new, |(id, barrier)| {
                    format!(
                        "at barrier {id}, which has {} of its {} threads",
                        barrier.arrived.len() * WARP,
                        barrier.threads
                    )
                })
            }
            Op::ClusterWait => {
                let arrived: u32 = self.barrier.arrived.iter().map(|lanes| lanes.size()).sum();
                format!("at the cluster's barrier, which has {arrived} of its {} threads", self.warps.len() * WARP)
            }
            Op::Wait { barrier, parity, .. } => {
                let awaited = self.awaited(here, barrier, parity).unwrap_or_default();
                let mut pending = awaited.into_iter().filter_map(|(_, index, phases)| {
                    self.blocks[here.block].mbarriers[index]
                        .as_ref()
                        .filter(|state| state.phase < phases)
                        .map(|state| (index, state))
                });
                pending.next().map_or_else(String::new, |(index, state)| {
                    let counts = format!("{} of {} arrivals", state.arrived, state.arrivals);
                    let bytes = format!("{} of {} bytes", state.landed_bytes, state.expected_bytes);
                    format!(
                        "for phase {} of {}, which has {counts} and {bytes}",
                        state.phase,
                        self.code.mbarrier_name(index)
                    )
                })
            }
            Op::SetRegisters { count, .. } if self.warpgroup(here).all(|warp| self.warps[warp].pc == here.pc) => {
                format!(
                    "for {count} registers a thread, of which {} are to be had",
                    self.warps[here.warp].register_budget + block.spare_registers
                )
            }
            _ => format!("for the rest of the warpgroup to reach {}", self.code.name(here.pc)),
        }
    }
}
