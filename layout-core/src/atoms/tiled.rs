//! Copies and MMAs repeated over a layout of threads.

use std::{array, fmt};

use super::mma::{Atom, MmaOperand};
use crate::{
    Layout, LayoutError, ThreadMap,
    Tiler::{self, Keep, Modes},
    error::{Result, mul},
    map::Definition,
};

impl ThreadMap {
    /// CuTe's `make_tiled_copy`. `threads` numbers a grid of threads, and `values` the block of elements of each.
    ///
    /// **Law:** each element of the tile is touched once.
    ///
    /// ```
    /// use warpmap_layout::{Layout, ThreadMap};
    /// let copy = ThreadMap::tiled_copy(&Layout::row_major([16, 8])?, &Layout::row_major([1, 8])?)?;
    /// assert_eq!((copy.tile(), copy.at(9, 2)?), ([16, 64], [1, 10]));
    /// # Ok::<(), warpmap_layout::LayoutError>(())
    /// ```
    pub fn tiled_copy(threads: &Layout, values: &Layout) -> Result<Self> {
        const NAME: &str = "make_tiled_copy";
        threads.unchained(NAME)?;
        let owners = threads.raked_product(values)?;
        let inverse = owners.right_inverse()?;
        if inverse.size() < owners.size() {
            let reason = format!("{threads} and {values} must each count from 0 with no gap or repeat");
            return Err(LayoutError::unlawful(NAME, reason));
        }
        let layout = inverse.compose(&Layout::compact([threads.size(), values.size()])?)?;
        let expression = format!("{NAME}({threads},{values})");
        Ok(Self::from(Definition { expression, ..Definition::thread_value(layout, owners.extent())? }))
    }
}

/// How an MMA is repeated.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Tiling {
    /// From the place of a copy along M, N and K to its number.
    warps: Layout,
    permutation: [Layout; 3],
}

impl Tiling {
    pub fn new(atom: &Atom, warps: &Layout, permutation: &[Tiler<'_>]) -> Result<Self> {
        let refuse = |reason: String| LayoutError::invalid("make_tiled_mma", reason);
        if warps.rank() > 3 || permutation.len() > 3 {
            return Err(refuse("the warps and the permutation have at most three modes: M, N and K".into()));
        }
        warps.unchained("make_tiled_mma")?;
        if !warps.is_injective()? {
            return Err(refuse(format!("{warps} must give each warp a number of its own")));
        }
        let [m, n, k] = array::from_fn(|axis| warps.mode(axis).or_else(|_| Layout::compact(1)));
        let warps = [m?, n?, k?];
        let [m, n, k] = array::from_fn(|axis| {
            let least = mul(atom.shape[axis], warps[axis].size())?;
            let order = match permutation.get(axis) {
                None | Some(Keep) => Layout::compact(least)?,
                Some(&Tiler::Extent(extent)) => Layout::compact(extent)?,
                Some(&Tiler::Layout(layout)) => layout.clone(),
                Some(Modes(_)) => return Err(refuse("each axis takes one integer or layout".into())),
            };
            let (name, extent) = (["M", "N", "K"][axis], order.size());
            if extent % least == 0 {
                Ok(order)
            } else {
                Err(refuse(format!("{name} = {extent} must be a multiple of {least}")))
            }
        });
        Ok(Self { warps: Layout::join(&warps)?, permutation: [m?, n?, k?] })
    }

    pub fn shape(&self) -> [i64; 3] {
        self.permutation.each_ref().map(Layout::size)
    }

    pub fn layout(&self, atom: &Atom, operand: MmaOperand) -> Result<Layout> {
        let threads = atom.lanes()?.tiled_product(&self.warps)?;
        let copies = [threads.mode(1)?.size(), threads.mode(2)?.size(), threads.mode(3)?.size()];
        let axes = operand.axes();

        // ((thread, (warps down, warps across)), (value, (repeats down, repeats across)))
        let fragments = Layout::compact(axes.map(|axis| self.shape()[axis]))?
            .logical_divide(axes.map(|axis| &self.permutation[axis]))?
            .zipped_divide(axes.map(|axis| atom.shape[axis]))?
            .compose([Tiler::from(&atom.layout(operand)?), Keep])?
            .zipped_divide([Keep, axes.map(|axis| copies[axis]).into()])?;

        // Warps along the axis that the operand lacks hold the same elements.
        let shared = |stride: [i64; 2]| {
            let warps = Layout::strided([copies[0], copies[1]], stride)?;
            fragments.compose([Modes(vec![Keep, [Tiler::from(&warps), Keep].into()]), Keep])
        };
        let fragments = match operand {
            MmaOperand::A => shared([1, 0])?,
            MmaOperand::B => shared([0, 1])?,
            MmaOperand::C if copies[2] == 1 => fragments,
            MmaOperand::C => {
                let threads = Layout::join([&fragments.mode(0)?, &Layout::strided(copies[2], 0)?])?;
                Layout::join([&threads, &fragments.mode(1)?])?
            }
        };

        let every_lane = Layout::join([&threads, &threads.complement(threads.cosize()?)?])?;
        let lane_to_thread = Layout::strided([threads.size(), 1], [1, 0])?.compose(&every_lane.right_inverse()?)?;
        fragments.compose([Tiler::from(&lane_to_thread), Keep])
    }
}

impl fmt::Display for Tiling {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [m, n, k] = &self.permutation;
        write!(f, "{},<{m},{n},{k}>", self.warps)
    }
}
