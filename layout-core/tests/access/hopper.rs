//! Boxes and descriptors against the PTX ISA's table of canonical layouts, which is written out here on its own.

use itertools::iproduct;
use warpmap_layout::{
    Axis, Element, Layout,
    access::{Major, MatrixDescriptor, SwizzleMode, TmaBox},
};

use crate::layout;

const MODES: [SwizzleMode; 4] = [SwizzleMode::None, SwizzleMode::Bytes32, SwizzleMode::Bytes64, SwizzleMode::Bytes128];

/// An (MN, K) tile of CuTe's atoms, which repeat along MN first or along K first.
fn tiled_atoms(element: Element, major: Major, b: usize, [mn, k]: [i64; 2], mn_first: bool) -> Layout {
    let width = (16 << b) / element.bytes();
    let ([h, q], [down, across]) = if major == Major::K { ([8, width], [width, 1]) } else { ([width, 8], [1, width]) };
    let (m, n, atom, bits) = (mn / h, k / q, 8 * width, element.bits());
    let [next_mn, next_k] = if mn_first { [atom, atom * m] } else { [atom * n, atom] };
    let plain = format!("(({h},{m}),({q},{n})):(({down},{next_mn}),({across},{next_k}))");
    layout(&format!("Sw<{b},4,3> o smem_ptr[{bits}b](unset) o {plain}"))
}

/// The elements that the hardware reads, given the bits of a descriptor.
fn decode(bits: u64, element: Element, major: Major, mn: i64) -> Layout {
    let t = 16 / element.bytes();
    let [start, lbo, sbo] = [0, 16, 32].map(|at| (bits >> at & 0x3fff) as i64 * t);
    let b = [0, 3, 2, 1][(bits >> 62) as usize];
    let (w, m) = (1 << b, mn / 8);
    let canonical = match (major, b) {
        (Major::K, 0) => format!("((8,{m}),({t},2)):(({t},{sbo}),(1,{lbo}))"),
        (Major::K, _) => format!("((8,{m}),({t},2)):(({},{sbo}),(1,{t}))", w * t),
        (Major::Mn, 0) => format!("(({t},1,{m}),(8,2)):((1,{t},{sbo}),({t},{lbo}))"),
        (Major::Mn, _) => format!("(({t},{w},{m}),(8,2)):((1,{t},{lbo}),({},{sbo}))", w * t),
    };
    layout(&format!("Sw<{b},{},3> o {start} o {canonical}", t.ilog2()))
}

#[test]
fn descriptors_read_every_element_where_the_layout_put_it() {
    let types =
        [(Element::S8, Major::K), (Element::F16, Major::K), (Element::Tf32, Major::K), (Element::Bf16, Major::Mn)];
    for ((element, major), b, mn_first, mn) in iproduct!(types, 0..4, [true, false], [8, 16, 64, 192]) {
        let (k, extent) = (32 / element.bytes(), [192, 256 / element.bytes()]);
        let tile = tiled_atoms(element, major, b, extent, mn_first);
        let descriptor = MatrixDescriptor::derive(&tile, element, major, mn).unwrap();
        assert_eq!((descriptor.swizzle(), descriptor.k_axis()), (MODES[b], Axis::Column), "{tile}");
        for (top, left) in iproduct!((0..extent[0]).step_by(mn as usize), (0..extent[1]).step_by(k as usize)) {
            let start = tile.offset([top, left]).unwrap() * element.bytes();
            let read = decode(descriptor.bits() + start as u64 / 16, element, major, mn);
            for (i, j) in iproduct!((0..mn).step_by(5), (0..k).step_by(3)) {
                assert_eq!(read.offset([i, j]), tile.offset([top + i, left + j]), "{tile} as {read}");
            }
        }
    }
}

#[test]
fn boxes_are_the_largest_that_give_the_layout() {
    for (text, element, mode, extent) in [
        ("Sw<3,4,3> o smem_ptr[16b](unset) o (128,64):(64,1)", Element::F16, 3, [128, 64]),
        ("Sw<3,3,3> o 0 o (384,(64,2)):(64,(1,24576))", Element::F16, 3, [192, 64]),
        ("Sw<3,3,3> o 0 o ((64,2),(8,8)):((1,512),(64,1024))", Element::F16, 3, [64, 8]),
        ("Sw<2,2,3> o 0 o (16,24):(1,16)", Element::F32, 2, [16, 24]),
        ("Sw<1,4,3> o 0 o (40,32):(32,1)", Element::S8, 1, [40, 32]),
        ("(64,96):(96,1)", Element::F32, 0, [64, 96]),
        ("(4,512):(512,1)", Element::F16, 0, [1, 256]),
        ("(64,(8,8)):(8,(1,512))", Element::F16, 0, [64, 8]),
    ] {
        let tma = TmaBox::derive(&layout(text), element).unwrap();
        assert_eq!((tma.swizzle(), tma.extent()), (MODES[mode], extent), "{text}");
    }
}

#[test]
fn tma_says_why_it_cannot_address_a_layout() {
    for (text, reason) in [
        ("(128,64):(72,1)", "element (1,0) is at byte 144, but with no swizzle it belongs at byte 128"),
        ("Sw<3,4,3> o 0 o (128,64):(64,1)", "element (1,0) is at byte 128"),
        ("Sw<3,3,3> o 0 o (64,128):(128,1)", "with the 128-byte swizzle"),
        ("Sw<3,3,3> o 0 o (12,(64,2)):(64,(1,768))", "starts at 0 or a later multiple of 1024 bytes"),
        ("(16,12):(12,1)", "has 24 bytes"),
    ] {
        let error = TmaBox::derive(&layout(text), Element::F16).unwrap_err().to_string();
        assert!(error.contains(reason), "{text}: {error}");
    }
}

#[test]
fn wgmma_says_why_it_cannot_address_a_layout() {
    for (text, element, major, reason) in [
        ("(64,64):(64,1)", Element::F16, Major::K, "with no swizzle it belongs at byte 16"),
        ("Sw<3,3,3> o 0 o (60,64):(64,1)", Element::F16, Major::K, "MN by K is 60x64"),
        ("(64,8):(8,1)", Element::F16, Major::K, "K of 16"),
        ("Sw<3,3,3> o 0 o ((8,8),64):((64,576),1)", Element::F16, Major::K, "multiple of 1024 bytes, not 1152"),
        ("Sw<3,3,3> o 0 o ((8,4,2),64):((64,1024,512),1)", Element::F16, Major::K, "element (32,0)"),
        ("Sw<3,3,3> o 0 o (4096,64):(64,1)", Element::F16, Major::K, "that a descriptor reaches"),
        ("Sw<3,2,3> o 0 o (32,64):(1,32)", Element::Tf32, Major::Mn, "it takes 16 bits"),
    ] {
        let error = MatrixDescriptor::derive(&layout(text), element, major, 64).unwrap_err().to_string();
        assert!(error.contains(reason), "{text}: {error}");
    }
}

#[test]
fn the_widest_instruction_stops_where_atoms_stop_stepping_evenly() {
    let widest = |text| MatrixDescriptor::widest(&layout(text), Element::F16, Major::K).unwrap().mn();
    assert_eq!(widest("Sw<3,3,3> o 0 o (200,64):(64,1)"), 200);
    assert_eq!(widest("Sw<3,3,3> o 0 o ((8,4,2),64):((64,1024,512),1)"), 32);
}
