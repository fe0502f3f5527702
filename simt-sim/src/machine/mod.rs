//! The machine that runs plans: one interpreter, over any [`Domain`].

mod cluster;
mod code;
mod explain;
mod indices;
mod isa;
mod lifetime;
mod memory;
mod ops;
mod order;
mod registers;
mod shape;
mod tally;
mod trail;

use std::sync::atomic::{AtomicU64, Ordering};

use rayon::prelude::*;

pub use cluster::Schedule;
pub use indices::SHARED_BASE;
pub use memory::PAGE;
pub use trail::Sighting;

use crate::{
    domain::{Arithmetic, Domain},
    ir::{Op, Stmt},
    lanes::LaneMask,
    plan::Plan,
    report::{Fault, Finding, Place, Traffic},
};
use cluster::{Cluster, Outcome};
use code::Code;
use memory::{Global, Span, Toucher};
use tally::Tally;
use trail::Trail;

/// Clusters that run at once. It is fixed so that what they see does not depend on the host.
const BATCH: i64 = 64;

/// Is told the number of clusters done, and of all. It may be called from any thread.
pub type Progress<'a> = &'a (dyn Fn(u64, u64) + Sync);

#[derive(Clone, Copy, Default)]
pub struct Settings<'a> {
    pub schedule: Schedule,
    pub progress: Option<Progress<'a>>,
    /// Whether to move and compute every cell by itself. That is slow, and gives the same verdicts.
    pub plain: bool,
    /// Whether to record the paths of the elements that the domain follows.
    pub follows: bool,
}

/// What one cluster leaves behind.
struct Remains<D: Domain> {
    notes: D::Notes,
    spans: Vec<Span>,
    tally: Tally,
    blank: Option<Box<Finding>>,
    trail: Option<Trail>,
}

pub struct Machine<'a> {
    plan: &'a Plan,
    settings: Settings<'a>,
    codes: Vec<Code<'a>>,
    pub global: Global<'a>,
    /// One for each launch that has started.
    tallies: Vec<Tally>,
    pub sightings: Vec<Sighting>,
    clusters_done: AtomicU64,
}

impl<'a> Machine<'a> {
    pub fn new(plan: &'a Plan, settings: Settings<'a>) -> Self {
        let codes = plan.launches.iter().map(|launch| Code::new(&launch.kernel.0)).collect();
        Self {
            plan,
            settings,
            codes,
            global: Global::new(plan),
            tallies: vec![],
            sightings: vec![],
            clusters_done: 0.into(),
        }
    }

    /// Runs every launch, and stops at the first fault of the lowest cluster that has one.
    pub fn run(&mut self, domain: &mut impl Domain) -> Outcome {
        (0..self.plan.launches.len()).try_for_each(|launch| self.run_launch(domain, launch))
    }

    fn clusters(&self, launch: usize) -> i64 {
        self.plan.launches[launch].blocks / self.codes[launch].program.cluster
    }

    fn run_launch(&mut self, domain: &mut impl Domain, launch: usize) -> Outcome {
        self.tallies.push(Tally::new(&self.codes[launch], false));
        let (clusters, mut blank, mut trails) = (self.clusters(launch), None, vec![]);
        for first in (0..clusters).step_by(BATCH as usize) {
            let batch = (first..clusters.min(first + BATCH)).into_par_iter();
            let outcomes: Vec<_> = batch.map(|cluster| self.run_cluster(&*domain, launch, cluster)).collect();
            for (cluster, outcome) in (first..).zip(outcomes) {
                let mut remains = outcome?;
                let written = remains.spans.iter_mut().filter(|span| span.writes);
                domain.adopt(remains.notes, written.map(|span| &mut span.cells.first));
                self.global.merge(domain, launch, cluster, &remains.spans).map_err(|meeting| {
                    let [first, second] = meeting.touchers.map(|toucher| self.place(toucher));
                    let summary = format!(
                        "blocks {} and {} both touch {}, and one writes it",
                        first.block, second.block, meeting.spot
                    );
                    Finding::new(Fault::Race, summary).at(first).at(second).on(Some(meeting.spot)).because(
                        "nothing orders the clusters of one launch",
                        "give each block its own elements, add atomically, or use a second launch",
                    )
                })?;
                self.tallies[launch].add(remains.tally);
                blank = blank.or(remains.blank);
                trails.extend(remains.trail);
            }
        }
        // Of the clusters that make parts of the result, one shows the way.
        let results = trails.iter().filter(|trail| trail.has_result()).count();
        trails.retain(|trail| results == 0 || trail.has_result());
        self.sightings.extend(trails.into_iter().take(if results == 0 { usize::MAX } else { 1 }).flat_map(Trail::path));
        blank.map_or_else(|| self.check_chain(launch), Err)
    }

