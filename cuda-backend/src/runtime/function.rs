//! One kernel that is loaded in a context.

use std::{ffi::c_void, ptr, sync::Arc};

use cudarc::{
    driver::{
        CudaContext, CudaFunction, CudaStream,
        sys::{self, CUfunction_attribute::*, CUlaunchAttributeID::*},
    },
    nvrtc::Ptx,
};
use smallvec::SmallVec;
use warpmap_sim::{
    Target,
    internal::{Op, Program},
};

use super::compile;
use crate::{Error, print::Unit};

/// A kernel must ask for a cluster of more blocks than this.
pub const PORTABLE_CLUSTER: i64 = 8;

/// What a kernel's blocks take.
#[derive(Clone, Copy, Debug)]
pub struct Geometry {
    pub threads: i64,
    pub shared_bytes: i64,
    pub cluster: i64,
}

/// The registers that each thread must start with, if the kernel moves them between its warpgroups. With any other
/// number, `setmaxnreg` hangs or is undefined.
pub fn starting_registers(kernel: &Program) -> Option<i64> {
    let moves_registers = kernel.statements().any(|stmt| matches!(stmt.op, Op::SetRegisters { .. }));
    moves_registers.then(|| kernel.registers_per_thread())
}

/// Whether to ask for the largest carve-out of shared memory. The driver takes the least that holds a block, which may leave
/// the next grid no room to get ready beside it. Loads by TMA do not miss the L1 that this costs.
pub fn wants_largest_carveout(kernel: &Program) -> bool {
    let releases = kernel.statements().any(|stmt| matches!(stmt.op, Op::ReleaseNextGrid));
    releases && kernel.statements().any(|stmt| matches!(stmt.op, Op::TensorLoad { .. }))
}

#[derive(Debug)]
pub struct Function {
    function: CudaFunction,
    context: Arc<CudaContext>,
    geometry: Geometry,
    /// Whether the driver must run all its blocks at once, or refuse.
    is_cooperative: bool,
}

impl Function {
    /// Compiles and loads a kernel, and checks what its proof assumed of the assembler and of the GPU.
    pub fn of_kernel(context: &Arc<CudaContext>, target: Target, kernel: &Program) -> Result<Self, Error> {
        let mut unit = Unit::default();
        let entry = unit.add(kernel);
        let Program { ref name, threads, shared_bytes, cluster, .. } = *kernel;
        let loaded =
            Self::load(context, target, &unit.to_string(), &entry, Geometry { threads, shared_bytes, cluster })?;
        let assigned = i64::from(loaded.function.num_regs()?);
        if let Some(proved) = starting_registers(kernel).filter(|&proved| proved != assigned) {
            let log = format!(
                "`{name}` was proved to start with {proved} registers in each thread, but was given {assigned}, so its \
                 `setmaxnreg` could hang; change its threads or blocks for each SM, or leave its registers as they are"
            );
            return Err(Error::Compile { log });
        }
        if wants_largest_carveout(kernel) {
            let largest = sys::CUshared_carveout::CU_SHAREDMEM_CARVEOUT_MAX_SHARED as i32;
            loaded.function.set_attribute(CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT, largest)?;
        }
        if cluster > 1 && loaded.resident_clusters(cluster)? == 0 {
            return Err(Error::Missing(format!(
                "`{name}` has clusters of {cluster} blocks, and this GPU, or this share of it, has room for none; \
                 use smaller clusters"
            )));
        }
        Ok(Self { is_cooperative: kernel.is_cooperative(), ..loaded })
    }

    pub fn load(
        context: &Arc<CudaContext>,
        target: Target,
        source: &str,
        entry: &str,
        geometry: Geometry,
    ) -> Result<Self, Error> {
        let image = compile(source, target)?.image.clone();
        let function = context.load_module(Ptx::from_binary(image))?.load_function(entry)?;
        function.set_attribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, geometry.shared_bytes as i32)?;
        if geometry.cluster > PORTABLE_CLUSTER {
            function.set_attribute(CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1)?;
        }
        Ok(Self { function, context: context.clone(), geometry, is_cooperative: false })
    }

    /// How many of its clusters of this size run at once.
    pub fn resident_clusters(&self, blocks: i64) -> Result<u32, Error> {
        let mut size = attribute(CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION);
        size.value.clusterDim.x = blocks as u32;
        size.value.clusterDim.y = 1;
        size.value.clusterDim.z = 1;
        let mut attributes = [size];
        let config = self.config(blocks, ptr::null_mut(), &mut attributes);
        let mut clusters = 0;
        self.context.bind_to_thread()?;
        // SAFETY: the function and the attributes are alive, and the call only writes the number.
        match unsafe { sys::cuOccupancyMaxActiveClusters(&mut clusters, self.function.cu_function(), &config) } {
            sys::CUresult::CUDA_ERROR_INVALID_CLUSTER_SIZE => Ok(0),
            status => Ok(status.result().map(|()| clusters as u32)?),
        }
    }

    /// # Safety
    /// The context is bound, and `arguments` point to the kernel's own, which keep it within memory that it may use.
    pub unsafe fn enqueue(
        &self,
        stream: &CudaStream,
        blocks: i64,
        starts_early: bool,
        arguments: &mut [*mut c_void],
    ) -> Result<(), Error> {
        let mut attributes = SmallVec::<[_; 2]>::new();
        if starts_early {
            let mut early_start = attribute(CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION);
            early_start.value.programmaticStreamSerializationAllowed = 1;
            attributes.push(early_start);
        }
        if self.is_cooperative {
            let mut cooperative = attribute(sys::CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_COOPERATIVE);
            cooperative.value.cooperative = 1;
            attributes.push(cooperative);
        }
        let config = self.config(blocks, stream.cu_stream(), &mut attributes);
        // SAFETY: the caller answers for the arguments, and the driver copies them before it returns.
        unsafe { sys::cuLaunchKernelEx(&config, self.function.cu_function(), arguments.as_mut_ptr(), ptr::null_mut()) }
            .result()?;
        Ok(())
    }

    fn config(
        &self,
        blocks: i64,
        stream: sys::CUstream,
        attributes: &mut [sys::CUlaunchAttribute],
    ) -> sys::CUlaunchConfig {
        sys::CUlaunchConfig {
            gridDimX: blocks as u32,
            gridDimY: 1,
            gridDimZ: 1,
            blockDimX: self.geometry.threads as u32,
            blockDimY: 1,
            blockDimZ: 1,
            sharedMemBytes: self.geometry.shared_bytes as u32,
            hStream: stream,
            attrs: attributes.as_mut_ptr(),
            numAttrs: attributes.len() as u32,
        }
    }
}

fn attribute(id: sys::CUlaunchAttributeID) -> sys::CUlaunchAttribute {
    sys::CUlaunchAttribute { id, pad: [0; 4], value: sys::CUlaunchAttributeValue { pad: [0; 64] } }
}
