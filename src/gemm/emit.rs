//! A proved GEMM as one `.cu` file: its kernels, and host code that launches them.

use itertools::Itertools;
use warpmap_cuda::internal::{
    MapArguments, PORTABLE_CLUSTER, Unit, WORKSPACE_ALIGNMENT, Workspace, pointee, starting_registers,
    wants_largest_carveout,
};
use warpmap_sim::{
    Verified,
    internal::{Buffer, Id, Launch, Plan, plan, program},
};

use super::{Addend, Order, Problem};

const LAUNCH: &str = "\
#define WARPMAP_TRY(call) do { const cudaError_t error = (call); if (error != cudaSuccess) return error; } while (0)

static cudaError_t check_address(const void* address, size_t alignment) {
  return address != nullptr && (size_t)address % alignment == 0 ? cudaSuccess : cudaErrorInvalidValue;
}

// It also binds a context to a new thread, which the driver's own functions need. `registers` is what the proof of
// `setmaxnreg` counts on, or 0.
template <typename Kernel>
static cudaError_t prepare(Kernel kernel, int shared_bytes, int registers) {
  WARPMAP_TRY(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes));
  if (registers == 0) return cudaSuccess;
  cudaFuncAttributes compiled;
  WARPMAP_TRY(cudaFuncGetAttributes(&compiled, kernel));
  return compiled.numRegs == registers ? cudaSuccess : cudaErrorInvalidKernelImage;
}

// The last node that the stream has captured, if there is just one.
static cudaGraphNode_t captured_last(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  const cudaGraphNode_t* nodes = nullptr;
  size_t count = 0;
#if CUDART_VERSION >= 13000
  const cudaGraphEdgeData* edges = nullptr;
  cudaStreamGetCaptureInfo(stream, status, nullptr, nullptr, &nodes, &edges, &count);
#else
  cudaStreamGetCaptureInfo_v2(stream, status, nullptr, nullptr, &nodes, &count);
#endif
  return *status == cudaStreamCaptureStatusActive && count == 1 ? nodes[0] : nullptr;
}

// That of the last kernel that may start early, of any emitted file.
inline cudaGraphNode_t& warpmap_last_node() {
  static thread_local cudaGraphNode_t node;
  return node;
}

template <typename... Parameters, typename... Arguments>
static cudaError_t launch(void (*kernel)(Parameters...), unsigned blocks, unsigned threads, int shared_bytes,
                          bool starts_early, bool cooperative, cudaStream_t stream, const Arguments&... arguments) {
  cudaLaunchAttribute attributes[2] = {};
  cudaLaunchConfig_t config = {blocks, threads, (size_t)shared_bytes, stream, attributes, 0};
  // In a graph, an early start behind a kernel that was not written for it only costs time.
  cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
  const cudaGraphNode_t previous = starts_early ? captured_last(stream, &status) : nullptr;
  const bool is_captured = status == cudaStreamCaptureStatusActive;
  if (starts_early && (!is_captured || (previous != nullptr && previous == warpmap_last_node()))) {
    attributes[config.numAttrs].id = cudaLaunchAttributeProgrammaticStreamSerialization;
    attributes[config.numAttrs++].val.programmaticStreamSerializationAllowed = 1;
  }
  if (cooperative) {
    attributes[config.numAttrs].id = cudaLaunchAttributeCooperative;
    attributes[config.numAttrs++].val.cooperative = 1;
  }
  WARPMAP_TRY(cudaLaunchKernelEx(&config, kernel, arguments...));
  if (is_captured) warpmap_last_node() = captured_last(stream, &status);
  return cudaSuccess;
}
";

