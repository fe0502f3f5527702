//! Products on a GPU.

mod accuracy;
mod guarded;
mod serving;

use std::{
    sync::{
        Arc, Barrier, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    thread,
};

use half::bf16;
use itertools::Itertools;
use ndarray::Array2;
use warpmap::{
    Device, Error,
    cudarc::driver::{
        CudaContext, CudaStream, result,
        sys::{self, CUgraphInstantiate_flags, CUstreamCaptureMode},
    },
    gemm::{Gemm, Operands, Options, Problem, Storage},
    internal::Operand,
};
use warpmap_cuda::internal::{Function, Geometry, allocate, open, target_of};
use warpmap_layout::Element;

use crate::problems::Case;
use guarded::{Buffers, Guarded};

/// A test that fills the GPU's memory, or captures a graph, needs the GPU to itself.
static GPU: RwLock<()> = RwLock::new(());

pub fn shared() -> RwLockReadGuard<'static, ()> {
    GPU.read().unwrap_or_else(PoisonError::into_inner)
}

fn alone() -> RwLockWriteGuard<'static, ()> {
    GPU.write().unwrap_or_else(PoisonError::into_inner)
}

fn stream() -> Arc<CudaStream> {
    open(0).unwrap()
}

fn run_twice(case: &Case) -> Result<(), String> {
    let stream = stream();
    let gemm = Gemm::new(&stream, &case.problem).map_err(|error| error.to_string())?;
    let [first, second] = [(); 2].map(|()| {
        let buffers = Buffers::new(&stream, &gemm, &case.operands);
        buffers.launch(&gemm).map_err(|error| error.to_string())?;
        buffers.result()
    });
    let verdict = first.and_then(|first| {
        case.judge(&first)?;
        if first == second? { Ok(()) } else { Err("a second run gave other bits".into()) }
    });
    verdict.map_err(|cause| format!("{}: {cause}", gemm.kernel()))
}

#[test]
#[ignore = "needs a GPU"]
fn five_hundred_random_problems_agree_with_float64() {
    check_five_hundred(Case::random);
}

#[test]
#[ignore = "needs a GPU"]
fn five_hundred_scaled_grouped_and_gated_products_agree_with_float64() {
    check_five_hundred(Case::of_inference);
}

fn check_five_hundred(draw: fn(u64, i64) -> Case) {
    let _gpu = shared();
    let _context = stream();
    let next = AtomicU64::new(0);
    let failures = AtomicU64::new(0);
    let work = || {
        while let seed @ ..500 = next.fetch_add(1, Relaxed) {
            let case = draw(seed, if seed % 5 == 0 { 700 } else { 200 });
            // Said at once, since a fault on the GPU makes all that follows fail.
            if let Err(cause) = run_twice(&case) {
                eprintln!("seed {seed}, {}: {cause}", case.problem);
                failures.fetch_add(1, Relaxed);
            }
        }
    };
    // Compiling takes most of the time.
    thread::scope(|scope| (0..thread::available_parallelism().unwrap().get()).for_each(|_| drop(scope.spawn(work))));
    assert_eq!(failures.into_inner(), 0);
}

#[test]
#[ignore = "needs a GPU"]
fn a_written_guard_is_seen() {
    let _gpu = shared();
    let stream = stream();
    let guarded = Guarded::new(&stream, &[1; 8], 4);
    assert_eq!(guarded.read(), Ok(vec![1; 8]));
    let end = guarded.region().address + 8;
    // SAFETY: the byte is the first of the guard.
    unsafe { result::memset_d8_async(end, 0, 1, stream.cu_stream()) }.unwrap();
    assert!(guarded.read().is_err());
}

