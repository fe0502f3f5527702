//! Instructions that reach shared memory through the banks.

use std::slice;

use smallvec::SmallVec;
use warpmap_layout::Element;

use crate::{
    domain::{Arithmetic, Cell, ZERO},
    ir::{BarrierAddress, ExprId, Id, Interval, Queue, Reach, SharedAddress, Slice, Tensor, Tile, WARP},
    lanes::{LaneMask, Lanes},
    machine::{
        cluster::{Cluster, Here, Outcome},
        isa,
        memory::{Clash, Shadow, Sweep},
        order::{Access, Accessor, Agent, Epoch, Knowledge},
    },
    report::Fault,
};

/// The most elements in one lane's access.
pub const VECTOR: usize = 16;
/// Room for the elements of each lane, one lane after the other.
pub type Vectors = [Cell; WARP * VECTOR];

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
    #[inline]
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
            return Err(self.clash(here, access, writes, clash.gap, self.shared_spot(tile, clash.byte)));
        }
        if let Some(blank) = sweep.blank.filter(|_| self.blank.is_none()) {
            self.blank = Some(self.read_of_nothing(here, self.shared_spot(tile, blank.byte), blank.holds));
        }
        Ok(())
    }

    /// As [`Cluster::touch_shared`] where sets of lanes each make an access of their own, to `size` bytes from their
    /// address. `end` says when that is over.
    #[inline]
    fn touch_apart(
        &mut self,
        here: Here,
        Visit { block, tile, access, writes }: Visit,
        (bytes, size): (&Lanes<u32>, usize),
        sets: impl Iterator<Item = LaneMask>,
        end: impl Fn(&Knowledge, LaneMask) -> Epoch,
    ) -> Outcome {
        if block != here.block {
            self.check_started(here, block)?;
        }
        let (warps, element) = (slice::from_ref(&self.knowledge[here.warp]), self.code.program.tiles[tile].element);
        let mut sweep = Sweep::new(Accessor { access, writes, lanes: here.lanes, warps }, element);
        let (shadow, mut blank) = (&mut self.blocks[block].shared.shadow, None);
        shadow.tidy();
        shadow.preview(bytes);
        for lanes in sets {
            let byte = bytes[lanes.first() % WARP] as usize;
            sweep.pass_to(end(&warps[0], lanes));
            if let Err(clash) = shadow.touch(&mut sweep, byte..byte + size) {
                let spot = self.shared_spot(tile, clash.byte);
                return Err(self.clash(here.on(lanes), sweep.accessor.access, writes, clash.gap, spot));
            }
            if blank.is_none() {
                blank = sweep.blank.map(|blank| (lanes, blank));
            }
        }
        if let Some((lanes, blank)) = blank.filter(|_| self.blank.is_none()) {
            self.blank = Some(self.read_of_nothing(here.on(lanes), self.shared_spot(tile, blank.byte), blank.holds));
        }
        Ok(())
    }

    /// Splits the lanes of `here` by the rank of the block that they name.
    #[inline]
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
    ) -> Outcome<Lanes<u32>> {
        let tile = &self.code.program.tiles[address.tile];
        let (inside, unaligned) = (Interval::new(tile.start, tile.end() - size as i64), alignment as i64 - 1);
        let value = self.value(here, address.byte)?;
        let bytes = self.lanes(here, value);
        let bad = |byte: i64| !inside.contains(byte) || byte & unaligned != 0;
        if (!inside.covers(value.range) || bytes.iter().fold(0, |bits, byte| bits | byte) & unaligned != 0)
            && let Some(lane) = (lanes & LaneMask::select(&bytes, bad)).next()
        {
            return Err(self.stray(here.on(LaneMask::only(lane)), address.tile, bytes[lane], size, alignment));
        }
        Ok(std::array::from_fn(|lane| bytes[lane] as u32))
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
        let bytes = self.banked_addresses(here, lanes, from, size)?;
        // Lanes with one address make one access. Each lane gets the place of its vector; the first is of zeros.
        let (mut places, mut vectors) = ([0_u8; WARP], SmallVec::<[(usize, usize); 8]>::new());
        for (lanes, block) in self.by_block(here.on(lanes), block)? {
            let (block, access) = (block as usize, self.access(here, Agent::Lanes));
            let groups = lanes.group_by(&bytes).map(|(group, byte)| {
                vectors.push((block, byte as usize));
                group.for_each(|lane| places[lane % WARP] = vectors.len() as u8);
                group
            });
            let visit = Visit { block, tile: from.tile, access, writes: false };
            self.touch_apart(here.on(lanes), visit, (&bytes, size), groups, Knowledge::present)?;
        }
        let registers = match self.warps[here.warp].registers.write(&self.data, self.code.registers(to), here.lanes) {
            Ok(registers) => registers,
            Err(hazard) => return Err(self.hazard(here, hazard)),
        };
        let vectors: SmallVec<[&[Cell]; 8]> =
            vectors.iter().map(|&(block, byte)| self.blocks[block].shared.cells(element, byte)).collect();
        let mut cells = [ZERO; 2 * WARP];
        for (index, register) in registers.iter_mut().enumerate() {
            cells[1..].iter_mut().zip(&vectors).for_each(|(cell, vector)| *cell = vector[index]);
            here.lanes.fill(register, |lane| cells[usize::from(places[lane]) % cells.len()]);
        }
        Ok(())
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
        let lanes = self.holds(here, mask)?;
        let bytes = self.banked_addresses(here, lanes, to, self.code.bytes(from))?;
        for (lanes, block) in self.by_block(here.on(lanes), block)? {
            let (block, access) = (block as usize, self.access(here, Agent::Lanes));
            let visit = Visit { block, tile: to.tile, access, writes: true };
            self.scatter(here.on(lanes), visit, &bytes, from, Knowledge::present)?;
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
                let (end, access) = (self.present_phase_end(here, which)?, self.access(here, Agent::Store));
                let visit = Visit { block: which.0, tile: to.tile, access, writes: true };
                self.scatter(here, visit, &bytes, from, |_, lanes| Epoch { lanes, ..end })?;
                self.count_stores(here, which, size * lanes.size() as usize)?;
            }
        }
        Ok(())
    }

    /// Each lane of `here` writes its registers to its address. `end` says when that is over.
    #[inline]
    fn scatter(
        &mut self,
        here: Here,
        visit: Visit,
        bytes: &Lanes<u32>,
        from: Slice,
        end: impl Fn(&Knowledge, LaneMask) -> Epoch,
    ) -> Outcome {
        let (first, element) = (self.read_registers(here, from)?, self.code.program.tiles[visit.tile].element);
        self.touch_apart(here, visit, (bytes, self.code.bytes(from)), here.lanes.map(LaneMask::only), end)?;
        let (registers, mut vector) = (&self.warps[here.warp].registers.cells()[first..][..from.len], [ZERO; VECTOR]);
        for lane in here.lanes {
            vector.iter_mut().zip(registers).for_each(|(cell, register)| *cell = register[lane]);
            self.blocks[visit.block].shared.write(element, bytes[lane] as usize, &vector[..from.len]);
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
        let mut vectors: Vectors = [ZERO; _];
        self.read_global(here, (tensor, offset, mask), count, Some(Queue::Copy), &mut vectors)?;
        let bytes = self.banked_addresses(here, here.lanes, to, size)?;
        let visit = Visit { block: here.block, tile: to.tile, access: self.queued(here, Queue::Copy), writes: true };
        let end = |warp: &Knowledge, lanes| warp.completion(Queue::Copy, lanes);
        self.touch_apart(here, visit, (&bytes, size), here.lanes.map(LaneMask::only), end)?;
        let shared = &mut self.blocks[here.block].shared;
        here.lanes.for_each(|lane| shared.write(element, bytes[lane] as usize, &vectors[lane * count..][..count]));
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
        let repeats = |&(row, byte): &(usize, &u32)| bytes[..row].contains(byte);
        if writes && let Some((_, &byte)) = bytes[..rows].iter().enumerate().find(repeats) {
            let summary = format!("two rows of one stmatrix go to {}", self.shared_spot(address.tile, byte as usize));
            return Err(self
                .finding(here, Fault::Race, summary)
                .because("either may win", "give each row its own address"));
        }
        let visit = Visit { block: here.block, tile: address.tile, access: self.access(here, Agent::Warp), writes };
        self.touch_shared(here, visit, |shadow, sweep| shadow.touch_granules(sweep, &bytes[..rows]))?;
        Ok(bytes)
    }

    pub(super) fn load_matrix(&mut self, here: Here, to: Slice, from: SharedAddress, transposed: bool) -> Outcome {
        let (bytes, element) = (self.matrix_rows(here, from, to, false)?, self.tile_element(from));
        let registers = match self.warps[here.warp].registers.write(&self.data, self.code.registers(to), here.lanes) {
            Ok(registers) => registers,
            Err(hazard) => return Err(self.hazard(here, hazard)),
        };
        let cells = self.blocks[here.block].shared.cells(element, 0);
        isa::by_size(
            element,
            #[inline(always)]
            |element| match transposed {
                false => gather_matrices(registers, cells, &bytes, element, false),
                true => gather_matrices(registers, cells, &bytes, element, true),
            },
        );
        Ok(())
    }

    pub(super) fn store_matrix(&mut self, here: Here, to: SharedAddress, from: Slice, transposed: bool) -> Outcome {
        let (bytes, element) = (self.matrix_rows(here, to, from, true)?, self.tile_element(to));
        let first = self.read_registers(here, from)?;
        let mut cells = [ZERO; VECTOR];
        let (size, registers) =
            (element.bytes() as usize, &self.warps[here.warp].registers.cells()[first..][..from.len]);
        for (word, bytes) in registers.chunks_exact(4 / size).zip(bytes.as_chunks::<8>().0) {
            for (row, &byte) in bytes.iter().enumerate() {
                for (within, cell) in cells[..16 / size].iter_mut().enumerate() {
                    let (lane, index) = isa::matrix_holder(element, transposed, row, within);
                    *cell = word[index][lane];
                }
                self.blocks[here.block].shared.write(element, byte as usize, &cells[..16 / size]);
            }
        }
        Ok(())
    }
}

/// `ldmatrix` from a block's `cells`, with the rows at `bytes`.
#[inline(always)]
fn gather_matrices(
    registers: &mut [Lanes<Cell>],
    cells: &[Cell],
    bytes: &Lanes<u32>,
    element: Element,
    transposed: bool,
) {
    let size = element.bytes() as usize;
    for (word, bytes) in registers.chunks_exact_mut(4 / size).zip(bytes.as_chunks::<8>().0) {
        let word = &mut word[..4 / size];
        for (row, &byte) in bytes.iter().enumerate() {
            for (within, &cell) in cells[byte as usize / size..][..16 / size].iter().enumerate() {
                let (lane, index) = isa::matrix_holder(element, transposed, row, within);
                word[index][lane] = cell;
            }
        }
    }
}
