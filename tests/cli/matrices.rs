//! `gemm` on files as people save them.

use half::bf16;
use safetensors::{Dtype, SafeTensors};

use crate::{
    folder::{A, B, Folder},
    support::Run,
};

const PRODUCT: [f32; 4] = [5.0, 7.0, 14.0, 13.0];

impl Folder {
    fn gemm(&self, line: &str) -> Run {
        self.shell(&format!("warpmap gemm --device cpu {line}"))
    }

    /// The shape and values of the result, and the notices.
    #[track_caller]
    fn product(&self, line: &str) -> (Vec<u64>, Vec<f32>, String) {
        let run = self.gemm(&format!("{line} -o d.npy"));
        assert_eq!(run.status, 0, "{run:#?}");
        let bytes = self.read("d.npy");
        let file = npyz::NpyFile::new(bytes.as_slice()).unwrap();
        (file.shape().to_vec(), file.into_vec().unwrap(), run.stderr)
    }
}

#[test]
fn either_order_and_either_byte_order_give_the_same_product() {
    let (folder, by_columns) = (Folder::new(), [0, 3, 1, 4, 2, 5].map(|place| A[place]));
    folder.npy("fortran.npy", "<f4", "True", "2, 3", by_columns.map(f32::to_le_bytes).as_flattened());
    folder.npy("big.npy", ">f4", "False", "2, 3", A.map(f32::to_be_bytes).as_flattened());
    folder.npy("turned.npy", "<f4", "False", "3, 2", by_columns.map(f32::to_le_bytes).as_flattened());
    for a in ["a.npy", "fortran.npy", "big.npy", "--transpose-a turned.npy", "--order-a col --pitch-a 5 a.npy"] {
        assert_eq!(folder.product(&format!("{a} b.npy")), (vec![2, 2], PRODUCT.to_vec(), String::new()), "{a}");
    }
}

#[test]
fn numpys_default_types_are_converted_with_a_notice() {
    let folder = Folder::new();
    folder.npy("float64.npy", ">f8", "False", "2, 3", A.map(|x| f64::from(x).to_be_bytes()).as_flattened());
    folder.npy("int64.npy", "<i8", "False", "3, 2", B.map(|x| (x as i64).to_le_bytes()).as_flattened());
    for (flags, notice) in [("", "float64, which is converted to f32"), (" --dtype bf16", "widened to f32")] {
        let (_, values, notices) = folder.product(&format!("float64.npy int64.npy{flags}"));
        assert!(values == PRODUCT && notices.contains(notice) && notices.contains("holds int64"), "{notices}");
    }
}

#[test]
fn a_batch_shares_one_matrix_and_adds_c() {
    let folder = Folder::new();
    folder.npy("batch.npy", "<f4", "False", "2, 1, 3", A.map(f32::to_le_bytes).as_flattened());
    folder.npy("c.npy", "<f4", "False", "1, 2", [1.0, 2.0].map(f32::to_le_bytes).as_flattened());
    let (shape, values, _) = folder.product("batch.npy b.npy --c-file c.npy --alpha 2");
    assert_eq!((shape, values), (vec![2, 1, 2], vec![11.0, 16.0, 29.0, 28.0]));
}

#[test]
fn a_layer_comes_straight_from_a_models_file() {
    let folder = Folder::new();
    folder.model(Dtype::BF16);
    let layer = "model.safetensors:fc.weight --transpose-b --bias-file model.safetensors:fc.bias --activation relu";
    assert_eq!(folder.gemm(&format!("a.npy {layer} --dtype bf16 -o y.safetensors")).status, 0);
    let bytes = folder.read("y.safetensors");
    let y = SafeTensors::deserialize(&bytes).unwrap().tensor("d").unwrap();
    let expected = [15.0, 0.0, 24.0, 3.0].map(|x| bf16::from_f32(x).to_le_bytes());
    assert_eq!((y.dtype(), y.shape(), y.data()), (Dtype::BF16, &[2, 2][..], expected.as_flattened()));
    assert_eq!(folder.product("y.safetensors y.safetensors --out-dtype f32").1, [225.0, 0.0, 432.0, 9.0]);
}

#[test]
fn bad_files_are_refused_with_the_cause_and_the_output_is_kept() {
    let folder = Folder::new();
    folder.model(Dtype::BF16);
    folder.npy("overflow.npy", "<f4", "False", "9223372036854775808, 4", &[]);
    folder.npy("nested.npy", "<f4", "False", &"(".repeat(5000), &[]);
    folder.npy("complex.npy", "<c8", "False", "2, 3", &[0; 48]);
    folder.npy("vector.npy", "<f4", "False", "3,", &[0; 12]);
    folder.npy("large.npy", "<f4", "False", "2, 3", [1e6; 6].map(f32::to_le_bytes).as_flattened());
    folder.npy("infinite.npy", "<f4", "False", "2, 3", [f32::INFINITY; 6].map(f32::to_le_bytes).as_flattened());
    folder.write("header.npy", b"\x93NUMPY\x02\x00\xff\xff\xff\xff");
    folder.write("arrays.npz", b"PK\x03\x04 and so on");
    folder.write("d.npy", b"precious");
    let cases = [
        ("a.npy a.npy", "A (a.npy) is 2x3 and B (a.npy) is 2x3"),
        ("a.npy a.npy", "--transpose-b"),
        ("absent.npy b.npy", "cannot read absent.npy"),
        ("overflow.npy b.npy", "2^64"),
        ("nested.npy b.npy", "no plain array"),
        ("header.npy b.npy", "claims 4294967295 bytes"),
        ("complex.npy b.npy", "<c8"),
        ("vector.npy b.npy", "no matrix"),
        ("arrays.npz b.npy", ".npz"),
        ("large.npy b.npy --dtype f16", "f16 cannot hold"),
        ("infinite.npy b.npy --dtype e4m3", "e4m3 cannot hold"),
        ("a.npy b.npy --bias-file vector.npy", "2 columns"),
        ("a.npy b.npy --beta 1", "--c-file"),
        ("a.npy model.safetensors", "add :NAME"),
        ("a.npy model.safetensors:weight", "[fc.weight,"),
        ("a.npy model.safetensors:fc.weight --transpose-b", "--dtype"),
    ];
    cases.into_iter().for_each(|(line, cause)| folder.gemm(&format!("{line} -o d.npy")).assert_refused(cause));
    assert_eq!(folder.read("d.npy"), b"precious");
    folder.gemm("a.npy b.npy -o d.csv").assert_refused(".npy or .safetensors");
    folder.gemm("a.npy b.npy -o model.safetensors:d").assert_refused("would be lost");
}
