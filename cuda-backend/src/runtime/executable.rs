//! A plan that is loaded on a GPU.

use std::{ffi::c_void, ptr, sync::Arc};

use cudarc::{
    driver::{
        CudaContext, CudaFunction, CudaSlice, CudaStream, DevicePtr, result,
        sys::{self, CUfunction_attribute::*, CUlaunchAttributeID::*},
    },
    nvrtc::Ptx,
};
use rayon::prelude::*;
use smallvec::SmallVec;
use warpmap_sim::{
    Target, Verified,
    internal::{Buffer, Id, Launch, Plan, Purpose, plan, program},
};

use super::{Region, Workspace, compile, libraries, target_of, tensor_map::MapEncoder};
use crate::{Error, print::Unit};

/// A kernel must ask for a cluster of more blocks than this.
pub const PORTABLE_CLUSTER: i64 = 8;

#[derive(Debug)]
struct Step {
    function: CudaFunction,
    maps: Vec<MapEncoder>,
}

/// Threads may share it. Launches that run at once need separate workspaces.
#[derive(Debug)]
pub struct Executable {
    verified: Verified,
    context: Arc<CudaContext>,
    workspace: Workspace,
    /// One for each of the plan's launches.
    steps: Vec<Step>,
    /// The index tensors, which are part of the plan.
    indices: Vec<(Id<Buffer>, CudaSlice<i32>)>,
}

/// A proof holds on any GPU that has the instructions and the shared memory that its kernels use.
fn check_target(plan: &Plan, target: Target) -> Result<(), Error> {
    for kernel in plan.launches.iter().map(|launch| program(&launch.kernel)) {
        let lack = if kernel.needs_hopper() && !target.is_hopper() {
            "the instructions of sm_90a".to_owned()
        } else if kernel.shared_bytes > target.shared_bytes().into() {
            format!("{} bytes of shared memory, as it has {}", kernel.shared_bytes, target.shared_bytes())
        } else {
            continue;
        };
        let (name, proved) = (&kernel.name, plan.target);
        return Err(Error::Missing(format!("`{name}` was proved for {proved}, and this {target} GPU lacks {lack}")));
    }
    Ok(())
}

