//! A scratch folder with matrix files, and a shell in it.

use std::{env, fs, path::Path};

use assert_cmd::Command;
use safetensors::{Dtype, tensor::TensorView};
use tempfile::TempDir;

use crate::support::Run;

/// 2x3 times 3x2, row by row.
pub const A: [f32; 6] = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0];
pub const B: [f32; 6] = [1.0, 0.0, 2.0, -1.0, 0.0, 3.0];

pub struct Folder(TempDir);

impl Folder {
    /// With `a.npy` and `b.npy`.
    pub fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        folder.npy("a.npy", "<f4", "False", "2, 3", A.map(f32::to_le_bytes).as_flattened());
        folder.npy("b.npy", "<f4", "False", "3, 2", B.map(f32::to_le_bytes).as_flattened());
        folder
    }

    pub fn write(&self, name: &str, bytes: &[u8]) {
        fs::write(self.0.path().join(name), bytes).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.0.path().join(name)).unwrap()
    }

    pub fn npy(&self, name: &str, descr: &str, fortran: &str, shape: &str, data: &[u8]) {
        let header = format!("{{'descr': '{descr}', 'fortran_order': {fortran}, 'shape': ({shape}), }}\n");
        self.write(
            name,
            &[&b"\x93NUMPY\x01\x00"[..], &(header.len() as u16).to_le_bytes(), header.as_bytes(), data].concat(),
        );
    }

    /// A linear layer in `BF16` or `F32`: `fc.weight` is B's transpose.
    pub fn model(&self, dtype: Dtype) {
        // A bf16 is the upper half of an f32.
        let dropped = 4 - dtype.bitsize() / 8;
        let bytes =
            |values: &[f32]| values.iter().flat_map(|x| x.to_le_bytes().into_iter().skip(dropped)).collect::<Vec<_>>();
        let (weight, bias) = (bytes(&[1.0, 2.0, 0.0, 0.0, -1.0, 3.0]), bytes(&[10.0, -10.0]));
        let tensors = [
            ("fc.weight", TensorView::new(dtype, vec![2, 3], &weight).unwrap()),
            ("fc.bias", TensorView::new(dtype, vec![2], &bias).unwrap()),
            ("ids", TensorView::new(Dtype::I64, vec![1], &[0; 8]).unwrap()),
        ];
        self.write("model.safetensors", &safetensors::serialize(tensors, None).unwrap());
    }

    /// Runs a line of bash here, with `warpmap` on the path, no GPU in sight and a cache of its own.
    pub fn shell(&self, line: &str) -> Run {
        let program = Path::new(env!("CARGO_BIN_EXE_warpmap"));
        let path = format!("{}:{}", program.parent().unwrap().display(), env::var("PATH").unwrap());
        let mut bash = Command::new("bash");
        bash.env_clear().envs([("PATH", path.as_str()), ("CUDA_VISIBLE_DEVICES", "")]).env("HOME", self.0.path());
        Run::of(bash.current_dir(&self.0).args(["-c", line]))
    }
}
