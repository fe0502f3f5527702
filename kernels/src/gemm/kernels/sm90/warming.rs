//! Starts DRAM on the first steps of K before the loader is ready, and even before the previous kernel has ended.
//!
//! The whole grid shares the lines, whoever will read them. That asks for each line once, and needs no tile's coordinates.

use itertools::Itertools;
use warpmap_sim::{
    Index,
    tiles::{Team, Work},
};

use super::Config;
use crate::gemm::kernels::{LINE_BYTES, inputs::Side, parameters::Parameters};

/// About what DRAM delivers in the gap. More would hold up the first loads.
const BUDGET_LINES: i64 = 6_000_000 / LINE_BYTES;
/// Of one row. A wider tile gets fewer, since its first stage would wait behind them.
const MAX_LINES: i64 = 8;
const WIDE_ROWS: i64 = 320;

pub fn warm<'k>(parameters: &Parameters<'k>, config: &Config, work: &Work<'k>, sides: &[Side<'k>], team: &Team<'k>) {
    let k = parameters.k;
    let width = LINE_BYTES / parameters.signature.a.element.bytes();
    let depth = ((WIDE_ROWS - config.tile[0] - config.tile[1]) / 24).clamp(1, MAX_LINES);
    let capped = |count: Index<'k>| count.min(BUDGET_LINES);
    let operands = sides.iter().flat_map(|side| side.matrices.iter().map(|matrices| (side.form, matrices)));
    let operands = operands.filter(|_| config.locality.warms).map(|(form, matrices)| {
        let rows = capped(matrices.at(k.index(0)).extents()[0]).div_ceil(width) * width;
        let batch = if form.batched { capped(parameters.batch) } else { k.index(1) };
        (form, matrices, rows, capped(rows.wide() * batch * work.parts()))
    });
    let operands = operands.collect_vec();
    let total = operands.iter().fold(k.index(0), |total, &(.., count)| total + count);
    let blocks = capped(work.blocks());
    let first = (team.thread() / 32 * blocks + capped(k.block())) * 32 + k.lane();
    // A copy in the workspace is still being written.
    for (form, matrices, rows, count) in operands.into_iter().filter(|(form, ..)| !form.repacked) {
        let lines = total.less(BUDGET_LINES).select(count * depth, 0);
        k.range("line", first, lines).step(blocks * team.threads()).for_each(|line| {
            let deep = line % depth;
            let part = line / depth % work.parts();
            let row = line / (depth * work.parts());
            let [matrix, row] = if form.batched { [row / rows, row % rows] } else { [k.index(0), row] };
            let start = work.first_step(part).wide() * config.tile[2] + deep * width;
            let at = if form.is_k_major() { [row, start] } else { [row - row % width, start + row % width] };
            k.when(((deep + 1) * total).less(BUDGET_LINES), || k.prefetch(matrices.at(matrix).window([1, 1], at)));
        });
    }
}
