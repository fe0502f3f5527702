//! Instructions of a whole warpgroup: `wgmma` and `setmaxnreg`.
//!
//! The four warps are run together, once all have arrived. That orders nothing between them.

use std::collections::hash_map::Entry;

use smallvec::SmallVec;
use warpmap_layout::Element;
use warpmap_machine::{Fault, Here, Outcome, Payload, isa::Descriptor};

use super::VECTOR;
use crate::{
    domain::{Arithmetic, CORE_ROWS, Core, ROWS, ZERO, depth},
    interpreter::{
        cluster::{Interpreter, Status},
        indices::SHARED_BASE,
        memory::{Rows, Shared},
    },
    ir::{ExprId, Id, MatrixSource, Op, Tile, Wgmma},
    number::MatrixInstruction,
};

impl<A: Arithmetic> Interpreter<'_, A> {
    #[inline(never)]
    pub(super) fn step_warpgroup(&mut self, here: Here, op: &Op) -> Outcome<bool> {
        let group = self.machine.whole_warpgroup(here)?;
        let absent = |warp: usize| {
            warp != here.warp && (self.warps[warp].status, self.warps[warp].pc) != (Status::AwaitingWarpgroup, here.pc)
        };
        if group.clone().any(absent) {
            self.warps[here.warp].status = Status::AwaitingWarpgroup;
            return Ok(true);
        }
        let members: [Here; 4] = std::array::from_fn(|member| self.here(group.start + member));
        if let Op::SetRegisters { count, increase } = *op
            && !self.machine.set_registers(here, self.code.program.registers_per_thread(), count, increase)?
        {
            return Ok(false);
        }
        members.iter().try_for_each(|&member| self.machine.converge(member))?;
        if let Op::Wgmma(wgmma) = op {
            self.wgmma(members, wgmma)?;
        }
        for member in members {
            let flights = &mut self.warps[member.warp].registers.flights;
            match *op {
                Op::Fence(_) => flights.fence(),
                Op::Commit(queue) => self.machine.commit(member, queue),
                Op::WaitGroup { queue, pending } => flights.land(self.machine.wait_group(member, queue, pending)),
                _ => {}
            }
            self.advance(member);
        }
        Ok(true)
    }

    /// An operand on which the whole warpgroup must agree.
    fn agreed(&mut self, members: [Here; 4], id: ExprId) -> Outcome<i64> {
        let value = self.uniform(members[0], id)?;
        for member in &members[1..] {
            match self.uniform(*member, id)? {
                other if other != value => return Err(self.machine.disagreement(*member, value, other)),
                _ => {}
            }
        }
        Ok(value)
    }

    fn wgmma(&mut self, members: [Here; 4], wgmma: &Wgmma) -> Outcome {
        let Wgmma { accumulator, element, a, b, accumulate } = *wgmma;
        let (site, keeps) = (self.code.stmt(members[0].pc).site, self.agreed(members, accumulate)? != 0);
        let addresses = self.read_operand(members, b, element, 2 * accumulator.len)?;
        let b = operand(&mut self.data, &self.shared[members[0].block], b, element, &addresses);
        let addresses = self.read_operand(members, a, element, 4 * ROWS)?;
        for (place, here) in members.into_iter().enumerate() {
            let group = self.machine.wgmma_group(here);
            let (registers, data, sums) =
                (&mut self.warps[here.warp].registers, &mut self.data, self.code.registers(accumulator));
            let multiply = || {
                let a = match a {
                    MatrixSource::Registers(a) => {
                        registers.flights.take_off(self.code.registers(a), false, group, here.pc)?;
                        registers.left_operand(data, self.code.registers(a), element)?
                    }
                    _ => {
                        let own = &addresses[place * ROWS / CORE_ROWS..][..ROWS / CORE_ROWS];
                        operand(data, &self.shared[here.block], a, element, own)
                    }
                };
                registers.flights.take_off(sums.clone(), true, group, here.pc)?;
                registers
                    .accumulator(data, sums, keeps)
                    .map(|sums| data.multiply_add(sums, &a, &b, MatrixInstruction::Wgmma, site))
            };
            multiply().map_err(|hazard| self.hazard(here, hazard))?;
        }
        Ok(())
    }

    /// Checks and records a read of the `rows` that a descriptor names. Empty for an operand in registers.
    fn read_operand(
        &mut self,
        members: [Here; 4],
        source: MatrixSource,
        element: Element,
        rows: usize,
    ) -> Outcome<Rows> {
        let MatrixSource::Descriptor { low, high, tile, transposed } = source else { return Ok(Rows::default()) };
        let (here, bits) = (members[0], u64::from(high) << 32 | u64::from(self.agreed(members, low)? as u32));
        let descriptor = Descriptor::decode(bits).ok_or_else(|| {
            let summary = format!("the descriptor {bits:#018x} has a reserved bit or a base offset set");
            self.machine
                .finding(here, Fault::InvalidOperand, summary)
                .because("those bits must be 0", "derive it from a layout")
        })?;
        let addresses = match self.operand_rows.entry((bits, transposed, tile, rows)) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(unknown) => {
                // An address below the arena wraps around, and so is outside the tile.
                let byte = |address: usize| (address as u32).wrapping_sub(SHARED_BASE as u32);
                let pair = |group| [0, 1].map(|half| descriptor.core(transposed, group, half).map(byte));
                let addresses: Rows = (0..rows / CORE_ROWS).map(pair).collect();
                let inside = self.code.program.tiles[tile].start..self.code.program.tiles[tile].end() - 15;
                let mut bytes = addresses.as_flattened().as_flattened().iter().map(|byte| byte.cast_signed().into());
                match bytes.find(|byte| !inside.contains(byte)) {
                    Some(byte) => return Err(self.stray(here, tile, byte, 16, 16)),
                    None => unknown.insert(addresses.clone()).clone(),
                }
            }
        };
        let bytes = addresses.as_flattened().as_flattened();
        self.machine.read_operand(here, bytes, Payload::of(element))?;
        self.check_swizzle(here, tile, bytes[0] as usize, descriptor)?;
        Ok(addresses)
    }

    /// The sums would come out wrong anyway, but this says why.
    fn check_swizzle(&self, here: Here, tile: Id<Tile>, byte: usize, descriptor: Descriptor) -> Outcome {
        let Some(writer) = self.machine.last_writer(here.block, byte) else { return Ok(()) };
        let Op::TensorLoad { map, .. } = self.code.stmt(writer.pc).op else { return Ok(()) };
        let written = self.code.maps[map.index()].swizzle_bytes;
        let read = descriptor.swizzle_bytes;
        if written == read {
            return Ok(());
        }
        let name = &self.code.program.tiles[tile].name;
        let summary =
            format!("TMA fills `{name}` with a swizzle of {written} bytes, and wgmma reads it with one of {read}");
        Err(self.machine.finding(writer, Fault::SwizzleMismatch, summary).at(self.machine.place(here)).because(
            "a descriptor must name the swizzle of the tensor map that wrote its operand",
            "derive both from the same layout",
        ))
    }
}

