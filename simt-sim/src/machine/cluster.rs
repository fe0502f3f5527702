//! One cluster of blocks: the unit of simulation. Its warps take turns, each until it must wait.

use super::{
    code::{Code, Pc},
    indices::Indices,
    memory::{Global, Overlay, Shared},
    ops::{ClusterBarrier, Mbarrier, NamedBarrier, OperandRows},
    order::{Access, Agent, Clock, Epoch, Knowledge, NAMED_BARRIERS, Order, Slots},
    registers::Registers,
    tally::Tally,
    trail::Trail,
};
use crate::{
    domain::Arithmetic,
    ir::{WARP, WARPGROUP},
    lanes::LaneMask,
    plan::Launch,
    report::Finding,
};

pub type Outcome<T = ()> = Result<T, Box<Finding>>;

/// The order in which warps run. No verdict depends on it.
#[derive(Clone, Copy, Debug, Default)]
pub enum Schedule {
    /// Each in turn, for as long as it can.
    #[default]
    InOrder,
    /// A few instructions at a time, in an order drawn from this seed.
    Shuffled(u64),
}

/// Whether a warp can go on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Ready,
    /// Another warp will move it past its instruction: it is at a named barrier, or waits for its warpgroup.
    Parked,
    Exited,
}

pub struct Warp<'a, A: Arithmetic> {
    pub pc: Pc,
    pub status: Status,
    pub active: LaneMask,
    /// For each open loop and branch, the lanes that reached it and those left for its second body.
    pub masks: Vec<(LaneMask, LaneMask)>,
    pub indices: Indices<'a>,
    pub registers: Registers<A>,
    /// What `setmaxnreg` has made each thread's share.
    pub register_budget: i64,
}

pub struct Block {
    pub shared: Shared,
    pub named: [Option<NamedBarrier>; NAMED_BARRIERS],
    pub mbarriers: Vec<Option<Mbarrier>>,
    /// Registers that `setmaxnreg` has given back, for each thread of a warpgroup.
    pub spare_registers: i64,
    /// Other blocks' arrivals at its mbarriers, each with the end of the phase that counts it.
    pub visits: Vec<(Access, Epoch)>,
    /// What its threads knew when they exited.
    pub farewell: Clock,
}

/// The instruction being run, and by whom.
#[derive(Clone, Copy, Debug)]
pub struct Here {
    pub pc: Pc,
    /// In the cluster.
    pub warp: usize,
    /// The block's rank in the cluster.
    pub block: usize,
    pub lanes: LaneMask,
}

impl Here {
    pub fn on(self, lanes: LaneMask) -> Self {
        Self { lanes, ..self }
    }
}

pub struct Cluster<'a, A: Arithmetic> {
    pub code: &'a Code<'a>,
    pub launch: &'a Launch,
    pub first_block: i64,
    pub slots: Slots,
    pub data: A,
    pub global: Overlay<'a>,
    pub warps: Vec<Warp<'a, A>>,
    /// One for each warp.
    pub knowledge: Vec<Knowledge>,
    pub blocks: Vec<Block>,
    pub barrier: ClusterBarrier,
    /// What the descriptors of `wgmma` have been found to name.
    pub operand_rows: OperandRows,
    pub tally: Tally,
    /// See [`Settings::plain`](super::Settings::plain). A trail needs it.
    pub plain: bool,
    pub trail: Option<Trail>,
    /// The first read of nothing. The run goes on, since a write may yet come and show that it was a race.
    pub blank: Option<Box<Finding>>,
    /// Whether `setmaxnreg` may take registers. That waits until nothing else can run, so that all that is given back
    /// by then is known to depend on no taker, and the order in which takers are served cannot matter.
    pub grants_registers: bool,
    /// Instructions run so far.
    pub steps: u64,
}

