//! Copies an operand to the workspace in a form that tensor-core kernels can read: aligned, padded, and K-major unless it
//! has 16 bits.

use warpmap_layout::{Axis, Layout, ThreadMap};
use warpmap_sim::{BuildError, Partition};

use super::{Form, Pass, Signature, Tiling, parameters::Access};
use crate::gemm::Order;

const THREADS: i64 = 256;

/// Unless it `releases` the next grid, that starts only when the copy has ended.
pub fn build(signature: &Signature, source: Form, releases: bool) -> Result<Pass, BuildError> {
    let target = source.repack();
    let vector = source.widest();
    // The kernel's columns are the copy's contiguous axis.
    let swapped = target.order == Order::ColumnMajor;
    let mut axes = source.operand.dimensions();
    axes.rotate_left(swapped.into());
    let (tile, map) = if source.needs_transposing() {
        // Lanes lie along the source's rows, and each gathers two whole sectors of the copy.
        let threads_by_values = Layout::strided([64, 4], [1, 64])?;
        let map = ThreadMap::tiled_copy(&threads_by_values, &Layout::row_major([1, 4 * vector])?)?;
        (map.tile(), map)
    } else {
        let map = ThreadMap::stripmined([32 * vector, 32]).threads(THREADS).elements_per_access(vector).build()?;
        ([32, 32 * vector], map)
    };
    let name = format!("repack_{}", source.operand.name());
    let tiling = Tiling::of_matrix(axes, tile, source.batched);
    Pass::build(&name, THREADS, signature, [source], tiling, |parameters, work| {
        let from = parameters.declare(source, Access::Read).transposed_if(swapped);
        let to = parameters.declare(target, Access::Write).transposed_if(swapped);
        work.for_each(|job| {
            if releases {
                parameters.follow_previous_grid()
            } else {
                parameters.k.await_previous_grid()
            }
            let map = Partition::from(&map).along(Axis::Column);
            parameters.k.copy(map, job.window(from.at(job.batch())), job.window(to.at(job.batch())));
        });
    })
}
