//! Instructions that reach global memory through the lanes.

use std::slice;

use warpmap_layout::Element;

use super::shared::Vectors;
use crate::{
    domain::{Arithmetic, Call, Cell, ZERO},
    ir::{Binding, ExprId, Function, Id, Queue, Role, Slice, Tensor, WARP},
    lanes::{LaneMask, Lanes},
    machine::{
        cluster::{Cluster, Here, Outcome},
        memory::{Sweep, Trouble},
        order::{Access, Accessor, Agent, Epoch, Order, Slots},
    },
    plan::{Buffer, Purpose},
    report::Fault,
};

/// A tensor, an offset in it, and a mask.
pub type Masked = (Id<Tensor>, ExprId, ExprId);

impl<A: Arithmetic> Cluster<'_, A> {
    pub(super) fn buffer(&self, tensor: Id<Tensor>) -> Id<Buffer> {
        self.launch.tensors[tensor.index()]
    }

    pub(super) fn check_previous_grid(&self, here: Here, buffer: Id<Buffer>) -> Outcome {
        let epoch = Epoch { slot: Slots::PREVIOUS_GRID, lanes: LaneMask::ALL, time: 1 };
        if !self.code.program.starts_early || self.knowledge[here.warp].knows(here.lanes, epoch, Order::Execution) {
            return Ok(());
        }
        let summary =
            format!("`{}` is touched before griddepcontrol.wait", self.global.global.plan.buffers[buffer].name);
        Err(self.finding(here, Fault::GridDependency, summary).because(
            "this kernel may start while the previous one still reads and writes global memory",
            "call `await_previous_grid` first",
        ))
    }

    /// The lanes whose mask holds, and their offsets, once it is clear that `count` elements there are aligned.
    #[inline]
    fn offsets(&mut self, here: Here, (tensor, offset, mask): Masked, count: usize) -> Outcome<(LaneMask, Lanes<i64>)> {
        let (lanes, offsets) = (self.holds(here, mask)?, self.index(here, offset)?);
        let Tensor { name, element, alignment, .. } = &self.code.program.tensors[tensor];
        let size = count as i64 * element.bytes();
        self.check_previous_grid(here.on(lanes), self.buffer(tensor))?;
        let misaligned = |offset: i64| offset & (count as i64 - 1) != 0 || size > *alignment;
        if let Some(lane) = (lanes & LaneMask::select(&offsets, misaligned)).next() {
            let summary = format!(
                "{size} bytes are moved at element {} of `{name}`, whose start is aligned to {alignment}",
                offsets[lane]
            );
            return Err(self.finding(here.on(LaneMask::only(lane)), Fault::Misaligned, summary).because(
                "an address must be a multiple of the bytes moved",
                "declare the tensor's real alignment and strides, or move narrower vectors",
            ));
        }
        self.tally.count_sectors(
            self.code,
            here.on(lanes),
            &offsets.map(|offset| offset.wrapping_mul(element.bytes())),
        );
        Ok((lanes, offsets))
    }

    /// Reads elements from `offset` on, for an `access` by the lanes of `here`.
    #[inline]
    pub(super) fn read_run(
        &mut self,
        here: Here,
        tensor: Id<Tensor>,
        offset: i64,
        access: Access,
        cells: &mut [Cell],
    ) -> Outcome {
        let (buffer, Tensor { role, element, .. }) = (self.buffer(tensor), &self.code.program.tensors[tensor]);
        let mut sweep = matches!(role, Role::Output | Role::InOut).then(|| {
            self.global.tidy(buffer);
            let warps = slice::from_ref(&self.knowledge[here.warp]);
            Sweep::new(Accessor { access, writes: false, lanes: here.lanes, warps }, *element)
        });
        let read = self.global.read(&self.data, buffer, offset, cells, sweep.as_mut());
        read.map_err(|trouble| self.trouble(here, access, false, buffer, trouble))?;
        if let Some((buffer, number)) = self.global.blank.take().filter(|_| self.blank.is_none()) {
            self.blank = Some(self.read_of_nothing(here, self.global.global.spot(buffer, number), None));
        }
        Ok(())
    }

    pub(super) fn write_run(
        &mut self,
        here: Here,
        tensor: Id<Tensor>,
        offset: i64,
        access: Access,
        cells: &[Cell],
    ) -> Outcome {
        let (buffer, warps) = (self.buffer(tensor), slice::from_ref(&self.knowledge[here.warp]));
        let accessor = Accessor { access, writes: true, lanes: here.lanes, warps };
        let mut sweep = Sweep::new(accessor, self.code.program.tensors[tensor].element);
        self.global
            .write(buffer, offset, cells, &mut sweep)
            .map_err(|trouble| self.trouble(here, access, true, buffer, trouble))
    }

    /// Reads `count` elements for each lane whose mask holds, now or in a group of `queue`.
    #[inline]
    pub(super) fn read_global(
        &mut self,
        here: Here,
        from: Masked,
        count: usize,
        queue: Option<Queue>,
        vectors: &mut Vectors,
    ) -> Outcome {
        let (lanes, offsets) = self.offsets(here, from, count)?;
        for lane in self.read_inputs(from.0, lanes, &offsets, count, vectors) {
            let here = here.on(LaneMask::only(lane));
            let access = queue.map_or_else(|| self.access(here, Agent::Lanes), |queue| self.queued(here, queue));
            self.read_run(here, from.0, offsets[lane], access, &mut vectors[lane * count..][..count])?;
        }
        Ok(())
    }

    /// Nothing races on a buffer that no launch writes, so neighbouring lanes can read it as one. Gives the lanes that are
    /// left to read by themselves, because the buffer is another kind or one of them is at fault.
    fn read_inputs(
        &mut self,
        tensor: Id<Tensor>,
        mut lanes: LaneMask,
        offsets: &Lanes<i64>,
        count: usize,
        vectors: &mut Vectors,
    ) -> LaneMask {
        let buffer = self.buffer(tensor);
        while !lanes.is_empty() && !self.global.global.plan.buffers[buffer].is_written() {
            let first = lanes.first();
            let goes_on = |lane: usize| {
                lanes.covers(LaneMask::only(lane)) && offsets[lane].wrapping_sub(offsets[lane - 1]) == count as i64
            };
            let end = (first + 1..WARP).find(|&lane| !goes_on(lane)).unwrap_or(WARP);
            let cells = &mut vectors[first * count..end * count];
            if self.global.read(&self.data, buffer, offsets[first], cells, None).is_err() {
                break;
            }
            lanes = lanes & !LaneMask(u32::MAX >> (WARP - end));
        }
        lanes
    }

    pub(super) fn load_global(
        &mut self,
        here: Here,
        to: Slice,
        tensor: Id<Tensor>,
        offset: ExprId,
        mask: ExprId,
    ) -> Outcome {
        let mut vectors: Vectors = [ZERO; _];
        self.read_global(here, (tensor, offset, mask), to.len, None, &mut vectors)?;
        self.write_registers(here, to, |lane, index| vectors[lane * to.len + index])
    }

    pub(super) fn store_global(
        &mut self,
        here: Here,
        tensor: Id<Tensor>,
        offset: ExprId,
        from: Slice,
        mask: ExprId,
    ) -> Outcome {
        let (lanes, offsets) = self.offsets(here, (tensor, offset, mask), from.len)?;
        let first = self.read_registers(here.on(lanes), from)?;
        self.each_lane(here.on(lanes), |this, here| {
            let (vector, access) = (this.vector(here, first, from.len), this.access(here, Agent::Lanes));
            this.write_run(here, tensor, offsets[here.lanes.first()], access, &vector[..from.len])
        })
    }

    pub(super) fn atomic_add(
        &mut self,
        here: Here,
        tensor: Id<Tensor>,
        offset: ExprId,
        from: Slice,
        mask: ExprId,
    ) -> Outcome {
        let (lanes, offsets) = self.offsets(here, (tensor, offset, mask), 1)?;
        let register = self.read_registers(here.on(lanes), from)?;
        let (buffer, element): (_, Element) = (self.buffer(tensor), self.code.element(from));
        let call = Call { function: Function::Add, from: element, to: element, site: self.code.stmt(here.pc).site };
        self.each_lane(here.on(lanes), |this, here| {
            let (lane, access) = (here.lanes.first(), this.access(here, Agent::Lanes));
            let parts = &this.warps[here.warp].registers.cells()[register];
            let added = this.global.add(buffer, offsets[lane], &access, |total| {
                let mut sums = [ZERO; WARP];
                this.data.compute(&call, &[&[total; WARP], parts], here.lanes, &mut sums);
                sums[lane]
            });
            added.map_err(|trouble| this.trouble(here, access, true, buffer, trouble))
        })
    }

    pub(super) fn load_index(
        &mut self,
        here: Here,
        binding: Id<Binding>,
        tensor: Id<Tensor>,
        offset: ExprId,
        mask: ExprId,
    ) -> Outcome {
        let (lanes, offsets) = self.offsets(here, (tensor, offset, mask), 1)?;
        let buffer = self.buffer(tensor);
        let Purpose::Indices(indices) = &self.global.global.plan.buffers[buffer].purpose else {
            unreachable!("a plan holds the contents of each index tensor")
        };
        let mut values = [0; WARP];
        for lane in lanes {
            let (offset, here) = (offsets[lane], here.on(LaneMask::only(lane)));
            let outside = || self.trouble(here, Access::default(), false, buffer, Trouble::Outside { offset });
            values[lane] =
                usize::try_from(offset).ok().and_then(|at| indices.get(at)).copied().ok_or_else(outside)?.into();
        }
        self.warps[here.warp].indices.bind(binding, values);
        Ok(())
    }
}
