//! The GPU that a plan is made for.

use std::fmt;

/// What a plan needs to know of a GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    capability: (u32, u32),
    sms: u32,
    shared_bytes: u32,
}

impl Target {
    /// An H100 SXM.
    pub const H100: Self = Self::new((9, 0), 132, 227 * 1024);

    /// A GPU of this compute capability (major, minor) and number of SMs, whose blocks may opt in to `shared_bytes`.
    pub const fn new(capability: (u32, u32), sms: u32, shared_bytes: u32) -> Self {
        Self { capability, sms, shared_bytes }
    }

    /// The compute capability: major and minor.
    pub const fn capability(self) -> (u32, u32) {
        self.capability
    }

    /// The number of SMs.
    pub const fn sms(self) -> u32 {
        self.sms
    }

    /// The most shared memory that one block can have.
    pub const fn shared_bytes(self) -> u32 {
        self.shared_bytes
    }

    /// Whether it runs `sm_90a` code.
    pub const fn is_hopper(self) -> bool {
        matches!(self.capability, (9, 0))
    }
}

/// The compiler's name for the architecture, such as `sm_86` or `sm_90a`.
impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sm_{}{}{}", self.capability.0, self.capability.1, if self.is_hopper() { "a" } else { "" })
    }
}
