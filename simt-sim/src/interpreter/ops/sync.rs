//! Barriers and mbarriers: their operands, for the machine.

use smallvec::SmallVec;
use warpmap_machine::{Arrival, Here, LaneMask, Lanes, Mbarrier, NamedBarrier, Outcome, Scope, Wait};

use crate::{
    domain::Arithmetic,
    interpreter::{
        cluster::{Interpreter, Status},
        indices::Value,
    },
    ir::{BarrierAddress, ExprId, Reach},
};

/// Sets of lanes, each with the byte of its mbarrier and its parity.
type Awaited = SmallVec<[(LaneMask, usize, bool); 1]>;

fn scope(reach: Reach) -> Scope {
    match reach {
        Reach::Block => Scope::Block,
        Reach::Cluster => Scope::Cluster,
    }
}

impl<A: Arithmetic> Interpreter<'_, A> {
    pub(super) fn named_barrier(&mut self, here: Here, id: ExprId, threads: i64, waits: bool) -> Outcome {
        self.machine.converge(here)?;
        let one_instruction = self.code.program.is_block_barrier(id, threads);
        let id = self.uniform(here, id)? as usize;
        let barrier =
            NamedBarrier { id, threads: Some(threads as usize), waits, one_instruction, votes: LaneMask::NONE };
        self.machine.arrive_at_barrier(here, barrier)?;
        match self.machine.parked(here.warp) {
            LaneMask::NONE => self.advance(here),
            _ => self.warps[here.warp].status = Status::AtBarrier,
        }
        Ok(())
    }

    /// The place in its array of the mbarrier that each lane names.
    #[inline(always)]
    fn mbarrier_indices(&mut self, here: Here, address: BarrierAddress) -> Outcome<Value> {
        let count = self.code.program.barriers[address.barriers].count;
        self.bounded(here, address.index, 0..count, "the index of an mbarrier")
    }

    fn mbarrier_byte(&self, address: BarrierAddress, index: i64) -> usize {
        index.wrapping_mul(8).wrapping_add(self.code.program.barriers[address.barriers].start) as usize
    }

    /// The byte of the mbarrier that each lane names.
    pub(super) fn mbarriers(&mut self, here: Here, address: BarrierAddress) -> Outcome<Lanes<usize>> {
        let indices = self.mbarrier_indices(here, address)?;
        Ok(self.lanes(here, indices).map(|index| self.mbarrier_byte(address, index)))
    }

    pub(super) fn init_mbarriers(&mut self, here: Here, address: BarrierAddress, arrivals: i64) -> Outcome {
        let bytes = self.mbarriers(here, address)?;
        here.each_lane().try_for_each(|here| self.machine.init_mbarrier(here, bytes[here.lanes.first()], arrivals))
    }

    pub(super) fn arrive(
        &mut self,
        here: Here,
        address: BarrierAddress,
        expected: Option<ExprId>,
        block: Option<ExprId>,
        reach: Reach,
    ) -> Outcome {
        let targets = [self.mbarrier_indices(here, address)?, self.ranks(here, block)?];
        let expected =
            expected.map(|bytes| self.bounded(here, bytes, 0..1 << 20, "the bytes to expect")).transpose()?;
        let indices = &self.warps[here.warp].indices;
        let mut rest = here.lanes;
        while let Some((lanes, [index, rank])) = indices.take_alike(&mut rest, targets) {
            let target = Mbarrier { block: rank as usize, byte: self.mbarrier_byte(address, index) };
            let bytes = expected.map_or(0, |expected| lanes.map(|lane| indices.at(expected, lane)).sum());
            let arrival = Arrival { count: lanes.size().into(), bytes, scope: Some(scope(reach)), drops: false };
            self.machine.arrive(here.on(lanes), target, arrival)?;
        }
        Ok(())
    }

    /// Splits the lanes by the byte of their mbarrier and the parity that they wait for.
    fn awaited(&mut self, here: Here, address: BarrierAddress, parity: ExprId) -> Outcome<Awaited> {
        let phases = [self.mbarrier_indices(here, address)?, self.bounded(here, parity, 0..2, "a parity")?];
        let mut awaited = Awaited::new();
        let mut rest = here.lanes;
        while let Some((lanes, [index, parity])) = self.warps[here.warp].indices.take_alike(&mut rest, phases) {
            awaited.push((lanes, self.mbarrier_byte(address, index), parity == 1));
        }
        Ok(awaited)
    }

    /// The first phase that some lanes must still wait for.
    pub(super) fn pending_phase(
        &mut self,
        here: Here,
        address: BarrierAddress,
        parity: ExprId,
    ) -> Outcome<Option<Wait>> {
        let awaited = self.awaited(here, address, parity)?;
        self.first_pending(here, &awaited)
    }

    fn first_pending(&self, here: Here, awaited: &Awaited) -> Outcome<Option<Wait>> {
        for &(lanes, byte, parity) in awaited {
            if !self.machine.test_phase(here.on(lanes), byte, parity)? {
                return Ok(Some(Wait::Mbarrier { byte, parity }));
            }
        }
        Ok(None)
    }

    /// False while some lane must wait.
    pub(super) fn wait_for_phase(
        &mut self,
        here: Here,
        address: BarrierAddress,
        parity: ExprId,
        reach: Reach,
    ) -> Outcome<bool> {
        let awaited = self.awaited(here, address, parity)?;
        // No lane passes before all can.
        if awaited.len() > 1 && self.first_pending(here, &awaited)?.is_some() {
            return Ok(false);
        }
        awaited.into_iter().try_fold(true, |_, (lanes, byte, parity)| {
            self.machine.wait_for_phase(here.on(lanes), byte, parity, scope(reach))
        })
    }
}
