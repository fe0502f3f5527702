//! Tensor-core instructions, and which thread holds which element of their operands.

use std::{fmt, sync::LazyLock};

use itertools::iproduct;

use super::tiled::Tiling;
use crate::{
    Layout, LayoutError, ThreadMap, Tiler,
    error::Result,
    layout::strided::{Leaf, Strided},
    map::Definition,
};

/// One of the three matrices of an MMA.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum MmaOperand {
    /// The left input. Its tile is M×K.
    A,
    /// The right input. As in CuTe, its tile is N×K.
    B,
    /// The accumulator. Its tile is M×N.
    C,
}

impl MmaOperand {
    /// Its rows and columns, among M, N and K.
    pub(super) fn axes(self) -> [usize; 2] {
        match self {
            Self::A => [0, 2],
            Self::B => [1, 2],
            Self::C => [0, 1],
        }
    }
}

/// A tensor-core instruction by its CuTe name, alone or repeated over several warps.
///
/// ```
/// use warpmap_layout::{Mma, MmaOperand};
/// let mma: Mma = "SM80_16x8x16_F32F16F16F32_TN".parse()?;
/// assert_eq!(mma.operand(MmaOperand::C)?.at(5, 2)?, [9, 2]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Mma {
    atom: &'static Atom,
    tiling: Option<Box<Tiling>>,
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct Atom {
    name: String,
    pub shape: [i64; 3],
    /// How many adjacent elements of an input one thread holds.
    run: i64,
    family: Family,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Family {
    /// Volta's, on eight lanes. `k_major` is for A and for B.
    QuadPair { k_major: [bool; 2], wide_accumulator: bool },
    /// `mma.sync`
    Warp,
    /// `wgmma`
    Warpgroup { a_in_registers: bool },
}

impl Mma {
    /// Every instruction that has a name here: those of SM70 to SM90.
    pub fn all() -> impl Iterator<Item = Self> {
        static ATOMS: LazyLock<Vec<Atom>> = LazyLock::new(catalogue);
        ATOMS.iter().map(|atom| Self { atom, tiling: None })
    }

    /// The instruction's name.
    pub fn name(&self) -> &'static str {
        &self.atom.name
    }

    /// CuTe's `make_tiled_mma`: repeats the instruction over `warps`, a layout of up to three modes for M, N and K.
    /// `permutation` has a tiler for each of those axes, and may be shorter or empty.
    pub fn tiled(&self, warps: &Layout, permutation: &[Tiler<'_>]) -> Result<Self> {
        if self.tiling.is_some() {
            return Err(LayoutError::invalid("make_tiled_mma", format!("{self} is tiled already")));
        }
        Ok(Self { atom: self.atom, tiling: Some(Box::new(Tiling::new(self.atom, warps, permutation)?)) })
    }

    /// M, N and K.
    pub fn shape(&self) -> [i64; 3] {
        self.tiling.as_ref().map_or(self.atom.shape, |tiling| tiling.shape())
    }

    /// CuTe's `ThrID`: the layout from the instruction's threads to lanes.
    pub fn lanes(&self) -> Result<Layout> {
        self.atom.lanes()
    }

    /// Which thread holds which element of an operand. Each value is an access of one element.
    ///
    /// **Law:** each element has the same number of copies. In registers, that is the number of warps along the one
    /// axis that the operand lacks.
    pub fn operand(&self, operand: MmaOperand) -> Result<ThreadMap> {
        let (layout, lanes) = match &self.tiling {
            None => (self.atom.layout(operand)?, Some(self.lanes()?)),
            Some(tiling) => (tiling.layout(self.atom, operand)?, None),
        };
        let definition = Definition::thread_value(layout, operand.axes().map(|axis| self.shape()[axis]))?;
        let expression = format!("{self}::{operand:?}Layout");
        let map = ThreadMap::from(Definition { expression, lanes, replicated: true, ..definition });
        if self.tiling.is_some() && !map.coverage()?.is_uniform() {
            let reason = format!("{map} does not hold each element equally often; make each tiler a permutation");
            return Err(LayoutError::unlawful("make_tiled_mma", reason));
        }
        Ok(map)
    }
}

impl Atom {
    pub fn lanes(&self) -> Result<Layout> {
        match self.family {
            Family::QuadPair { .. } => Layout::strided([4, 2], [1, 16]),
            Family::Warp => Layout::compact(32),
            Family::Warpgroup { .. } => Layout::compact(128),
        }
    }

    /// From (thread, value) to `row + rows · column`.
    pub fn layout(&self, operand: MmaOperand) -> Result<Layout> {
        let [rows, columns] = operand.axes().map(|axis| self.shape[axis]);
        let run = if operand == MmaOperand::C { 2 } else { self.run };
        // Four lanes share a row, and hold a run of it each.
        let (next_lane, repeats) = (run * rows, (columns / (4 * run), 4 * run * rows));
        match (self.family, operand) {
            (Family::QuadPair { wide_accumulator: true, .. }, MmaOperand::C) => {
                thread_value(&[(2, 1), (2, 16), (2, 4)], &[(2, 8), (2, 2), (2, 32)])
            }
            (Family::QuadPair { k_major, .. }, MmaOperand::A | MmaOperand::B) if !k_major[operand as usize] => {
                thread_value(&[(4, 8), (2, 4)], &[(4, 1)])
            }
            (Family::QuadPair { .. }, _) => thread_value(&[(8, 1)], &[(columns, 8)]),
            (Family::Warp, _) => {
                let values = [(run, rows), (rows / 8, 8), repeats].into_iter().filter(|&(extent, _)| extent > 1);
                thread_value(&[(4, next_lane), (8, 1)], &values.collect::<Vec<_>>())
            }
            (Family::Warpgroup { a_in_registers: true }, MmaOperand::A) | (_, MmaOperand::C) => {
                thread_value(&[(4, next_lane), (8, 1), (4, 16)], &[(run, rows), (2, 8), repeats])
            }
            // In shared memory, every thread sees the whole tile.
            (Family::Warpgroup { .. }, _) => thread_value(&[(128, 0)], &[(rows, 1), (columns, rows)]),
        }
    }
}

/// A layout of two modes, each given as its pairs of extent and stride.
pub(super) fn thread_value(threads: &[(i64, i64)], values: &[(i64, i64)]) -> Result<Layout> {
    let mode =
        |pairs: &[(i64, i64)]| pairs.iter().map(|&(extent, stride)| Leaf::new(extent, stride)).collect::<Vec<_>>();
    let [threads, values] = [threads, values].map(|pairs| Strided::packed(&mode(pairs)));
    Layout::plain(Strided::joined([threads.mode(), values.mode()]))
}

fn catalogue() -> Vec<Atom> {
    let mut atoms = Vec::new();
    let mut add = |sm: i64, shape @ [m, n, k]: [i64; 3], rest: String, run: i64, family: Family| {
        let saturating = rest.starts_with("S32").then_some("_SATURATE");
        for suffix in [""].into_iter().chain(saturating) {
            atoms.push(Atom { name: format!("SM{sm}_{m}x{n}x{k}_{rest}{suffix}"), shape, run, family });
        }
    };
    for (d, a, b) in iproduct!(["F16", "F32"], ['T', 'N'], ['N', 'T']) {
        let family = Family::QuadPair { k_major: [a == 'T', b == 'N'], wide_accumulator: d == "F32" };
        add(70, [8, 8, 4], format!("{d}F16F16{d}_{a}{b}"), 4, family);
    }
    for Types { accumulators, inputs, run, warp_shapes, in_warpgroup } in TYPES {
        for (d, a, b) in iproduct!(accumulators, inputs, inputs) {
            for &(sm, m, k) in warp_shapes {
                add(sm, [m, 8, k], format!("{d}{a}{b}{d}_TN"), run, Family::Warp);
            }
            // Only 16-bit inputs may be transposed, so only their names leave the order out.
            let order = if run == 2 { "" } else { "_TN" };
            for (n, source) in iproduct!((8..=256).step_by(8).filter(|_| in_warpgroup), ["SS", "RS"]) {
                let family = Family::Warpgroup { a_in_registers: source == "RS" };
                add(90, [64, n, 8 * run], format!("{d}{a}{b}_{source}{order}"), run, family);
            }
        }
    }
    atoms
}

/// The instructions for one kind of input.
struct Types {
    accumulators: &'static [&'static str],
    inputs: &'static [&'static str],
    run: i64,
    /// The SM, M and K of each `mma.sync`.
    warp_shapes: &'static [(i64, i64, i64)],
    in_warpgroup: bool,
}

