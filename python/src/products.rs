//! Products on a framework's tensors: by their addresses on a GPU, and by their bytes in the simulator.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use pyo3::{prelude::*, pybacked::PyBackedBytes, types::PyBytes};
use warpmap::{
    Element, Scope, Target, Verified,
    cudarc::driver::{CudaContext, CudaStream},
    gemm::{Gemm, GemmRange, Options, Order, Problem, ProblemBuilder, Scales, Storage},
    internal::{HostOperands, Operand, Scalars, choose, prove},
};
use warpmap_cuda::internal::Region;

use crate::call::{long, refused};

/// Whether it is column-major, its pitch and batch stride unless it is packed, and its alignment.
type StorageFields = (bool, Option<i64>, Option<i64>, i64);

fn storage((is_column_major, pitch, batch_stride, alignment): StorageFields) -> Storage {
    let order = if is_column_major { Order::ColumnMajor } else { Order::RowMajor };
    let storage = Storage::from(order).alignment(alignment);
    let storage = pitch.into_iter().fold(storage, Storage::pitch);
    batch_stride.into_iter().fold(storage, Storage::batch_stride)
}

/// A problem but for its M.
#[pyclass(frozen, eq, hash)]
#[derive(PartialEq, Hash)]
pub struct Product(Description);

#[derive(Clone, Copy, PartialEq, Hash)]
struct Description {
    columns: i64,
    depth: i64,
    input: Element,
    output: Element,
    a: Storage,
    b: Storage,
    bias: bool,
    gated: bool,
    groups: Option<i64>,
    scales: Option<Scales>,
    fast_accumulation: bool,
}

#[pymethods]
impl Product {
    #[new]
    #[pyo3(signature = (*, columns, depth, input, output, a, b, bias, gated = false, groups = None, scales = None, fast_accumulation = false))]
    #[allow(clippy::too_many_arguments, reason = "they are keywords in Python")]
    fn new(
        columns: i64,
        depth: i64,
        input: &str,
        output: &str,
        a: StorageFields,
        b: StorageFields,
        bias: bool,
        gated: bool,
        groups: Option<i64>,
        scales: Option<&str>,
        fast_accumulation: bool,
    ) -> PyResult<Self> {
        Ok(Self(Description {
            columns,
            depth,
            input: input.parse().map_err(refused)?,
            output: output.parse().map_err(refused)?,
            a: storage(a),
            b: storage(b),
            bias,
            gated,
            groups,
            scales: scales.map(str::parse).transpose().map_err(refused)?,
            fast_accumulation,
        }))
    }
}

impl Description {
    fn with_rows(self, rows: i64) -> ProblemBuilder {
        let shape = [rows, self.columns, self.depth];
        let mut builder = Problem::builder(shape, self.input).output(self.output).a(self.a).b(self.b);
        builder = if self.bias { builder.bias() } else { builder };
        builder = if self.gated { builder.gated() } else { builder };
        builder = if self.fast_accumulation { builder.fast_accumulation() } else { builder };
        builder = self.groups.map_or(builder, |groups| builder.groups(groups));
        self.scales.map_or(builder, |scales| builder.scales(scales))
    }
}

fn operand(name: &str) -> PyResult<Operand> {
    Operand::named(name).ok_or_else(|| refused(format!("a product has no operand `{name}`")))
}

fn bytes_of(problem: &Problem, operand: Operand) -> usize {
    problem.matrix(operand).map_or(0, |matrix| matrix.bytes())
}

/// A product that is proved for the simulator.
#[pyclass(frozen)]
pub struct SimulatedProduct {
    problem: Problem,
    verified: Verified,
}

#[pymethods]
impl SimulatedProduct {
    #[new]
    fn new(py: Python<'_>, product: &Product, rows: i64) -> PyResult<Self> {
        let problem = product.0.with_rows(rows).build().map_err(refused)?;
        long(py, move |_| {
            let candidate = choose(&problem, Target::H100, &Options::default()).map_err(refused)?;
            let verified = prove(&candidate, &problem, Target::H100, Scope::Launch, &|_, _| ()).map_err(refused)?;
            Ok(Self { problem, verified })
        })
    }

    fn bytes(&self, name: &str) -> PyResult<usize> {
        Ok(bytes_of(&self.problem, operand(name)?))
    }

