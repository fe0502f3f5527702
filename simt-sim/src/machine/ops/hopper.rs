//! Instructions of a whole warpgroup: `wgmma` and `setmaxnreg`.
//!
//! The four warps are run together, once all have arrived. That orders nothing between them.

use std::rc::Rc;

use warpmap_layout::Element;

use super::shared::Visit;
use crate::{
    domain::{Arithmetic, Cell, ROWS, ZERO, depth},
    ir::{ExprId, Id, MatrixSource, Op, Queue, Tile, Wgmma},
    machine::{
        cluster::{Cluster, Here, Outcome, Status},
        indices::SHARED_BASE,
        isa::{Descriptor, Fragment},
    },
    report::Fault,
};

impl<A: Arithmetic> Cluster<'_, A> {
    pub(super) fn step_warpgroup(&mut self, here: Here, op: &Op) -> Outcome<bool> {
        let group = self.warpgroup(here);
        if group.end > (here.block + 1) * self.warps_per_block() {
            let summary =
                format!("a warp reaches {}, but its block ends before its warpgroup", self.code.name(here.pc));
            return Err(self.finding(here, Fault::Divergence, summary).because(
                "a warpgroup is four warps in a row, from a multiple of four",
                "leave this instruction to whole warpgroups",
            ));
        }
        let absent = |warp: usize| {
            warp != here.warp && (self.warps[warp].status, self.warps[warp].pc) != (Status::Parked, here.pc)
        };
        if group.clone().any(absent) {
            self.warps[here.warp].status = Status::Parked;
            return Ok(true);
        }
        let members: [Here; 4] = std::array::from_fn(|member| self.here(group.start + member));
        if let Op::SetRegisters { count, increase } = *op
            && !self.set_registers(here, count, increase)?
        {
            return Ok(false);
        }
        members.iter().try_for_each(|&member| self.converge(member))?;
        if let Op::Wgmma(wgmma) = op {
            self.wgmma(members, wgmma)?;
        }
        for member in members {
            let (knowledge, warp) = (&mut self.knowledge[member.warp], &mut self.warps[member.warp]);
            match *op {
                Op::Fence(_) => warp.registers.fence(),
                Op::Commit(queue) => knowledge.commit(queue, member.lanes),
                Op::WaitGroup { queue, pending } => warp.registers.land(knowledge.wait(queue, member.lanes, pending)),
                Op::SetRegisters { count, .. } => warp.register_budget = count,
                _ => {}
            }
            self.advance(member);
        }
        Ok(true)
    }

    /// False while the block has too few registers to spare.
    fn set_registers(&mut self, here: Here, count: i64, increase: bool) -> Outcome<bool> {
        let budget = self.warps[here.warp].register_budget;
        if budget != self.code.program.registers_per_thread() {
            let summary = format!("a warpgroup that has set its registers to {budget} sets them again, to {count}");
            return Err(self.finding(here, Fault::InvalidOperand, summary).because(
                "registers that are handed back and forth may go to another warpgroup that asks first",
                "call `set_registers` once in each warpgroup",
            ));
        }
        let allowed = if increase { budget..257 } else { 24..budget + 1 };
        self.check_range(here, &[count; _], allowed, "the count of this setmaxnreg")?;
        if count < budget && self.grants_registers {
            let summary = "a warpgroup gives registers back only after another has got more";
            return Err(self.finding(here, Fault::Deadlock, summary).because(
                "any warpgroup that asks may be served first, so none may give back what depends on who was",
                "call `set_registers` before waiting for a warpgroup that asks for more",
            ));
        }
        let spare = &mut self.blocks[here.block].spare_registers;
        let granted = count <= budget || self.grants_registers && count - budget <= *spare;
        *spare -= if granted { count - budget } else { 0 };
        Ok(granted)
    }

    /// An operand on which the whole warpgroup must agree.
    fn agreed(&mut self, members: [Here; 4], id: ExprId) -> Outcome<i64> {
        let value = self.uniform(members[0], id)?;
        for member in &members[1..] {
            match self.uniform(*member, id)? {
                other if other != value => return Err(self.disagreement(*member, value, other)),
                _ => {}
            }
        }
        Ok(value)
    }

    fn wgmma(&mut self, members: [Here; 4], wgmma: &Wgmma) -> Outcome {
        let Wgmma { accumulator, element, a, b, accumulate } = *wgmma;
        let (site, keeps) = (self.code.stmt(members[0].pc).site, self.agreed(members, accumulate)? != 0);
        let b = self.shared_matrix(members, b, element, 2 * accumulator.len)?;
        let b = self.data.operand(element, &b);
        let shared_a = self.shared_matrix(members, a, element, 4 * ROWS)?;
        for (place, here) in members.into_iter().enumerate() {
            let group = self.queued(here, Queue::Wgmma).end.time;
            let (registers, data, sums) =
                (&mut self.warps[here.warp].registers, &mut self.data, self.code.registers(accumulator));
            let multiply = || {
                let a = match a {
                    MatrixSource::Registers(a) => {
                        registers.take_off(self.code.registers(a), false, group, here.pc)?;
                        registers.operand(data, self.code.registers(a), Fragment::A, element)?
                    }
                    _ => Rc::new(
                        data.operand(element, &shared_a[place * ROWS * depth(element)..][..ROWS * depth(element)]),
                    ),
                };
                registers.take_off(sums.clone(), true, group, here.pc)?;
                registers.accumulate(data, sums, keeps, |data, sums| data.multiply_add(sums, &a, &b, site))
            };
            multiply().map_err(|hazard| self.hazard(here, hazard))?;
        }
        Ok(())
    }

    /// Reads the `rows` that a descriptor names, each along K. Empty for an operand in registers.
    fn shared_matrix(
        &mut self,
        members: [Here; 4],
        source: MatrixSource,
        element: Element,
        rows: usize,
    ) -> Outcome<Vec<Cell>> {
        let MatrixSource::Descriptor { low, high, tile, transposed } = source else { return Ok(vec![]) };
        let (here, bits) = (members[0], u64::from(high) << 32 | u64::from(self.agreed(members, low)? as u32));
        let descriptor = Descriptor::decode(bits).ok_or_else(|| {
            let summary = format!("the descriptor {bits:#018x} has a reserved bit or a base offset set");
            self.finding(here, Fault::InvalidOperand, summary)
                .because("those bits must be 0", "derive it from a layout")
        })?;
        // An address below the arena wraps around, and so is outside the tile.
        let byte = |address: usize| (address as u32).wrapping_sub(SHARED_BASE as u32);
        let bytes: Vec<u32> = match transposed {
            false => (0..2 * rows).map(|chunk| byte(descriptor.row_chunk(chunk / 2, chunk % 2))).collect(),
            true => (0..2 * rows).map(|chunk| byte(descriptor.column_chunk(chunk / 16, chunk % 16))).collect(),
        };
        let inside = self.code.program.tiles[tile].start..self.code.program.tiles[tile].end() - 15;
        if let Some(byte) = bytes.iter().map(|byte| byte.cast_signed().into()).find(|byte| !inside.contains(byte)) {
            return Err(self.stray(here, tile, byte, 16, 16));
        }
        let visit = Visit { block: here.block, tile, access: self.queued(here, Queue::Wgmma), writes: false };
        self.touch_shared(here, visit, |shadow, sweep| shadow.touch_granules(sweep, &bytes))?;
        self.check_swizzle(here, tile, bytes[0] as usize, descriptor)?;

        let plane = self.blocks[here.block].shared.cells(element, 0);
        Ok(match (depth(element), transposed) {
            (_, true) => transpose(&gather(plane, &bytes)),
            (8, _) => gather::<4>(plane, &bytes).into_flattened(),
            (16, _) => gather::<8>(plane, &bytes).into_flattened(),
            _ => gather::<16>(plane, &bytes).into_flattened(),
        })
    }

    /// The sums would come out wrong anyway, but this says why.
    fn check_swizzle(&self, here: Here, tile: Id<Tile>, byte: usize, descriptor: Descriptor) -> Outcome {
        let writer = self.blocks[here.block].shared.shadow.writer(byte);
        let Op::TensorLoad { map, .. } = self.code.stmt(writer.pc).op else { return Ok(()) };
        let (written, read) = (self.launch.tensor_maps[map.index()].swizzle_bytes as usize, descriptor.swizzle_bytes);
        if !writer.exists() || written == read {
            return Ok(());
        }
        let name = &self.code.program.tiles[tile].name;
        let summary =
            format!("TMA fills `{name}` with a swizzle of {written} bytes, and wgmma reads it with one of {read}");
        Err(self.finding(self.origin(writer), Fault::SwizzleMismatch, summary).at(self.place(here)).because(
            "a descriptor must name the swizzle of the tensor map that wrote its operand",
            "derive both from the same layout",
        ))
    }
}

/// The 16 bytes, which are `N` cells, at each of `bytes`.
fn gather<const N: usize>(plane: &[Cell], bytes: &[u32]) -> Vec<[Cell; N]> {
    let chunks = plane.as_chunks().0;
    bytes.iter().map(|&byte| chunks[byte as usize / 16]).collect()
}

/// Turns chunks of 8 rows at each of 16 steps into rows along K. Only 16-bit elements can be transposed.
fn transpose(chunks: &[[Cell; 8]]) -> Vec<Cell> {
    let mut rows = vec![[ZERO; 16]; chunks.len() / 2];
    for (rows, steps) in rows.as_chunks_mut::<8>().0.iter_mut().zip(chunks.as_chunks::<16>().0) {
        for (place, row) in rows.iter_mut().enumerate() {
            row.iter_mut().zip(steps).for_each(|(cell, step)| *cell = step[place]);
        }
    }
    rows.into_flattened()
}
