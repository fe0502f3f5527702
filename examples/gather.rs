//! Looks up rows of an embedding table. Data never steers a kernel, so the row numbers are an index tensor: an input
//! whose contents are part of the proof.

use std::error::Error;

use warpmap::{
    BuildError, Claim, Device,
    Element::F32,
    Kernel, Proof, ThreadMap,
    claim::element,
    ndarray::{Array2, Axis},
};

fn kernel() -> Result<Kernel, BuildError> {
    let map = ThreadMap::stripmined([128, 1]).threads(32).elements_per_access(4).build()?;
    let k = Kernel::builder("gather", 32);
    let [count, words] = k.extents(["count", "words"]);
    let width = k.extent("width", 4);
    let table = k.input("table", F32, [words, width]);
    let tokens = k.indices("tokens", [count]);
    let dst = k.output("dst", F32, [count, width]);

    let row = k.grid(count);
    let token = tokens.index(row);
    k.range("part", 0, width.div_ceil(128)).for_each(|part| {
        k.copy(&map, table.tile([1, 128], [token, part]), dst.tile([1, 128], [row, part]));
    });
    k.finish()
}

/// Proves the kernel, runs it and checks the result.
pub fn run(device: &Device) -> Result<Array2<f32>, Box<dyn Error>> {
    let tokens = [31, 4, 15, 9, 26, 4, 49, 0];
    let verified = Proof::new()
        .launch(&kernel()?, [8, 50, 200])
        .indices("tokens", tokens)
        .claim(Claim::each("dst", |[i, j]| element("table", [i.through("tokens"), j])))
        .run()?;
    println!("{}", verified.report());

    let table = Array2::from_shape_fn((50, 200), |(i, j)| (i * 200 + j) as f32);
    let dst = device.run(&verified, [table.view()])?;
    assert_eq!(dst, table.select(Axis(0), &tokens.map(|token| token as usize)));
    Ok(dst)
}

/// Uses the GPU, or else the simulator.
pub fn main() -> Result<(), Box<dyn Error>> {
    run(&Device::auto()?).map(drop)
}