const ENCODE: &str = r#"
// Asks the runtime for the driver's encoder, so that nothing links with the driver.
static cudaError_t encode(ptx::TensorMap* map, const void* address, CUtensorMapDataType type,
                          std::initializer_list<cuuint64_t> extents, std::initializer_list<cuuint64_t> stride_bytes,
                          std::initializer_list<cuuint32_t> box, CUtensorMapSwizzle swizzle,
                          CUtensorMapL2promotion promotion) {
  static const auto encode_tiled = [] {
    void* function = nullptr;
#if CUDART_VERSION >= 12050
    cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &function, 12000, cudaEnableDefault);
#else
    cudaGetDriverEntryPoint("cuTensorMapEncodeTiled", &function, cudaEnableDefault);
#endif
    return (decltype(&cuTensorMapEncodeTiled))function;
  }();
  if (encode_tiled == nullptr) return cudaErrorInsufficientDriver;
  const cuuint32_t steps[] = {1, 1, 1, 1, 1};
  CUtensorMap encoded;
  const CUresult result = encode_tiled(&encoded, type, extents.size(), (void*)address, extents.begin(),
                                       stride_bytes.begin(), box.begin(), steps, CU_TENSOR_MAP_INTERLEAVE_NONE, swizzle,
                                       promotion, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  memcpy(map, &encoded, sizeof *map);
  return result == CUDA_SUCCESS ? cudaSuccess : cudaErrorInvalidValue;
}
"#;

/// The file exports `warpmap_workspace_bytes` and `warpmap_gemm`. A problem's other operands follow the stream.
/// `without_c` is the plan for a beta of 0, which must not read C.
pub fn emit(problem: &Problem, kernel: &str, verified: &Verified, without_c: Option<&Verified>) -> String {
    let mut unit = Unit::default();
    let main = Host::new(plan(verified), 0);
    // Each plan's counters must stay zero, so the two do not share their workspace.
    let plain = without_c.map(|verified| Host::new(plan(verified), main.end().next_multiple_of(WORKSPACE_ALIGNMENT)));
    let mut body = main.body(&mut unit);
    if let Some(plain) = &plain {
        let inner = plain.body(&mut unit).into_iter().map(|line| format!("  {line}"));
        body.splice(0..0, ["if (beta == 0) {".into()].into_iter().chain(inner).chain(["}".into()]));
    }
    let pointers = problem.operands().map(|(operand, _)| operand.name()).filter(|name| !["a", "b", "d"].contains(name));
    let scalars = [("alpha", problem.alpha), ("beta", problem.c != Addend::None)].into_iter().filter(|&(_, used)| used);
    let extras = pointers.map(|name| format!(", const void* {name}"));
    let extras = extras.chain(scalars.map(|(name, _)| format!(", float {name}"))).join("");
    let encode = if main.has_tensor_maps() || plain.as_ref().is_some_and(Host::has_tensor_maps) { ENCODE } else { "" };
    let body = body.iter().map(|line| format!("  {line}\n")).join("");
    format!(
        "{header}\n#include <cuda.h>\n#include <cuda_runtime.h>\n\n#include <cstring>\n#include <initializer_list>\n\n\
         {unit}\n{LAUNCH}{encode}\n\
         extern \"C\" size_t warpmap_workspace_bytes() {{ return {bytes}; }}\n\n\
         extern \"C\" cudaError_t warpmap_gemm(const void* a, const void* b, void* d, void* workspace, \
         cudaStream_t stream{extras}) {{\n{body}}}\n",
        header = header(problem, kernel, verified),
        bytes = plain.as_ref().unwrap_or(&main).end(),
    )
}

fn header(problem: &Problem, kernel: &str, verified: &Verified) -> String {
    let target = plan(verified).target;
    let scope = verified.report().scope();
    let mut lines = vec![format!("{problem} by {kernel}, proved by warpmap with {scope} scope."), String::new()];
    for (operand, x) in problem.operands() {
        let name = operand.name();
        let order = if x.order == Order::RowMajor { "row" } else { "column" };
        let batch =
            if problem.batch > 1 || x.batch > 1 { format!(", batch stride {}", x.batch_stride) } else { String::new() };
        let shape = format!("{}x{} {}", x.rows, x.columns, x.element);
        let pitch = x.pitch;
        lines.push(format!("{name}: {shape}, {order}-major, pitch {pitch}{batch}, aligned to {} bytes", x.alignment));
    }
    if problem.groups().is_some() {
        lines.push(
            "`offsets` has the row at which each group ends. They ascend to at most M, and later rows are 0.".into(),
        );
    }
    let compute = target.to_string().replace("sm_", "compute_");
    lines.extend([
        String::new(),
        "`d` and the workspace must overlap nothing else. Calls that run at once need separate workspaces.".into(),
        "The workspace must be zero before the first call, and only these calls may write it afterwards.".into(),
        format!("Build with: nvcc -gencode=arch={compute},code={target}"),
    ]);
    lines.iter().map(|line| format!("// {line}").trim_end().to_owned() + "\n").collect()
}

