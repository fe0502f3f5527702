//! The kernel of the `simt` and `sm80` families: all warps load, and all multiply.
//!
//! Loads run some stages ahead of the products, and each slice of K is read from its stage while the one before it is
//! multiplied.

use itertools::iproduct;
use warpmap_layout::{Axis, Element, Layout, SimtPolicy, ThreadMap};
use warpmap_sim::{
    BuildError, Builder, Eviction, Index, Partition, View,
    tiles::{Job, RegisterTile, Role, SharedTile, Work},
};

use super::{
    Pass, Signature, Tiling,
    block_scales::{BlockScales, promote},
    inputs::Side,
    output::Output,
    parameters::Parameters,
};
use crate::gemm::{SCALE_BLOCK, Scales};

/// How one side gets from global memory to its stage.
#[derive(Clone)]
pub struct Feed {
    /// It repeats over the stage.
    pub map: ThreadMap,
    /// The elements that each of the map's stands for.
    pub vector: i64,
    /// Where the map's contiguous axis lies.
    pub along: Axis,
    pub layout: Layout,
}

impl Feed {
    fn partition(&self) -> Partition<'_> {
        Partition::from(&self.map).vectors_of(self.vector).along(self.along)
    }

    /// A view, cut into what the block moves with one access of each thread.
    fn accesses<'k>(&self, view: View<'k>) -> impl Iterator<Item = View<'k>> + use<'k> {
        let covered = self.map.axes().orient(self.map.tile(), self.along);
        let whole = view.extent();
        let extent = [0, 1].map(|axis| covered[axis].min(whole[axis]));
        iproduct!(0..whole[0] / extent[0], 0..whole[1] / extent[1]).map(move |at| view.tile(extent, at))
    }
}

#[derive(Clone)]
pub enum Instructions {
    /// `cp.async`, `ldmatrix` and `mma.sync`.
    TensorCores,
    /// Loads through registers, which convert and transpose, and fused multiply-adds.
    Fma(SimtPolicy),
}

/// The values that say which thread touches which element.
#[derive(Clone)]
pub struct Parts {
    pub tile: [i64; 3],
    /// Along the rows and the columns.
    pub warps: [i64; 2],
    pub stages: i64,
    pub blocks_per_sm: i64,
    pub swapped: bool,
    pub instructions: Instructions,
    pub feeds: [Feed; 2],
}

impl Parts {
    fn staged_element(&self, signature: &Signature) -> Element {
        match self.instructions {
            Instructions::TensorCores => signature.a.element,
            Instructions::Fma(_) => signature.sum(),
        }
    }

    /// Fused multiply-adds need no help with their precision.
    fn promotes(&self, signature: &Signature) -> bool {
        match self.instructions {
            Instructions::TensorCores => signature.promotes,
            Instructions::Fma(_) => signature.scales == Some(Scales::Block),
        }
    }

    /// Sums that are stored as vectors must lie in the same register banks as the vectors that they were multiplied from,
    /// which slows every fused multiply-add. The assembler sees through a copy, but not through an added zero.
    fn detached<'k>(&self, sums: RegisterTile<'k>) -> RegisterTile<'k> {
        // With fewer sums, more blocks share an SM, and have no registers to spare.
        let has_room = sums.registers().count() > 64 && sums.registers().element() == Element::F32;
        match self.instructions {
            Instructions::Fma(_) if has_room => sums.map(|sums| sums + 0.0),
            _ => sums,
        }
    }

    /// Starts the loads of one step, and gives what is left to do, in pieces that can go between the products.
    fn fetch<'a, 'k: 'a>(
        &'a self,
        k: &'k Builder,
        sides: &[Side<'k>; 2],
        job: &Job<'k>,
        step: Index<'k>,
        stage: [View<'k>; 2],
    ) -> Vec<Box<dyn FnOnce() + 'a>> {
        let mut pieces: Vec<Box<dyn FnOnce()>> = vec![];
        for ((side, feed), stage) in sides.iter().zip(&self.feeds).zip(stage) {
            for (source, origin) in side.sources(job, step) {
                let target = stage.window(source.extent(), origin);
                if let Instructions::Fma(_) = self.instructions {
                    let values = k.load(feed.partition(), source);
                    pieces.push(Box::new(move || k.store(feed.partition(), values, target)));
                    continue;
                }
                for (from, to) in feed.accesses(source).zip(feed.accesses(target)) {
                    pieces.push(Box::new(move || k.copy_async(feed.partition(), from, to)));
                }
            }
        }
        pieces
    }

    /// How many of a step's pieces are done by the end of this slice. `cp.async` is spread over the slices,
    /// but a store must come as long after its load as can be.
    fn due(&self, pieces: usize, slice: i64, slices: i64) -> usize {
        match self.instructions {
            Instructions::TensorCores => pieces * (slice + 1) as usize / (slices - 1) as usize,
            Instructions::Fma(_) => 0,
        }
    }
}

