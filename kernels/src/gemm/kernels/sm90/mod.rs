//! The `sm90` family: persistent and warp-specialised. One warp feeds a ring of stages by TMA, and consumer warpgroups
//! multiply them with `wgmma`.

mod config;
mod lag;
mod promotion;
mod warming;

pub use config::{Config, Locality};
use lag::Lag;
use promotion::Promotion;
use warpmap_layout::Axis;
use warpmap_sim::{
    BuildError,
    tiles::{Baton, Job, Slot, Work},
};

use super::{Pass, Release, Signature, inputs::Side, output::Output, parameters::Parameters, reduction::Reduction};

pub fn build(name: &str, signature: &Signature, config: &Config) -> Result<Pass, BuildError> {
    let tiling = config.tiling(signature);
    Pass::build(name, config.threads(), signature, signature.outputs(), tiling, |parameters, work| {
        kernel(parameters, work, config)
    })
}

fn kernel<'k>(parameters: &Parameters<'k>, work: &Work<'k>, config: &Config) {
    let Parameters { k, ref signature, .. } = *parameters;
    k.blocks_per_sm(config.blocks_per_sm);
    let [loader, consumers] = k.teams(config.roles(signature));
    let spare = loader.spare();
    let math = if config.ping_pong { consumers.each_warpgroup() } else { consumers.clone() };
    let sides = Side::both(parameters, config.swapped, config.tile, config.locality.operands);
    let output = Output::new(parameters, config.swapped).evicting(config.locality.result);
    // The blocks along a row of the cluster share the left operand, and those along a column the right one.
    let left = sides[0].stage_tile(&config.layouts).multicast(work.cluster(), Axis::Column);
    let right = sides[1].stage_tile(&config.layouts).multicast(work.cluster(), Axis::Row);
    let ring = k.ring("stages", config.stages, [left, right]).between(&loader, &math);
    let mma = math.wgmma(signature.a.element, [config.tile[0], config.tile[1]]);
    let promotion = Promotion::new(parameters, config, &spare, &math);
    let store = mma.store_path_by(output.tensor(), config.route(signature), config.buffers);
    let reduction = Reduction::new(parameters, work, &math, &output, mma.fragments());

    let load = |job: &Job<'k>, step, slots: [Slot<'k>; 2]| {
        // As late as can be, so that all else for the first load is done while the previous kernel ends.
        k.when(job.is_first() & job.first_step().equals(step), || k.await_previous_grid());
        for (slot, side) in slots.into_iter().zip(&sides) {
            side.sources(job, step).into_iter().for_each(|(source, at)| slot.window(source.extent(), at).load(source));
        }
    };
    let release = |now| k.when(k.condition(config.locality.release == now), || k.release_next_grid());
    let produce = || {
        k.when(k.condition(signature.grouped), || k.await_previous_grid());
        work.for_each(|job| job.steps().for_each(|step| ring.fill(|slots| load(&job, step, slots))));
        release(Release::AfterLoads);
    };
    consumers.prologue(|| warming::warm(parameters, config, work, &sides, &consumers));
    loader.run_with_spare(produce, &spare, || {
        if let Some(factors) = promotion.as_ref().and_then(|promotion| promotion.factors.as_ref()) {
            k.await_previous_grid();
            work.for_each(|job| factors.write(&job));
        }
    });

    let lag = Lag { k, team: &math, steps: config.lag(signature) };
    let multiply = |job: Job<'k>, baton: Option<Baton<'k>>| {
        // The products hide the wait for the epilogue's vectors, if there are registers for both.
        let patch = config.loads_vectors_early(signature).then(|| reduction.patch(&job));
        // Sums that are never zeroed hold their registers all the time, which a fixup needs.
        let zeroes = promotion.is_some() || work.shares_tiles();
        let sums = if zeroes { mma.fragments().zeros(signature.sum()) } else { mma.accumulator() };
        if let Some(promotion) = &promotion {
            promotion.run(&job, &ring, &sums);
        } else {
            baton.iter().for_each(Baton::take);
            lag.for_each_step(&job, |is_last| match is_last || config.reads_ahead() {
                true => ring.read_ahead(|[a, b]| mma.start_product(&sums, a, b)),
                false => ring.read(|[a, b]| mma.add_product(&sums, a, b)),
            });
            baton.iter().for_each(Baton::pass);
            ring.drain();
        }
        reduction.write(&store, &job, patch, sums.finish());
    };
    // One lane frees a stage, so all must have seen it fill.
    let idle = |job: Job<'k>| lag.follow(&job, |_| ring.read(|_| k.sync_warp()));
    consumers.run(|| {
        k.await_previous_grid();
        release(Release::AtStart);
        let baton = config.ping_pong.then(|| consumers.baton());
        let take = |job: Job<'k>| match baton {
            Some(baton) => baton.deal(|| multiply(job, Some(baton)), || ring.skip(job.step_count())),
            None => k.branch(mma.has_rows(&job) | lag.leads(), || multiply(job, None), || idle(job)),
        };
        work.for_each_or(take, |job| output.write_zeros(&job, &consumers));
    });
}