#[rustfmt::skip]
const TYPES: [Types; 7] = [
    Types { accumulators: &["F16", "F32"], inputs: &["F16"], run: 2, in_warpgroup: true,
            warp_shapes: &[(75, 16, 8), (80, 16, 8), (80, 16, 16)] },
    Types { accumulators: &["F32"], inputs: &["BF16"], run: 2, in_warpgroup: true,
            warp_shapes: &[(80, 16, 8), (80, 16, 16)] },
    Types { accumulators: &["F32"], inputs: &["TF32"], run: 1, in_warpgroup: true,
            warp_shapes: &[(80, 16, 4), (80, 16, 8)] },
    Types { accumulators: &["F64"], inputs: &["F64"], run: 1, in_warpgroup: false,
            warp_shapes: &[(80, 8, 4), (90, 16, 4), (90, 16, 8), (90, 16, 16)] },
    Types { accumulators: &["F16", "F32"], inputs: &["E4M3", "E5M2"], run: 4, in_warpgroup: true,
            warp_shapes: &[(89, 16, 32)] },
    Types { accumulators: &["S32"], inputs: &["S8", "U8"], run: 4, in_warpgroup: true,
            warp_shapes: &[(75, 8, 16), (80, 8, 16), (80, 16, 16), (80, 16, 32)] },
    Types { accumulators: &["S32"], inputs: &["S4", "U4"], run: 8, in_warpgroup: false,
            warp_shapes: &[(80, 8, 32), (80, 16, 32), (80, 16, 64)] },
];

impl fmt::Display for Mma {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.tiling {
            None => f.write_str(self.name()),
            Some(tiling) => write!(f, "make_tiled_mma({},{tiling})", self.name()),
        }
    }
}
