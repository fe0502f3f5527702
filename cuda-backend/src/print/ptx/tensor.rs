//! `cp.async.bulk.tensor`: the tensor memory accelerator.

use itertools::Itertools;
use warpmap_sim::internal::{BarrierAddress, Eviction, ExprId, Id, SharedAddress, TensorMap};

use crate::print::{Printer, asm::Asm};

/// An instruction as its optional parts are added.
struct Bulk {
    name: String,
    opcode: String,
    operands: Vec<String>,
}

impl Printer<'_> {
    fn map(&mut self, asm: &mut Asm, map: Id<TensorMap>) -> String {
        asm.value("const void*", "map", format!("&{}", &self.names.tensor_maps[map]))
    }

    fn tensor_box(&mut self, asm: &mut Asm, map: Id<TensorMap>, coordinates: &[ExprId]) -> String {
        let map = self.map(asm, map);
        let coordinate = |(axis, &at)| asm.value("int", &format!("x{axis}"), self.index(at));
        format!("[{map}, {{{}}}]", coordinates.iter().enumerate().map(coordinate).join(", "))
    }

    fn bulk(&mut self, mut asm: Asm, map: Id<TensorMap>, mut bulk: Bulk) {
        let priority = match self.program.tensor_maps[map].eviction {
            Eviction::First => Some("evict_first"),
            Eviction::Last => Some("evict_last"),
            _ => None,
        };
        if let Some(priority) = priority {
            asm.first(&format!(".reg .b64 policy; createpolicy.fractional.L2::{priority}.b64 policy, 1.0;"));
            bulk.name += &format!("_{priority}");
            bulk.opcode += ".L2::cache_hint";
            bulk.operands.push("policy".into());
        }
        self.call(&bulk.name, asm, &format!("{} {}", bulk.opcode, bulk.operands.join(", ")));
    }

    pub(in crate::print) fn tensor_load(
        &mut self,
        to: SharedAddress,
        map: Id<TensorMap>,
        coordinates: &[ExprId],
        barrier: BarrierAddress,
        multicast: Option<ExprId>,
    ) {
        let (mut asm, rank) = (Asm::default(), coordinates.len());
        let mut bulk = Bulk {
            name: "tma_load".into(),
            opcode: format!("cp.async.bulk.tensor.{rank}d.shared::cluster.global.mbarrier::complete_tx::bytes"),
            operands: vec![
                self.shared(&mut asm, "to", to),
                self.tensor_box(&mut asm, map, coordinates),
                self.mbarrier(&mut asm, barrier, None),
            ],
        };
        if let Some(ranks) = multicast {
            bulk.name += "_multicast";
            bulk.opcode += ".multicast::cluster";
            bulk.operands.push(asm.value("unsigned short", "ranks", self.index(ranks)));
        }
        self.bulk(asm, map, bulk);
    }

    pub(in crate::print) fn tensor_store(&mut self, map: Id<TensorMap>, coordinates: &[ExprId], from: SharedAddress) {
        let mut asm = Asm::default();
        let opcode = format!("cp.async.bulk.tensor.{}d.global.shared::cta.bulk_group", coordinates.len());
        let operands = vec![self.tensor_box(&mut asm, map, coordinates), self.shared(&mut asm, "from", from)];
        self.bulk(asm, map, Bulk { name: "tma_store".into(), opcode, operands });
    }

    pub(in crate::print) fn tensor_prefetch(&mut self, map: Id<TensorMap>, coordinates: &[ExprId]) {
        let mut asm = Asm::default();
        let opcode = format!("cp.async.bulk.prefetch.tensor.{}d.L2.global", coordinates.len());
        let operands = vec![self.tensor_box(&mut asm, map, coordinates)];
        self.bulk(asm, map, Bulk { name: "tma_prefetch".into(), opcode, operands });
    }

    pub(in crate::print) fn prefetch_map(&mut self, map: Id<TensorMap>) {
        let mut asm = Asm::default();
        let map = self.map(&mut asm, map);
        self.call("prefetch_tensormap", asm, &format!("prefetch.tensormap [{map}]"));
    }
}
