//! Counts what memory instructions cost, and turns bank conflicts into findings.

use std::{collections::BTreeMap, ops::Range};

use itertools::Itertools;
use warpmap_layout::access::{self, Access, Cost, Fix, WarpAccess};

use super::{
    cluster::Here,
    code::{Code, Pc},
    shape::Addresses,
};
use crate::{
    ir::{Id, Tile},
    lanes::{LaneMask, Lanes},
    report::{Fault, Finding, Traffic},
};

#[derive(Clone, Copy, Default)]
struct Count {
    executions: u64,
    wavefronts: u64,
    ideal: u64,
    sectors: u64,
}

/// One execution of a shared-memory instruction.
#[derive(Clone)]
struct Sample {
    here: Here,
    first_block: i64,
    op: access::Op,
    tile: Id<Tile>,
    bytes: Lanes<i64>,
    cost: Cost,
}

impl Sample {
    /// Each lane's byte in its stage of the tile.
    fn offsets(&self, tile: &Tile) -> Lanes<Option<i64>> {
        let offset = |lane: usize| (self.bytes[lane] - tile.start) % tile.stage_bytes;
        std::array::from_fn(|lane| self.here.lanes.covers(LaneMask::only(lane)).then(|| offset(lane)))
    }
}

pub struct Tally {
    reached: Vec<bool>,
    counts: Vec<Count>,
    worst: BTreeMap<Pc, Sample>,
    /// Each warp's first run of each instruction, for the first cluster only. A fix must suit them all.
    patterns: Option<BTreeMap<(Pc, usize), Sample>>,
}

impl Tally {
    pub fn new(code: &Code<'_>, keeps_patterns: bool) -> Self {
        let counts = vec![Count::default(); code.instructions.len()];
        Self {
            reached: vec![false; counts.len()],
            counts,
            worst: BTreeMap::new(),
            patterns: keeps_patterns.then(BTreeMap::new),
        }
    }

    #[inline]
    pub fn reach(&mut self, pcs: Range<Pc>) {
        self.reached[pcs.start as usize..pcs.end as usize].fill(true);
    }

    /// Whether any warp ran each instruction.
    pub fn reached(&self) -> impl Iterator<Item = bool> {
        self.reached.iter().copied()
    }

    #[inline]
    pub fn count_wavefronts(
        &mut self,
        code: &Code<'_>,
        here: Here,
        first_block: i64,
        tile: Id<Tile>,
        bytes: &Addresses,
    ) {
        let Some(op) = code.instructions[here.pc as usize].banked else { return };
        let cost = bytes.cost(op, here.lanes);
        let count = &mut self.counts[here.pc as usize];
        count.executions += 1;
        count.wavefronts += u64::from(cost.wavefronts());
        count.ideal += u64::from(cost.ideal());
        let sample = || Sample { here, first_block, op, tile, bytes: bytes.all(), cost };
        if let Some(patterns) = &mut self.patterns {
            patterns.entry((here.pc, here.warp)).or_insert_with(sample);
        }
        if cost.conflicts() > 0 {
            self.keep_worst(sample());
        }
    }

    fn keep_worst(&mut self, sample: Sample) {
        let rank = |sample: &Sample| (std::cmp::Reverse(sample.cost.conflicts()), sample.first_block, sample.here.warp);
        if self.worst.get(&sample.here.pc).is_none_or(|worst| rank(&sample) < rank(worst)) {
            self.worst.insert(sample.here.pc, sample);
        }
    }

    #[inline]
    pub fn count_sectors(&mut self, code: &Code<'_>, pc: Pc, sectors: u32) {
        let count = &mut self.counts[pc as usize];
        count.executions += u64::from(code.instructions[pc as usize].banked.is_none());
        count.sectors += u64::from(sectors);
    }

    pub fn add(&mut self, other: Self) {
        self.reached.iter_mut().zip(other.reached).for_each(|(mine, theirs)| *mine |= theirs);
        for (mine, theirs) in self.counts.iter_mut().zip(other.counts) {
            mine.executions += theirs.executions;
            mine.wavefronts += theirs.wavefronts;
            mine.ideal += theirs.ideal;
            mine.sectors += theirs.sectors;
        }
        other.worst.into_values().for_each(|sample| self.keep_worst(sample));
        self.patterns = self.patterns.take().or(other.patterns);
    }

