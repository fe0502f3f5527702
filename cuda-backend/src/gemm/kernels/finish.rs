//! Adds up partial sums, always in the same order, and applies the epilogue.

use warpmap_layout::{Axis, ThreadMap};
use warpmap_sim::{BuildError, Partition};

use super::{
    Dimension, Signature, Stage, Tiling,
    epilogue::{Output, Patch},
    frame::Use,
};
use crate::gemm::Order;

const THREADS: i64 = 128;
const TILE: [i64; 2] = [4, 128];

/// With `partials` of 1 there are none to read: the sums are zero, as for an empty K.
pub fn build(signature: &Signature) -> Result<Stage, BuildError> {
    let swapped = signature.d.order == Order::ColumnMajor;
    let axes = if swapped { [Dimension::N, Dimension::M] } else { [Dimension::M, Dimension::N] };
    let map = ThreadMap::stripmined([TILE[1], TILE[0]]).threads(THREADS).elements_per_access(4).build()?;
    let map = Partition::from(&map).along(Axis::Column);
    let tiling = Tiling::of_matrix(axes, TILE, signature.d.batched);
    Stage::build("finish", THREADS, signature, signature.outputs(), tiling, |frame, schedule| {
        let (k, item) = (frame.k, schedule.take(schedule.cluster));
        let (output, patch) = (Output::of_d(frame, swapped), Patch::of_tile(item, TILE));
        let sums = k.registers("sums", signature.sum(), 4);
        sums.set(0.0);
        frame.take_turn();
        if signature.partials > 1 {
            let partials = frame.declare(signature.destination(), Use::Read).transposed_if(swapped).at(item.batch);
            // All the loads come first, so that they are in flight together.
            let parts: Vec<_> = (0..signature.partials).map(|part| k.load(map, patch.of(partials.at(part)))).collect();
            parts.into_iter().for_each(|part| sums.set(sums + part));
        }
        output.store(map, patch, sums);
        Ok(())
    })
}
