//! What a program pays besides the GPU's time: for its first call, for a cached one, for each launch beside cuBLAS,
//! and for a new M after a warm-up.
//!
//! Run it on a GPU with `CUDA_CACHE_DISABLE=1 cargo bench --bench call_costs`. Without that
//! variable, NVIDIA's own cache hides the compile from the second run on.

use std::{
    env,
    error::Error,
    process::Command,
    time::{Duration, Instant},
};

use half::bf16;
use warpmap::{
    cudarc::cublas::{CudaBlas, Gemm as _, GemmConfig, sys::cublasOperation_t},
    gemm::{Gemm, GemmRange, Operands, Problem},
};
use warpmap_cuda::internal::{libraries, open};
use warpmap_layout::Element;

const SIZE: i32 = 4096;
/// Few enough that the driver's queue never makes the host wait.
const LAUNCHES: usize = 64;
const ROUNDS: usize = 15;

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

fn main() -> Outcome {
    if let Some(label) = env::args().nth(1).filter(|argument| argument != "--bench") {
        return first_call(&label);
    }
    // Each is a new process, so only the disk cache carries over.
    let cache = tempfile::tempdir()?;
    for label in ["first call", "from the cache"] {
        let status = Command::new(env::current_exe()?).arg(label).env("XDG_CACHE_HOME", cache.path()).status()?;
        status.success().then_some(()).ok_or(format!("the {label} failed"))?;
    }
    launch_cost()?;
    range_cost()
}

fn problem(m: i32) -> Outcome<Problem> {
    Ok(Problem::builder([m, SIZE, SIZE].map(i64::from), Element::Bf16).build()?)
}

fn first_call(label: &str) -> Outcome {
    let stream = open(0)?;
    let [a, b, mut d] = [(); 3].map(|()| stream.alloc_zeros::<bf16>((SIZE * SIZE) as usize).expect("32 MiB"));
    stream.synchronize()?;
    let start = Instant::now();
    let gemm = Gemm::new(&stream, &problem(SIZE)?)?;
    gemm.launch(&stream, Operands::new(&a, &b, &mut d).workspace(&mut gemm.workspace(&stream)?))?;
    stream.synchronize()?;
    println!("{label:16}{:8.1} ms  {}", start.elapsed().as_secs_f64() * 1e3, gemm.kernel());
    Ok(())
}

fn launch_cost() -> Outcome {
    libraries::cublas()?;
    let stream = open(0)?;
    let gemm = Gemm::new(&stream, &problem(SIZE)?)?;
    let cublas = CudaBlas::new(stream.clone())?;
    let mut workspace = gemm.workspace(&stream)?;
    // Changing addresses make each launch encode its tensor maps again.
    let mut sets =
        [(); 2].map(|()| [(); 3].map(|()| stream.alloc_zeros::<bf16>((SIZE * SIZE) as usize).expect("32 MiB")));
    let transa = cublasOperation_t::CUBLAS_OP_T;
    let transb = cublasOperation_t::CUBLAS_OP_N;
    let alpha = bf16::ONE;
    let beta = bf16::ZERO;
    let config = GemmConfig { transa, transb, m: SIZE, n: SIZE, k: SIZE, alpha, lda: SIZE, ldb: SIZE, beta, ldc: SIZE };
    let mut samples = [vec![], vec![]];
    for round in 0..2 * ROUNDS {
        let is_ours = round % 2 == 0;
        let start = Instant::now();
        for launch in 0..LAUNCHES {
            let [a, b, d] = &mut sets[launch % 2];
            if is_ours {
                gemm.launch(&stream, Operands::new(a, b, d).workspace(&mut workspace))?;
            } else {
                // SAFETY: each matrix has `SIZE` rows and columns.
                unsafe { cublas.gemm(config, b, a, d) }?;
            }
        }
        samples[round % 2].push(start.elapsed() / LAUNCHES as u32);
        stream.synchronize()?;
    }
    let [ours, theirs] = samples.map(|mut samples| *samples.select_nth_unstable(ROUNDS / 2).1);
    println!("a launch costs the host {ours:.2?}, and cuBLAS's {theirs:.2?}, on {}", stream.context().name()?);
    Ok(())
}

/// The first launch of each M, in a scattered order. The second shows how much of the slowest is the host's own noise.
fn range_cost() -> Outcome {
    let stream = open(0)?;
    let size = i64::from(SIZE);
    let start = Instant::now();
    let layer = GemmRange::warm_up(&stream, 1..=size, |m| Problem::builder([m, size, size], Element::Bf16))?;
    println!("the warm-up for M from 1 to {size} takes {:.2?}", start.elapsed());
    let mut workspace = layer.workspace(&stream)?;
    let [a, b, mut d] = [(); 3].map(|()| stream.alloc_zeros::<bf16>((SIZE * SIZE) as usize).expect("32 MiB"));
    for label in ["a new M", "a known M"] {
        let mut samples = vec![];
        let mut look_up = Duration::ZERO;
        for step in 0..size {
            if step % LAUNCHES as i64 == 0 {
                stream.synchronize()?;
            }
            let start = Instant::now();
            let gemm = layer.at(step * 1237 % size + 1)?;
            look_up = look_up.max(start.elapsed());
            gemm.launch(&stream, Operands::new(&a, &b, &mut d).workspace(&mut workspace))?;
            samples.push(start.elapsed());
        }
        stream.synchronize()?;
        samples.sort_unstable();
        let [median, most, worst] = [50, 99, 100].map(|percent| samples[(samples.len() - 1) * percent / 100]);
        println!("{label} and its launch: {median:.1?}; 99 in 100 are within {most:.1?}, and all within {worst:.1?}");
        println!("its slowest look-up alone: {look_up:.1?}");
    }
    Ok(())
}
