//! Records where followed elements go.

use itertools::Itertools;

use super::cluster::{Cluster, Here};
use crate::{
    domain::{Arithmetic, Strand},
    ir::{Address, Op, SharedAddress, Site},
    lanes::LaneMask,
    report::{Place, Spot},
};

/// A followed element arrives somewhere.
pub struct Sighting {
    pub strand: Strand,
    pub spot: Spot,
    pub place: Place,
}

impl Sighting {
    /// What sightings of the same move share. One line may build several moves, as a copy builds a load and a store.
    fn hop(&self) -> (Strand, Site, &str) {
        (self.strand, self.place.site, &self.place.instruction)
    }
}

#[derive(Default)]
pub struct Trail {
    sightings: Vec<Sighting>,
}

impl Trail {
    fn has(&self, new: &Sighting) -> bool {
        let warp = |seen: &Sighting| (seen.place.block, seen.place.warp);
        self.sightings.iter().any(|seen| seen.hop() == new.hop() && warp(seen) == warp(new))
    }

    pub fn has_result(&self) -> bool {
        self.sightings.iter().any(|seen| seen.strand == Strand::RESULT)
    }

    /// Many threads handle a copy of an input. For each hop, this keeps the one nearest to where the result is made.
    pub fn path(self) -> Vec<Sighting> {
        let maker = self.sightings.iter().find(|seen| seen.strand == Strand::RESULT).map(|seen| seen.place.clone());
        let distance = |place: &Place| {
            maker
                .as_ref()
                .map(|maker| (place.block != maker.block, place.warp != maker.warp, place.lanes != maker.lanes))
        };
        let mut path: Vec<Sighting> = Vec::new();
        for seen in self.sightings {
            match path.iter_mut().find(|kept| kept.hop() == seen.hop()) {
                Some(kept) if distance(&seen.place) < distance(&kept.place) => *kept = seen,
                Some(_) => {}
                None => path.push(seen),
            }
        }
        path
    }
}

impl<A: Arithmetic> Cluster<'_, A> {
    pub fn start_trail(&mut self) {
        self.trail = Some(Trail::default());
        self.global.journal = Some(vec![]);
        self.blocks.iter_mut().for_each(|block| block.shared.journal = Some(vec![]));
    }

    /// Looks at what the instruction just run has written.
    #[cold]
    pub(super) fn record_hops(&mut self, here: Here) {
        let (stmt, mut found) = (self.code.stmt(here.pc), vec![]);
        let tile = match stmt.op {
            Op::Store { to: Address::Shared(to) | Address::Cluster { address: to, .. }, .. }
            | Op::StoreAsync { to, .. }
            | Op::CopyAsync { to, .. }
            | Op::StoreMatrix { to, .. }
            | Op::TensorLoad { to, .. } => Some(to),
            _ => None,
        };
        let journals =
            self.blocks.iter_mut().filter_map(|block| block.shared.journal.as_mut().map(std::mem::take)).collect_vec();
        for ((byte, cell), SharedAddress { tile, .. }) in journals.into_iter().flatten().cartesian_product(tile) {
            found.extend(self.data.strand(cell).map(|strand| (strand, self.shared_spot(tile, byte), here.lanes)));
        }
        for (buffer, number, cell) in self.global.journal.replace(vec![]).into_iter().flatten() {
            found.extend(
                self.data.strand(cell).map(|strand| (strand, self.global.global.spot(buffer, number), here.lanes)),
            );
        }
        if let Some(&slice) = stmt.op.slices().first().filter(|_| !stmt.op.is_store()) {
            let range = self.code.registers(slice);
            for (register, cells) in range.clone().zip(self.warps[here.warp].registers.peek(&self.data, range)) {
                let strands = here.lanes.filter_map(|lane| Some((self.data.strand(cells[lane])?, lane)));
                found
                    .extend(strands.map(|(strand, lane)| {
                        (strand, self.register_spot(here, register, lane), LaneMask::only(lane))
                    }));
            }
        }
        let sightings = found
            .into_iter()
            .map(|(strand, spot, lanes)| Sighting { strand, spot, place: self.place(here.on(lanes)) })
            .collect_vec();
        if let Some(trail) = &mut self.trail {
            let fresh = sightings.into_iter().filter(|seen| !trail.has(seen)).collect_vec();
            trail.sightings.extend(fresh);
        }
    }
}
