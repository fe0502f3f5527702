//! Named barriers and the cluster's barrier.

use crate::{
    domain::Arithmetic,
    ir::{ExprId, WARP},
    lanes::LaneMask,
    machine::{
        cluster::{Cluster, Here, Outcome, Status},
        order::{Clock, Epoch, NAMED_BARRIERS, Order, Slots},
    },
    report::Fault,
};

pub struct NamedBarrier {
    /// What this generation's first arrival gave as the count.
    pub threads: i64,
    /// This generation's warps, and whether each waits.
    pub arrived: Vec<(Here, bool)>,
    generation: u32,
    clock: Clock,
}

pub struct ClusterBarrier {
    /// For each warp, its lanes that have arrived in this generation.
    pub arrived: Vec<LaneMask>,
    /// For each warp, its lanes that have arrived and not yet waited.
    owing: Vec<LaneMask>,
    gathered: Clock,
    complete: Clock,
}

impl ClusterBarrier {
    pub fn new(slots: &Slots) -> Self {
        let (none, clock) = (vec![LaneMask::NONE; slots.warps], Clock::new(slots.len()));
        Self { arrived: none.clone(), owing: none, gathered: clock.clone(), complete: clock }
    }
}

impl<A: Arithmetic> Cluster<'_, A> {
    pub(super) fn named_barrier(&mut self, here: Here, id: ExprId, threads: i64, waits: bool) -> Outcome {
        self.converge(here)?;
        let id = self.uniform(here, id)?;
        self.check_range(here, &[id; _], 0..NAMED_BARRIERS as i64, "the number of a barrier")?;
        let (id, slot) = (id as usize, self.slots.named_barrier(here.block, id as usize));
        let fresh = || NamedBarrier { threads, arrived: vec![], generation: 0, clock: Clock::new(self.slots.len()) };
        let mut barrier = self.blocks[here.block].named[id].take().unwrap_or_else(fresh);
        let last = Epoch { slot, lanes: LaneMask::ALL, time: barrier.generation };
        let misuse = match barrier.arrived.first() {
            _ if !self.knowledge[here.warp].knows(here.lanes, last, Order::Execution) => {
                Some("may arrive before its last use is complete".into())
            }
            _ if barrier.arrived.iter().any(|(other, _)| other.warp == here.warp) => {
                Some("arrives twice in one use".into())
            }
            Some(_) if barrier.threads != threads => {
                Some(format!("counts {threads} threads, and another {}", barrier.threads))
            }
            _ => None,
        };
        if let Some(misuse) = misuse {
            return Err(self.finding(here, Fault::BarrierPhase, format!("at barrier {id}, a warp {misuse}")).because(
                "each use of a barrier needs exactly its count of threads, all known to come after the use before",
                "give the count of all the threads that use it, or give each group of threads its own barrier",
            ));
        }
        if let Some(&first) = barrier.arrived.first().filter(|_| threads == self.code.program.threads) {
            self.check_aligned(first, (here, waits))?;
        }
        self.knowledge[here.warp].release(here.lanes, &mut barrier.clock, Order::Visibility);
        barrier.threads = threads;
        barrier.arrived.push((here, waits));
        match waits {
            true => self.warps[here.warp].status = Status::Parked,
            false => self.advance(here),
        }
        if (barrier.arrived.len() * WARP) as i64 == threads {
            barrier.generation += 1;
            barrier.clock.learn(Epoch { time: barrier.generation, ..last }, Order::Visibility);
            for (waiter, _) in barrier.arrived.drain(..).filter(|&(_, waits)| waits) {
                self.knowledge[waiter.warp].adopt(&barrier.clock);
                self.advance(waiter);
            }
            // The next use may be by other warps, which learn nothing of this one.
            barrier.clock.clear();
        }
        self.blocks[here.block].named[id] = Some(barrier);
        Ok(())
    }

    /// A wait for the whole block is `bar.sync`, which is `.aligned`: every warp must run that very instruction.
    fn check_aligned(&self, (first, first_waits): (Here, bool), (second, second_waits): (Here, bool)) -> Outcome {
        if first.pc == second.pc || !(first_waits || second_waits) {
            return Ok(());
        }
        let summary = "the warps of a block meet at two different barrier instructions";
        Err(self.finding(first, Fault::Divergence, summary).at(self.place(second)).because(
            "a barrier of the whole block is aligned, so all its warps must reach the same instruction",
            "move the barrier out of the branch, or let the warps meet at an mbarrier",
        ))
    }

    fn out_of_turn(&self, here: Here, what: &str) -> Outcome {
        match here.lanes {
            LaneMask::NONE => Ok(()),
            _ => {
                Err(self.finding(here, Fault::BarrierPhase, format!("a thread {what} the cluster's barrier")).because(
                    "each thread must arrive and wait by turns",
                    "pair each `arrive_at_cluster` with one `wait_for_cluster`",
                ))
            }
        }
    }

    pub(super) fn arrive_at_cluster(&mut self, here: Here, relaxed: bool) -> Outcome {
        self.out_of_turn(here.on(here.lanes & self.barrier.owing[here.warp]), "arrives twice at")?;
        let barrier = &mut self.barrier;
        let order = if relaxed { Order::Execution } else { Order::Visibility };
        self.knowledge[here.warp].release(here.lanes, &mut barrier.gathered, order);
        for lanes in [&mut barrier.arrived[here.warp], &mut barrier.owing[here.warp]] {
            *lanes = *lanes | here.lanes;
        }
        if barrier.arrived.iter().all(|lanes| lanes.is_full()) {
            barrier.arrived.fill(LaneMask::NONE);
            barrier.complete.clone_from(&barrier.gathered);
        }
        Ok(())
    }

    pub(super) fn wait_for_cluster(&mut self, here: Here) -> Outcome<bool> {
        self.out_of_turn(here.on(here.lanes & !self.barrier.owing[here.warp]), "waits without arriving at")?;
        let barrier = &mut self.barrier;
        if !(here.lanes & barrier.arrived[here.warp]).is_empty() {
            return Ok(false);
        }
        barrier.owing[here.warp] = barrier.owing[here.warp] & !here.lanes;
        self.knowledge[here.warp].acquire(here.lanes, |clock| clock.join(&barrier.complete, Order::Visibility));
        Ok(true)
    }
}
