//! From an MMA's registers to global memory. Each warp stores its own rows, so none waits for another. Where the lines
//! run down the rows, a warp has only a quarter of each, so a warpgroup stores together.

use warpmap_layout::{Axis, Element, ThreadMap};

use super::{
    RegisterTile, Team,
    duty::Duty,
    members::{Members, WARP},
    shared_tile::swizzled,
};
use crate::{Index, Stages, Tensor, View};

/// The rows of an MMA's fragments, and the columns in one line of 16-bit elements.
const PIECE: [i64; 2] = [16, 64];
const WIDTHS: [i64; 4] = [64, 32, 16, 8];

/// How a [`StorePath`] moves its pieces.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Route {
    /// Straight from the fragments. With 32-bit elements that fills whole sectors.
    Direct,
    /// Through shared memory, and on in vectors along the lines. It suits any 16-bit tensor.
    Lanes,
    /// Through shared memory, and on by TMA. Lines must be whole vectors of 16 bytes, and lanes may not read the tensor.
    Tma,
}

impl Route {
    /// The quickest for a tensor whose lines are whole vectors of `vector` elements.
    pub fn choose(element: Element, vector: i64, has_tma: bool) -> Self {
        match element.bytes() {
            2 if has_tma && vector == 8 => Self::Tma,
            2 => Self::Lanes,
            _ => Self::Direct,
        }
    }

    /// What it takes of shared memory, for this many warps with this many buffers each.
    pub fn shared_bytes(self, warps: i64, buffers: i64) -> i64 {
        if self == Self::Direct { 0 } else { warps * buffers * PIECE[0] * PIECE[1] * 2 }
    }
}

/// Stores the results of an MMA to one tensor, in pieces of up to 16 by 64 for each warp.
#[derive(Clone, Debug)]
pub struct StorePath<'k> {
    /// The warps that fill a buffer together, and the number of that group in the team.
    group: Members<'k>,
    number: Index<'k>,
    route: Route,
    has_stmatrix: bool,
    vector: i64,
    /// For each group.
    buffers: i64,
    /// The same memory, as tiles of each of the [`WIDTHS`].
    staging: Vec<Stages<'k>>,
}

impl<'k> StorePath<'k> {
    pub(super) fn new(team: &Team<'k>, tensor: Tensor<'k>, route: Route, buffers: i64, has_stmatrix: bool) -> Self {
        let k = team.builder();
        let sample = tensor.first_element();
        let usable = k.require(route == Route::Direct || sample.element().bytes() == 2, || {
            format!("only 16-bit elements are staged, not {}", sample.element())
        }) && k
            .require((1..=8).contains(&buffers), || format!("a warp has 1 to 8 buffers, not {buffers}"));
        let route = if usable { route } else { Route::Direct };
        let is_across_warps = route != Route::Direct && sample.contiguous_axis() == Axis::Row;
        let group = if is_across_warps { team.own_warpgroup() } else { team.running.own_warp() };
        let mut staging: Vec<Stages<'k>> = vec![];
        for width in WIDTHS.into_iter().filter(|_| route != Route::Direct) {
            let layout = swizzled(sample.element(), [PIECE[0] * group.warps, width], sample.contiguous_axis());
            let layout = layout.expect("each piece is whole atoms");
            let count = team.running.warps / group.warps * buffers * PIECE[1] / width;
            staging.push(match staging.first() {
                None => k.stages("staging", sample.element(), &layout, count),
                Some(widest) => k.stages_over("staging", sample.element(), &layout, count, widest.at(0)),
            });
        }
        if route == Route::Tma {
            team.owe(Duty::AwaitStores);
        }
        let number = team.running.warp / group.warps;
        Self { group, number, route, has_stmatrix, vector: tensor.vector(), buffers, staging }
    }

    /// Writes a tile to a view of the tensor, converted to its type.
    #[track_caller]
    pub fn write(&self, tile: RegisterTile<'k>, view: View<'k>) {
        self.write_with(tile, view, |piece| piece);
    }

    /// As [`StorePath::write`], with an epilogue that is applied piece by piece, which takes few registers. A piece
    /// combines with whole tiles, and its fragments load their share of a whole view.
    #[track_caller]
    pub fn write_with(
        &self,
        tile: RegisterTile<'k>,
        view: View<'k>,
        epilogue: impl Fn(RegisterTile<'k>) -> RegisterTile<'k>,
    ) {
        let site = self.group.k.call_site();
        let pieces = tile.fragments.pieces(PIECE);
        let count = pieces.len() as i64;
        for (number, fragments) in (0..).zip(pieces) {
            let piece = RegisterTile { fragments, registers: tile.arranged(&fragments) };
            let values = site.leave(|| epilogue(piece)).convert(view.element());
            if self.route == Route::Direct {
                values.store(view);
                continue;
            }
            // The stores since this buffer's last one, in this tile or the one before, may stay in flight.
            let since =
                if number < self.buffers { (count - 1 - number) % self.buffers + number } else { self.buffers - 1 };
            self.stage(values, view, number % self.buffers, since as u32);
        }
    }

    fn stage(&self, piece: RegisterTile<'k>, view: View<'k>, buffer: i64, in_flight: u32) {
        let Self { group, .. } = *self;
        let k = group.k;
        let place = WIDTHS.iter().position(|&width| piece.fragments.warp_extent() == [PIECE[0], width]);
        k.require(place.is_some(), || "this tile is no MMA's; use its `store`".into());
        let Some((place, map)) = place.zip(piece.fragments.warp_map()) else { return };
        let target = piece.fragments.group_window(view, group.warps);
        let staged = self.staging[place].at((self.number * self.buffers + buffer) * (PIECE[1] / WIDTHS[place]));
        let own = staged.window([PIECE[0], WIDTHS[place]], (group.warp * PIECE[0], 0));
        if self.route == Route::Tma {
            k.wait_stores_read(in_flight);
        }
        group.sync();
        match self.has_stmatrix {
            true => k.store_matrices(&map, piece.registers, own),
            false => k.store(&map, piece.registers, own),
        }
        if self.route == Route::Lanes {
            group.sync();
            return self.copy_lines(staged, target);
        }
        k.fence_proxy();
        group.sync();
        // TMA cannot stop at a run-time row, so lanes store the piece that has one.
        let (uncropped, is_whole) = target.uncropped();
        let by_tma = || k.when(group.warp.equals(0), || group.elect(|| k.tma_store(staged, uncropped)));
        k.branch(is_whole, by_tma, || self.copy_lines(staged, target));
        k.commit_stores();
    }

    fn copy_lines(&self, from: View<'k>, to: View<'k>) {
        let k = self.group.k;
        let [rows, columns] = to.extent();
        let lines = if to.contiguous_axis() == Axis::Column { [columns, rows] } else { [rows, columns] };
        let map = ThreadMap::stripmined(lines).threads(self.group.warps * WARP);
        let map = map.elements_per_access(self.vector.min(columns / 2)).build();
        k.accept(map).into_iter().for_each(|map| k.copy(&map, from, to));
    }
}
