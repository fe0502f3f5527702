//! A small tensor-core product, `d = a * bᵀ`, with `cp.async`, `ldmatrix` and `mma.sync`.

use std::error::Error;

use warpmap::{
    BuildError, Claim, Device,
    Element::{F16, F32},
    Kernel, Layout, Mma, MmaOperand, ThreadMap,
    claim::{element, sum},
    half::f16,
    ndarray::Array2,
};

/// A block makes 64x64 of D from tiles of 64x64, and each of its four warps makes 32x32.
const TILE: [i64; 2] = [64, 64];

fn kernel() -> Result<Kernel, BuildError> {
    let mma: Mma = "SM80_16x8x16_F32F16F16F32_TN".parse()?;
    let (a_map, b_map, d_map) = (mma.operand(MmaOperand::A)?, mma.operand(MmaOperand::B)?, mma.operand(MmaOperand::C)?);
    let copy = ThreadMap::stripmined(TILE).threads(128).elements_per_access(8).build()?;
    let staging: Layout = "Sw<3,3,3> o 0 o (64,64):(64,1)".parse()?;

    let k = Kernel::builder("mma_gemm", 128);
    let ([m, n], depth) = (k.extents(["m", "n"]), k.extent("k", 8));
    let (a, b, d) = (k.input("a", F16, [m, depth]), k.input("b", F16, [n, depth]), k.output("d", F32, [m, n]));
    let [a_tile, b_tile] = ["a_tile", "b_tile"].map(|name| k.shared(name, F16, &staging));
    let ([i, j], [down, across]) = (k.block_per_tile(d, TILE), [k.warp() / 2, k.warp() % 2]);

    let sums = k.registers("sums", F32, 32);
    sums.set(0.0);
    k.range("step", 0, depth.div_ceil(64)).for_each(|step| {
        k.copy_async(&copy, a.tile(TILE, [i, step]), a_tile);
        k.copy_async(&copy, b.tile(TILE, [j, step]), b_tile);
        k.commit_copies();
        k.wait_copies(0);
        k.sync_block();
        k.range("slice", 0, 4).unroll(4).for_each(|slice| {
            // A map repeats over a view that is larger than its tile: here, twice for A and four times for B.
            let [a, b] = ["a_fragments", "b_fragments"].map(|name| k.registers(name, F16, 16));
            k.load_matrices(&a_map, a_tile.tile([32, 16], [down, slice]), a);
            k.load_matrices(&b_map, b_tile.tile([32, 16], [across, slice]), b);
            (0..8).for_each(|atom| k.mma(sums.chunk(4, atom), a.chunk(8, atom / 4), b.chunk(4, atom % 4)));
        });
        k.sync_block();
    });
    k.store(&d_map, sums, d.tile(TILE, [i, j]).tile([32, 32], [down, across]));
    k.finish()
}

/// Proves the kernel, runs it and checks the result.
pub fn run(device: &Device) -> Result<Array2<f32>, Box<dyn Error>> {
    let claim = Claim::each("d", |[i, j]| sum(|k| element("a", [i, k]) * element("b", [j, k])));
    let verified = kernel()?.prove([100, 70, 200], claim)?;
    println!("{}", verified.report());
    assert_eq!(verified.report().bank_conflicts(), 0);

    let [a, b] = [100, 70].map(|rows| Array2::from_shape_fn((rows, 200), |(i, k)| ((i * k + rows) % 7) as f32));
    let d = device.run(&verified, [a.mapv(f16::from_f32).view(), b.mapv(f16::from_f32).view()])?;
    assert_eq!(d, a.dot(&b.t()));
    Ok(d)
}

/// Uses the GPU, or else the simulator.
pub fn main() -> Result<(), Box<dyn Error>> {
    run(&Device::auto()?).map(drop)
}
