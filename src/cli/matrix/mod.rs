//! Matrices in `.npy` and `.safetensors` files.

mod npy;
mod safetensors;

use std::{
    fmt,
    fs::File,
    io::{self, Read, Seek},
    path::PathBuf,
    str::FromStr,
};

use itertools::Itertools;
use ndarray::ArrayViewD;
use warpmap::{Element, gemm::Order};
use warpmap_sim::internal::decode;

use super::{
    Console, Failure,
    files::{cannot_write, check_writable, write_atomically},
};

/// `FILE.npy`, or `FILE.safetensors` with or without `:NAME`.
#[derive(Clone, Debug)]
pub struct Location {
    path: PathBuf,
    tensor: Option<String>,
}

impl FromStr for Location {
    type Err = std::convert::Infallible;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const MARK: &str = ".safetensors:";
        Ok(match text.to_ascii_lowercase().find(MARK).map(|start| text.split_at(start + MARK.len() - 1)) {
            Some((path, name)) => Self { path: path.into(), tensor: Some(name[1..].into()) },
            None => Self { path: text.into(), tensor: None },
        })
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.path.display())?;
        self.tensor.iter().try_for_each(|name| write!(f, ":{name}"))
    }
}

impl Location {
    fn has_extension(&self, wanted: &str) -> bool {
        self.path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(wanted))
    }

    pub fn read(&self) -> Result<Tensor, Failure> {
        let read = || {
            let mut file = File::open(&self.path)?;
            match self.has_extension("safetensors") {
                true => safetensors::read(&mut file, self.tensor.as_deref()),
                false => npy::read(&mut file),
            }
        };
        read().map_err(|error| Failure::refused(format!("cannot read {self}: {error}")))
    }

    /// Refuses, before any work is done, what [`Location::write`] could not do or should not.
    pub fn check_writable(&self) -> Result<(), Failure> {
        let others = || File::open(&self.path).and_then(|mut file| safetensors::count(&mut file)).is_ok_and(|n| n > 1);
        if !self.has_extension("npy") && !self.has_extension("safetensors") {
            Err(cannot_write(&self.path, "the name must end in .npy or .safetensors"))
        } else if self.path.is_file() && others() {
            Err(cannot_write(&self.path, "it holds several tensors, which would be lost; name another file"))
        } else {
            check_writable(&self.path)
        }
    }

    /// `values` are all numbers of the type `element`.
    pub fn write(&self, element: Element, values: ArrayViewD<f64>, console: &Console) -> Result<(), Failure> {
        if self.has_extension("safetensors") {
            let name = self.tensor.as_deref().unwrap_or("d");
            return write_atomically(&self.path, |file| safetensors::write(file, name, element, values));
        }
        if matches!(element, Element::Bf16 | Element::E4m3) {
            console.note(format!(".npy has no {element}, so {self} is widened to f32; .safetensors would keep it"));
        }
        write_atomically(&self.path, |file| npy::write(file, element, values))
    }
}

/// The type of a file's numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stored {
    Element(Element),
    F64,
    /// Of a type that no kernel takes.
    Integer {
        bytes: usize,
        signed: bool,
    },
}

impl Stored {
    fn integer(bytes: usize, signed: bool) -> Self {
        match (bytes, signed) {
            (1, true) => Self::Element(Element::S8),
            (4, true) => Self::Element(Element::S32),
            _ => Self::Integer { bytes, signed },
        }
    }

    fn bytes(self) -> usize {
        match self {
            Self::Element(element) => element.bytes() as usize,
            Self::F64 => 8,
            Self::Integer { bytes, .. } => bytes,
        }
    }

    /// What it is multiplied as, unless the user says otherwise.
    pub fn input(self) -> Element {
        match self {
            Self::Element(element) if element != Element::S32 => element,
            _ => Element::F32,
        }
    }

    fn value(self, bytes: &[u8]) -> f64 {
        let bits = bytes[..self.bytes()].iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
        match self {
            Self::Element(element) => decode(element, bits as u32),
            Self::F64 => f64::from_bits(bits),
            Self::Integer { signed: false, .. } => bits as f64,
            Self::Integer { bytes, .. } => ((bits << (64 - 8 * bytes)) as i64 >> (64 - 8 * bytes)) as f64,
        }
    }
}

impl fmt::Display for Stored {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Element(element) => write!(f, "{element}"),
            Self::F64 => write!(f, "float64"),
            Self::Integer { bytes, signed } => write!(f, "{}int{}", if *signed { "" } else { "u" }, 8 * bytes),
        }
    }
}

/// A file's array of up to three axes, as a batch of matrices.
#[derive(Clone, Debug)]
pub struct Tensor {
    pub stored: Stored,
    /// The number of axes in the file. Missing ones come first, with an extent of 1.
    pub rank: usize,
    pub extents: [usize; 3],
    strides: [usize; 3],
    /// Little-endian.
    bytes: Vec<u8>,
}

fn invalid(cause: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, cause.into())
}