    /// The bytes of D.
    fn run<'py>(&self, py: Python<'py>, given: HashMap<String, PyBackedBytes>) -> PyResult<Bound<'py, PyBytes>> {
        let problem = self.problem;
        let verified = self.verified.clone();
        let d = long(py, move |_| {
            let mut operands = HostOperands::zeros(&problem).map_err(refused)?;
            for (name, bytes) in &given {
                operands.bytes_mut(operand(name)?).copy_from_slice(bytes);
            }
            operands.simulate(&verified).map_err(refused)?;
            Ok(operands.bytes(Operand::D).to_vec())
        })?;
        Ok(PyBytes::new(py, &d))
    }
}

/// A product on one GPU, with the kernels of its warm-up.
#[pyclass(frozen)]
pub struct GpuProduct {
    description: Description,
    /// Only for loading kernels.
    stream: Arc<CudaStream>,
    /// With the most rows that it covers.
    warm: Mutex<Option<(i64, Arc<GemmRange>)>>,
}

impl GpuProduct {
    fn warm(&self) -> MutexGuard<'_, Option<(i64, Arc<GemmRange>)>> {
        self.warm.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn covering(&self, rows: i64) -> Option<Arc<GemmRange>> {
        self.warm().as_ref().filter(|(most, _)| (1..=*most).contains(&rows)).map(|(_, range)| range.clone())
    }
}

#[pymethods]
impl GpuProduct {
    #[new]
    fn new(product: &Product, ordinal: usize) -> PyResult<Self> {
        let context = CudaContext::new(ordinal).map_err(|error| refused(warpmap::Error::from(error)))?;
        Ok(Self { description: product.0, stream: context.per_thread_stream(), warm: Mutex::default() })
    }

    fn warm_up(&self, py: Python<'_>, max_rows: i64) -> PyResult<()> {
        if self.covering(max_rows).is_none() {
            let description = self.description;
            let stream = self.stream.clone();
            let warm_up = move || GemmRange::warm_up(&stream, 1..=max_rows, |rows| description.with_rows(rows));
            let range = long(py, move |_| warm_up().map_err(refused))?;
            *self.warm() = Some((max_rows, range.into()));
        }
        Ok(())
    }

    /// `names` are those of the addresses that each launch gives.
    fn load(&self, py: Python<'_>, rows: i64, names: Vec<String>) -> PyResult<LoadedProduct> {
        let problem = self.description.with_rows(rows).build().map_err(refused)?;
        let stream = self.stream.clone();
        let planned = match self.covering(rows) {
            Some(range) => Planned::InRange(range),
            None => long(py, move |_| Ok(Planned::Alone(Gemm::new(&stream, &problem).map_err(refused)?.into())))?,
        };
        let operands = names.iter().map(|name| operand(name)).collect::<PyResult<_>>()?;
        Ok(LoadedProduct { problem, planned, operands, context: self.stream.context().clone() })
    }
}

/// A product of one shape that is ready to launch.
#[pyclass(frozen)]
pub struct LoadedProduct {
    problem: Problem,
    planned: Planned,
    operands: Vec<Operand>,
    context: Arc<CudaContext>,
}

enum Planned {
    Alone(Box<Gemm>),
    InRange(Arc<GemmRange>),
}

impl LoadedProduct {
    fn gemm(&self) -> PyResult<&Gemm> {
        match &self.planned {
            Planned::Alone(gemm) => Ok(gemm),
            Planned::InRange(range) => range.at(self.problem.shape().m).map_err(refused),
        }
    }
}

#[pymethods]
impl LoadedProduct {
    #[getter]
    fn workspace_bytes(&self) -> PyResult<usize> {
        Ok(self.gemm()?.workspace_bytes())
    }

    /// Enqueues it. The package passes tensors that match its description, and that live in the order of `stream`.
    fn launch(&self, py: Python<'_>, stream: usize, addresses: Vec<u64>, d: u64, workspace: u64) -> PyResult<()> {
        let gemm = self.gemm()?;
        let region = |wanted: Operand| {
            let given = self.operands.iter().zip(&addresses).find(|&(&operand, _)| operand == wanted);
            let address = if wanted == Operand::D { d } else { given.map_or(0, |(_, &address)| address) };
            Region { address, bytes: bytes_of(&self.problem, wanted) }
        };
        let workspace = Region { address: workspace, bytes: gemm.workspace_bytes() };
        // SAFETY: the stream and the memory are the framework's, in this device's primary context, as said above.
        let launch = || unsafe {
            let stream = self.context.wrap_borrowed_stream(stream as _);
            gemm.launch_regions(&stream, region, Scalars::default(), workspace)
        };
        // A launch waits when the driver's queue is full.
        py.detach(launch).map_err(refused)
    }
}
