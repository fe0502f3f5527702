//! Small pictures of what the simulator saw.

use std::array;

use crate::{
    Element, Fault, Finding, Layout, Place, Spot,
    access::{Access, WarpAccess},
    picture::{
        Picture, View,
        model::{Axis, Key, Label, Mark, Panel, Pick, Section, Tone, Touch, WARP},
        view::Frame,
    },
};

/// The rows and columns that are drawn round one element. A swizzle takes eight rows to show its pattern.
const IN_TILE: [i64; 2] = [8, 16];
const IN_TENSOR: [i64; 2] = [4, 16];

/// The banks of a conflict; for any other fault, the element concerned over the threads involved.
pub fn of_finding(finding: &Finding) -> Option<Picture> {
    if let Some(access) = finding.access() {
        let in_tile = match finding.spot() {
            Some(Spot::Shared { tile, element, layout, .. }) => of_conflict(tile, *element, layout, access),
            _ => None,
        };
        let first = finding.places().iter().flat_map(Place::threads).next()? as usize;
        return in_tile.or_else(|| View::warp_access(access).draw().ok()).map(|picture| in_warp(picture, first / WARP));
    }
    let mark = matches!(finding.fault(), Fault::Unwritten).then_some(Mark::Missed);
    let spot = finding.spot().and_then(|spot| of_spot(spot, mark));
    spot.into_iter().chain(of_places(finding.places())).reduce(Picture::above)
}

/// The surroundings of an element in memory. A register has none.
pub fn of_spot(spot: &Spot, mark: Option<Mark>) -> Option<Picture> {
    match spot {
        Spot::Global { tensor, coordinates, extents, .. } => of_tensor(tensor, coordinates, extents, mark),
        Spot::Shared { tile, element, layout, offset, .. } => {
            let view = View::layout(layout).title(format!("{tile}: {layout}")).element(*element).close_up(IN_TILE);
            view.at(layout.coordinate_of(*offset).ok()??).draw().ok()
        }
        _ => None,
    }
}

fn of_conflict(tile: &str, element: Element, layout: &Layout, access: &WarpAccess) -> Option<Picture> {
    let starts = array::from_fn(|lane| layout.coordinate_of(access.address(lane)? / element.bytes()).ok()?);
    let instruction = Access::explicit(access.op(), [starts]);
    // The addresses may follow another view of the tile than its layout.
    instruction.check(layout, element).ok()?.cost().filter(|&cost| cost == access.cost())?;
    let mut most = [WARP as i64; 2];
    most[layout.contiguous_axis().index()] = (8 * access.op().bytes() / element.bytes()).max(WARP as i64);
    let view = View::banks(layout, element, &instruction).title(format!("{} on {tile}: {layout}", access.op()));
    view.close_up(most).draw().ok()
}

/// An instruction alone is drawn as warp 0's.
fn in_warp(mut picture: Picture, warp: usize) -> Picture {
    let panels = picture.rows.iter_mut().flatten().flat_map(|section| section.rows.iter_mut().flatten());
    for Touch { threads, .. } in panels.flat_map(|panel| &mut panel.cells).flat_map(|cell| &mut cell.touches) {
        *threads = threads.start + warp * WARP..threads.end + warp * WARP;
    }
    picture
}

/// The last two axes of a tensor. The element may lie beyond them.
fn of_tensor(name: &str, coordinates: &[i64], extents: &[i64], mark: Option<Mark>) -> Option<Picture> {
    let last_two = |all: &[i64], missing: i64| match *all {
        [.., row, column] => Some([row, column]),
        [column] => Some([missing, column]),
        [] => None,
    };
    let (at, extent) = (last_two(coordinates, 0)?, last_two(extents, 1)?);
    let reach = [0, 1].map(|axis| at[axis].min(0)..extent[axis].max(at[axis].saturating_add(1)));
    let frame = Frame { extent, names: ["row", "column"], transposed: false, reach, focus: at, most: IN_TENSOR };
    let mut panel = frame.panel(Label::Offset, [&[], &[]]);
    let inside = coordinates.iter().zip(extents).all(|(index, &extent)| (0..extent).contains(index));
    let cell = panel.cell_at(at)?;
    cell.mark = if inside { mark } else { Some(Mark::Outside) };
    cell.tone = cell.mark.is_none().then_some(Tone { hue: 0, deep: true });
    let (title, pick) = (format!("{name}: {extents:?}"), Pick { thread: None, element: Some(at) });
    Some(Picture::of(Section { title, rows: vec![vec![panel]], pick, ..Section::default() }))
}

/// One row for each instruction of a finding, with the lanes that ran it.
fn of_places(places: &[Place]) -> Option<Picture> {
    let (count, lanes) = (places.len() as i64, WARP as i64);
    let threads = places.iter().flat_map(Place::threads).max()? + 1;
    let axes = [Axis::new("place", count, 0..count, &[]), Axis::new("lane", lanes, 0..lanes, &[])];
    let mut panel = Panel::new(axes, false, Label::Lane);
    for (number, place) in (0..).zip(places) {
        for thread in place.threads() {
            let cell = panel.cell_at([number, thread % lanes])?;
            cell.touch(thread as usize, number as usize);
            cell.tone = Some(Tone::nth(thread / lanes));
        }
    }
    let key = Key::counting("warp", (threads - 1) / lanes + 1);
    let title = "the lanes at each place".to_owned();
    Some(Picture::of(Section { title, rows: vec![vec![panel]], key, ..Section::default() }))
}
