//! Decides whether a kernel that may start early does.
//!
//! In a graph, a programmatic edge from a kernel that never releases its dependents starts nothing sooner, and costs
//! about 0.2 µs on an H100. So there a launch starts early only behind one that was written for it too.

use std::{cell::Cell, ffi::c_void, ptr, sync::LazyLock};

use cudarc::driver::{
    CudaStream,
    sys::{
        self, CUgraph, CUgraphNode, CUresult, CUstream,
        CUstreamCaptureStatus::{self, CU_STREAM_CAPTURE_STATUS_ACTIVE, CU_STREAM_CAPTURE_STATUS_NONE},
    },
};

use crate::Error;

type GetCaptureInfo = unsafe extern "C" fn(
    CUstream,
    *mut CUstreamCaptureStatus,
    *mut u64,
    *mut CUgraph,
    *mut *const CUgraphNode,
    *mut usize,
) -> CUresult;

/// The version of CUDA that gave it this signature. No one binding of it is in all of cudarc's versions.
const SIGNATURE: i32 = 11030;

static GET_CAPTURE_INFO: LazyLock<Option<GetCaptureInfo>> = LazyLock::new(|| {
    let mut function: *mut c_void = ptr::null_mut();
    let name = c"cuStreamGetCaptureInfo";
    // SAFETY: the call writes null, or the function of that version.
    unsafe {
        sys::cuGetProcAddress_v2(name.as_ptr(), &mut function, SIGNATURE, 0, ptr::null_mut());
        std::mem::transmute(function)
    }
});

thread_local! {
    /// Only ever compared. If a later node has its address, a launch starts early for nothing, which is as safe.
    static LAST_NODE: Cell<Option<CUgraphNode>> = const { Cell::new(None) };
}

/// The last node that a capturing stream has, if there is just one.
fn captured_last(stream: &CudaStream) -> Option<CUgraphNode> {
    let get_capture_info = (*GET_CAPTURE_INFO)?;
    let mut status = CU_STREAM_CAPTURE_STATUS_NONE;
    let mut nodes = ptr::null();
    let mut count = 0;
    // SAFETY: the id and the graph are optional, and the list lives until the next call on the stream.
    unsafe {
        get_capture_info(stream.cu_stream(), &mut status, ptr::null_mut(), ptr::null_mut(), &mut nodes, &mut count)
            .result()
            .ok()?;
        (status == CU_STREAM_CAPTURE_STATUS_ACTIVE && count == 1).then(|| *nodes)
    }
}

/// Calls `enqueue` with whether to start early.
pub fn launch(stream: &CudaStream, enqueue: impl FnOnce(bool) -> Result<(), Error>) -> Result<(), Error> {
    if stream.capture_status()? != CU_STREAM_CAPTURE_STATUS_ACTIVE {
        return enqueue(true);
    }
    let previous = captured_last(stream);
    enqueue(previous.is_some() && previous == LAST_NODE.get())?;
    LAST_NODE.set(captured_last(stream));
    Ok(())
}
