//! Opens a GPU, and takes memory from it.

use std::sync::Arc;

use cudarc::driver::{
    CudaContext, CudaSlice, CudaStream, DriverError,
    sys::{CUdevice_attribute::*, CUresult},
};
use warpmap_sim::Target;

use super::libraries;
use crate::Error;

/// A new stream on the GPU of this number. The slices of its context track no events, so each stays on this stream.
pub fn open(ordinal: usize) -> Result<Arc<CudaStream>, Error> {
    libraries::driver()?;
    let none = |error| Error::Missing(format!("no GPU was found ({}); see what `nvidia-smi` says", Error::from(error)));
    let count = CudaContext::device_count().map_err(none)?;
    if ordinal >= count as usize {
        return Err(Error::Missing(format!("there is no GPU {ordinal}: the driver shows {count}")));
    }
    let context = CudaContext::new(ordinal)?;
    target_of(&context)?;
    // SAFETY: this handle is new, so it has no slices yet, and all its work goes to one stream.
    unsafe { context.disable_event_tracking() };
    Ok(context.new_stream()?)
}

pub fn target_of(context: &CudaContext) -> Result<Target, Error> {
    let (major, minor) = context.compute_capability()?;
    if major < 8 {
        let name = context.name()?;
        return Err(Error::Missing(format!("{name} has compute capability {major}.{minor}, but 8.0 is needed")));
    }
    let sms = context.attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?;
    let shared_bytes = context.attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?;
    Ok(Target::new((major as u32, minor as u32), sms as u32, shared_bytes as u32))
}

/// At least `bytes` of memory, which hold anything, at a multiple of 256.
pub fn allocate(stream: &Arc<CudaStream>, bytes: usize) -> Result<CudaSlice<u8>, Error> {
    // SAFETY: any bits are a `u8`. The driver may refuse an allocation of nothing.
    match unsafe { stream.alloc(bytes.max(1)) } {
        Err(DriverError(CUresult::CUDA_ERROR_OUT_OF_MEMORY)) => {
            Err(Error::OutOfMemory { needed: bytes, free: stream.context().mem_get_info()?.0 })
        }
        outcome => Ok(outcome?),
    }
}
