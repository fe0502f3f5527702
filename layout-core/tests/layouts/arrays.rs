//! Layouts and ndarray.

use ndarray::{Array, s};
use proptest::prelude::*;
use warpmap_layout::{Layout, strategies::*};

use crate::{parse, seeded};

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_view_reads_through_the_layout(a in layout()) {
        let data: Vec<i64> = a.bounds()?.collect();
        let view = a.view(&data)?;
        prop_assert!(view.t().iter().copied().eq((0..a.size()).map(|index| a.at(index).unwrap())));
        prop_assert_eq!(Layout::of_array(&view)?.difference(&a)?, None);
        prop_assert!(a.gather(&data)?.into_iter().eq(a.offsets()));
        prop_assert!(a.view(&data[1..]).is_err() && a.gather(&data[1..]).is_err());
    }

    #[test]
    fn gather_undoes_scatter(a in swizzled_layout()) {
        let matrix = Array::from_shape_fn(a.extent().map(|extent| extent as usize), Some);
        let mut data = vec![None; a.span()? as usize];
        a.scatter(matrix.view(), &mut data)?;
        prop_assert_eq!(a.gather(&data)?, matrix);
    }
}

#[test]
fn a_sliced_view_has_its_strides() {
    let cube = Array::<f32, _>::zeros((4, 6, 8));
    let view = cube.slice(s![1..3, ..;-2, ..]).permuted_axes([2, 0, 1]);
    assert_eq!(Layout::of_array(&view), Ok(parse("(8,2,3):(1,48,-16)")));
    assert!(Layout::of_array(&cube.slice(s![..0, .., ..])).is_err());
}

#[test]
fn a_swizzle_has_no_view_and_a_matrix_must_match() {
    let tile: Layout = parse("Sw<1,0,1> o (2,2):(2,1)");
    assert!(tile.view(&[0; 4]).is_err());
    assert!(tile.scatter(Array::zeros((1, 4)).view(), &mut [0; 4]).is_err());
}
