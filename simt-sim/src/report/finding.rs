//! One thing that a proof found.

use std::fmt;

use warpmap_layout::{Element, Layout, access::WarpAccess};

use crate::{ir::Site, lanes::LaneMask};

/// The kind of a [`Finding`]. Each makes a proof fail, except [`Fault::BankConflict`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Fault {
    /// An access leaves its tensor or tile.
    OutOfBounds,
    /// An address is no multiple of what its instruction needs.
    Misaligned,
    /// A read finds nothing, or something of another type.
    Uninitialised,
    /// Nothing orders two accesses, of which one writes.
    Race,
    /// An asynchronous operation may still be using the memory or registers.
    InFlight,
    /// Two accesses are ordered, but lack a proxy fence or a `wgmma` fence.
    MissingFence,
    /// Threads wait for something that never happens.
    Deadlock,
    /// Arrivals or bytes may be counted in the wrong phase of a barrier, or a wait may see the wrong one.
    BarrierPhase,
    /// Only part of a warp or warpgroup reaches an instruction that needs all of it.
    Divergence,
    /// A block's shared memory may be used before the block starts or after it exits.
    BlockLifetime,
    /// Global memory is touched while the previous kernel may still run.
    GridDependency,
    /// An index does not fit its type, or a division has no result.
    Overflow,
    /// An operand is outside what its instruction allows.
    InvalidOperand,
    /// A `wgmma` descriptor names another swizzle than the tensor map that filled its tile.
    SwizzleMismatch,
    /// An element of an output is never written.
    Unwritten,
    /// An element of an output is not what the claim says.
    WrongResult,
    /// The blocks do not take each piece of work exactly once.
    Schedule,
    /// The launch is past a limit of the simulator.
    Limit,
    /// A shared-memory access is slower than it could be.
    BankConflict,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::OutOfBounds => "out of bounds",
            Self::Misaligned => "misaligned",
            Self::Uninitialised => "uninitialised read",
            Self::Race => "race",
            Self::InFlight => "still in flight",
            Self::MissingFence => "missing fence",
            Self::Deadlock => "deadlock",
            Self::BarrierPhase => "barrier phase",
            Self::Divergence => "divergence",
            Self::BlockLifetime => "block lifetime",
            Self::GridDependency => "grid dependency",
            Self::Overflow => "index overflow",
            Self::InvalidOperand => "invalid operand",
            Self::SwizzleMismatch => "swizzle mismatch",
            Self::Unwritten => "unwritten output",
            Self::WrongResult => "wrong result",
            Self::Schedule => "tile schedule",
            Self::Limit => "past a limit",
            Self::BankConflict => "bank conflict",
        })
    }
}

/// What went wrong, where, by which rule, and how to mend it.
#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    pub(crate) fault: Fault,
    pub(crate) summary: String,
    pub(crate) places: Vec<Place>,
    pub(crate) rule: String,
    pub(crate) fix: String,
    pub(crate) spot: Option<Spot>,
    pub(crate) access: Option<WarpAccess>,
}

impl Finding {
    pub(crate) fn new(fault: Fault, summary: impl Into<String>) -> Box<Self> {
        let (rule, fix) = (String::new(), String::new());
        Box::new(Self { fault, summary: summary.into(), places: vec![], rule, fix, spot: None, access: None })
    }

    pub(crate) fn at(mut self: Box<Self>, place: Place) -> Box<Self> {
        self.places.push(place);
        self
    }

    pub(crate) fn on(mut self: Box<Self>, spot: Option<Spot>) -> Box<Self> {
        self.spot = spot;
        self
    }

    pub(crate) fn because(mut self: Box<Self>, rule: impl Into<String>, fix: impl Into<String>) -> Box<Self> {
        (self.rule, self.fix) = (rule.into(), fix.into());
        self
    }

    /// Its kind.
    pub fn fault(&self) -> Fault {
        self.fault
    }

    /// What happened, with the numbers, in one line.
    pub fn summary(&self) -> &str {
        &self.summary
    }

    /// The instructions involved: both accesses of a race, or everyone who waits in a deadlock.
    pub fn places(&self) -> &[Place] {
        &self.places
    }

    /// The rule that was broken.
    pub fn rule(&self) -> &str {
        &self.rule
    }

    /// What to change.
    pub fn fix(&self) -> &str {
        &self.fix
    }

    /// The element of memory concerned, if there is one.
    pub fn spot(&self) -> Option<&Spot> {
        self.spot.as_ref()
    }

    /// For a bank conflict, the instruction with each lane's byte offset in its tile.
    pub fn access(&self) -> Option<&WarpAccess> {
        self.access.as_ref()
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}: {}", self.fault, self.summary)?;
        self.places.iter().try_for_each(|place| writeln!(f, "  --> {place}"))?;
        write!(f, "  rule: {}\n  fix:  {}", self.rule.replace('\n', "\n        "), self.fix)
    }
}

/// An instruction, and who ran it.
#[derive(Clone, Debug, PartialEq)]
pub struct Place {
    pub(crate) site: Site,
    pub(crate) instruction: String,
    pub(crate) block: i64,
    pub(crate) warp: usize,
    pub(crate) lanes: LaneMask,
}

impl Place {
    /// The line of Rust that built the instruction.
    pub fn site(&self) -> &'static std::panic::Location<'static> {
        self.site
    }

    /// Its name, as in PTX.
    pub fn instruction(&self) -> &str {
        &self.instruction
    }

    /// The block's index in the grid.
    pub fn block(&self) -> i64 {
        self.block
    }

    /// The threads' indices in the block. They are all in one warp.
    pub fn threads(&self) -> impl Iterator<Item = i64> {
        self.lanes.map(|lane| (self.warp * 32 + lane) as i64)
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { site, instruction, block, warp, lanes } = self;
        write!(f, "{}:{}, {instruction}, block {block}, warp {warp}", site.file(), site.line())?;
        if lanes.is_full() { Ok(()) } else { write!(f, ", {lanes}") }
    }
}

/// Where an element is.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Spot {
    /// In global memory.
    #[non_exhaustive]
    Global {
        /// The tensor's name.
        tensor: String,
        /// The element's place on each axis.
        coordinates: Vec<i64>,
        /// The tensor's extents.
        extents: Vec<i64>,
    },
    /// In shared memory.
    #[non_exhaustive]
    Shared {
        /// The tile's name.
        tile: String,
        /// The type of its elements.
        element: Element,
        /// The layout of each of its stages.
        layout: Layout,
        /// The stage, from 0.
        stage: i64,
        /// Elements from the start of that stage.
        offset: i64,
    },
    /// In a thread's registers.
    #[non_exhaustive]
    Register {
        /// The array's name.
        array: String,
        /// The element's place in it.
        index: usize,
        /// The thread's index in its block.
        thread: i64,
    },
}

impl fmt::Display for Spot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Global { tensor, coordinates, .. } => write!(f, "`{tensor}{coordinates:?}`"),
            Self::Shared { tile, stage: 0, offset, .. } => write!(f, "offset {offset} of `{tile}`"),
            Self::Shared { tile, stage, offset, .. } => write!(f, "offset {offset} in stage {stage} of `{tile}`"),
            Self::Register { array, index, thread } => write!(f, "`{array}[{index}]` of thread {thread}"),
        }
    }
}
