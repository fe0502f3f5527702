//! Cutting a layout into tiles.

use super::{
    Tiler,
    complement::Complement,
    compose::compose,
    tiler::{Grouping, Operation},
};
use crate::{
    Layout, LayoutError,
    error::Result,
    layout::strided::{Mode, Strided, merge},
};

const DIVIDE: Operation = Operation { name: "divide", write: divide, is_composition: false };

impl Layout {
    /// Splits into (place in the tile, which tile). A list goes by mode.
    ///
    /// **Law:** the result is this layout composed with (T, complement of T), and that pair reaches every index below
    /// [`size`](Self::size). If the tile does not divide the layout, it reaches further.
    pub fn logical_divide<'a>(&self, tiler: impl Into<Tiler<'a>>) -> Result<Layout> {
        DIVIDE.apply(self, &tiler.into())
    }

    /// [`logical_divide`](Self::logical_divide), regrouped as `((tile modes),(rest modes))`.
    ///
    /// **Law:** that of the logical divide.
    ///
    /// ```
    /// let matrix: warpmap_layout::Layout = "(128,64):(64,1)".parse()?;
    /// assert_eq!(matrix.zipped_divide([16, 8])?.to_string(), "((16,8),(8,8)):((64,1),(1024,8))");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn zipped_divide<'a>(&self, tiler: impl Into<Tiler<'a>>) -> Result<Layout> {
        DIVIDE.regroup(self, &tiler.into(), Grouping::Zipped)
    }

    /// [`logical_divide`](Self::logical_divide), regrouped as `((tile modes),rest modes...)`.
    ///
    /// **Law:** that of the logical divide.
    pub fn tiled_divide<'a>(&self, tiler: impl Into<Tiler<'a>>) -> Result<Layout> {
        DIVIDE.regroup(self, &tiler.into(), Grouping::Tiled)
    }

    /// [`logical_divide`](Self::logical_divide), regrouped as `(tile modes...,rest modes...)`.
    ///
    /// **Law:** that of the logical divide.
    pub fn flat_divide<'a>(&self, tiler: impl Into<Tiler<'a>>) -> Result<Layout> {
        DIVIDE.regroup(self, &tiler.into(), Grouping::Flat)
    }
}

fn divide(out: &mut Strided, layout: Mode<'_>, tile: Mode<'_>) -> Result<()> {
    let rest = Complement::of(tile, merge(layout.leaves()).iter().map(|leaf| leaf.extent))?;
    if rest.reach < layout.size() {
        let reason = format!(
            "copies of the tile {tile} miss index {} of {layout}; choose a tile whose extents and strides divide evenly",
            rest.reach
        );
        return Err(LayoutError::unlawful(DIVIDE.name, reason));
    }
    let mut tiles = Strided::new();
    tiles.tuple(|tiles| {
        tiles.append(tile);
        tiles.pack(&rest.leaves);
    });
    tiles.checked_size()?;
    compose(out, layout, tiles.mode())
}
