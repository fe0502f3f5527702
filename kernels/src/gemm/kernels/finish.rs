//! Adds up partial sums, always in the same order, and applies the epilogue.

use warpmap_layout::ThreadMap;
use warpmap_sim::{BuildError, tiles::Role};

use super::{Pass, Signature, Tiling, output::Output, parameters::Access};
use crate::gemm::{Dimension, Order};

const WARPS: i64 = 4;
const TILE: [i64; 2] = [4, 128];

/// With `partials` of 1 there are none to read: the sums are zero, as for an empty K.
pub fn build(signature: &Signature) -> Result<Pass, BuildError> {
    let swapped = signature.d.order == Order::ColumnMajor;
    let axes = if swapped { [Dimension::N, Dimension::M] } else { [Dimension::M, Dimension::N] };
    let map = ThreadMap::stripmined([TILE[1], TILE[0]]).threads(32 * WARPS).elements_per_access(4).build()?;
    let tiling = Tiling::of_matrix(axes, TILE, signature.d.batched);
    Pass::build("finish", map.threads(), signature, signature.outputs(), tiling, |parameters, work| {
        let k = parameters.k;
        let [team] = k.teams([Role::warps(WARPS)]);
        let fragments = team.fragments(&map);
        let output = Output::of_d(parameters, swapped);
        let partials = (signature.partials > 1)
            .then(|| parameters.declare(signature.destination(), Access::Read).transposed_if(swapped));
        work.for_each(|job| {
            // This always holds. Without it, the assembler moves the wait ahead of the arithmetic that it should hide.
            let is_inside = job.origin()[0].less(parameters.extent(axes[0]));
            k.when(is_inside, || parameters.follow_previous_grid());
            let patch = output.patch(&job, fragments, k.index(0));
            // All the loads come first, so that they are in flight together.
            let parts: Vec<_> = partials
                .iter()
                .flat_map(|all| (0..signature.partials).map(|part| job.window(all.at(job.batch()).at(part))))
                .map(|view| fragments.load(view))
                .collect();
            let sums = parts.into_iter().fold(fragments.filled(signature.sum(), 0.0), |sums, part| sums + part);
            output.write_directly(&patch, &vec![sums; signature.sums_per_element()]);
        });
    })
}