#[test]
#[ignore = "needs a GPU"]
fn a_product_may_have_over_two_to_the_31_elements() {
    // Rows repeat with a prime period, which no wrapped offset keeps.
    const PERIOD: usize = 251;
    let _gpu = shared();
    let stream = stream();
    let [m, n, k] = [66_000, 33_000, 64];
    let value = |line: usize, step: usize| ((line % PERIOD * (step + 3) / 7 + step) % 5) as f32 - 2.0;
    let a = Array2::from_shape_fn((m, k), |(i, s)| value(i, s));
    let b = Array2::from_shape_fn((n, k), |(j, s)| value(j + 9, s));
    let expected = a.slice(ndarray::s![..PERIOD, ..]).dot(&b.t()).mapv(|x| bf16::from_f32(x + 0.0).to_bits());

    let problem = Problem::builder([m as i64, n as i64, k as i64], Element::Bf16).build().unwrap();
    let gemm = Gemm::new(&stream, &problem).unwrap();
    let [a, b] = [a, b].map(|x| stream.clone_htod(&x.iter().copied().map(bf16::from_f32).collect_vec()).unwrap());
    let mut d = stream.alloc_zeros::<u16>(m * n).unwrap();
    let mut workspace = gemm.workspace(&stream).unwrap();
    // SAFETY: any 16 bits are both a `u16` and a `bf16`.
    let mut floats = unsafe { d.transmute_mut::<bf16>(m * n) }.unwrap();
    gemm.launch(&stream, Operands::new(&a, &b, &mut floats).workspace(&mut workspace)).unwrap();
    for first in (0..m).step_by(PERIOD) {
        let rows = stream.clone_dtoh(&d.slice(first * n..m.min(first + PERIOD) * n)).unwrap();
        assert!(rows == expected.as_slice().unwrap()[..rows.len()], "rows from {first} are wrong");
    }
}

#[test]
#[ignore = "needs a GPU"]
fn threads_share_a_split_k_plan_on_two_streams() {
    let _gpu = shared();
    let problem = Problem::builder([128, 128, 8192], Element::F16).build().unwrap();
    let gemm = &Gemm::with_options(&stream(), &problem, &Options::default().split_k(8)).unwrap();
    let start = &Barrier::new(2);
    thread::scope(|scope| {
        for seed in 0..2 {
            scope.spawn(move || {
                let case = Case::exact(problem, seed);
                let buffers = Buffers::new(&stream(), gemm, &case.operands);
                start.wait();
                for _ in 0..20 {
                    (0..50).for_each(|_| buffers.launch(gemm).unwrap());
                    assert_eq!(case.judge(&buffers.result().unwrap()), Ok(()));
                }
            });
        }
    });
}

#[test]
#[ignore = "needs a GPU of capability 9.0"]
fn stream_k_is_right_with_and_without_full_waves() {
    let _gpu = shared();
    let stream = stream();
    for (shape, tile, cluster) in [
        ([1000, 1100, 2000], [128, 256, 64], 2),
        ([3000, 2904, 520], [256, 192, 64], 2),
        ([70, 50, 4096], [64, 64, 64], 1),
    ] {
        let case = Case::exact(Problem::builder(shape, Element::Bf16).build().unwrap(), 0);
        let options = Options::default().stream_k(true).tile(tile).cluster(cluster);
        let gemm = Gemm::with_options(&stream, &case.problem, &options).unwrap();
        let buffers = Buffers::new(&stream, &gemm, &case.operands);
        (0..20).for_each(|_| buffers.launch(&gemm).unwrap());
        assert_eq!(case.judge(&buffers.result().unwrap()), Ok(()), "{}", gemm.kernel());
    }
}

#[test]
#[ignore = "needs a GPU"]
fn a_launch_can_be_captured_in_a_graph() {
    let _gpu = alone();
    let stream = stream();
    for (shape, options) in [([300, 200, 136], Options::default()), ([64, 64, 4096], Options::default().split_k(4))] {
        let case = Case::exact(Problem::builder(shape, Element::Bf16).build().unwrap(), 0);
        let gemm = Gemm::with_options(&stream, &case.problem, &options).unwrap();
        let buffers = Buffers::new(&stream, &gemm, &case.operands);
        stream.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL).unwrap();
        buffers.launch(&gemm).unwrap();
        let graph = stream.end_capture(CUgraphInstantiate_flags(0)).unwrap().unwrap();
        assert_eq!(buffers.result().unwrap(), case.operands.bytes(Operand::D), "capturing must not run it");
        graph.launch().unwrap();
        assert_eq!(case.judge(&buffers.result().unwrap()), Ok(()));
    }
}

