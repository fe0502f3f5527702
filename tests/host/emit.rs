//! The emitted file, and the benchmark's own kernels, compile.

use std::{fs, process::Command};

use tempfile::TempDir;
use warpmap::{
    gemm::{Options, Problem},
    internal::{CHECK_SOURCE, choose, emit, prove, usual_scope},
};
use warpmap_cuda::internal::compile;
use warpmap_layout::Element;
use warpmap_sim::Target;

/// Multiplies matrices of ones on a new thread and in a graph, and exits 0 if each element of D is K.
const CALLER: &str = r#"
#include <cuda_runtime.h>
#include <future>
#include <vector>
extern "C" size_t warpmap_workspace_bytes();
extern "C" cudaError_t warpmap_gemm(const void*, const void*, void*, void*, cudaStream_t);

int main() {
  void *a, *b, *d, *workspace;
  const std::vector<unsigned short> ones((M + N) * K, 0x3c00);
  std::vector<float> result(M * N);
  cudaStream_t stream;
  cudaGraph_t graph;
  cudaGraphExec_t replay;
  if (cudaMalloc(&a, 2 * M * K) || cudaMalloc(&b, 2 * K * N) || cudaMalloc(&d, 4 * M * N) ||
      cudaMalloc(&workspace, warpmap_workspace_bytes() + 1) || cudaStreamCreate(&stream) ||
      cudaMemcpy(a, ones.data(), 2 * M * K, cudaMemcpyDefault) || cudaMemcpy(b, ones.data(), 2 * K * N, cudaMemcpyDefault) ||
      cudaMemset(workspace, 0, warpmap_workspace_bytes()) ||
      std::async(std::launch::async, warpmap_gemm, a, b, d, workspace, stream).get() || cudaMemset(d, 0, 4 * M * N) ||
      cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal) || warpmap_gemm(a, b, d, workspace, stream) ||
      cudaStreamEndCapture(stream, &graph) || cudaGraphInstantiate(&replay, graph) || cudaGraphLaunch(replay, stream) ||
      cudaMemcpy(result.data(), d, 4 * M * N, cudaMemcpyDefault))
    return 2;
  return result != std::vector<float>(M * N, K);
}
"#;

/// Whole tiles, operands that are copied first, and a K that is split.
const SHAPES: [[i64; 3]; 3] = [[384, 256, 128], [1023, 1025, 1021], [64, 64, 8192]];

fn emitted(shape: [i64; 3]) -> String {
    let problem = Problem::builder(shape, Element::F16).output(Element::F32).build().unwrap();
    let candidate = choose(&problem, Target::H100, &Options::default()).unwrap();
    let verified = prove(&candidate, &problem, Target::H100, usual_scope(&problem), &|_, _| ()).unwrap();
    emit(&problem, &candidate.to_string(), &verified, None)
}

/// A folder with the program `main`.
fn build(shape @ [m, n, k]: [i64; 3]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("gemm.cu"), emitted(shape)).unwrap();
    let extents = format!("constexpr size_t M = {m}, N = {n}, K = {k};");
    fs::write(folder.path().join("main.cpp"), format!("#include <stddef.h>\n{extents}{CALLER}")).unwrap();
    let arguments = ["-gencode=arch=compute_90a,code=sm_90a", "gemm.cu", "main.cpp", "-o", "main"];
    assert!(Command::new("nvcc").args(arguments).current_dir(&folder).status().unwrap().success(), "{shape:?}");
    folder
}

#[test]
fn a_context_is_bound_before_any_tensor_map_is_encoded() {
    let source = emitted(SHAPES[0]);
    let (_, body) = source.split_once("warpmap_gemm(").unwrap();
    assert!(body.find("prepare(").unwrap() < body.find("encode(").unwrap(), "{body}");
}

#[test]
fn only_a_kernel_that_loads_by_tma_and_lets_the_next_start_asks_for_the_largest_carveout() {
    let requests = |shape| emitted(shape).matches("cudaSharedmemCarveoutMaxShared").count();
    // The copies load by lanes, and the long product holds the next launch back until it ends.
    assert!(emitted(SHAPES[1]).contains("_repacked"));
    assert_eq!([SHAPES[0], SHAPES[1], [4096, 4096, 4096]].map(requests), [1, 1, 0]);
}

#[test]
#[ignore = "needs nvcc"]
fn emitted_files_build_and_link_without_the_driver() {
    for shape in SHAPES {
        assert!(build(shape).path().join("main").is_file());
    }
}

#[test]
#[ignore = "needs nvcc and an H100"]
fn emitted_files_run_in_a_graph_and_on_a_new_thread() {
    let _gpu = crate::gpu::shared();
    for shape in SHAPES {
        assert_eq!(Command::new(build(shape).path().join("main")).status().unwrap().code(), Some(0), "{shape:?}");
    }
}

#[test]
#[ignore = "needs NVRTC"]
fn the_benchmarks_checks_compile_with_nvrtc() {
    let cubin = compile(CHECK_SOURCE, Target::H100).unwrap_or_else(|error| panic!("{error}"));
    assert!(!cubin.log.contains("warning"), "{}", cubin.log);
}
