//! A softmax that keeps each row in the registers of one warp. No claim can state it, so the proof is of safety, and
//! numbers check the rest.

use std::error::Error;

use warpmap::{BuildError, Device, Element::F32, Kernel, Math, Registers, ThreadMap, ndarray::Array2};

/// The longest row.
const COLUMNS: i64 = 128;

/// Combines all of a warp's values, and gives the result to each lane.
fn reduce<'k>(values: Registers<'k>, combine: fn(Registers<'k>, Registers<'k>) -> Registers<'k>) -> Registers<'k> {
    let own = (1..values.count()).map(|index| values.at(index)).fold(values.at(0), combine);
    [16, 8, 4, 2, 1].into_iter().fold(own, |all, lanes| combine(all, all.shuffle_xor(lanes)))
}

fn kernel() -> Result<Kernel, BuildError> {
    let map = ThreadMap::stripmined([COLUMNS, 1]).threads(32).build()?;
    let k = Kernel::builder("softmax", 32);
    let [rows, columns] = k.extents(["rows", "columns"]);
    let src = k.input("src", F32, [rows, columns]);
    let dst = k.output("dst", F32, [rows, columns]);
    let row = (k.grid(rows), 0);

    let x = k.load(&map, src.tile([1, COLUMNS], row));
    for value in 0..x.count() {
        // Masked elements are read as 0, which would count.
        let [column, _] = k.locate(&map, k.lane(), value, 0);
        k.when(!column.less(columns), || x.at(value).set(f64::NEG_INFINITY));
    }
    let weights = (x - reduce(x, Math::max)).exp();
    k.store(&map, weights / reduce(weights, |a, b| a + b), dst.tile([1, COLUMNS], row));
    k.finish()
}

/// Proves the kernel, runs it and checks the result.
pub fn run(device: &Device) -> Result<Array2<f32>, Box<dyn Error>> {
    let verified = kernel()?.prove([20, 100], None)?;
    println!("{}", verified.report());

    let src = Array2::from_shape_fn((20, 100), |(i, j)| ((i * j) as f32).sin() * 8.0 - 9.0);
    let dst: Array2<f32> = device.run(&verified, [src.view()])?;
    for (x, found) in src.rows().into_iter().zip(dst.rows()) {
        let expected = x.exp() / x.exp().sum();
        assert!(found.iter().zip(&expected).all(|(found, expected)| (found / expected - 1.0).abs() < 1e-5));
    }
    Ok(dst)
}

/// Uses the GPU, or else the simulator.
pub fn main() -> Result<(), Box<dyn Error>> {
    run(&Device::auto()?).map(drop)
}