struct Host<'a> {
    plan: &'a Plan,
    workspace: Workspace,
    /// Where its part of the caller's workspace starts.
    start: usize,
}

impl<'a> Host<'a> {
    fn new(plan: &'a Plan, start: usize) -> Self {
        Self { plan, workspace: Workspace::of(plan), start }
    }

    fn end(&self) -> usize {
        self.start + self.workspace.bytes
    }

    fn has_tensor_maps(&self) -> bool {
        self.plan.launches.iter().any(|launch| !launch.tensor_maps.is_empty())
    }

    /// The statements that run the plan, whose kernels it adds to `unit`.
    fn body(&self, unit: &mut Unit) -> Vec<String> {
        let mut lines = self.plan.buffers.entries().filter_map(|(id, buffer)| self.check(id, buffer)).collect_vec();
        for (step, launch) in self.plan.launches.iter().enumerate() {
            lines.extend(self.launch(step, launch, &unit.add(program(&launch.kernel))));
        }
        lines.push("return cudaSuccess;".into());
        lines
    }

    fn address(&self, id: Id<Buffer>) -> String {
        match self.workspace.offset(id) {
            Some(offset) => format!("((char*)workspace + {})", self.start + offset),
            None => self.plan.buffers[id].name.clone(),
        }
    }

    fn check(&self, id: Id<Buffer>, buffer: &Buffer) -> Option<String> {
        let name = if self.workspace.offset(id).is_some() { "workspace" } else { &buffer.name };
        (buffer.bytes() > 0).then(|| format!("WARPMAP_TRY(check_address({name}, {}));", buffer.alignment))
    }

    fn launch(&self, step: usize, launch: &Launch, entry: &str) -> Vec<String> {
        let kernel = program(&launch.kernel);
        let registers = starting_registers(kernel).unwrap_or(0);
        let mut lines = vec![format!("WARPMAP_TRY(prepare({entry}, {}, {registers}));", kernel.shared_bytes)];
        let mut arguments = vec![];
        for (place, map) in launch.tensor_maps.iter().enumerate() {
            let MapArguments { data_type, swizzle, promotion, .. } = MapArguments::new(self.plan, map);
            let name = format!("map_{step}_{place}");
            let address = self.address(map.buffer);
            // The driver wants a list of strides even for one dimension.
            let strides = if map.stride_bytes.is_empty() { &vec![0] } else { &map.stride_bytes };
            let lists = [&map.extents, strides, &map.box_extents].map(|list| format!("{{{}}}", list.iter().join(", ")));
            lines.push(format!("ptx::TensorMap {name};"));
            lines.push(format!("WARPMAP_TRY(encode(&{name}, {address}, {data_type:?}, {},", lists.join(", ")));
            lines.push(format!("                   {swizzle:?}, {promotion:?}));"));
            arguments.push(name);
        }
        for &id in &launch.tensors {
            arguments.push(format!("({}*){}", pointee(self.plan.buffers[id].element.bytes()), self.address(id)));
        }
        arguments.extend(launch.parameters.iter().map(i64::to_string));
        arguments.extend(launch.scalars.iter().map(|&place| self.plan.scalars[place].clone()));
        if kernel.cluster > PORTABLE_CLUSTER {
            let attribute = "cudaFuncAttributeNonPortableClusterSizeAllowed";
            lines.push(format!("WARPMAP_TRY(cudaFuncSetAttribute({entry}, {attribute}, 1));"));
        }
        if wants_largest_carveout(kernel) {
            let attribute = "cudaFuncAttributePreferredSharedMemoryCarveout";
            lines.push(format!("WARPMAP_TRY(cudaFuncSetAttribute({entry}, {attribute},"));
            lines.push("                                 cudaSharedmemCarveoutMaxShared));".into());
        }
        let geometry = format!("{}, {}, {}", launch.blocks, kernel.threads, kernel.shared_bytes);
        let attributes = format!("{}, {}", kernel.starts_early, kernel.is_cooperative());
        lines.push(format!("WARPMAP_TRY(launch({entry}, {geometry}, {attributes}, stream,"));
        lines.push(format!("                   {}));", arguments.join(", ")));
        lines
    }
}