    /// Adds these counts to `all`, by line and instruction.
    pub fn add_traffic(&self, code: &Code<'_>, all: &mut Vec<Traffic>) {
        for (pc, count) in (0..).zip(&self.counts).filter(|(_, count)| count.executions > 0) {
            let (site, instruction) = (code.stmt(pc).site, code.name(pc));
            let place = all
                .iter()
                .position(|known| known.site == site && known.instruction == instruction)
                .unwrap_or_else(|| {
                    all.push(Traffic { site, instruction, executions: 0, wavefronts: 0, ideal: 0, sectors: 0 });
                    all.len() - 1
                });
            all[place].executions += count.executions;
            all[place].wavefronts += count.wavefronts;
            all[place].ideal += count.ideal;
            all[place].sectors += count.sectors;
        }
    }

    /// The worst conflict of each line.
    pub fn conflicts(&self, code: &Code<'_>) -> Vec<Finding> {
        let worst_first = self.worst.values().sorted_by_key(|sample| std::cmp::Reverse(sample.cost.conflicts()));
        let lines = worst_first
            .unique_by(|sample| (code.stmt(sample.here.pc).site, sample.op, sample.tile))
            .sorted_by_key(|sample| sample.here.pc);
        let mut fixes = BTreeMap::new();
        let explain = |sample: &Sample| {
            let (tile, cost) = (&code.program.tiles[sample.tile], sample.cost);
            let access = WarpAccess::new(sample.op, sample.offsets(tile)).ok()?;
            let summary = format!(
                "{} on `{}` takes {} wavefronts; {} is ideal",
                sample.op,
                tile.name,
                cost.wavefronts(),
                cost.ideal()
            );
            let rule = format!(
                "a bank serves one 4-byte word per wavefront, and {} sends these lanes to one\n{}",
                tile.layout,
                access.worst_collision()?
            );
            let fix = fixes.entry(sample.tile).or_insert_with(|| self.fix(code, sample.tile));
            let place = code.place(sample.first_block, sample.here.warp, sample.here.pc, sample.here.lanes);
            let spot = tile.spot(sample.bytes[sample.here.lanes.first()]);
            let finding =
                Finding::new(Fault::BankConflict, summary).at(place).on(Some(spot)).because(rule, fix.clone());
            Some(Finding { access: Some(access), ..*finding })
        };
        lines.filter_map(explain).collect()
    }

    /// Searches for a layout that suits all the ways in which the kernel was seen to use a tile.
    fn fix(&self, code: &Code<'_>, id: Id<Tile>) -> String {
        let tile = &code.program.tiles[id];
        let columns = tile.layout.extent()[1];
        let coordinates = tile
            .layout
            .offsets()
            .zip(0..)
            .map(|(offset, index)| (offset * tile.element.bytes(), [index / columns, index % columns]));
        let coordinates: BTreeMap<i64, [i64; 2]> = coordinates.collect();
        let samples = self
            .patterns
            .iter()
            .flat_map(BTreeMap::values)
            .chain(self.worst.values())
            .filter(|sample| sample.tile == id);
        let starts = |sample: &Sample| sample.offsets(tile).map(|offset| coordinates.get(&offset?).copied());
        let by_op = samples.sorted_by_key(|sample| sample.op).chunk_by(|sample| sample.op);
        let mut accesses =
            by_op.into_iter().map(|(op, samples)| Access::explicit(op, samples.map(starts).unique())).collect_vec();
        accesses.extend(
            code.program
                .statements()
                .filter_map(|stmt| stmt.op.addressing(id))
                .unique()
                .map(|major| major.map_or_else(Access::tma, Access::wgmma)),
        );
        match Fix::search(&tile.layout, tile.element, &accesses) {
            Ok(Some(fix)) => fix.to_string(),
            _ => "no layout was found that suits all the accesses to this tile; change a thread map".into(),
        }
    }
}