pub fn build(name: &str, signature: &Signature, parts: &Parts) -> Result<Pass, BuildError> {
    let threads = 32 * parts.warps[0] * parts.warps[1];
    let forms = signature.inputs().chain(signature.outputs());
    let tiling = Tiling::of_product(signature, parts.swapped, parts.tile);
    Pass::build(name, threads, signature, forms, tiling, |parameters, work| kernel(parameters, work, parts))
}

fn kernel<'k>(parameters: &Parameters<'k>, work: &Work<'k>, parts: &Parts) {
    let Parameters { k, ref signature, .. } = *parameters;
    let [rows, columns, depth] = parts.tile;
    k.blocks_per_sm(parts.blocks_per_sm);
    let [team] = k.teams([Role::warps(k.threads() / 32)]);
    let sides = Side::both(parameters, parts.swapped, parts.tile, Eviction::Normal);
    let scales = BlockScales::new(parameters, parts.swapped);
    let output = Output::new(parameters, parts.swapped);
    let element = parts.staged_element(signature);
    let tiles =
        [0, 1].map(|side| SharedTile::new(&sides[side].stages_name(), element, parts.feeds[side].layout.clone()));
    let ring = team.multistage(parts.stages, tiles);
    let mma = match &parts.instructions {
        Instructions::TensorCores => team.mma_sync(element, [rows, columns], parts.warps),
        Instructions::Fma(policy) => team.fma(element, policy, parts.warps),
    };
    let store = mma.store_path(output.tensor());
    let slices = depth / mma.slice();

    let multiply = |job: Job<'k>| {
        let sums = mma.accumulator();
        let buffers = mma.buffers();
        for ahead in 0..ring.lead() {
            let pieces = parts.fetch(k, &sides, &job, job.first_step() + ahead, ring.filling());
            pieces.into_iter().for_each(|piece| piece());
            ring.commit();
        }
        ring.advance();
        buffers.load(ring.current(), 0);
        job.steps().for_each(|step| {
            let partial = parts.promotes(signature).then(|| mma.accumulator());
            let target = partial.as_ref().unwrap_or(&sums);
            let factors = scales.map(|scales| scales.factors(&job, step * depth / SCALE_BLOCK, mma.fragments()));
            let stage = ring.current();
            let mut pieces = parts.fetch(k, &sides, &job, step + ring.lead(), ring.filling()).into_iter();
            let count = pieces.len();
            for slice in 0..slices - 1 {
                buffers.load(stage, slice + 1);
                buffers.multiply(target, slice);
                let behind = parts.due(count, slice, slices) - (count - pieces.len());
                pieces.by_ref().take(behind).for_each(|piece| piece());
            }
            pieces.for_each(|piece| piece());
            ring.commit();
            ring.advance();
            buffers.load(ring.current(), 0);
            buffers.multiply(target, slices - 1);
            if let Some(partial) = partial {
                promote(&sums, partial.finish(), factors);
            }
        });
        ring.drain();
        let sums = output.split(parts.detached(sums.finish()));
        output.write(&store, &output.patch(&job, sums[0].fragments(), k.index(0)), &sums);
    };
    parameters.follow_previous_grid();
    work.for_each_or(multiply, |job| output.write_zeros(&job, &team));
}
