//! A plan that is loaded on a GPU.

use std::{ffi::c_void, ptr, sync::Arc};

use cudarc::driver::{CudaStream, result, sys};
use itertools::Itertools;
use smallvec::SmallVec;
use warpmap_sim::{
    Kernel, Verified,
    internal::{Buffer, Id, Launch, Purpose, plan, program},
};

use super::{Region, Rows, Workspace, early_start, function::Function, resident::Resident, tensor_map::MapEncoder};
use crate::Error;

/// Threads may share it. Launches that run at once need separate workspaces.
#[derive(Debug)]
pub struct LoadedPlan {
    verified: Verified,
    resident: Arc<Resident>,
    workspace: Workspace,
    /// One for each of the plan's launches.
    steps: Vec<Step>,
    /// For each buffer, where it lies if the plan holds it.
    held: Vec<Option<Region>>,
}

#[derive(Debug)]
struct Step {
    function: Arc<Function>,
    maps: Vec<MapEncoder>,
}

impl LoadedPlan {
    /// Compiles the plan's kernels, in parallel, and loads them into the stream's context.
    pub fn load(stream: &Arc<CudaStream>, verified: &Verified) -> Result<Self, Error> {
        Self::load_with(stream, verified, &[])
    }

    /// The same, with kernels that only other extents give any blocks.
    pub fn load_with(stream: &Arc<CudaStream>, verified: &Verified, others: &[Kernel]) -> Result<Self, Error> {
        Self::on(Resident::load(stream, plan(verified), others)?.into(), verified)
    }

    /// Another plan of the very same kernels. It makes no call to the driver.
    pub fn rebind(&self, verified: &Verified) -> Result<Self, Error> {
        Self::on(self.resident.clone(), verified)
    }

    fn on(resident: Arc<Resident>, verified: &Verified) -> Result<Self, Error> {
        let plan = plan(verified);
        let step = |launch: &Launch| {
            let maps = launch.tensor_maps.iter().map(|map| MapEncoder::new(plan, map)).collect();
            resident.function(&launch.kernel).map(|function| Step { function, maps })
        };
        Ok(Self {
            steps: plan.launches.iter().map(step).try_collect()?,
            held: plan.buffers.items().iter().map(|buffer| resident.indices(buffer)).try_collect()?,
            workspace: Workspace::of(plan),
            verified: verified.clone(),
            resident,
        })
    }

    pub fn verified(&self) -> &Verified {
        &self.verified
    }

    pub fn workspace_bytes(&self) -> usize {
        self.workspace.bytes
    }

    /// Keeps it loaded until the process ends. A graph that has captured a launch may be replayed at any time.
    pub fn pin(&self) {
        self.resident.pin();
    }

    /// Checks the arguments and enqueues the plan, without allocating or waiting. `region` is asked for each buffer that
    /// the caller fills or reads, and `scalars` has each of the plan's.
    ///
    /// # Safety
    /// Each region is memory of this context. Until the work is done it stays allocated, and nothing else writes it or
    /// reads what the plan writes. A graph that captures the launch does not outlive the plan, unless that is pinned.
    pub unsafe fn launch(
        &self,
        stream: &CudaStream,
        region: impl Fn(Id<Buffer>, &Buffer) -> Region,
        scalars: &[f32],
        workspace: Region,
    ) -> Result<(), Error> {
        let context = &self.resident.context;
        if stream.context() != context {
            return Err(Error::argument(
                "stream",
                "belongs to another context than the one that the plan is loaded in",
            ));
        }
        let plan = plan(&self.verified);
        let mut addresses = self
            .workspace
            .resolve(plan, workspace, |id, buffer| self.held[id.index()].unwrap_or_else(|| region(id, buffer)))?;
        context.bind_to_thread()?;
        // SAFETY: the workspace is checked against the plan.
        unsafe { self.provide_counters(stream, workspace, &mut addresses) }?;
        for (buffer, &address) in plan.buffers.items().iter().zip(&addresses) {
            if buffer.purpose == Purpose::Sum {
                // SAFETY: the region has the buffer's bytes.
                unsafe { zero(stream, buffer, address) }?;
            }
        }
        for (launch, Step { function, maps }) in plan.launches.iter().zip(&self.steps) {
            let maps = maps.iter().map(|map| map.encode(&addresses)).collect::<Result<SmallVec<[_; 8]>, _>>()?;
            let mut arguments: SmallVec<[_; 64]> = maps.iter().map(argument).collect();
            arguments.extend(launch.tensors.iter().map(|buffer| argument(&addresses[buffer.index()])));
            // The driver reads as many bytes as a parameter has, and CUDA's hosts are little-endian.
            arguments.extend(launch.parameters.iter().map(argument));
            arguments.extend(launch.scalars.iter().map(|&place| argument(&scalars[place])));
            // SAFETY: the arguments are in the printer's order, and the addresses are checked against the plan.
            let mut enqueue = |early| unsafe { function.enqueue(stream, launch.blocks, early, &mut arguments) };
            if program(&launch.kernel).starts_early { early_start::launch(stream, enqueue) } else { enqueue(false) }?;
        }
        Ok(())
    }

    /// Moves the counters to memory that is known to be zero, or else clears them where they are.
    unsafe fn provide_counters(
        &self,
        stream: &CudaStream,
        workspace: Region,
        addresses: &mut [u64],
    ) -> Result<(), Error> {
        let bytes @ 1.. = self.workspace.counter_bytes else { return Ok(()) };
        let Some(set) = self.resident.counters.as_ref().and_then(|sets| sets.of_workspace(workspace, bytes)) else {
            // SAFETY: the counters come first in the workspace, which the caller answers for.
            return Ok(unsafe { result::memset_d8_async(workspace.address, 0, bytes, stream.cu_stream()) }?);
        };
        for (buffer, address) in plan(&self.verified).buffers.items().iter().zip(addresses) {
            if buffer.purpose == Purpose::Counters {
                *address = set + (*address - workspace.address);
            }
        }
        Ok(())
    }
}

fn argument<T>(value: &T) -> *mut c_void {
    ptr::from_ref(value).cast_mut().cast()
}

/// Sets a buffer's elements to zero, and leaves the gaps between them, which may be someone else's.
///
/// # Safety
/// The buffer lies at `address`, and may be written.
unsafe fn zero(stream: &CudaStream, buffer: &Buffer, address: u64) -> Result<(), Error> {
    for Rows { offset, bytes, pitch, count } in Rows::of(buffer) {
        let start = address + offset as u64;
        // SAFETY: the rows hold only elements of the buffer.
        match count {
            1 => unsafe { result::memset_d8_async(start, 0, bytes, stream.cu_stream()) },
            _ => unsafe { sys::cuMemsetD2D8Async(start, pitch, 0, bytes, count, stream.cu_stream()) }.result(),
        }?;
    }
    Ok(())
}
