//! TMA. The machine cuts each box from its tensor map, and the cells are moved when the copy is issued.

use warpmap_machine::{BulkLoad, Here, Outcome, Payload, Transfer, isa::MAX_RANK};

use crate::{
    domain::{Arithmetic, Cell, Progression, ZERO},
    interpreter::{cluster::Interpreter, memory::CHUNK},
    ir::{BarrierAddress, ExprId, Id, SharedAddress, Tensor, TensorMap},
};

/// What a load finds in a box.
enum Contents {
    /// Each row, where all are evenly spaced.
    Rows(Vec<Progression>),
    Cells(Vec<Cell>),
}

impl<'a, A: Arithmetic> Interpreter<'a, A> {
    /// The coordinates of a box's first element.
    pub(super) fn corner(
        &mut self,
        here: Here,
        map: Id<TensorMap>,
        coordinates: &[ExprId],
    ) -> Outcome<[i64; MAX_RANK]> {
        let mut corner = [0; MAX_RANK];
        for (at, &coordinate) in corner.iter_mut().zip(coordinates) {
            *at = self.uniform(here, coordinate)?;
        }
        self.machine.check_corner(here, &self.code.maps[map.index()], &corner).map(|()| corner)
    }

    fn transfer(
        &mut self,
        here: Here,
        map: Id<TensorMap>,
        coordinates: &[ExprId],
        address: SharedAddress,
    ) -> Outcome<Transfer<'a>> {
        let corner = self.corner(here, map, coordinates)?;
        let tensor = self.code.program.tensor_maps[map].tensor;
        self.machine.check_previous_grid(here, &self.code.program.tensors[tensor].name)?;
        let map = &self.code.maps[map.index()];
        let start = self.addresses(here, here.lanes, address, map.box_bytes(), 128)?.at(here.lanes.first()) as usize;
        Ok(Transfer { map, corner, start })
    }

    fn read_box(&mut self, here: Here, tensor: Id<Tensor>, transfer: &Transfer<'_>) -> Outcome<Contents> {
        self.global.parts.clear();
        let width = transfer.width();
        let mut rows = vec![Progression::ZEROS; transfer.elements() / width];
        let whole = self.runs(tensor).and_then(|runs| {
            transfer.rows().try_for_each(|(offset, part)| {
                (rows[part.start / width], _) = runs(offset).filter(|&(_, room)| room.min(part.len()) == width)?;
                Some(())
            })
        });
        if whole.is_some() {
            return Ok(Contents::Rows(rows));
        }
        let mut cells = vec![ZERO; transfer.elements()];
        transfer.rows().try_for_each(|(offset, part)| self.read_run(here, tensor, offset, &mut cells[part]))?;
        self.data.convert_for_tma(self.code.program.tensors[tensor].element, &mut cells);
        Ok(Contents::Cells(cells))
    }

    #[inline(never)]
    pub(super) fn tensor_load(
        &mut self,
        here: Here,
        to: SharedAddress,
        map: Id<TensorMap>,
        coordinates: &[ExprId],
        barrier: BarrierAddress,
        multicast: Option<ExprId>,
    ) -> Outcome {
        let transfer = self.transfer(here, map, coordinates, to)?;
        let element = self.tile_element(to);
        let receivers = multicast.map_or(Ok(1 << here.block), |mask| self.uniform(here, mask))?;
        self.machine.check_operand(here, receivers, 1..1 << self.shared.len(), "a multicast mask")?;
        let barrier = self.mbarriers(here, barrier)?[here.lanes.first()];
        let contents = self.read_box(here, self.code.program.tensor_maps[map].tensor, &transfer)?;
        let load =
            BulkLoad { to: transfer.bytes(), barrier, receivers: receivers as u32, payload: Payload::of(element) };
        self.machine.bulk_load(&mut self.global.shadow, here, &self.global.parts, &load)?;
        let per_chunk = CHUNK / transfer.map.element_bytes;
        let width = transfer.width() / per_chunk;
        for (_, shared) in self.shared.iter_mut().enumerate().filter(|(block, _)| receivers >> block & 1 == 1) {
            match &contents {
                Contents::Rows(rows) => {
                    for (row, cells) in rows.iter().enumerate() {
                        shared.write_row(element, transfer.chunks(row * width..(row + 1) * width), *cells);
                    }
                }
                Contents::Cells(cells) => {
                    let chunks = transfer.chunks(0..load.to.len() / CHUNK).zip(cells.chunks_exact(per_chunk));
                    chunks.for_each(|(byte, chunk)| shared.write(element, byte, chunk));
                }
            }
        }
        Ok(())
    }

    #[inline(never)]
    pub(super) fn tensor_store(
        &mut self,
        here: Here,
        map: Id<TensorMap>,
        coordinates: &[ExprId],
        from: SharedAddress,
    ) -> Outcome {
        let transfer = self.transfer(here, map, coordinates, from)?;
        let tensor = self.code.program.tensor_maps[map].tensor;
        let element = self.tile_element(from);
        self.machine.check_stored_box(here, &transfer, &self.code.program.tensors[tensor].name)?;
        let mut cells = vec![ZERO; transfer.elements()];
        let bytes = transfer.chunks(0..transfer.bytes().len() / CHUNK);
        for (byte, chunk) in bytes.zip(cells.chunks_exact_mut(CHUNK / transfer.map.element_bytes)) {
            self.shared[here.block].read(element, byte, chunk);
        }
        self.begin_writing(here);
        for (offset, part) in transfer.rows() {
            let written = self.global.write(here.lanes, self.buffer(tensor), offset, &cells[part]);
            written.map_err(|outside| self.outside(here, tensor, outside))?;
        }
        self.machine.bulk_store(
            &mut self.global.shadow,
            here,
            transfer.bytes(),
            &self.global.parts,
            Payload::of(element),
        )
    }
}
