//! Instructions that reach shared memory through the banks.

use std::{ops::Range, slice};

use itertools::Itertools;
use warpmap_layout::Element;

use crate::{
    domain::{Arithmetic, Cell, ZERO},
    ir::{ExprId, Id, Queue, Reach, SharedAddress, Slice, Tensor, Tile, WARP},
    lanes::{LaneMask, Lanes},
    machine::{
        cluster::{Cluster, Here, Outcome},
        isa,
        memory::Sweep,
        order::{Access, Accessor, Agent},
    },
    report::Fault,
};

/// The most elements in one lane's access.
pub const VECTOR: usize = 16;
/// Each lane's elements.
pub type Vectors = Lanes<[Cell; VECTOR]>;

/// One access to the shared memory of one block.
#[derive(Clone, Copy)]
pub struct Visit {
    pub block: usize,
    pub tile: Id<Tile>,
    pub access: Access,
    pub writes: bool,
}

impl<A: Arithmetic> Cluster<'_, A> {
    /// Checks and records an access to some ranges of bytes.
    #[inline]
    pub(super) fn touch_shared(
        &mut self,
        here: Here,
        visit: Visit,
        ranges: impl IntoIterator<Item = Range<usize>>,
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
        if let Err(clash) = ranges.into_iter().try_for_each(|bytes| shadow.touch(&mut sweep, bytes)) {
            return Err(self.clash(here, access, writes, clash.gap, self.shared_spot(tile, clash.byte)));
        }
        if let Some(blank) = sweep.blank.filter(|_| self.blank.is_none()) {
            self.blank = Some(self.read_of_nothing(here, self.shared_spot(tile, blank.byte), blank.holds));
        }
        Ok(())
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
    ) -> Outcome<Lanes<u32>> {
        let bytes = self.index(here, address.byte)?;
        let tile = &self.code.program.tiles[address.tile];
        let (first, last) = (tile.start, tile.end() - size as i64);
        let bad = |byte: i64| byte < first || byte > last || byte & (alignment as i64 - 1) != 0;
        if bytes.iter().any(|&byte| bad(byte))
            && let Some(lane) = (lanes & LaneMask::select(&bytes, bad)).next()
        {
            return Err(self.stray(here.on(LaneMask::only(lane)), address.tile, bytes[lane], size, alignment));
        }
        Ok(bytes.map(|byte| byte as u32))
    }

    /// As [`Cluster::addresses`] for an instruction whose wavefronts count.
    #[inline]
    fn banked_addresses(
        &mut self,
        here: Here,
        lanes: LaneMask,
        address: SharedAddress,
        size: usize,
    ) -> Outcome<Lanes<u32>> {
        let bytes = self.addresses(here, lanes, address, size, size)?;
        self.tally.count_wavefronts(self.code, here.on(lanes), self.first_block, address.tile, &bytes);
        Ok(bytes)
    }

    fn tile_element(&self, address: SharedAddress) -> Element {
        self.code.program.tiles[address.tile].element
    }

    pub(super) fn load_shared(
        &mut self,
        here: Here,
        to: Slice,
        from: SharedAddress,
        block: Option<ExprId>,
        mask: ExprId,
    ) -> Outcome {
        let (lanes, size, element) = (self.holds(here, mask)?, self.code.bytes(to), self.tile_element(from));
        let (bytes, ranks) = (self.banked_addresses(here, lanes, from, size)?, self.ranks(here.on(lanes), block)?);
        let mut groups = [0; WARP];
        let mut vectors = Vec::with_capacity(to.len * (WARP + 1));
        vectors.resize(to.len, ZERO);
        let places: Lanes<u32> = std::array::from_fn(|lane| bytes[lane] | (ranks[lane] as u32) << 24);
        for (group, _) in lanes.group_by(&places) {
            let (block, byte, here) = (ranks[group.first()] as usize, bytes[group.first()] as usize, here.on(group));
            let visit = Visit { block, tile: from.tile, access: self.access(here, Agent::Lanes), writes: false };
            self.touch_shared(here, visit, Some(byte..byte + size))?;
            group.for_each(|lane| groups[lane] = vectors.len());
            vectors.extend_from_slice(&self.blocks[block].shared.cells(element, byte)[..to.len]);
        }
        self.write_registers(here, to, |lane, index| vectors[groups[lane] + index])
    }

    /// One lane's elements of the `len` registers from `first`.
    #[inline]
    pub(super) fn vector(&self, here: Here, first: usize, len: usize) -> [Cell; VECTOR] {
        let mut vector = [ZERO; VECTOR];
        let registers = &self.warps[here.warp].registers.cells()[first..first + len];
        vector.iter_mut().zip(registers).for_each(|(cell, register)| *cell = register[here.lanes.first()]);
        vector
    }

    pub(super) fn store_shared(
        &mut self,
        here: Here,
        to: SharedAddress,
        block: Option<ExprId>,
        from: Slice,
        mask: ExprId,
    ) -> Outcome {
        let (lanes, size, element) = (self.holds(here, mask)?, self.code.bytes(from), self.tile_element(to));
        let (bytes, ranks) = (self.banked_addresses(here, lanes, to, size)?, self.ranks(here.on(lanes), block)?);
        let first = self.read_registers(here.on(lanes), from)?;
        for lane in lanes {
            let (block, byte, here) = (ranks[lane] as usize, bytes[lane] as usize, here.on(LaneMask::only(lane)));
            let visit = Visit { block, tile: to.tile, access: self.access(here, Agent::Lanes), writes: true };
            self.touch_shared(here, visit, Some(byte..byte + size))?;
            let vector = self.vector(here, first, from.len);
            self.blocks[block].shared.write(element, byte, &vector[..from.len]);
        }
        Ok(())
    }

    /// The copy is made at once. That it is in flight until its group is waited for is the shadow's business.
    pub(super) fn copy_async(
        &mut self,
        here: Here,
        to: SharedAddress,
        tensor: Id<Tensor>,
        offset: ExprId,
        size: usize,
        mask: ExprId,
    ) -> Outcome {
        let element = self.tile_element(to);
        let count = size / element.bytes() as usize;
        let mut vectors = [[ZERO; VECTOR]; WARP];
        self.read_global(here, (tensor, offset, mask), count, Some(Queue::Copy), &mut vectors)?;
        let bytes = self.banked_addresses(here, here.lanes, to, size)?;
        for lane in here.lanes {
            let (byte, here) = (bytes[lane] as usize, here.on(LaneMask::only(lane)));
            let visit =
                Visit { block: here.block, tile: to.tile, access: self.queued(here, Queue::Copy), writes: true };
            self.touch_shared(here, visit, Some(byte..byte + size))?;
            self.blocks[here.block].shared.write(element, byte, &vectors[lane][..count]);
        }
        Ok(())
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

    /// Checks and records the rows of `ldmatrix` or `stmatrix`, and gives their addresses.
    fn matrix_rows(
        &mut self,
        here: Here,
        address: SharedAddress,
        registers: Slice,
        writes: bool,
    ) -> Outcome<Lanes<u32>> {
        self.converge(here)?;
        let rows = 2 * self.code.bytes(registers);
        let bytes = self.banked_addresses(here, LaneMask(u32::MAX >> (WARP - rows)), address, 16)?;
        if writes && let Some(&byte) = bytes[..rows].iter().duplicates().next() {
            let summary = format!("two rows of one stmatrix go to {}", self.shared_spot(address.tile, byte as usize));
            return Err(self
                .finding(here, Fault::Race, summary)
                .because("either may win", "give each row its own address"));
        }
        let visit = Visit { block: here.block, tile: address.tile, access: self.access(here, Agent::Warp), writes };
        self.touch_shared(here, visit, bytes[..rows].iter().map(|&byte| byte as usize..byte as usize + 16))?;
        Ok(bytes)
    }

    pub(super) fn load_matrix(&mut self, here: Here, to: Slice, from: SharedAddress, transposed: bool) -> Outcome {
        let (bytes, element) = (self.matrix_rows(here, from, to, false)?, self.tile_element(from));
        let registers = match self.warps[here.warp].registers.write(&self.data, self.code.registers(to), here.lanes) {
            Ok(registers) => registers,
            Err(hazard) => return Err(self.hazard(here, hazard)),
        };
        let (cells, shift) = (self.blocks[here.block].shared.cells(element, 0), element.bytes().trailing_zeros());
        for (index, register) in registers.iter_mut().enumerate() {
            *register = std::array::from_fn(|lane| {
                let (row, within) = isa::matrix_element(element, transposed, lane, index);
                cells[(bytes[row % WARP] >> shift) as usize + within]
            });
        }
        Ok(())
    }

    pub(super) fn store_matrix(&mut self, here: Here, to: SharedAddress, from: Slice, transposed: bool) -> Outcome {
        let (bytes, element) = (self.matrix_rows(here, to, from, true)?, self.tile_element(to));
        let first = self.read_registers(here, from)?;
        let mut rows: Vectors = [[ZERO; VECTOR]; WARP];
        for (index, register) in self.warps[here.warp].registers.cells()[first..first + from.len].iter().enumerate() {
            for (lane, &cell) in register.iter().enumerate() {
                let (row, within) = isa::matrix_element(element, transposed, lane, index);
                rows[row][within] = cell;
            }
        }
        for (row, &byte) in rows.iter().zip(&bytes).take(2 * self.code.bytes(from)) {
            self.blocks[here.block].shared.write(element, byte as usize, &row[..16 / element.bytes() as usize]);
        }
        Ok(())
    }
}
