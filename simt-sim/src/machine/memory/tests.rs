//! Holds the shadow and the packed arena to models that keep each byte and each cell by itself.

use proptest::{collection::vec, prelude::*, test_runner::RngSeed};
use warpmap_layout::Element;

use super::{CHUNK, Shadow, Shared, Sweep};
use crate::{
    domain::{Cell, Progression, ZERO},
    ir::Queue,
    lanes::{LaneMask, Lanes},
    machine::{
        order::{Access, Accessor, Agent, Clock, Epoch, Knowledge, Order, Slots},
        shape::{Addresses, Shape},
    },
};

const BYTES: usize = 1024;
const SLOTS: Slots = Slots { warps: 2, blocks: 1, mbarriers_per_block: 0 };
const MASKS: [u32; 6] = [u32::MAX, 1, 2, 3, 0xf0, 0x8000_0101];

/// A byte's last write, and every read since.
type Past = (Option<Access>, Vec<Access>);

/// The first byte at which the access is at fault.
fn model(bytes: &mut [Past], accessor: Accessor<'_>, start: usize, size: usize) -> Result<(), usize> {
    for (byte, (write, reads)) in bytes.iter_mut().enumerate().skip(start).take(size) {
        if !write.iter().chain(reads.iter().filter(|_| accessor.writes)).all(|earlier| accessor.is_after(earlier)) {
            return Err(byte);
        }
        match accessor.writes {
            true => (*write, *reads) = (Some(accessor.access), vec![]),
            false => reads.push(accessor.access),
        }
    }
    Ok(())
}

fn synchronise(warps: &mut [Knowledge], warp: usize, lanes: LaneMask, how: usize) {
    let mut clock = Clock::new(SLOTS.len());
    match how {
        0 => warps[warp].sync(),
        1 => warps[warp].commit(Queue::Copy, LaneMask::ALL),
        2 => _ = warps[warp].wait(Queue::Copy, lanes, 0),
        3 => {
            warps[warp].release(lanes, &mut clock, Order::Visibility);
            warps[1 - warp].acquire(LaneMask::ALL, |known| known.join(&clock, Order::Visibility));
        }
        _ => {
            warps.iter_mut().for_each(|warp| warp.release(LaneMask::ALL, &mut clock, Order::Visibility));
            warps.iter_mut().for_each(|warp| warp.adopt(&clock));
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn the_shadow_finds_the_races_that_a_history_for_each_byte_would(steps in vec(any::<[u8; 8]>(), 1..200)) {
        let (mut shadow, mut bytes) = (Shadow::default(), vec![Past::default(); BYTES]);
        let mut warps = [0, 1].map(|warp| Knowledge::new(&SLOTS, warp));
        shadow.grow_to(BYTES);
        for step in steps {
            let [kind, warp, mask, size, start, pitch, writes, dare] = step.map(usize::from);
            let (kind, warp, writes, size) = (kind % 12, warp % 2, writes % 2 == 0, 16 >> (size % 8).saturating_sub(3));
            let lanes = LaneMask(MASKS[mask % MASKS.len()]);
            match kind {
                0..5 => { synchronise(&mut warps, warp, lanes, kind); continue }
                5 => { shadow.collect(); continue }
                _ => {}
            }
            let access = match kind {
                6 => Access { end: warps[warp].completion(Queue::Copy, lanes), agent: Agent::Copy, ..Access::default() },
                _ => Access { end: warps[warp].present(lanes), ..Access::default() },
            };
            let accessor = Accessor { access, writes, lanes, warps: &warps[warp..=warp] };
            let all: Lanes<i64> = std::array::from_fn(|lane| ((start + lane * (pitch % 4) / 2) * size % BYTES) as i64);
            let addresses = Addresses { first: all[0], shape: Shape::of(&all, None) };
            let sets: Vec<_> = match (kind, writes) {
                (7, _) => vec![(lanes, start, pitch % 80)],
                (_, true) => lanes.map(|lane| (LaneMask::only(lane), all[lane] as usize, size)).collect(),
                (_, false) => LaneMask::ALL.group_by(&all).map(|(set, byte)| (set & lanes, byte as usize, size)).collect(),
            };
            let mut after = bytes.clone();
            let expected = sets.into_iter().filter(|set| !set.0.is_empty()).try_for_each(|(lanes, start, size)| {
                let access = Access { end: Epoch { lanes, ..access.end }, ..access };
                model(&mut after, Accessor { access, lanes, ..accessor }, start, size)
            });
            // A race ends the run, so most are left out.
            if expected.is_err() && dare % 16 > 0 {
                continue;
            }
            let mut sweep = Sweep::new(accessor, Element::S8);
            let found = match (kind, writes) {
                (7, _) => shadow.touch(&mut sweep, start..start + pitch % 80),
                (_, true) => shadow.write_apart(&mut sweep, lanes, &addresses, size),
                (_, false) => shadow.read_apart(&mut sweep, lanes, &addresses, size),
            };
            prop_assert_eq!(found.map_err(|clash| clash.byte), expected);
            if expected.is_err() {
                break;
            }
            bytes = after;
        }
    }

    #[test]
    fn packing_changes_no_cell(steps in vec((0..16_usize, 0..4_usize, 0..5_usize, 0..32_usize), 1..60)) {
        const COUNT: usize = CHUNK / 2;
        let (mut shared, mut plain) = (Shared::new(16 * CHUNK, [Element::F16].into_iter(), true), [[ZERO; COUNT]; 16]);
        for (chunk, kind, step, place) in steps {
            let cells = Progression { first: 100 * chunk as Cell, step: [1, 1, 0, Cell::MAX, 1 << 63][step] };
            let (old, whole) = (plain[chunk], &mut plain[chunk]);
            cells.fill(whole);
            match kind {
                0 => shared.write_chunks(Element::F16, [(chunk * CHUNK, cells)].into_iter()),
                1 => {
                    whole.get_mut(place).into_iter().for_each(|cell| *cell ^= 4);
                    shared.write(Element::F16, chunk * CHUNK, whole);
                }
                2 => {
                    *whole = old;
                    whole[place % COUNT] = 7;
                    shared.write(Element::F16, chunk * CHUNK + place % COUNT * 2, &[7]);
                }
                _ => for (chunk, whole) in plain.iter_mut().enumerate() {
                    Progression { first: 100 * chunk as Cell, ..cells }.fill(whole);
                    shared.write(Element::F16, chunk * CHUNK, whole);
                },
            }
            for (chunk, whole) in plain.iter().enumerate() {
                let mut read = [ZERO; COUNT];
                shared.read(Element::F16, chunk * CHUNK + place % COUNT * 2, &mut read[place % COUNT..]);
                prop_assert_eq!(&read[place % COUNT..], &whole[place % COUNT..]);
            }
            let core = shared.core(Element::F16, &std::array::from_fn(|row| (row * CHUNK) as u32));
            prop_assert!(core.is_some() || kind < 3 || step == 4);
            for (core, row, column) in itertools::iproduct!(core, 0..8, 0..COUNT) {
                prop_assert_eq!(core.at(row, column), plain[row][column]);
            }
        }
    }
}
