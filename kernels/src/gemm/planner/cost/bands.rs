//! Which rows and columns of tiles a run of consecutive clusters covers, in the order of a raster.

use num_integer::gcd;
use warpmap_sim::tiles::Raster;

/// Consecutive blocks share a TPC, and then a GPC.
pub const TPC_SMS: f64 = 2.0;
pub const GPC_SMS: f64 = 16.0;

#[derive(Clone, Copy)]
pub struct Bands {
    /// The rows and the columns, in clusters.
    pub grid: [f64; 2],
    pub raster: Raster,
}

impl Bands {
    /// The whole bands and the thinner last one, as far as there are such. Each has its share of the tiles, and the rows
    /// and the columns that a run of this many clusters covers in it, for each of those clusters.
    pub fn covers(&self, run: f64) -> impl Iterator<Item = (f64, [f64; 2])> {
        let across = usize::from(matches!(self.raster, Raster::Columns(_)));
        let extent = self.grid[across];
        let length = self.grid[1 - across];
        let run = run.min(extent * length).max(1.0);
        let whole = self.raster.band() as f64;
        let rest = extent % whole;
        let cover = move |width: f64| {
            let crossed = width.min(run) * pieces(run, width * length);
            let cover = [crossed.min(extent).min(run), pieces(run, width).min(length)];
            [cover[across] / run, cover[1 - across] / run]
        };
        let kinds = [(extent - rest, whole), (rest, rest)].into_iter().filter(|&(lines, _)| lines > 0.0);
        kinds.map(move |(lines, width)| (lines / extent, cover(width.max(1.0))))
    }

    /// The consecutive clusters that read one tile of an operand.
    pub fn breadth(&self) -> f64 {
        match self.raster {
            Raster::Rows(1) => self.grid[1],
            Raster::Columns(1) => self.grid[0],
            banded => banded.band() as f64,
        }
    }

    /// Whether all runs of this many clusters cover alike rectangles.
    pub fn is_even(&self, run: f64) -> bool {
        let across = usize::from(matches!(self.raster, Raster::Columns(_)));
        let width = self.raster.band() as f64;
        let band = width * self.grid[1 - across];
        self.grid[across] % width == 0.0 && band.max(run) % band.min(run) == 0.0
    }

    /// The rows or the columns that such a run covers for each of its clusters, on average.
    pub fn mean_cover(&self, run: f64, axis: usize) -> f64 {
        self.covers(run).map(|(share, cover)| share * cover[axis]).sum()
    }
}

/// How many pieces of one length a run of another touches on average, if both lie end to end.
fn pieces(run: f64, length: f64) -> f64 {
    (run + length - gcd(run as i64, length as i64) as f64) / length
}

#[cfg(test)]
mod tests {
    use super::*;

    fn covered(grid: [f64; 2], raster: Raster, run: f64) -> Vec<(f64, [f64; 2])> {
        Bands { grid, raster }.covers(run).map(|(share, cover)| (share, cover.map(|each| each * run))).collect()
    }

    #[test]
    fn a_thin_last_band_shares_less() {
        assert_eq!(covered([16.0, 16.0], Raster::Rows(4), 16.0), [(1.0, [4.0, 4.0])]);
        assert_eq!(covered([5.0, 16.0], Raster::Rows(4), 16.0), [(0.8, [4.0, 4.0]), (0.2, [1.0, 16.0])]);
        assert_eq!(covered([16.0, 5.0], Raster::Columns(4), 16.0), [(0.8, [4.0, 4.0]), (0.2, [16.0, 1.0])]);
    }

    #[test]
    fn an_order_with_no_bands_crosses_the_whole_grid() {
        let breadth = |raster| Bands { grid: [5.0, 24.0], raster }.breadth();
        assert_eq!([Raster::Rows(1), Raster::Columns(1), Raster::Rows(4)].map(breadth), [24.0, 5.0, 4.0]);
    }

    #[test]
    fn runs_are_even_if_none_straddles_two_bands() {
        let is_even = |grid, raster| Bands { grid, raster }.is_even(16.0);
        assert!(is_even([4.0, 30.0], Raster::Columns(1)) && is_even([8.0, 16.0], Raster::Rows(4)));
        assert!(!is_even([5.0, 24.0], Raster::Columns(1)) && !is_even([12.0, 10.0], Raster::Rows(4)));
        assert!(!is_even([7.0, 16.0], Raster::Rows(4)));
    }

    #[test]
    fn runs_that_start_within_a_row_cover_one_more() {
        // In rows of 6, the runs of 4 from 0, 4 and 8 cover 1, 2 and 1.
        assert_eq!(covered([12.0, 6.0], Raster::Rows(1), 4.0), [(1.0, [4.0 / 3.0, 4.0])]);
    }
}
