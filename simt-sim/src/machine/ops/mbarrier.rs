//! mbarriers.
//!
//! The hardware counts an arrival in whatever phase it finds, and a wait tells phases apart by one bit. So one run speaks
//! for all only if happens-before pins each of them to its phase:
//!
//! - an arrival or a copy in phase p follows a wait that saw p - 1 complete, or for phase 0 a visible init;
//! - the arrivals and bytes of a phase total exactly;
//! - a wait for phase p follows the end of p - 1, and precedes something that p + 1 needs.

use crate::{
    domain::Arithmetic,
    ir::{BarrierAddress, ExprId, Reach, WARP},
    lanes::{LaneMask, Lanes},
    machine::{
        cluster::{Cluster, Here, Outcome},
        order::{Access, Agent, Clock, Epoch, Order},
    },
    report::{Fault, Finding},
};

/// The most arrivals or bytes that the hardware can count.
const MAX_COUNT: i64 = (1 << 20) - 1;

/// What arrivals have released.
#[derive(Clone)]
struct Released {
    /// To any wait.
    near: Clock,
    /// By other blocks, to a wait of cluster scope.
    far: Option<Clock>,
    /// Whether `st.async` is among them, which only a wait of cluster scope acquires.
    has_stores: bool,
}

#[derive(Clone)]
pub struct Mbarrier {
    init: Access,
    /// The fence that followed the init in its thread.
    init_fence: Option<Epoch>,
    pub arrivals: i64,
    pub arrived: i64,
    pub expected_bytes: i64,
    pub landed_bytes: i64,
    /// The number of complete phases.
    pub phase: u32,
    gathered: Released,
    complete: Released,
    /// The waits that passed since the last phase ended.
    waits: Vec<Access>,
}

/// An mbarrier, by its block's rank and its place there.
type Which = (usize, usize);