    /// The next kernel waits for this one alone, so this one must not end before the previous.
    fn check_chain(&self, launch: usize) -> Outcome {
        let code = &self.codes[launch];
        let mut instructions = self.tallies[launch].reached().zip(&code.instructions);
        if !code.program.starts_early
            || instructions.any(|(ran, it)| ran && matches!(it.stmt.op, Op::AwaitPreviousGrid))
        {
            return Ok(());
        }
        let summary = format!("`{}` starts early, but none of its threads runs griddepcontrol.wait", code.program.name);
        Err(Finding::new(Fault::GridDependency, summary).because(
            "a kernel that ends before the previous one lets the next one run beside that",
            "call `await_previous_grid`, even where there is nothing to do",
        ))
    }

    fn run_cluster<D: Domain>(&self, domain: &D, launch: usize, index: i64) -> Outcome<Remains<D>> {
        let (code, launch) = (&self.codes[launch], &self.plan.launches[launch]);
        let start = |plain| Cluster::new(code, launch, &self.global, domain.local(), index, plain);
        let mut cluster = start(self.settings.plain);
        cluster.run(self.settings.schedule)?;
        let spans = cluster.global.spans(|a, b| !self.settings.plain && D::adopts_alike(a, b));
        let (data, mut trail) = (cluster.data, None);
        let is_followed = |span: &Span| {
            span.writes && (0..span.numbers().len()).any(|index| data.strand(span.cells.at(index)).is_some())
        };
        if self.settings.follows && spans.iter().any(is_followed) {
            let mut again = start(true);
            again.start_trail();
            again.run(self.settings.schedule)?;
            trail = again.trail;
        }
        if let Some(progress) = self.settings.progress {
            let all = (0..self.codes.len()).map(|launch| self.clusters(launch) as u64).sum();
            progress(self.clusters_done.fetch_add(1, Ordering::Relaxed) + 1, all);
        }
        Ok(Remains { notes: domain.finish(data), spans, tally: cluster.tally, blank: cluster.blank, trail })
    }

    pub fn place(&self, toucher: Toucher) -> Place {
        let code = &self.codes[toucher.launch];
        code.place(toucher.cluster * code.program.cluster, toucher.warp, toucher.pc, LaneMask::ALL)
    }

    pub fn add_traffic(&self, all: &mut Vec<Traffic>) {
        self.tallies.iter().zip(&self.codes).for_each(|(tally, code)| tally.add_traffic(code, all));
    }

    pub fn conflicts(&self) -> impl Iterator<Item = Finding> {
        self.tallies.iter().zip(&self.codes).flat_map(|(tally, code)| tally.conflicts(code))
    }

    /// The statements that some warp ran.
    pub fn reached(&self) -> impl Iterator<Item = &'a Stmt> {
        let instructions =
            self.tallies.iter().zip(&self.codes).flat_map(|(tally, code)| tally.reached().zip(&code.instructions));
        instructions.filter(|(reached, _)| *reached).map(|(_, instruction)| instruction.stmt)
    }
}
