//! What each instruction does, by family.

mod compute;
mod control;
mod counter;
mod follow;
mod global;
mod hopper;
mod matrix;
mod schedule;
mod shared;
mod sync;
mod tma;

use std::ops::Range;

use warpmap_machine::{Fault, Finding, Here, LaneMask, Lanes, Outcome, ProxyFence, Queue};

pub use schedule::Schedule;

use super::{
    cluster::{Interpreter, Status},
    code::Part,
    indices::Value,
};
use crate::{
    domain::Arithmetic,
    ir::{Address, ExprId, Fence, Op},
};

/// The most elements in one lane's access.
const VECTOR: usize = 16;

impl<A: Arithmetic> Interpreter<'_, A> {
    /// Runs one instruction. False if it must wait, in which case nothing has changed.
    fn step(&mut self, here: Here) -> Outcome<bool> {
        let instruction = &self.code.instructions[here.pc as usize];
        let op = &instruction.stmt.op;
        self.statistics.reach(here.pc..here.pc + 1);
        match *op {
            Op::Compute { function, to, ref operands } => self.compute(here, function, to, operands)?,
            Op::Loop { .. } | Op::If { .. } | Op::LastArriver { .. } => {
                return self.steer(here, op, instruction.part).map(|()| true);
            }
            Op::Assign { variable, value } => self.assign(here, variable, value)?,
            Op::Snapshot { binding, variable } => {
                let indices = &mut self.warps[here.warp].indices;
                indices.bind(binding, indices.variables[variable.index()]);
            }
            Op::LoadIndex { binding, tensor, offset, mask } => {
                self.load_index(here, binding, (tensor, offset, mask))?
            }
            Op::Declare(array) => self.declare(here, array)?,
            Op::Shuffle { to, from, lane } => self.shuffle(here, to, from, lane)?,
            Op::Mma { .. } => self.multiply(here)?,

            Op::Load { to, from: Address::Global { tensor, offset }, mask } => {
                self.load_global(here, to, (tensor, offset, mask))?
            }
            Op::Load { to, from: Address::Shared(from), mask } => self.load_shared(here, to, from, None, mask)?,
            Op::Load { to, from: Address::Cluster { address, block }, mask } => {
                self.load_shared(here, to, address, Some(block), mask)?
            }
            Op::Store { to: Address::Global { tensor, offset }, from, mask } => {
                self.store_global(here, (tensor, offset, mask), from)?
            }
            Op::Store { to: Address::Shared(to), from, mask } => self.store_shared(here, to, None, from, mask)?,
            Op::Store { to: Address::Cluster { address, block }, from, mask } => {
                self.store_shared(here, address, Some(block), from, mask)?
            }
            Op::StoreAsync { to, block, from, barrier } => self.store_async(here, to, block, from, barrier)?,
            Op::Prefetch { offset, mask, .. } => {
                let lanes = self.holds(here, mask)?;
                self.value(here.on(lanes), offset)?;
            }
            Op::AtomicAdd { tensor, offset, from, mask } => self.atomic_add(here, (tensor, offset, mask), from)?,
            Op::CopyAsync { to, tensor, offset, bytes, mask } => {
                self.copy_async(here, to, (tensor, offset, mask), bytes as usize)?
            }
            Op::LoadMatrix { to, from, transposed } => self.load_matrix(here, to, from, transposed)?,
            Op::StoreMatrix { to, from, transposed } => self.store_matrix(here, to, from, transposed)?,
            Op::TensorLoad { to, map, ref coordinates, barrier, multicast } => {
                here.each_lane()
                    .try_for_each(|here| self.tensor_load(here, to, map, coordinates, barrier, multicast))?;
            }
            Op::TensorStore { map, ref coordinates, from } => {
                here.each_lane().try_for_each(|here| self.tensor_store(here, map, coordinates, from))?;
            }
            Op::TensorPrefetch { map, ref coordinates } => {
                here.each_lane().try_for_each(|here| self.corner(here, map, coordinates).map(drop))?
            }

            Op::Wgmma(_)
            | Op::Fence(Fence::Wgmma)
            | Op::Commit(Queue::Wgmma)
            | Op::WaitGroup { queue: Queue::Wgmma, .. }
            | Op::SetRegisters { .. } => return self.step_warpgroup(here, op),
            Op::Commit(queue) => self.machine.commit(here, queue),
            Op::WaitGroup { queue, pending } => _ = self.machine.wait_group(here, queue, pending),
            Op::Fence(Fence::Proxy) => self.machine.fence_proxy(here, self.code.proxy_fence),
            Op::Fence(Fence::GlobalProxy) => self.machine.fence_proxy(here, ProxyFence::Global),
            Op::Fence(Fence::BarrierInit) => self.machine.fence_mbarrier_inits(here),

            Op::SyncWarp => {
                self.machine.converge(here)?;
                self.machine.sync_lanes(here);
            }
            Op::Barrier { id, threads, waits } => return self.named_barrier(here, id, threads, waits).map(|()| true),
            Op::ClusterArrive { relaxed } => self.machine.arrive_at_cluster(here, relaxed)?,
            Op::ClusterWait if !self.machine.wait_for_cluster(here)? => return Ok(false),
            Op::InitBarrier { barrier, arrivals } => self.init_mbarriers(here, barrier, arrivals)?,
            Op::Arrive { barrier, bytes, block, reach } => self.arrive(here, barrier, bytes, block, reach)?,
            Op::Wait { barrier, parity, reach } if !self.wait_for_phase(here, barrier, parity, reach)? => {
                return Ok(false);
            }
            Op::ArriveAtCounter { counter, releases } => _ = self.arrive_at_counter(here, counter, None, releases)?,
            Op::WaitForCounter { counter, count } if !self.wait_for_counter(here, counter, count)? => return Ok(false),
            Op::ResetCounter(counter) => self.reset_counter(here, counter)?,
            Op::AwaitPreviousGrid => self.machine.await_previous_grid(here),
            Op::ClusterWait | Op::Wait { .. } | Op::WaitForCounter { .. } => {}
            Op::Visit { .. } | Op::PrefetchMap(_) | Op::ReleaseNextGrid => {}
        }
        debug_assert!(matches!(instruction.part, Part::Whole));
        self.advance(here);
        Ok(true)
    }

    /// Moves a warp past its instruction.
    #[inline]
    fn advance(&mut self, here: Here) {
        if self.trail.is_some() {
            self.record_hops(here);
        }
        let warp = &mut self.warps[here.warp];
        (warp.pc, warp.status) = (warp.pc + 1, Status::Ready);
    }

    #[cold]
    fn overflow(&mut self, here: Here, id: ExprId) -> Box<Finding> {
        let summary = self.warps[here.warp].indices.explain(id, here.lanes.first());
        self.machine.finding(here, Fault::Overflow, summary).because(
            "an index must fit its type, and a division needs a dividend of at least 0 and a divisor of at least 1",
            "make an operand 64 bits wide with `wide`, or guard the division",
        )
    }

    /// The value of `id`, once it is clear that the lanes of `here` have one.
    #[inline(always)]
    fn value(&mut self, here: Here, id: ExprId) -> Outcome<Value> {
        let value = self.warps[here.warp].indices.value(id);
        match value.undefined & here.lanes {
            LaneMask::NONE => Ok(value),
            undefined => Err(self.overflow(here.on(undefined), id)),
        }
    }

    #[inline]
    fn lanes(&self, here: Here, value: Value) -> Lanes<i64> {
        self.warps[here.warp].indices.lanes(value)
    }

    #[inline]
    fn index(&mut self, here: Here, id: ExprId) -> Outcome<Lanes<i64>> {
        self.value(here, id).map(|value| self.lanes(here, value))
    }

    /// The lanes in which `id` is not 0.
    #[inline(always)]
    fn holds(&mut self, here: Here, id: ExprId) -> Outcome<LaneMask> {
        let value = self.value(here, id)?;
        Ok(match value.common() {
            Some(0) => LaneMask::NONE,
            Some(_) => here.lanes,
            None => here.lanes & LaneMask::select(&self.lanes(here, value), |value| value != 0),
        })
    }

    /// An operand on which all the lanes must agree.
    #[inline(always)]
    fn uniform(&mut self, here: Here, id: ExprId) -> Outcome<i64> {
        self.value(here, id)?.common().map_or_else(|| self.uniform_in_part(here, id), Ok)
    }

    /// The same where the warp's other lanes may differ.
    fn uniform_in_part(&mut self, here: Here, id: ExprId) -> Outcome<i64> {
        let values = self.index(here, id)?;
        let value = values[here.lanes.first()];
        match here.lanes & LaneMask::select(&values, |other| other != value) {
            LaneMask::NONE => Ok(value),
            others => Err(self.machine.disagreement(here.on(others), value, values[others.first()])),
        }
    }

    /// As [`Interpreter::value`], for an operand that must lie in `range`.
    #[inline(always)]
    fn bounded(&mut self, here: Here, id: ExprId, range: Range<i64>, what: &str) -> Outcome<Value> {
        let value = self.value(here, id)?;
        if !range.contains(&value.range.min) || !range.contains(&value.range.max) {
            self.machine.check_range(here, &self.lanes(here, value), range, what)?;
        }
        Ok(value)
    }

    /// The rank that each lane names, or its own block's.
    fn ranks(&mut self, here: Here, block: Option<ExprId>) -> Outcome<Value> {
        let Some(block) = block else { return Ok(Value::uniform(here.block as i64)) };
        self.bounded(here, block, 0..self.shared.len() as i64, "the rank of a block in its cluster")
    }
}
