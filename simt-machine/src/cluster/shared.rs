//! Instructions that reach shared memory through the banks.

use std::slice;

use super::{Cluster, Mbarrier, Rules, clash::Memory};
use crate::{
    finding::{Fault, Outcome},
    here::Here,
    memory::{Addresses, Clash, Payload, Shadow, Sweep},
    order::{Access, Accessor, Agent, Epoch, Queue},
};

impl Cluster<'_> {
    /// Checks and records an access to the bytes of `block` that `touch` takes it over.
    #[inline(always)]
    pub(super) fn sweep_shared(
        &mut self,
        here: Here,
        block: usize,
        access: Access,
        writes: bool,
        payload: Payload,
        touch: impl FnOnce(&mut Shadow, &mut Sweep<'_>) -> Result<(), Clash>,
    ) -> Outcome {
        if block != here.block {
            self.check_started(here, block)?;
        }
        let warps = match access.agent {
            Agent::Wgmma => &self.knowledge[self.warpgroup(here)],
            _ => slice::from_ref(&self.knowledge[here.warp]),
        };
        let mut sweep = Sweep::new(Accessor { access, writes, lanes: here.lanes, warps, releases: None }, payload);
        sweep.is_lenient = self.rules == Rules::Ptx;
        sweep.warps_per_block = self.warps_per_block;
        let shadow = &mut self.blocks[block].shadow;
        shadow.tidy();
        if let Err(clash) = touch(shadow, &mut sweep) {
            let Accessor { access, lanes, .. } = sweep.present();
            return Err(self.clash(here.on(lanes), access, writes, clash, Memory::Shared));
        }
        if sweep.remarks.blank.is_some() || !sweep.remarks.excused.is_empty() {
            let remarks = sweep.remarks;
            self.note_remarks(here, access, writes, remarks, Memory::Shared);
        }
        Ok(())
    }

    /// Each lane reads `size` aligned bytes, 16 at most, from the block of this rank.
    pub fn load_shared(
        &mut self,
        here: Here,
        block: usize,
        bytes: &Addresses,
        size: usize,
        payload: Payload,
    ) -> Outcome {
        let access = self.access(here, Agent::Lanes);
        self.sweep_shared(here, block, access, false, payload, |shadow, sweep| {
            shadow.read_apart(sweep, here.lanes, bytes, size)
        })
    }

    /// As [`Cluster::load_shared`], for a store.
    pub fn store_shared(
        &mut self,
        here: Here,
        block: usize,
        bytes: &Addresses,
        size: usize,
        payload: Payload,
    ) -> Outcome {
        self.scatter(here, block, self.access(here, Agent::Lanes), bytes, size, payload)
    }

    /// `st.async` to the block of `barrier`. It is in flight until the phase that counts it ends.
    pub fn store_async(
        &mut self,
        here: Here,
        barrier: Mbarrier,
        bytes: &Addresses,
        size: usize,
        payload: Payload,
    ) -> Outcome {
        let end = Epoch { lanes: here.lanes, ..self.present_phase_end(here, barrier)? };
        self.scatter(here, barrier.block, Access { end, ..self.access(here, Agent::Store) }, bytes, size, payload)?;
        self.complete_stores(here, barrier, size as i64 * i64::from(here.lanes.size()))
    }

    /// What `cp.async` writes. It is in flight until its group is waited for.
    pub fn copy_to_shared(&mut self, here: Here, bytes: &Addresses, size: usize, payload: Payload) -> Outcome {
        self.by_copy_group(here)
            .try_for_each(|here| self.scatter(here, here.block, self.queued(here, Queue::Copy), bytes, size, payload))
    }

    fn scatter(
        &mut self,
        here: Here,
        block: usize,
        access: Access,
        bytes: &Addresses,
        size: usize,
        payload: Payload,
    ) -> Outcome {
        self.sweep_shared(here, block, access, true, payload, |shadow, sweep| {
            shadow.write_apart(sweep, here.lanes, bytes, size)
        })
    }

    /// `ldmatrix` of the 16 aligned bytes from each of `rows`, by a warp that has converged.
    pub fn load_matrix(&mut self, here: Here, rows: &[u32], payload: Payload) -> Outcome {
        let access = self.access(here, Agent::Warp);
        self.sweep_shared(here, here.block, access, false, payload, |shadow, sweep| shadow.touch_granules(sweep, rows))
    }

    /// As [`Cluster::load_matrix`], for `stmatrix`.
    pub fn store_matrix(&mut self, here: Here, rows: &[u32], payload: Payload) -> Outcome {
        // With no early exit, the compiler compares several rows at once.
        let repeats = |&(row, byte): &(usize, &u32)| rows[..row].iter().fold(false, |any, other| any | (other == byte));
        if let Some((_, &byte)) = rows.iter().enumerate().find(repeats) {
            let summary = format!("two rows of one stmatrix go to {}", self.source.shared_spot(here.pc, byte as usize));
            return Err(self
                .finding(here, Fault::Race, summary)
                .because("either may win", "give each row its own address"));
        }
        let access = self.access(here, Agent::Warp);
        self.sweep_shared(here, here.block, access, true, payload, |shadow, sweep| shadow.touch_granules(sweep, rows))
    }

    /// Who last wrote a byte of a block's shared memory.
    pub fn last_writer(&self, block: usize, byte: usize) -> Option<Here> {
        Some(self.blocks[block].shadow.writer(byte)).filter(Access::exists).map(|access| self.origin(access))
    }
}
