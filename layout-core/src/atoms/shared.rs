//! The shared-memory layouts that `wgmma` reads.

use crate::{Axis, Layout, LayoutError, Swizzle, error::Result, layout::link::Link};

impl Layout {
    /// CuTe's `GMMA::Layout_K_SW128_Atom` and its kin: 8 lines of `line_bytes`, of elements that are `bits` wide.
    /// Lines of 16 bytes are `INTER`; those of 32, 64 and 128 are swizzled. The tile is MN×K, so a K-major atom has
    /// [`Axis::Column`] contiguous. Grow it with [`tile_to_shape`](Self::tile_to_shape).
    ///
    /// ```
    /// use warpmap_layout::{Axis, Layout};
    /// let atom = Layout::gmma_atom(Axis::Column, 128, 16)?;
    /// assert_eq!(atom.on_elements().to_string(), "Sw<3,3,3> o 0 o (8,64):(64,1)");
    /// # Ok::<(), warpmap_layout::LayoutError>(())
    /// ```
    pub fn gmma_atom(contiguous: Axis, line_bytes: i64, bits: i64) -> Result<Self> {
        if ![16, 32, 64, 128].contains(&line_bytes) {
            let reason = format!("a line has 16, 32, 64 or 128 bytes, not {line_bytes}");
            return Err(LayoutError::invalid("shared-memory atom", reason));
        }
        let swizzle = Link::pointer(Swizzle::new((line_bytes / 16).ilog2().into(), 4, 3)?, bits)?;
        let lines = Self::row_major([8, 8 * line_bytes / bits])?;
        if contiguous == Axis::Column { lines } else { lines.transposed() }.linked([swizzle])
    }
}
