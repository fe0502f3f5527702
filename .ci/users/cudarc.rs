//! A program that has its own cudarc, and runs a GEMM on its own stream.

use cudarc::driver::CudaContext;
use warpmap::{
    Element,
    gemm::{Gemm, Operands, Problem},
    half::bf16,
    ndarray::Array2,
};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (m, n, k) = (200, 136, 328);
    // Small integers, so that each sum is exact.
    let a = Array2::from_shape_fn((m, k), |(row, step)| ((row * 7 + step * step) % 11) as f32 - 5.0);
    let weights = Array2::from_shape_fn((n, k), |(column, step)| ((column * column + step * 3) % 13) as f32 - 6.0);

    let stream = CudaContext::new(0)?.new_stream()?;
    let upload = |matrix: &Array2<f32>| stream.clone_htod(&Vec::from_iter(matrix.mapv(bf16::from_f32)));
    let (on_gpu_a, on_gpu_weights, mut d) = (upload(&a)?, upload(&weights)?, stream.alloc_zeros::<f32>(m * n)?);

    let problem = Problem::builder([m, n, k].map(|extent| extent as i64), Element::Bf16).output(Element::F32).build()?;
    let gemm = Gemm::new(&stream, &problem)?;
    let mut workspace = gemm.workspace(&stream)?;
    gemm.launch(&stream, Operands::new(&on_gpu_a, &on_gpu_weights, &mut d).workspace(&mut workspace))?;

    let d = stream.clone_dtoh(&d)?;
    stream.synchronize()?;
    assert_eq!(Array2::from_shape_vec((m, n), d)?, a.dot(&weights.t()));
    println!("{problem} by {} is right", gemm.kernel());
    Ok(())
}
