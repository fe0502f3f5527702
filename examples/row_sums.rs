//! Sums each row of a matrix with one warp. The proof shows that every element is added exactly once.

use std::error::Error;

use warpmap::{
    BuildError, Claim, Device,
    Element::F32,
    Kernel, Partition,
    claim::{element, sum},
    ndarray::{Array1, Array2, Axis},
};

const WARPS: i64 = 4;

fn kernel() -> Result<Kernel, BuildError> {
    let k = Kernel::builder("row_sums", 32 * WARPS);
    let [rows, columns] = k.extents(["rows", "columns"]);
    let src = k.input("src", F32, [rows, columns]);
    let sums = k.output("sums", F32, [rows]);
    let row = k.grid(rows.div_ceil(WARPS)) * WARPS + k.warp();

    let part = k.registers("part", F32, 1);
    part.set(0.0);
    k.range("column", k.lane(), columns).step(32).for_each(|column| {
        part.set(part + k.load(Partition::whole(), src.window([1, 1], [row, column])));
    });
    let total = [16, 8, 4, 2, 1].into_iter().fold(part, |total, lanes| total + total.shuffle_xor(lanes));
    k.when(k.lane().equals(0), || k.store(Partition::whole(), total, sums.window([1, 1], (0, row))));
    k.finish()
}

/// Proves the kernel, runs it and checks the result.
pub fn run(device: &Device) -> Result<Array1<f32>, Box<dyn Error>> {
    let verified = kernel()?.prove([30, 500], Claim::each("sums", |[i]| sum(|j| element("src", [i, j]))))?;
    println!("{}", verified.report());

    let src = Array2::from_shape_fn((30, 500), |(i, j)| (i * j % 17) as f32);
    let sums = device.run(&verified, [src.view()])?;
    assert_eq!(sums, src.sum_axis(Axis(1)));
    Ok(sums)
}

/// Uses the GPU, or else the simulator.
pub fn main() -> Result<(), Box<dyn Error>> {
    run(&Device::auto()?).map(drop)
}
