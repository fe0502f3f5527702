//! Instructions that reach shared memory through the banks.

use smallvec::SmallVec;
use warpmap_layout::Element;
use warpmap_machine::{Addresses, Broadcast, Fault, Finding, Here, LaneMask, Mbarrier, Outcome, Payload, WARP};

use super::{VECTOR, global::Masked};
use crate::{
    domain::{Arithmetic, Cell, Progression, ZERO},
    interpreter::{cluster::Interpreter, memory::CHUNK},
    ir::{BarrierAddress, ExprId, Id, Interval, SharedAddress, Slice, Tile},
};

impl<A: Arithmetic> Interpreter<'_, A> {
    #[cold]
    pub(super) fn stray(&self, here: Here, tile: Id<Tile>, byte: i64, size: usize, alignment: usize) -> Box<Finding> {
        let tile = &self.code.program.tiles[tile];
        let what = format!("{size} bytes are moved at byte {} of `{}`", byte.saturating_sub(tile.start), tile.name);
        if (tile.start..=tile.end() - size as i64).contains(&byte) {
            let rule = format!("this address must be a multiple of {alignment}");
            let fix = "use a layout that keeps each vector whole and aligned";
            return self.machine.finding(here, Fault::Misaligned, what).on(Some(tile.spot(byte))).because(rule, fix);
        }
        self.machine
            .finding(here, Fault::OutOfBounds, format!("{what}, which has {}", tile.end() - tile.start))
            .because("an access must stay within its tile", "check the map's extent and the index of the stage")
    }

    /// Splits the lanes of `here` by the rank of the block that they name.
    #[inline(always)]
    fn by_block(&mut self, here: Here, block: Option<ExprId>) -> Outcome<SmallVec<[(LaneMask, i64); 2]>> {
        Ok(match block {
            None => SmallVec::from_buf_and_len([(here.lanes, here.block as i64); 2], 1),
            Some(_) => {
                let ranks = self.ranks(here, block)?;
                here.lanes.group_by(&self.lanes(here, ranks)).collect()
            }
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

    /// As [`Interpreter::addresses`] for an instruction whose wavefronts count.
    #[inline]
    pub(super) fn banked_addresses(
        &mut self,
        here: Here,
        lanes: LaneMask,
        address: SharedAddress,
        size: usize,
    ) -> Outcome<Addresses> {
        let bytes = self.addresses(here, lanes, address, size, size)?;
        if let Some(op) = self.code.instructions[here.pc as usize].banked {
            self.statistics.tally.count_wavefronts(here.on(lanes), self.machine.first_block(), op, &bytes);
        }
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
            self.machine.load_shared(here.on(lanes), block as usize, &bytes, size, Payload::of(element))?;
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
                self.shared[block as usize].read(element, bytes.at(set.first()) as usize, vector);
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
            self.shared[block].read(element, bytes.at(set.first()) as usize, &mut vector[..to.len]);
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
        let size = self.code.bytes(from);
        let element = self.tile_element(to);
        let bytes = self.banked_addresses(here, lanes, to, size)?;
        for (lanes, block) in self.by_block(here.on(lanes), block)? {
            self.scatter(here.on(lanes), block as usize, element, &bytes, from)?;
            self.machine.store_shared(here.on(lanes), block as usize, &bytes, size, Payload::of(element))?;
        }
        Ok(())
    }

    /// The cells are moved at once. That they are in flight until their phase ends is the machine's business.
    pub(super) fn store_async(
        &mut self,
        here: Here,
        to: SharedAddress,
        block: ExprId,
        from: Slice,
        barrier: BarrierAddress,
    ) -> Outcome {
        let size = self.code.bytes(from);
        let element = self.tile_element(to);
        let bytes = self.banked_addresses(here, here.lanes, to, size)?;
        let barriers = self.mbarriers(here, barrier)?;
        for (lanes, block) in self.by_block(here, Some(block))? {
            for (lanes, byte) in lanes.group_by(&barriers) {
                let barrier = Mbarrier { block: block as usize, byte };
                self.scatter(here.on(lanes), barrier.block, element, &bytes, from)?;
                self.machine.store_async(here.on(lanes), barrier, &bytes, size, Payload::of(element))?;
            }
        }
        Ok(())
    }

    /// Each lane of `here` writes its registers to its address in `block`.
    #[inline]
    fn scatter(&mut self, here: Here, block: usize, element: Element, bytes: &Addresses, from: Slice) -> Outcome {
        let first = self.read_registers(here, from)?;
        let shared = &mut self.shared[block];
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

    /// The cells are moved at once. That they are in flight until their group is waited for is the machine's business.
    #[inline(never)]
    pub(super) fn copy_async(&mut self, here: Here, to: SharedAddress, from: Masked, size: usize) -> Outcome {
        let element = self.tile_element(to);
        let count = size / element.bytes() as usize;
        let tensor = from.0;
        let from = self.offsets(here, from, count)?;
        let bytes = self.banked_addresses(here, here.lanes, to, size)?;
        let mut vectors = [Progression::ZEROS; WARP];
        if size == CHUNK && self.read_input(tensor, &from, count, &mut vectors).is_some() {
            let chunks = here.lanes.map(|lane| (bytes.at(lane) as usize, vectors[lane % WARP]));
            self.shared[here.block].write_chunks(element, chunks);
        } else {
            let vectors = self.read_global(here, tensor, &from, count)?;
            self.machine.copy_from_global(&mut self.global.shadow, here.on(from.0), &self.global.parts)?;
            let shared = &mut self.shared[here.block];
            here.lanes
                .for_each(|lane| shared.write(element, bytes.at(lane) as usize, &vectors[lane * count..][..count]));
        }
        self.machine.copy_to_shared(here, &bytes, size, Payload::of(element))
    }
}