impl Executable {
    /// Compiles the plan's kernels, in parallel, and loads them into the stream's context.
    pub fn load(stream: &Arc<CudaStream>, verified: &Verified) -> Result<Self, Error> {
        let plan = plan(verified);
        libraries::toolchain()?;
        let (context, target) = (stream.context(), target_of(stream.context())?);
        check_target(plan, target)?;
        let load = |launch: &Launch| {
            let (kernel, mut unit) = (program(&launch.kernel), Unit::default());
            let entry = unit.add(kernel);
            let image = compile(&unit.to_string(), target)?.image.clone();
            let function = context.load_module(Ptx::from_binary(image))?.load_function(&entry)?;
            function.set_attribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, kernel.shared_bytes as i32)?;
            if kernel.cluster > PORTABLE_CLUSTER {
                function.set_attribute(CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1)?;
            }
            Ok(Step { function, maps: launch.tensor_maps.iter().map(|map| MapEncoder::new(plan, map)).collect() })
        };
        let steps = plan.launches.par_iter().map(load).collect::<Result<_, Error>>()?;
        let mut indices = vec![];
        for (id, buffer) in plan.buffers.entries() {
            if let Purpose::Indices(values) = &buffer.purpose
                && !values.is_empty()
            {
                indices.push((id, stream.clone_htod(&values[..])?));
                stream.synchronize()?;
            }
        }
        Ok(Self {
            verified: verified.clone(),
            context: context.clone(),
            workspace: Workspace::of(plan),
            steps,
            indices,
        })
    }

    pub fn verified(&self) -> &Verified {
        &self.verified
    }

    pub fn workspace_bytes(&self) -> usize {
        self.workspace.bytes
    }

    /// Checks the arguments and enqueues the plan, without allocating or waiting. `region` is asked for each buffer that
    /// the caller fills or reads, and `scalar` for each of the plan's scalars.
    ///
    /// # Safety
    /// Each region is memory of this context. Until the work is done it stays allocated, and nothing else writes it or
    /// reads what the plan writes. So does `self` stay alive.
    pub unsafe fn launch(
        &self,
        stream: &CudaStream,
        region: impl Fn(Id<Buffer>, &Buffer) -> Region,
        scalar: impl Fn(usize, &str) -> f32,
        workspace: Region,
    ) -> Result<(), Error> {
        if *stream.context() != self.context {
            return Err(Error::argument(
                "stream",
                "belongs to another context than the one that the plan is loaded in",
            ));
        }
        let plan = plan(&self.verified);
        let addresses = self.workspace.resolve(plan, workspace, |id, buffer| {
            match self.indices.iter().find(|(held, _)| *held == id) {
                Some((_, slice)) => Region { address: slice.device_ptr(stream).0, bytes: slice.num_bytes() },
                None => region(id, buffer),
            }
        })?;
        let scalars = plan.scalars.iter().enumerate().map(|(place, name)| scalar(place, name));
        let scalars: SmallVec<[f32; 16]> = scalars.collect();
        self.context.bind_to_thread()?;
        for (buffer, &address) in plan.buffers.items().iter().zip(&addresses) {
            if buffer.purpose == Purpose::Sum && buffer.bytes() > 0 {
                // SAFETY: the region has these bytes.
                unsafe { result::memset_d8_async(address, 0, buffer.bytes() as usize, stream.cu_stream()) }?;
            }
        }
        for (step, launch) in self.steps.iter().zip(&plan.launches) {
            // SAFETY: the addresses are checked against the plan, and the caller answers for the memory.
            unsafe { step.enqueue(stream, launch, &addresses, &scalars) }?;
        }
        Ok(())
    }
}

impl Step {
    unsafe fn enqueue(
        &self,
        stream: &CudaStream,
        launch: &Launch,
        addresses: &[u64],
        scalars: &[f32],
    ) -> Result<(), Error> {
        fn argument<T>(value: &T) -> *mut c_void {
            ptr::from_ref(value).cast_mut().cast()
        }
        let kernel = program(&launch.kernel);
        let maps = self.maps.iter().map(|map| map.encode(addresses)).collect::<Result<SmallVec<[_; 8]>, _>>()?;
        let mut arguments: SmallVec<[_; 64]> = maps.iter().map(argument).collect();
        arguments.extend(launch.tensors.iter().map(|buffer| argument(&addresses[buffer.index()])));
        // The driver reads as many bytes as a parameter has, and CUDA's hosts are little-endian.
        arguments.extend(launch.parameters.iter().map(argument));
        arguments.extend(launch.scalars.iter().map(|&place| argument(&scalars[place])));

        let mut value = sys::CUlaunchAttributeValue { pad: [0; 64] };
        value.programmaticStreamSerializationAllowed = 1;
        let id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
        let mut early_start = sys::CUlaunchAttribute { id, pad: [0; 4], value };
        let config = sys::CUlaunchConfig {
            gridDimX: launch.blocks as u32,
            gridDimY: 1,
            gridDimZ: 1,
            blockDimX: kernel.threads as u32,
            blockDimY: 1,
            blockDimZ: 1,
            sharedMemBytes: kernel.shared_bytes as u32,
            hStream: stream.cu_stream(),
            attrs: &mut early_start,
            numAttrs: kernel.starts_early.into(),
        };
        // SAFETY: the arguments are in the printer's order, and the driver copies them before it returns.
        unsafe { sys::cuLaunchKernelEx(&config, self.function.cu_function(), arguments.as_mut_ptr(), ptr::null_mut()) }
            .result()?;
        Ok(())
    }
}