/// The next `count` bytes. It allocates only for what the file really has.
fn read_bytes(file: &mut File, count: u64, what: &str) -> io::Result<Vec<u8>> {
    let truncated = |left| invalid(format!("it is truncated: {what} needs {count} bytes, but only {left} are left"));
    let (metadata, mut bytes) = (file.metadata()?, vec![]);
    if metadata.is_file() {
        let left = metadata.len().saturating_sub(file.stream_position()?);
        if left < count {
            return Err(truncated(left));
        }
        let too_large = |_| invalid(format!("{what} needs {count} bytes, which is more memory than there is"));
        bytes.try_reserve_exact(count as usize).map_err(too_large)?;
    }
    let read = file.take(count).read_to_end(&mut bytes)? as u64;
    if read < count { Err(truncated(read)) } else { Ok(bytes) }
}

impl Tensor {
    /// Reads the data that a header describes. In column-major order the first axis is the contiguous one.
    fn read(file: &mut File, stored: Stored, shape: &[u64], order: Order) -> io::Result<Self> {
        let (rank, described) = (shape.len(), format!("an array of ({}) {stored}", shape.iter().join(", ")));
        if rank > 3 {
            return Err(invalid(format!("{described} has {rank} axes, but a matrix has 2 and a batch of them 3")));
        }
        // Leaving out extents of 0 bounds the strides too.
        let bound = shape.iter().try_fold(stored.bytes() as u64, |bytes, &extent| bytes.checked_mul(extent.max(1)));
        let bound = bound.ok_or_else(|| invalid(format!("{described} needs more than 2^64 bytes")))?;
        let bytes = read_bytes(file, if shape.contains(&0) { 0 } else { bound }, &described)?;
        let extents @ [batch, rows, columns] =
            [0, 1, 2].map(|axis: usize| (axis + rank).checked_sub(3).map_or(1, |axis| shape[axis] as usize));
        let strides = if order == Order::RowMajor { [rows * columns, columns, 1] } else { [1, batch, batch * rows] };
        Ok(Self { stored, rank, extents, strides, bytes })
    }

    pub fn transposed(mut self) -> Self {
        self.extents.swap(1, 2);
        self.strides.swap(1, 2);
        self
    }

    pub fn order(&self) -> Order {
        if self.strides[1] < self.strides[2] { Order::ColumnMajor } else { Order::RowMajor }
    }

    /// The element at `[batch, row, column]`.
    pub fn at(&self, at: [usize; 3]) -> f64 {
        let offset: usize = at.into_iter().zip(self.strides).map(|(index, stride)| index * stride).sum();
        self.stored.value(&self.bytes[offset * self.stored.bytes()..])
    }

    /// All its elements, in the file's order.
    pub fn values(&self) -> impl Iterator<Item = f64> {
        self.bytes.chunks_exact(self.stored.bytes()).map(|bytes| self.stored.value(bytes))
    }

    /// Such as `3x4`.
    pub fn shape(&self) -> String {
        if self.rank == 0 { "one number".into() } else { self.extents[3 - self.rank..].iter().join("x") }
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use ndarray::array;
    use proptest::{prelude::*, sample::Index, test_runner::RngSeed};

    use super::*;

    /// What is inserted: bytes of any kind, or the pieces that headers are made of.
    fn damage() -> impl Strategy<Value = Vec<u8>> {
        let pieces = ["(", "[[", "-", "0", "99999999999", "4294967296,", "'", "\"", ",", "0xffffffffffffffff", "\\"];
        prop_oneof![
            prop::collection::vec(any::<u8>(), 0..4),
            prop::sample::select(pieces.to_vec()).prop_map(|piece| piece.as_bytes().to_vec()),
        ]
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 500, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_damaged_file_is_read_whole_or_refused(
            is_npy: bool,
            edits in prop::collection::vec((any::<Index>(), damage(), any::<bool>()), 1..3),
            cut in prop::option::weighted(0.2, any::<Index>()),
        ) {
            let (values, mut bytes) = (array![[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]].into_dyn(), vec![]);
            match is_npy {
                true => npy::write(&mut bytes, Element::F32, values.view())?,
                false => safetensors::write(&mut bytes, "d", Element::F32, values.view())?,
            }
            for (place, piece, overwrites) in edits {
                let start = place.index(bytes.len());
                let end = if overwrites { bytes.len().min(start + piece.len()) } else { start };
                bytes.splice(start..end, piece);
            }
            bytes.truncate(cut.map_or(usize::MAX, |cut| cut.index(bytes.len())));
            let file = tempfile::NamedTempFile::with_suffix(if is_npy { ".npy" } else { ".safetensors" })?;
            fs::write(&file, &bytes)?;
            match (Location { path: file.path().into(), tensor: None }).read() {
                Ok(tensor) => {
                    let elements = ndarray::indices(tensor.extents).into_iter().map(|at| tensor.at(at.into()));
                    prop_assert_eq!(elements.count(), tensor.values().count());
                }
                Err(failure) => prop_assert!(failure.to_string().starts_with("cannot read")),
            }
        }
    }
}
