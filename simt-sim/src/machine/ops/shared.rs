//! Instructions that reach shared memory through the banks.

use std::slice;

use smallvec::SmallVec;
use warpmap_layout::Element;

use super::global::Masked;
use crate::{
    domain::{Arithmetic, Cell, Progression, ZERO},
    ir::{BarrierAddress, ExprId, Id, Interval, Queue, Reach, SharedAddress, Slice, Tile, WARP},
    lanes::LaneMask,
    machine::{
        cluster::{Cluster, Here, Outcome},
        memory::{CHUNK, Clash, Shadow, Sweep},
        order::{Access, Accessor, Agent, Epoch},
        shape::{Addresses, Broadcast},
    },
};

/// The most elements in one lane's access.
pub const VECTOR: usize = 16;

/// One access to the shared memory of one block.
#[derive(Clone, Copy)]
pub struct Visit {
    pub block: usize,
    pub tile: Id<Tile>,
    pub access: Access,
    pub writes: bool,
}

impl<A: Arithmetic> Cluster<'_, A> {
    /// Checks and records an access to the bytes that `touch` takes it over.
    #[inline(always)]
    pub(super) fn touch_shared(
        &mut self,
        here: Here,
        visit: Visit,
        touch: impl FnOnce(&mut Shadow, &mut Sweep<'_>) -> Result<(), Clash>,
    ) -> Outcome {
        let Visit { block, tile, access, writes } = visit;
        if block != here.block {
            self.check_started(here, block)?;
        }
        let warps = match access.agent {
            Agent::Wgmma => &self.knowledge[self.warpgroup(here)],
            _ => slice::from_ref(&self.knowledge[here.warp]),
        };
        let mut sweep =
            Sweep::new(Accessor { access, writes, lanes: here.lanes, warps }, self.code.program.tiles[tile].element);
        let shadow = &mut self.blocks[block].shared.shadow;
        shadow.tidy();
        if let Err(clash) = touch(shadow, &mut sweep) {
            let (Accessor { access, lanes, .. }, spot) = (sweep.present(), self.shared_spot(tile, clash.byte));
            return Err(self.clash(here.on(lanes), access, writes, clash.gap, spot));
        }
        if let Some(blank) = sweep.blank.filter(|_| self.blank.is_none()) {
            let spot = self.shared_spot(tile, blank.byte);
            self.blank = Some(self.read_of_nothing(here.on(blank.lanes), spot, blank.holds));
        }
        Ok(())
    }

    /// Splits the lanes of `here` by the rank of the block that they name.
    #[inline(always)]
    fn by_block(&mut self, here: Here, block: Option<ExprId>) -> Outcome<SmallVec<[(LaneMask, i64); 2]>> {
        Ok(match block {
            None => SmallVec::from_buf_and_len([(here.lanes, here.block as i64); 2], 1),
            Some(_) => here.lanes.group_by(&self.ranks(here, block)?).collect(),
        })
    }

    /// The address of each lane of `here`, once it is clear that `size` bytes there are aligned and in the tile.
    #[inline]
    pub(super) fn addresses(
        &mut self,
        here: Here,
        lanes: LaneMask,
        address: SharedAddress,
        size: usize,
        alignment: usize,
    ) -> Outcome<Addresses> {
        let tile = &self.code.program.tiles[address.tile];
        let (inside, unaligned) = (Interval::new(tile.start, tile.end() - size as i64), alignment as i64 - 1);
        let value = self.value(here, address.byte)?;
        let bytes = self.warps[here.warp].indices.addresses(value);
        let bad = |byte: i64| !inside.contains(byte) || byte & unaligned != 0;
        if (!inside.covers(value.range) || !bytes.are_aligned(alignment))
            && let Some(lane) = (lanes & LaneMask::select(&bytes.all(), bad)).next()
        {
            return Err(self.stray(here.on(LaneMask::only(lane)), address.tile, bytes.at(lane), size, alignment));
        }
        Ok(bytes)
    }

    /// As [`Cluster::addresses`] for an instruction whose wavefronts count.
    #[inline]
    pub(super) fn banked_addresses(
        &mut self,
        here: Here,
        lanes: LaneMask,
        address: SharedAddress,
        size: usize,
    ) -> Outcome<Addresses> {
        let bytes = self.addresses(here, lanes, address, size, size)?;
        self.tally.count_wavefronts(self.code, here.on(lanes), self.first_block, address.tile, &bytes);
        Ok(bytes)
    }

    pub(super) fn tile_element(&self, address: SharedAddress) -> Element {
        self.code.program.tiles[address.tile].element
    }

    #[inline(never)]
    pub(super) fn load_shared(
        &mut self,
        here: Here,
        to: Slice,
        from: SharedAddress,
        block: Option<ExprId>,
        mask: ExprId,
    ) -> Outcome {
        let (lanes, size, element) = (self.holds(here, mask)?, self.code.bytes(to), self.tile_element(from));
        let bytes = self.banked_addresses(here, lanes, from, size)?;
        let blocks = self.by_block(here.on(lanes), block)?;
        for &(lanes, block) in &blocks {
            let (block, access) = (block as usize, self.access(here.on(lanes), Agent::Lanes));
            let visit = Visit { block, tile: from.tile, access, writes: false };
            self.touch_shared(here.on(lanes), visit, |shadow, sweep| shadow.read_apart(sweep, lanes, &bytes, size))?;
        }
        if let [(LaneMask::ALL, block)] = blocks[..]
            && self.load_digests(here, to, (block as usize, element, &bytes))
        {
            return Ok(());
        }
        let registers = match self.warps[here.warp].registers.write(&self.data, self.code.registers(to), here.lanes) {
            Ok(registers) => registers,
            Err(hazard) => return Err(self.hazard(here, hazard)),
        };
        let mut deal = |lanes: LaneMask, vector: &[Cell]| {
            lanes.for_each(|lane| registers.iter_mut().zip(vector).for_each(|(register, &cell)| register[lane] = cell));
        };
        let vector = &mut [ZERO; VECTOR][..to.len];
        deal(here.lanes & !lanes, vector);
        for (lanes, block) in blocks {
            for set in bytes.broadcast().sets.iter().map(|&set| set & lanes).filter(|set| !set.is_empty()) {
                self.blocks[block as usize].shared.read(element, bytes.at(set.first()) as usize, vector);
                deal(set, vector);
            }
        }
        Ok(())
    }

    /// Loads a whole warp's registers in the form that fused multiply-adds use. False if any has to be loaded lane by lane.
    #[inline]
    fn load_digests(&mut self, here: Here, to: Slice, (block, element, bytes): (usize, Element, &Addresses)) -> bool {
        const WORDS: usize = CHUNK / 4;
        if self.plain || self.code.fused.is_empty() || to.len > WORDS {
            return false;
        }
        let Broadcast { sets, places } = bytes.broadcast();
        let mut vectors: SmallVec<[[Cell; WORDS]; 8]> = smallvec::smallvec![[ZERO; WORDS]; sets.len()];
        for (vector, set) in vectors.iter_mut().zip(sets) {
            self.blocks[block].shared.read(element, bytes.at(set.first()) as usize, &mut vector[..to.len]);
        }
        self.code.registers(to).enumerate().all(|(index, register)| {
            Progression::of(vectors.iter().map(|vector| vector[index]))
                .and_then(|cells| self.data.digest_spread(cells, places))
                .is_some_and(|digest| {
                    self.warps[here.warp].registers.write_digest(&self.data, register, digest).is_ok()
                })
        })
    }

    #[inline(never)]
    pub(super) fn store_shared(
        &mut self,
        here: Here,
        to: SharedAddress,
        block: Option<ExprId>,
        from: Slice,
        mask: ExprId,
    ) -> Outcome {
        let lanes = self.holds(here, mask)?;
        let bytes = self.banked_addresses(here, lanes, to, self.code.bytes(from))?;
        for (lanes, block) in self.by_block(here.on(lanes), block)? {
            let (block, access) = (block as usize, self.access(here.on(lanes), Agent::Lanes));
            self.scatter(here.on(lanes), Visit { block, tile: to.tile, access, writes: true }, &bytes, from)?;
        }
        Ok(())
    }

    /// The store is made at once, and is in flight until the phase that counts it ends.
    pub(super) fn store_async(
        &mut self,
        here: Here,
        to: SharedAddress,
        block: ExprId,
        from: Slice,
        barrier: BarrierAddress,
    ) -> Outcome {
        let size = self.code.bytes(from);
        let (bytes, barriers) = (self.banked_addresses(here, here.lanes, to, size)?, self.mbarriers(here, barrier)?);
        for (lanes, block) in self.by_block(here, Some(block))? {
            for (lanes, barrier) in lanes.group_by(&barriers) {
                let (here, which) = (here.on(lanes), (block as usize, barrier as usize));
                let end = Epoch { lanes, ..self.present_phase_end(here, which)? };
                let access = Access { end, ..self.access(here, Agent::Store) };
                self.scatter(here, Visit { block: which.0, tile: to.tile, access, writes: true }, &bytes, from)?;
                self.count_stores(here, which, size * lanes.size() as usize)?;
            }
        }
        Ok(())
    }

    /// Each lane of `here` writes its registers to its address.
    #[inline]
    fn scatter(&mut self, here: Here, visit: Visit, bytes: &Addresses, from: Slice) -> Outcome {
        let (first, size) = (self.read_registers(here, from)?, self.code.bytes(from));
        self.touch_shared(here, visit, |shadow, sweep| shadow.write_apart(sweep, here.lanes, bytes, size))?;
        let (shared, element) = (&mut self.blocks[visit.block].shared, self.code.program.tiles[visit.tile].element);
        match &self.warps[here.warp].registers.cells()[first..][..from.len] {
            [register] => here.lanes.for_each(|lane| shared.write(element, bytes.at(lane) as usize, &[register[lane]])),
            registers => {
                let vector = &mut [ZERO; VECTOR][..from.len];
                for lane in here.lanes {
                    vector.iter_mut().zip(registers).for_each(|(cell, register)| *cell = register[lane]);
                    shared.write(element, bytes.at(lane) as usize, vector);
                }
            }
        }
        Ok(())
    }

    /// The copy is made at once. That it is in flight until its group is waited for is the shadow's business.
    #[inline(never)]
    pub(super) fn copy_async(&mut self, here: Here, to: SharedAddress, from: Masked, size: usize) -> Outcome {
        let element = self.tile_element(to);
        let count = size / element.bytes() as usize;
        let (tensor, from) = (from.0, self.offsets(here, from, count)?);
        let mut vectors = [Progression::ZEROS; WARP];
        if size == CHUNK && self.read_input(tensor, &from, count, &mut vectors).is_some() {
            let bytes = self.touch_copies(here, to, size)?;
            let chunks = here.lanes.map(|lane| (bytes.at(lane) as usize, vectors[lane % WARP]));
            self.blocks[here.block].shared.write_chunks(element, chunks);
            return Ok(());
        }
        let vectors = self.read_global(here, tensor, &from, count, Some(Queue::Copy))?;
        let bytes = self.touch_copies(here, to, size)?;
        let shared = &mut self.blocks[here.block].shared;
        here.lanes.for_each(|lane| shared.write(element, bytes.at(lane) as usize, &vectors[lane * count..][..count]));
        Ok(())
    }

    /// Checks and records what `cp.async` writes, and gives the addresses.
    #[inline]
    fn touch_copies(&mut self, here: Here, to: SharedAddress, size: usize) -> Outcome<Addresses> {
        let (bytes, mut rest) = (self.banked_addresses(here, here.lanes, to, size)?, here.lanes);
        while !rest.is_empty() {
            let here = here.on(rest & self.knowledge[here.warp].in_step_with(Queue::Copy, rest.first()));
            let visit =
                Visit { block: here.block, tile: to.tile, access: self.queued(here, Queue::Copy), writes: true };
            self.touch_shared(here, visit, |shadow, sweep| shadow.write_apart(sweep, here.lanes, &bytes, size))?;
            rest = rest & !here.lanes;
        }
        Ok(bytes)
    }

    /// A fence of one block's memory does nothing for the accesses of other blocks, which are to their own.
    pub(super) fn fence_proxy(&mut self, here: Here) {
        let blocks = match self.code.proxy_reach {
            Reach::Block => [here.block, here.block + 1],
            Reach::Cluster => [0, self.blocks.len()],
        };
        let [first, end] = blocks.map(|block| self.slots.warp(block * self.warps_per_block()));
        self.knowledge[here.warp].fence_proxy(here.lanes, first..end);
    }

    /// An access that is over when its group of `queue` is.
    #[inline]
    pub(super) fn queued(&self, here: Here, queue: Queue) -> Access {
        let agent = match queue {
            Queue::Copy => Agent::Copy,
            Queue::BulkRead | Queue::Bulk => Agent::Tma,
            Queue::Wgmma => Agent::Wgmma,
        };
        Access { end: self.knowledge[here.warp].completion(queue, here.lanes), ..self.access(here, agent) }
    }
}
