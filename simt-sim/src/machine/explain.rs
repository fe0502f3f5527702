//! Puts what the machine finds into words.

use std::ops::Range;

use itertools::Itertools;
use warpmap_layout::Element;

use super::{
    cluster::{Cluster, Here, Outcome},
    memory::Trouble,
    order::{Access, Agent, Gap, Order},
    registers::Hazard,
};
use crate::{
    domain::Arithmetic,
    ir::{ExprId, Id, Queue, Tile, WARP},
    lanes::{LaneMask, Lanes},
    plan::Buffer,
    report::{Fault, Finding, Place, Spot},
};

impl<A: Arithmetic> Cluster<'_, A> {
    pub(super) fn place(&self, here: Here) -> Place {
        self.code.place(self.first_block, here.warp, here.pc, here.lanes)
    }

    /// Where an access was issued.
    pub(super) fn origin(&self, access: Access) -> Here {
        Here { pc: access.pc, lanes: access.end.lanes, ..self.here(access.warp.into()) }
    }

    #[cold]
    pub(super) fn finding(&self, here: Here, fault: Fault, summary: impl Into<String>) -> Box<Finding> {
        Finding::new(fault, summary).at(self.place(here))
    }

    pub(super) fn shared_spot(&self, tile: Id<Tile>, byte: usize) -> Spot {
        self.code.program.tiles[tile].spot(byte as i64)
    }

    #[inline]
    pub(super) fn check_range(&self, here: Here, values: &Lanes<i64>, range: Range<i64>, what: &str) -> Outcome {
        let Some(lane) = (here.lanes & LaneMask::select(values, |value| !range.contains(&value))).next() else {
            return Ok(());
        };
        let rule = match range.end {
            i64::MAX => format!("it must be at least {}", range.start),
            end => format!("it must be from {} to {}", range.start, end - 1),
        };
        let finding =
            self.finding(here.on(LaneMask::only(lane)), Fault::InvalidOperand, format!("{what} is {}", values[lane]));
        Err(finding.because(rule, "keep it within that range"))
    }

    #[cold]
    pub(super) fn overflow(&mut self, here: Here, id: ExprId) -> Box<Finding> {
        let summary = self.warps[here.warp].indices.explain(id, here.lanes.first());
        self.finding(here, Fault::Overflow, summary).because(
            "an index must fit its type, and a division needs a dividend of at least 0 and a divisor of at least 1",
            "make an operand 64 bits wide with `wide`, or guard the division",
        )
    }

    #[cold]
    pub(super) fn disagreement(&self, here: Here, one: i64, other: i64) -> Box<Finding> {
        let summary =
            format!("an operand of {} is {one} in one thread and {other} in another", self.code.name(here.pc));
        self.finding(here, Fault::Divergence, summary).because(
            "all the threads that run this instruction together must give it the same operand",
            "compute it from what they have in common",
        )
    }

    #[cold]
    pub(super) fn stray(&self, here: Here, tile: Id<Tile>, byte: i64, size: usize, alignment: usize) -> Box<Finding> {
        let tile = &self.code.program.tiles[tile];
        let what = format!("{size} bytes are moved at byte {} of `{}`", byte.saturating_sub(tile.start), tile.name);
        if (tile.start..=tile.end() - size as i64).contains(&byte) {
            let rule = format!("this address must be a multiple of {alignment}");
            let fix = "use a layout that keeps each vector whole and aligned";
            return self.finding(here, Fault::Misaligned, what).on(Some(tile.spot(byte))).because(rule, fix);
        }
        self.finding(here, Fault::OutOfBounds, format!("{what}, which has {}", tile.end() - tile.start))
            .because("an access must stay within its tile", "check the map's extent and the index of the stage")
    }

    #[cold]
    pub(super) fn trouble(
        &self,
        here: Here,
        access: Access,
        writes: bool,
        buffer: Id<Buffer>,
        trouble: Trouble,
    ) -> Box<Finding> {
        match trouble {
            Trouble::Clash { number, gap } => {
                self.clash(here, access, writes, gap, self.global.global.spot(buffer, number))
            }
            Trouble::Outside { offset } => {
                let Buffer { name, extents, strides, .. } = &self.global.global.plan.buffers[buffer];
                let summary = format!("offset {offset} is no element of `{name}`, which is {extents:?}:{strides:?}");
                self.finding(here, Fault::OutOfBounds, summary)
                    .because("an access must stay on the elements of its tensor", "mask the lanes beyond its edge")
            }
        }
    }

    #[cold]
    pub(super) fn read_of_nothing(&self, here: Here, spot: Spot, holds: Option<Element>) -> Box<Finding> {
        let summary = match holds {
            Some(element) => format!("{spot} is read, but its bytes were last written as {element}"),
            None => format!("{spot} is read, but nothing has written it"),
        };
        self.finding(here, Fault::Uninitialised, summary).on(Some(spot)).because(
            "a read must follow a write of the same element",
            "check that the map which fills it covers it, and that both use the same layout",
        )
    }

    #[cold]
    pub(super) fn clash(&self, here: Here, access: Access, writes: bool, gap: Gap, spot: Spot) -> Box<Finding> {
        let Gap { earlier, earlier_writes, missing } = gap;
        let (first, second) = (self.code.name(earlier.pc), self.code.name(here.pc));
        let verb = |writes| if writes { "writes" } else { "reads" };
        let pair = format!("{first} {} {spot}, and {second} {} it", verb(earlier_writes), verb(writes));
        // Warps commit alike, so if either has waited for that many groups, what lacks is the barrier and not the wait.
        let threads = [(earlier.warp.into(), earlier.end.lanes.first()), (here.warp, here.lanes.first())];
        let waited =
            |(warp, lane): (usize, usize)| self.knowledge[warp].completed(Queue::Copy, lane) >= earlier.end.time;
        let unseen = earlier.agent != Agent::Copy || !threads.into_iter().any(waited);
        let (fault, lack, rule, fix) = match (missing, earlier.agent) {
            (_, Agent::Copy) if (access.agent, access.end.time) == (Agent::Copy, earlier.end.time) => (
                Fault::Race,
                "in the same group",
                "the copies of one group may land in any order",
                "use a map and a layout that give each copy its own place",
            ),
            (Order::Execution, agent) if agent.is_asynchronous() && unseen => (
                Fault::InFlight,
                "before the first is known to be complete",
                "an asynchronous operation has its memory until a wait covers it; other threads must hear of that wait",
                match (agent, earlier_writes) {
                    (Agent::Copy, _) => "wait until fewer groups are pending, and then sync the block",
                    (Agent::Wgmma, _) => {
                        "release the memory only after `wgmma.wait_group` covers it, once for each warp"
                    }
                    (_, true) => "wait for the copy's mbarrier, with the parity of that phase",
                    (_, false) => "have the thread that stored wait for its bulk group, and then sync",
                },
            ),
            (Order::Execution, _) => (
                Fault::Race,
                "with no barrier between them",
                "two accesses to one element, of which one writes, must be ordered",
                match access.agent.is_asynchronous() {
                    true => "order them with a barrier or an mbarrier, and wait for the asynchronous one before it",
                    false => "put a barrier between them, or give each thread its own elements",
                },
            ),
            (Order::Visibility, _) => (
                Fault::Race,
                "after it, but nothing publishes the first to the second",
                "order alone is not enough: a release and an acquire must both reach both threads",
                "sync the warp before one lane signals for all, and use cluster reach between blocks",
            ),
            (Order::Proxy, _) => (
                Fault::MissingFence,
                "with no proxy fence between them",
                "TMA and wgmma see an ordinary access only after fence.proxy.async",
                "call `fence_proxy` after the first access, in its block, and before the barrier",
            ),
        };
        let finding = self.finding(self.origin(earlier), fault, format!("{pair} {lack}")).at(self.place(here));
        finding.on(Some(spot)).because(rule, fix)
    }

    pub(super) fn register_spot(&self, here: Here, register: usize, lane: usize) -> Spot {
        let (array, index) = self.code.register_name(register);
        Spot::Register {
            array: array.to_owned(),
            index,
            thread: (here.warp % self.warps_per_block() * WARP + lane) as i64,
        }
    }

    #[cold]
    pub(super) fn hazard(&self, here: Here, (register, hazard): (usize, Hazard)) -> Box<Finding> {
        let here = if let Hazard::Unset(lanes) = hazard { here.on(lanes) } else { here };
        let spot = self.register_spot(here, register, here.lanes.first());
        let finding = match hazard {
            Hazard::Unset(_) => self
                .finding(here, Fault::Uninitialised, format!("{spot} is read, but nothing has written it"))
                .because("registers hold nothing until they are written", "fill them first"),
            Hazard::InFlight(pc) => self
                .finding(
                    Here { pc, lanes: LaneMask::ALL, ..here },
                    Fault::InFlight,
                    format!("{spot} is used while wgmma has it"),
                )
                .at(self.place(here))
                .because(
                    "wgmma has its registers until a wait covers its group",
                    "commit, and wait for that group first",
                ),
            Hazard::Unfenced => self
                .finding(here, Fault::MissingFence, format!("wgmma uses {spot} with no wgmma.fence since its last use"))
                .because(
                    "wgmma.fence must come between other uses of a register and wgmma's",
                    "call `fence_wgmma` first",
                ),
        };
        finding.on(Some(spot))
    }

    /// Says who waits for what, once for each instruction and cause.
    pub(super) fn deadlock(&mut self) -> Box<Finding> {
        let waiters = (0..self.warps.len()).map(|warp| self.here(warp));
        let waiters = waiters.filter(|here| (here.pc as usize) < self.code.instructions.len()).collect_vec();
        let waits = waiters.into_iter().map(|here| (here, self.cause_of_wait(here))).collect_vec();
        let mut finding = Finding::new(Fault::Deadlock, "");
        let mut sentences = vec![];
        for ((.., cause), waits) in &waits.iter().chunk_by(|(here, cause)| (here.block, here.pc, cause)) {
            let places = waits.map(|(here, _)| self.place(*here)).collect_vec();
            let (block, first, last) = (places[0].block, places[0].warp, places[places.len() - 1].warp);
            sentences.push(match first == last {
                true => format!("warp {first} of block {block} waits {cause}"),
                false => format!("warps {first}-{last} of block {block} wait {cause}"),
            });
            finding = finding.at(places[0].clone());
        }
        finding.summary = sentences.join("; ");
        finding.because(
            "every wait must end",
            "check each barrier's count, the bytes expected, the parities, and that all threads get there",
        )
    }
}