#[test]
#[ignore = "needs a GPU"]
fn in_a_graph_a_product_starts_early_only_behind_another() {
    let _gpu = alone();
    let stream = stream();
    let case = Case::exact(Problem::builder([300, 200, 136], Element::Bf16).build().unwrap(), 0);
    let gemm = Gemm::with_options(&stream, &case.problem, &Options::default().split_k(1)).unwrap();
    let buffers = Buffers::new(&stream, &gemm, &case.operands);
    let geometry = Geometry { threads: 32, shared_bytes: 0, cluster: 1 };
    let target = target_of(stream.context()).unwrap();
    let other = Function::load(stream.context(), target, r#"extern "C" __global__ void other() {}"#, "other", geometry);

    stream.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL).unwrap();
    buffers.launch(&gemm).unwrap();
    buffers.launch(&gemm).unwrap();
    // SAFETY: the kernel takes nothing and touches nothing.
    unsafe { other.as_ref().unwrap().enqueue(&stream, 1, false, &mut []) }.unwrap();
    buffers.launch(&gemm).unwrap();
    let graph = stream.end_capture(CUgraphInstantiate_flags(0)).unwrap().unwrap();

    let [mut from, mut to] = [[std::ptr::null_mut(); 8]; 2];
    let mut edges = [sys::CUgraphEdgeData { from_port: 0, to_port: 0, type_: 0, reserved: [0; 5] }; 8];
    let mut count = edges.len();
    // SAFETY: each list has room for `count` entries.
    unsafe {
        sys::cuGraphGetEdges_v2(graph.cu_graph(), from.as_mut_ptr(), to.as_mut_ptr(), edges.as_mut_ptr(), &mut count)
    }
    .result()
    .unwrap();
    let programmatic = edges.iter().filter(|edge| edge.type_ != 0).count();
    assert_eq!([count, programmatic], [3, target.is_hopper().into()]);
}

#[test]
#[ignore = "needs a GPU"]
fn with_a_beta_of_zero_c_is_not_read() {
    let _gpu = shared();
    let stream = stream();
    let plain = Problem::builder([70, 50, 32], Element::F16);
    let case = Case::exact(plain.build().unwrap(), 0);
    for problem in [plain.c(Storage::row_major()), plain.accumulate()].map(|builder| builder.build().unwrap()) {
        let gemm = Gemm::new(&stream, &problem).unwrap();
        let mut operands = case.operands.clone();
        operands.problem = problem;
        operands.scalars.beta = 0.0;
        *operands.bytes_mut(Operand::C) = operands.bytes(Operand::D).to_vec();
        let buffers = Buffers::new(&stream, &gemm, &operands);
        buffers.launch(&gemm).unwrap();
        assert_eq!(case.judge(&buffers.result().unwrap()), Ok(()));
    }
}

#[test]
#[ignore = "needs a GPU"]
fn slices_on_the_callers_own_stream_are_checked() {
    let _gpu = shared();
    let stream = CudaContext::new(0).unwrap().default_stream();
    let gemm = Gemm::new(&stream, &Problem::builder([8, 8, 8], Element::F32).build().unwrap()).unwrap();
    let ones = stream.clone_htod(&[1.0_f32; 65]).unwrap();
    let mut d = stream.alloc_zeros::<f32>(64).unwrap();
    let mut workspace = gemm.workspace(&stream).unwrap();
    for (a, alpha, cause) in [(0..63, 1.0, "`a` has 252 bytes"), (1..65, 1.0, "`a` starts at"), (0..64, 2.0, "`alpha`")]
    {
        let a = ones.slice(a);
        let error = gemm.launch(&stream, Operands::new(&a, &ones, &mut d).alpha(alpha).workspace(&mut workspace));
        assert!(error.unwrap_err().to_string().contains(cause), "{cause}");
    }
    gemm.launch(&stream, Operands::new(&ones, &ones, &mut d).workspace(&mut workspace)).unwrap();
    assert_eq!(stream.clone_dtoh(&d).unwrap(), [8.0; 64]);
}

#[test]
#[ignore = "needs a GPU"]
fn running_out_of_memory_is_an_error_and_the_next_call_works() {
    let _gpu = alone();
    let stream = stream();
    let device = Device::cuda(0).unwrap();
    let ones = Array2::<f32>::ones((16_384, 8));
    let mut hoard = std::iter::from_fn(|| allocate(&stream, 256 << 20).ok()).collect_vec();
    hoard.pop();
    stream.synchronize().unwrap();
    let outcome = device.gemm(ones.view(), ones.t()).map(|d| d.dim());
    assert!(matches!(outcome, Err(Error::OutOfMemory { needed: 0x4000_0000, .. })), "{outcome:?}");
    assert_eq!(device.gemm(ones.t(), ones.view()).unwrap(), Array2::from_elem((8, 8), 16_384.0));
    drop(hoard);
    stream.synchronize().unwrap();
}
