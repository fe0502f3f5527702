//! The example's transpose of 8192x8192 `f32`, beside a device-to-device copy of as many bytes. It needs a GPU.

#[path = "../examples/transpose.rs"]
#[expect(dead_code, reason = "the example's own run is not timed")]
mod example;

use std::error::Error;

use warpmap::{
    Claim, Proof,
    claim::element,
    cudarc::driver::{CudaSlice, CudaStream, DevicePtr, sys::CUevent_flags::CU_EVENT_DEFAULT},
};
use warpmap_cuda::internal::{Executable, Region, open, target_of};

const SIDE: usize = 8192;
/// The side of a tile, and the threads of a block.
const SHAPES: [(i64, i64); 4] = [(64, 256), (64, 512), (128, 512), (32, 128)];
const ROUNDS: usize = 15;
const LAUNCHES: u16 = 10;

type Outcome<T> = Result<T, Box<dyn Error>>;

fn microseconds(stream: &CudaStream, mut launch: impl FnMut() -> Outcome<()>) -> Outcome<f32> {
    launch()?;
    let start = stream.record_event(Some(CU_EVENT_DEFAULT))?;
    (0..LAUNCHES).try_for_each(|_| launch())?;
    let end = stream.record_event(Some(CU_EVENT_DEFAULT))?;
    Ok(start.elapsed_ms(&end)? * 1000.0 / f32::from(LAUNCHES))
}

fn median(mut samples: Vec<f32>) -> f32 {
    samples.sort_by(f32::total_cmp);
    samples[samples.len() / 2]
}

fn main() -> Outcome<()> {
    let stream = open(0)?;
    let src = stream.clone_htod(&Vec::from_iter(0..(SIDE * SIDE) as u32))?;
    let mut copy = stream.alloc_zeros::<u32>(src.len())?;
    let region = |slice: &CudaSlice<u32>| Region { address: slice.device_ptr(&stream).0, bytes: slice.num_bytes() };
    println!("{}, the median of {ROUNDS} rounds of {LAUNCHES} launches, taken by turns", stream.context().name()?);

    for (tile, threads) in SHAPES {
        let verified = Proof::new()
            .target(target_of(stream.context())?)
            .launch(&example::kernel(tile, threads)?, [SIDE as i64; 2])
            .claim(Claim::each("dst", |[c, r]| element("src", [r, c])))
            .run()?;
        let (executable, dst) = (Executable::load(&stream, &verified)?, stream.alloc_zeros::<u32>(src.len())?);
        let (regions, no_workspace) = ([region(&src), region(&dst)], Region { address: 0, bytes: 0 });
        // SAFETY: both slices are used on this stream alone, and are freed in its order.
        let transpose =
            || Ok(unsafe { executable.launch(&stream, |id, _| regions[id.index()], |_, _| 0.0, no_workspace) }?);

        let (mut ours, mut peer) = (vec![], vec![]);
        for _ in 0..ROUNDS {
            ours.push(microseconds(&stream, transpose)?);
            peer.push(microseconds(&stream, || Ok(stream.memcpy_dtod(&src, &mut copy)?))?);
        }
        let mut found = stream.clone_dtoh(&dst)?.into_iter().enumerate();
        assert!(found.all(|(at, value)| value as usize == at % SIDE * SIDE + at / SIDE), "the transpose is wrong");
        let (ours, peer) = (median(ours), median(peer));
        println!("{tile}x{tile}, {threads} threads: {ours:.1} µs; copy {peer:.1} µs; ratio {:.3}", peer / ours);
    }
    Ok(())
}
