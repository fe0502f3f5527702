//! The configuration of a kernel of any family.

use crate::gemm::kernels::{Release, simt, sm80, sm90};

/// The kernel that multiplies.
#[derive(Clone, Debug, PartialEq)]
pub enum Product {
    Simt(simt::Config),
    Sm80(sm80::Config),
    Sm90(sm90::Config),
}

impl Product {
    /// In the kernel's own rows and columns.
    pub fn tile(&self) -> [i64; 3] {
        match self {
            Self::Simt(simt::Config { tile, .. })
            | Self::Sm80(sm80::Config { tile, .. })
            | Self::Sm90(sm90::Config { tile, .. }) => *tile,
        }
    }

    pub fn is_swapped(&self) -> bool {
        match self {
            Self::Simt(simt::Config { swapped, .. })
            | Self::Sm80(sm80::Config { swapped, .. })
            | Self::Sm90(sm90::Config { swapped, .. }) => *swapped,
        }
    }

    pub fn stages(&self) -> i64 {
        match self {
            Self::Simt(_) => simt::STAGES,
            Self::Sm80(sm80::Config { stages, .. }) | Self::Sm90(sm90::Config { stages, .. }) => *stages,
        }
    }

    pub fn is_streamed(&self) -> bool {
        matches!(self, Self::Sm90(config) if config.stream_k)
    }

    /// Whether its last tile is shifted back into the matrix, along its rows and along its columns.
    pub fn inwards(&self) -> [bool; 2] {
        if let Self::Sm90(config) = self { config.locality.inwards } else { [false; 2] }
    }

    pub fn takes_half_an_sm(&self) -> bool {
        matches!(self, Self::Sm90(config) if config.blocks_per_sm > 1)
    }

    /// Whether it gains more from the order in which its blocks land on an idle GPU than from an early start.
    pub fn wants_an_idle_gpu(&self) -> bool {
        matches!(self, Self::Sm90(config) if config.locality.release == Release::AtExit)
    }

    /// The clusters that share each tile's K, and add it up within the launch.
    pub fn splits(&self) -> i64 {
        if let Self::Sm90(config) = self { config.splits } else { 1 }
    }

    pub fn cluster(&self) -> [i64; 3] {
        if let Self::Sm90(config) = self { config.cluster } else { [1; 3] }
    }
}
