//! The order in which tiles are taken.

use crate::{Index, IntoIndex};

/// An order of tiles. It crosses a band, moves along it by one, and comes back along the next band. So what a wave
/// reads stays in L2, and neighbouring SMs read the same operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Raster {
    /// Bands of this many rows of clusters, which sweep the columns.
    Rows(i64),
    /// Bands of this many columns of clusters, which sweep the rows.
    Columns(i64),
}

impl Raster {
    /// The clusters across a band.
    pub fn band(self) -> i64 {
        let (Self::Rows(band) | Self::Columns(band)) = self;
        band
    }
}

/// The row and column of a tile.
pub fn locate<'k>(number: Index<'k>, [rows, columns]: [Index<'k>; 2], raster: Raster) -> [Index<'k>; 2] {
    match raster {
        Raster::Rows(1) => [number / columns, number % columns],
        Raster::Rows(band_rows) => in_bands(number, columns, band_rows, |band, within| {
            // A division by the chosen height would wait for the band's, and the first load for both.
            let rest = (rows % band_rows).max(1);
            let is_whole = band.less(rows / band_rows);
            [is_whole.select(within % band_rows, within % rest), is_whole.select(within / band_rows, within / rest)]
        }),
        Raster::Columns(band) => {
            let [column, row] = locate(number, [columns, rows], Raster::Rows(band));
            [row, column]
        }
    }
}

/// As [`locate`], with bands of rows of equal height. Each band reads all the columns' operands, so none should be a thin rest.
pub fn locate_evenly<'k>(number: Index<'k>, [rows, columns]: [Index<'k>; 2], most: i64) -> [Index<'k>; 2] {
    let band_rows = rows.div_ceil(rows.div_ceil(most).max(1)).max(1).min(most);
    in_bands(number, columns, band_rows, |band, within| {
        let height = (rows - band * band_rows).min(band_rows);
        [within % height, within / height]
    })
}

/// `in_band` gives the row and column within a band, from its number and the tile's number in it.
fn in_bands<'k>(
    number: Index<'k>,
    columns: Index<'k>,
    band_rows: impl IntoIndex<'k>,
    in_band: impl FnOnce(Index<'k>, Index<'k>) -> [Index<'k>; 2],
) -> [Index<'k>; 2] {
    let band = number / (columns * band_rows);
    let [row, column] = in_band(band, number % (columns * band_rows));
    [band * band_rows + row, (band % 2).equals(0).select(column, columns - 1 - column)]
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;
    use crate::Kernel;

    #[test]
    fn bands_go_forth_and_back_and_the_last_may_be_thin() {
        let k = Kernel::builder("order", 32);
        let order = |grid: [i64; 2], raster| {
            let tile = |number| locate(k.index(number), grid.map(|count| k.index(count)), raster);
            (0..grid[0] * grid[1]).map(|number| tile(number).map(|at| at.value().unwrap()).iter().join("")).join(" ")
        };
        assert_eq!(order([2, 2], Raster::Rows(1)), "00 01 10 11");
        assert_eq!(order([5, 2], Raster::Rows(3)), "00 10 20 01 11 21 31 41 30 40");
        assert_eq!(order([2, 3], Raster::Columns(2)), "00 01 10 11 12 02");
    }
}