impl<'a, A: Arithmetic> Cluster<'a, A> {
    pub fn new(
        code: &'a Code<'a>,
        launch: &'a Launch,
        global: &'a Global<'a>,
        data: A,
        index: i64,
        plain: bool,
    ) -> Self {
        let program = code.program;
        let (blocks, warps_per_block) = (program.cluster as usize, program.threads as usize / WARP);
        let slots = Slots { warps: blocks * warps_per_block, blocks, mbarriers_per_block: code.mbarrier_count() };
        let first_block = index * program.cluster;
        let warp = |warp: usize| Warp {
            pc: 0,
            status: Status::Ready,
            active: LaneMask::ALL,
            masks: vec![],
            indices: Indices::new(
                program,
                &code.sums,
                &launch.parameters,
                first_block + (warp / warps_per_block) as i64,
                warp % warps_per_block,
            ),
            registers: Registers::new(code.register_count()),
            register_budget: program.registers_per_thread(),
        };
        let block = |_| Block {
            shared: Shared::new(
                program.shared_bytes as usize,
                program.tiles.items().iter().map(|tile| tile.element),
                !plain,
            ),
            named: Default::default(),
            mbarriers: vec![None; code.mbarrier_count()],
            spare_registers: 0,
            visits: vec![],
            farewell: Clock::new(slots.len()),
        };
        Self {
            code,
            launch,
            first_block,
            slots,
            data,
            global: Overlay::new(global),
            warps: (0..slots.warps).map(warp).collect(),
            knowledge: (0..slots.warps).map(|warp| Knowledge::new(&slots, warp)).collect(),
            blocks: (0..blocks).map(block).collect(),
            barrier: ClusterBarrier::new(&slots),
            operand_rows: OperandRows::default(),
            tally: Tally::new(code, index == 0),
            plain,
            trail: None,
            blank: None,
            grants_registers: false,
            steps: 0,
        }
    }

    pub fn warps_per_block(&self) -> usize {
        self.slots.warps / self.slots.blocks
    }

    #[inline]
    pub fn here(&self, warp: usize) -> Here {
        Here { pc: self.warps[warp].pc, warp, block: warp / self.warps_per_block(), lanes: self.warps[warp].active }
    }

    /// The warps of `here`'s warpgroup.
    pub fn warpgroup(&self, here: Here) -> std::ops::Range<usize> {
        let first = here.warp - here.warp % self.warps_per_block() % (WARPGROUP / WARP);
        first..first + WARPGROUP / WARP
    }

    /// An access that is over as soon as its instruction is.
    #[inline]
    pub fn access(&self, here: Here, agent: Agent) -> Access {
        Access { end: self.knowledge[here.warp].present(here.lanes), pc: here.pc, warp: here.warp as u8, agent }
    }

    pub fn run(&mut self, schedule: Schedule) -> Outcome {
        let count = self.warps.len();
        let mut state = if let Schedule::Shuffled(seed) = schedule { Some(seed) } else { None };
        loop {
            let before = self.steps;
            let start = state.as_mut().map_or(0, |state| draw(state) as usize % count);
            let backwards = state.as_mut().is_some_and(|state| draw(state) % 2 == 1);
            for turn in 0..count {
                let warp = (start + if backwards { count - turn } else { turn }) % count;
                let limit = state.as_mut().map_or(u64::MAX, |state| 1 << (draw(state) % 10));
                self.run_warp(warp, limit)?;
            }
            if self.warps.iter().all(|warp| warp.status == Status::Exited) {
                return (0..self.blocks.len()).try_for_each(|block| self.check_exit(block));
            }
            if self.steps == before && std::mem::replace(&mut self.grants_registers, true) {
                return Err(self.deadlock());
            }
        }
    }

    fn run_warp(&mut self, warp: usize, limit: u64) -> Outcome {
        let (mut here, end) = (self.here(warp), self.steps.saturating_add(limit));
        while self.steps < end && self.warps[warp].status == Status::Ready {
            (here.pc, here.lanes) = (self.warps[warp].pc, self.warps[warp].active);
            if here.pc as usize == self.code.instructions.len() {
                self.warps[warp].status = Status::Exited;
                self.knowledge[warp].release(LaneMask::ALL, &mut self.blocks[here.block].farewell, Order::Visibility);
                self.steps += 1;
                break;
            }
            let may_fuse = !self.code.fused_run(here.pc).is_empty() && here.lanes.is_full() && !self.plain;
            self.steps += match if may_fuse { self.fuse(here, end - self.steps) } else { 0 } {
                0 if self.step(here)? => 1,
                0 => break,
                count => count,
            };
        }
        Ok(())
    }
}

/// SplitMix64.
fn draw(state: &mut u64) -> u64 {
    *state = state.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let mixed = (*state ^ *state >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    mixed ^ mixed >> 31
}
