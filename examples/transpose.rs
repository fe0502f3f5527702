//! Transposes a matrix through swizzled shared memory, 16 bytes at a time.

use std::error::Error;

use warpmap::{
    BuildError, Claim, Device, Element::F32, Kernel, Layout, Swizzle, ThreadMap, claim::element, ndarray::Array2,
};

/// Each block moves a square tile, whose `side` is a power of two from 32.
pub fn kernel(side: i64, threads: i64) -> Result<Kernel, BuildError> {
    let tile = [side, side];
    let map = ThreadMap::warp_raked(tile).threads(threads).lanes(8, 4).elements_per_access(4).build()?;
    // A lane reads four rows of one column, so each four rows move the vectors on to other banks.
    let staging = Layout::row_major(tile)?.swizzled(Swizzle::new(3, 2, side.ilog2().into())?)?;

    let k = Kernel::builder("transpose", threads);
    let [rows, columns] = ["rows", "columns"].map(|name| k.extent(name, 4));
    let src = k.input("src", F32, [rows, columns]);
    let dst = k.output("dst", F32, [columns, rows]);
    let staged = k.shared("staged", F32, &staging);
    let [i, j] = k.block_per_tile(src, tile);
    k.copy(&map, src.tile(tile, [i, j]), staged); // ragged edges are masked
    k.sync_block();
    k.copy(&map, staged.transposed(), dst.tile(tile, [j, i]));
    k.finish()
}

/// Proves the kernel, runs it and checks the result.
pub fn run(device: &Device) -> Result<Array2<f32>, Box<dyn Error>> {
    let verified = kernel(64, 256)?.prove([100, 72], Claim::each("dst", |[c, r]| element("src", [r, c])))?;
    println!("{}", verified.report());
    assert_eq!(verified.report().bank_conflicts(), 0);

    let src = Array2::from_shape_fn((100, 72), |(r, c)| (r * 72 + c) as f32);
    let dst = device.run(&verified, [src.view()])?;
    assert_eq!(dst, src.t());
    Ok(dst)
}

/// Uses the GPU, or else the simulator.
pub fn main() -> Result<(), Box<dyn Error>> {
    run(&Device::auto()?).map(drop)
}