fn operand<A: Arithmetic>(
    data: &mut A,
    shared: &Shared,
    source: MatrixSource,
    element: Element,
    addresses: &[[[u32; CORE_ROWS]; 2]],
) -> A::Operand {
    let transposed = matches!(source, MatrixSource::Descriptor { transposed: true, .. });
    let mut cores: SmallVec<[Core; 64]> = SmallVec::new();
    let are_cores = addresses
        .as_flattened()
        .iter()
        .all(|rows| shared.core(element, rows).map(|core| cores.push(core.transposed_if(transposed))).is_some());
    if are_cores && let Some(operand) = data.operand_of_cores(element, cores.as_chunks().0) {
        return operand;
    }
    let (depth, chunk) = (depth(element), &mut [ZERO; VECTOR][..depth(element) / 2]);
    let [down, along] = if transposed { [1, depth] } else { [depth, 1] };
    let mut cells = vec![ZERO; addresses.len() * CORE_ROWS * depth];
    for (cells, pair) in cells.chunks_exact_mut(CORE_ROWS * depth).zip(addresses) {
        for (half, row) in itertools::iproduct!(0..2, 0..CORE_ROWS) {
            shared.read(element, pair[half][row] as usize, chunk);
            let places = cells[half * chunk.len() + row * down..].iter_mut().step_by(along);
            places.zip(&*chunk).for_each(|(place, &cell)| *place = cell);
        }
    }
    data.operand(element, &cells)
}