impl<A: Arithmetic> Cluster<'_, A> {
    /// The place in a block of the mbarrier that each lane names.
    pub(in crate::machine) fn mbarriers(&mut self, here: Here, address: BarrierAddress) -> Outcome<Lanes<i64>> {
        let indices = self.index(here, address.index)?;
        self.check_range(
            here,
            &indices,
            0..self.code.program.barriers[address.barriers].count,
            "the index of an mbarrier",
        )?;
        Ok(indices.map(|index| index.wrapping_add(self.code.first_mbarrier(address) as i64)))
    }

    pub(in crate::machine) fn mbarrier_name(&self, (block, index): Which) -> String {
        format!("{} of block {}", self.code.mbarrier_name(index), self.first_block + block as i64)
    }

    pub(super) fn init_mbarrier(&mut self, here: Here, address: BarrierAddress, arrivals: i64) -> Outcome {
        let index = self.mbarriers(here, address)?[here.lanes.first()] as usize;
        self.check_range(here, &[arrivals; _], 1..MAX_COUNT + 1, "an mbarrier's count")?;
        if let Some(earlier) = &self.blocks[here.block].mbarriers[index] {
            let summary = format!("{} is initialised twice", self.mbarrier_name((here.block, index)));
            let finding = self.finding(self.origin(earlier.init), Fault::BarrierPhase, summary).at(self.place(here));
            return Err(finding.because("an mbarrier is initialised once", "let one thread initialise it"));
        }
        let nothing = Released { near: Clock::new(self.slots.len()), far: None, has_stores: false };
        self.blocks[here.block].mbarriers[index] = Some(Mbarrier {
            init: self.access(here, Agent::Lanes),
            init_fence: None,
            arrivals,
            arrived: 0,
            expected_bytes: 0,
            landed_bytes: 0,
            phase: 0,
            gathered: nothing.clone(),
            complete: nothing,
            waits: vec![],
        });
        Ok(())
    }

    pub(super) fn fence_inits(&mut self, here: Here) {
        for barrier in self.blocks[here.block].mbarriers.iter_mut().flatten() {
            if usize::from(barrier.init.warp) == here.warp && here.lanes.covers(barrier.init.end.lanes) {
                barrier.init_fence.get_or_insert(self.knowledge[here.warp].present(barrier.init.end.lanes));
            }
        }
    }

    /// The mbarrier, if `here` can see that it was initialised.
    fn initialised(&self, here: Here, which @ (block, index): Which) -> Outcome<&Mbarrier> {
        let knows = |epoch, order| self.knowledge[here.warp].knows(here.lanes, epoch, order);
        let visible = |barrier: &&Mbarrier| {
            knows(barrier.init.end, Order::Visibility)
                || barrier.init_fence.is_some_and(|fence| knows(fence, Order::Execution))
        };
        self.blocks[block].mbarriers[index].as_ref().filter(visible).ok_or_else(|| {
            let summary = format!("{} may be used before it is initialised", self.mbarrier_name(which));
            self.finding(here, Fault::Uninitialised, summary).because(
                "an mbarrier's init must be visible to each thread that uses it",
                "sync the block after the init; for other blocks, fence the init and sync the cluster",
            )
        })
    }

    fn phase_end(&self, (block, index): Which, phases: u32) -> Epoch {
        Epoch { slot: self.slots.mbarrier(block, index), lanes: LaneMask::ALL, time: phases }
    }

    fn miscount(&self, here: Here, which: Which, what: String) -> Box<Finding> {
        self.finding(here, Fault::BarrierPhase, format!("{} {what}", self.mbarrier_name(which))).because(
            "each arrival and copy must follow a wait that saw the last phase end, and a phase's arrivals and bytes \
             must total exactly",
            "check the count given to the init, the bytes expected, and the parity of the wait before this",
        )
    }

    /// Counts something in the present phase.
    fn count_in(
        &mut self,
        here: Here,
        which @ (block, index): Which,
        order: Option<Reach>,
        count: impl FnOnce(&mut Mbarrier),
    ) -> Outcome {
        let phase = self.initialised(here, which)?.phase;
        if !self.knowledge[here.warp].knows(here.lanes, self.phase_end(which, phase), Order::Execution) {
            let name = self.code.name(here.pc);
            return Err(self.miscount(
                here,
                which,
                format!("may count this {name} in phase {} or in phase {phase}", phase - 1),
            ));
        }
        let (end, slots) = (self.phase_end(which, phase + 1), self.slots.len());
        let Some(barrier) = &mut self.blocks[block].mbarriers[index] else { unreachable!("it is initialised") };
        let (knowledge, Released { near, far, .. }) = (&mut self.knowledge[here.warp], &mut barrier.gathered);
        let published = block == here.block && order.is_some();
        knowledge.release(here.lanes, near, if published { Order::Visibility } else { Order::Execution });
        if !published && order == Some(Reach::Cluster) {
            knowledge.release(here.lanes, far.get_or_insert_with(|| Clock::new(slots)), Order::Visibility);
        }
        count(barrier);
        let Mbarrier { arrivals, arrived, expected_bytes: expected, landed_bytes: landed, .. } = *barrier;
        let excess = match () {
            () if arrived > arrivals => format!("gets {arrived} arrivals in phase {phase}, but counts {arrivals}"),
            () if arrived == arrivals && landed > expected => {
                format!("gets {landed} bytes in phase {phase}, but expects {expected}")
            }
            () if expected.max(landed) > MAX_COUNT => format!("would count more than {MAX_COUNT} bytes"),
            () if arrived < arrivals || landed < expected => return Ok(()),
            () => {
                (barrier.arrived, barrier.expected_bytes, barrier.landed_bytes, barrier.phase) = (0, 0, 0, phase + 1);
                barrier.gathered.near.learn(end, Order::Visibility);
                barrier.complete.clone_from(&barrier.gathered);
                let late = barrier.waits.drain(..).find(|wait| !barrier.complete.near.executed.knows(wait.end));
                return late
                    .map_or(Ok(()), |wait| Err(self.overtaken(self.origin(wait), which, phase).at(self.place(here))));
            }
        };
        Err(self.miscount(here, which, excess))
    }

    /// `phases` is the number of complete phases that the wait is meant to see.
    fn overtaken(&self, waiter: Here, which: Which, phases: u32) -> Box<Finding> {
        let name = self.mbarrier_name(which);
        let summary = format!("phase {phases} of {name} may end before a wait that means the phase before it");
        self.finding(waiter, Fault::BarrierPhase, summary).because(
            "a wait sees only a phase's parity, so something that the next phase needs must follow it",
            "check the wait's parity and the count given to the init, and wait for every phase in turn",
        )
    }

    /// When an arrival or a copy that is counted now is known to have landed.
    pub(super) fn present_phase_end(&self, here: Here, which: Which) -> Outcome<Epoch> {
        Ok(self.phase_end(which, self.initialised(here, which)?.phase + 1))
    }

    /// A copy's completion publishes nothing but its own bytes.
    pub(super) fn count_bytes(&mut self, here: Here, which: Which, bytes: usize) -> Outcome {
        self.count_in(here, which, None, |barrier| barrier.landed_bytes += bytes as i64)
    }

    pub(super) fn count_stores(&mut self, here: Here, which: Which, bytes: usize) -> Outcome {
        self.count_in(here, which, None, |barrier| {
            barrier.landed_bytes += bytes as i64;
            barrier.gathered.has_stores = true;
        })
    }

    pub(super) fn arrive(
        &mut self,
        here: Here,
        address: BarrierAddress,
        bytes: Option<ExprId>,
        block: Option<ExprId>,
        reach: Reach,
    ) -> Outcome {
        let (indices, ranks) = (self.mbarriers(here, address)?, self.ranks(here, block)?);
        let bytes = bytes.map_or(Ok([0; WARP]), |bytes| self.index(here, bytes))?;
        self.check_range(here, &bytes, 0..MAX_COUNT + 1, "the bytes to expect")?;
        let targets: Lanes<Which> = std::array::from_fn(|lane| (ranks[lane] as usize, indices[lane] as usize));
        for (lanes, which) in here.lanes.group_by(&targets) {
            let (arrival, end) =
                (self.access(here.on(lanes), Agent::Lanes), self.present_phase_end(here.on(lanes), which)?);
            self.count_in(here.on(lanes), which, Some(reach), |barrier| {
                barrier.arrived += i64::from(lanes.size());
                barrier.expected_bytes += lanes.map(|lane| bytes[lane]).sum::<i64>();
            })?;
            if which.0 != here.block {
                let visits = &mut self.blocks[which.0].visits;
                visits.retain(|(older, its_end)| its_end.slot != end.slot || !arrival.supersedes(older));
                visits.push((arrival, end));
            }
        }
        Ok(())
    }

    /// For each set of lanes: its mbarrier, and the number of complete phases that lets its wait pass.
    pub(in crate::machine) fn awaited(
        &mut self,
        here: Here,
        address: BarrierAddress,
        parity: ExprId,
    ) -> Outcome<smallvec::SmallVec<[(LaneMask, usize, u32); 2]>> {
        let (indices, parities) = (self.mbarriers(here, address)?, self.index(here, parity)?);
        self.check_range(here, &parities, 0..2, "a parity")?;
        let operands: Lanes<i64> =
            std::array::from_fn(|lane| indices[lane].wrapping_mul(2).wrapping_add(parities[lane]));
        let mut awaited = smallvec::SmallVec::new();
        for (lanes, operands) in here.lanes.group_by(&operands) {
            let (index, parity) = (operands as usize / 2, operands as u32 % 2);
            for (lanes, clock) in self.knowledge[here.warp].clocks(lanes) {
                // The wait passes when the present phase has the other parity.
                let known = clock.executed.time(self.slots.mbarrier(here.block, index));
                awaited.push((lanes, index, known + u32::from(known % 2 == parity)));
            }
        }
        Ok(awaited)
    }

    pub(super) fn wait(&mut self, here: Here, address: BarrierAddress, parity: ExprId, reach: Reach) -> Outcome<bool> {
        let awaited = self.awaited(here, address, parity)?;
        for &(lanes, index, phases) in &awaited {
            let barrier = self.initialised(here.on(lanes), (here.block, index))?;
            match barrier.phase {
                phase if phase < phases => return Ok(false),
                phase if phase > phases => return Err(self.overtaken(here.on(lanes), (here.block, index), phases)),
                _ if barrier.complete.has_stores && reach == Reach::Block => {
                    let name = self.mbarrier_name((here.block, index));
                    let summary = format!("{name} counts st.async, and this wait reaches only its block");
                    return Err(self.finding(here.on(lanes), Fault::Race, summary).because(
                        "st.async is published at the scope of the cluster",
                        "wait with `reaching(Reach::Cluster)`",
                    ));
                }
                _ => {}
            }
        }
        for (lanes, index, _) in awaited {
            let wait = self.access(here.on(lanes), Agent::Lanes);
            let Some(barrier) = &mut self.blocks[here.block].mbarriers[index] else {
                unreachable!("it is initialised")
            };
            barrier.waits.retain(|older| !wait.supersedes(older));
            barrier.waits.push(wait);
            self.knowledge[here.warp].acquire(lanes, |clock| {
                clock.join(&barrier.complete.near, Order::Visibility);
                if let Some(far) = barrier.complete.far.as_ref().filter(|_| reach == Reach::Cluster) {
                    clock.join(far, Order::Visibility);
                }
            });
        }
        Ok(true)
    }
}
