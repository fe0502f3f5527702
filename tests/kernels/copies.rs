//! Instructions with which lanes move data.

use itertools::iproduct;
use warpmap::{Axis, Claim, Element, Kernel, Layout, MatrixCopy, Partition, Reach, claim::element};

use crate::{
    case::{Case, WIDTHS, data},
    rake,
};

fn is_a_copy() -> Claim {
    Claim::each("dst", |at: [_; 2]| element("src", at))
}

/// Takes a ragged tensor through shared memory, whose masked zeros are written out too.
fn padded_copy(asynchronous: bool, element: Element, bytes: i64) -> Case {
    let name = format!("{} of {bytes} bytes of {element}", if asynchronous { "cp.async" } else { "ld and st" });
    let (k, rake, vector) = (Kernel::builder(&name, 64), rake(64), bytes / element.bytes());
    let (map, extent) = (Partition::from(&rake).vectors_of(vector), [16, 8 * vector]);
    let (src, dst) = (k.input("src", element, [21, 11 * vector]), k.output("dst", element, [32, 16 * vector]));
    let (tile, at) = (k.shared("tile", element, &Layout::row_major(extent).unwrap()), k.block_per_tile(dst, extent));
    // Zeros must come from the mask, not from memory that happens to be clean.
    let dirt = k.registers("dirt", element, 2 * vector);
    dirt.set(9.0);
    k.store(map, dirt, tile);
    k.sync_block();
    if asynchronous {
        k.copy_async(map, src.tile(extent, at), tile);
        k.commit_copies();
        k.wait_copies(0);
    } else {
        k.copy(map, src.tile(extent, at), tile);
    }
    k.sync_block();
    k.copy(map, tile, dst.tile(extent, at));
    let padded = |at: &[i64]| if at[0] < 21 && at[1] < 11 * vector { data(at) } else { 0.0 };
    Case::new(k, None).given("src", data).expects("dst", padded)
}

pub fn vectors() -> Vec<Case> {
    let sizes = iproduct!(WIDTHS, [1, 2, 4, 8, 16]).filter(|(element, bytes)| *bytes >= element.bytes());
    sizes.map(|(element, bytes)| padded_copy(false, element, bytes)).collect()
}

pub fn asynchronous() -> Vec<Case> {
    iproduct!(WIDTHS, [4, 8, 16]).map(|(element, bytes)| padded_copy(true, element, bytes)).collect()
}

/// One side of each copy is made of plain accesses, so a wrong order cannot cancel itself out.
pub fn matrices() -> Vec<Case> {
    let case = |(stores, count, contiguous): (bool, i64, Axis)| {
        let name = format!("{}matrix.x{count}, {contiguous:?} contiguous", if stores { "st" } else { "ld" });
        let (k, extent) = (Kernel::builder(&name, 32), [8 * count, 8]);
        let (fragment, rake) = (MatrixCopy::load(count).unwrap().registers().unwrap(), rake(32));
        let src = k.input("src", Element::F16, extent).tile(extent, [0, 0]);
        let dst = k.output("dst", Element::F16, extent).tile(extent, [0, 0]);
        let layout = if contiguous == Axis::Row { Layout::column_major(extent) } else { Layout::row_major(extent) };
        let tile = k.shared("tile", Element::F16, &layout.unwrap());
        if stores {
            k.store_matrices(&fragment, k.load(&fragment, src), tile);
            k.sync_block();
            k.copy(&rake, tile, dst);
        } else {
            let registers = k.registers("fragment", Element::F16, 2 * count);
            k.copy(&rake, src, tile);
            k.sync_block();
            k.load_matrices(&fragment, tile, registers);
            k.store(&fragment, registers, dst);
        }
        Case::new(k, is_a_copy()).given("src", data).expects("dst", data)
    };
    iproduct!([false, true], [1, 2, 4], [Axis::Column, Axis::Row]).map(case).collect()
}

/// Each block's tile passes through the next block's shared memory, and is read by the block after that.
pub fn between_blocks() -> Vec<Case> {
    let case = |(element, bytes): (Element, i64)| {
        let k = Kernel::builder(&format!("shared::cluster, {bytes} bytes of {element}"), 64);
        let (rake, vector) = (rake(64), bytes / element.bytes());
        let (map, extent) = (Partition::from(&rake).vectors_of(vector), [16, 8 * vector]);
        let (src, dst) = (k.input("src", element, [128, 8 * vector]), k.output("dst", element, [128, 8 * vector]));
        let (tile, block) = (k.shared("tile", element, &Layout::row_major(extent).unwrap()), k.grid(8));
        k.cluster(4);
        k.sync_cluster();
        k.copy(map, src.tile(extent, (block, 0)), tile.in_block((block + 1) % 4));
        k.sync_cluster();
        k.copy(map, tile.in_block((block + 3) % 4), dst.tile(extent, (block ^ 2, 0)));
        k.sync_cluster();
        Case::new(k, is_a_copy()).given("src", data).expects("dst", data)
    };
    [(Element::S8, 1), (Element::F16, 2), (Element::F32, 4), (Element::F16, 8), (Element::F32, 16)].map(case).into()
}

/// Each block's tile is prefetched, and goes to the next block by `st.async`.
pub fn asynchronous_stores() -> Vec<Case> {
    let case = |(element, bytes): (Element, i64)| {
        let k = Kernel::builder(&format!("st.async, {bytes} bytes of {element}"), 64);
        let (rake, vector) = (rake(64), bytes / element.bytes());
        let (map, extent) = (Partition::from(&rake).vectors_of(vector), [16, 8 * vector]);
        let (src, dst) = (k.input("src", element, [128, 8 * vector]), k.output("dst", element, [128, 8 * vector]));
        let (tile, block) = (k.shared("tile", element, &Layout::row_major(extent).unwrap()), k.grid(8));
        let landed = k.mbarriers("landed", 1);
        k.cluster(2);
        k.prefetch(src.window([1, 1], (block * 16 + k.thread(), 0)));
        k.when(k.thread().equals(0), || {
            landed.init(1);
            landed.at(0).arrive_expecting(128 * bytes);
        });
        k.sync_cluster();
        k.store_async(map, k.load(map, src.tile(extent, (block, 0))), tile.in_block((block ^ 1) % 2), landed.at(0));
        landed.at(0).reaching(Reach::Cluster).wait(0);
        k.copy(map, tile, dst.tile(extent, (block ^ 1, 0)));
        Case::new(k, is_a_copy()).given("src", data).expects("dst", data)
    };
    [(Element::F32, 4), (Element::F16, 8), (Element::S8, 16)].map(case).into()
}
