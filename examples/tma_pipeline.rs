//! A Hopper pipeline for `d = a * bᵀ`: one thread feeds stages by TMA, and a warpgroup drains them with `wgmma`.
//! Change a count, a parity or a wait, and the proof says what would go wrong.

use std::error::Error;

use warpmap::{
    Axis, BuildError, Claim, Device,
    Element::{F16, F32},
    Kernel, Layout, Mma, MmaOperand,
    claim::{element, sum},
    half::f16,
    ndarray::Array2,
};

const TILE: [i64; 2] = [64, 64];
const STAGES: i64 = 3;
const CONSUMER_WARPS: i64 = 4;

fn kernel() -> Result<Kernel, BuildError> {
    let d_map = "SM90_64x64x16_F32F16F16_SS".parse::<Mma>()?.operand(MmaOperand::C)?;
    // The tensor maps and the matrix descriptors are both derived from this layout.
    let staging = Layout::gmma_atom(Axis::Column, 128, 16)?.tile_to_shape(TILE)?;

    let k = Kernel::builder("tma_pipeline", 32 * (CONSUMER_WARPS + 1));
    let [m, n, depth] = k.extents(["m", "n", "k"]);
    let (a, b, d) = (k.input("a", F16, [m, depth]), k.input("b", F16, [n, depth]), k.output("d", F32, [m, n]));
    let [a_stages, b_stages] = ["a_stages", "b_stages"].map(|name| k.stages(name, F16, &staging, STAGES));
    let [full, empty] = ["full", "empty"].map(|name| k.mbarriers(name, STAGES));
    let ([i, j], steps) = (k.block_per_tile(d, TILE), k.range("step", 0, depth.div_ceil(64)));
    let is_producer = k.thread().equals(32 * CONSUMER_WARPS);

    k.when(is_producer, || {
        full.init(1);
        empty.init(CONSUMER_WARPS);
    });
    k.sync_block();

    k.when(is_producer, || {
        steps.for_each(|step| {
            let (stage, lap) = (step % STAGES, step / STAGES);
            empty.at(stage).wait((lap + 1) % 2); // passes at once on the first lap
            full.at(stage).arrive_expecting(2 * staging.size() * F16.bytes());
            k.tma_load(a.tile(TILE, [i, step]), a_stages.at(stage), full.at(stage));
            k.tma_load(b.tile(TILE, [j, step]), b_stages.at(stage), full.at(stage));
        });
    });
    k.when(k.warp().less(CONSUMER_WARPS), || {
        let sums = k.registers("sums", F32, d_map.values());
        sums.set(0.0);
        steps.for_each(|step| {
            let (stage, lap) = (step % STAGES, step / STAGES);
            full.at(stage).wait(lap % 2);
            k.fence_wgmma();
            k.wgmma(sums, a_stages.at(stage), b_stages.at(stage), k.condition(true));
            k.commit_wgmma();
            k.wait_wgmma(0);
            k.when(k.lane().equals(0), || empty.at(stage).arrive()); // the wait covers one warp, so each arrives
        });
        k.store(&d_map, sums, d.tile(TILE, [i, j]));
    });
    k.finish()
}

/// Proves the kernel, runs it and checks the result.
pub fn run(device: &Device) -> Result<Array2<f32>, Box<dyn Error>> {
    let claim = Claim::each("d", |[i, j]| sum(|k| element("a", [i, k]) * element("b", [j, k])));
    let verified = kernel()?.prove([100, 70, 456], claim)?;
    println!("{}", verified.report());
    assert_eq!(verified.report().bank_conflicts(), 0);

    let [a, b] = [100, 70].map(|rows| Array2::from_shape_fn((rows, 456), |(i, k)| ((i * k + rows) % 7) as f32));
    let d = device.run(&verified, [a.mapv(f16::from_f32).view(), b.mapv(f16::from_f32).view()])?;
    assert_eq!(d, a.dot(&b.t()));
    Ok(d)
}

/// Uses a Hopper GPU, or else the simulator.
pub fn main() -> Result<(), Box<dyn Error>> {
    let device = Device::auto()?;
    run(&if device.target().is_hopper() { device } else { Device::cpu() }).map(drop)
}
