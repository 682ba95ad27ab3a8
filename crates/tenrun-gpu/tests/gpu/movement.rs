use proptest::prelude::*;
use proptest::sample::select;
use tenrun_graph::Fact;
use tenrun_ops::*;
use tenrun_tensor::{DType, Tensor};

use crate::harness::{BASELINE, Case, for_cases, integers, open};

/// Of three axes, with elements of each size.
fn tensors() -> impl Strategy<Value = Tensor> {
    let dtypes = select(vec![DType::I8, DType::F16, DType::F32, DType::I64]);
    (dtypes, prop::array::uniform3(select(vec![2, 3, 4, 5, 8])))
        .prop_map(|(dtype, shape)| integers(dtype, &shape, -100..100))
}

#[test]
fn views_are_copied() {
    let cases = (tensors(), Just(vec![0, 1, 2]).prop_shuffle(), 0..3i64, select(vec![1i64, 2, -1]));
    for_cases(BASELINE, 12, cases, |gpu, (x, permutation, axis, step)| {
        Case::new(Transpose { permutation }, [x.clone()]).check(gpu);
        let bounds = [[1], [100 * step], [axis], [step]].map(Tensor::from);
        Case::new(Slice, [x.clone()].into_iter().chain(bounds)).check(gpu);
        Case::new(Split { axis, parts: 2 }, [x.clone()]).check(gpu);
        Case::new(Tile, [x.clone(), [1, 2, 1 + axis].into()]).check(gpu);
        Case::new(Expand, [x, [3i64, 1, 1, 1].into()]).check(gpu);
    });
}

#[test]
fn any_number_of_parts_are_joined() {
    let cases = (tensors(), 0..3usize, prop::collection::vec(select(vec![0, 1, 4, 7]), 1..15));
    for_cases(BASELINE, 10, cases, |gpu, (x, axis, lens)| {
        let part = |len: usize| {
            let mut shape = x.shape().clone();
            shape[axis] = len;
            integers(x.dtype(), &shape, -100..100)
        };
        Case::new(Concat { axis: axis as i64 }, lens.into_iter().map(part).chain([x.clone()]))
            .check(gpu);
    });
}

#[test]
fn margins_are_filled_in_each_mode() {
    let modes = select(vec![Pad::Constant, Pad::Edge, Pad::Reflect, Pad::Symmetric, Pad::Wrap]);
    let cases = (tensors(), modes, prop::array::uniform3(-1..7i64), prop::array::uniform3(0..7i64));
    for_cases(BASELINE, 16, cases, |gpu, (x, mode, before, after)| {
        let filler = Tensor::scalar(7).cast(x.dtype()).unwrap();
        Case::new(mode, [x, [before, after].concat().into(), filler]).check(gpu);
    });
}

#[test]
fn indices_pick_from_either_end() {
    let cases = (tensors(), 1..3i64, select(vec![DType::I32, DType::I64]), 0..2usize);
    for_cases(BASELINE, 10, cases, |gpu, (x, axis, dtype, batch_axes)| {
        let indices = |shape: &[usize]| integers(dtype, shape, -2..2);
        Case::new(Gather { axis, batch_axes }, [x.clone(), indices(&[x.shape()[0], 5])]).check(gpu);
        Case::new(GatherNd { batch_axes }, [x.clone(), indices(&[x.shape()[0], 3, axis as usize])])
            .check(gpu);
        Case::new(GatherElements { axis }, [x, indices(&[2, 2, 2])]).check(gpu);
    });
}

#[test]
fn an_index_out_of_range_is_an_error() {
    let Some(gpu) = open(BASELINE) else { return };
    for index in [3, -4, 1 << 32, i64::MIN] {
        let case = Case::new(
            Gather { axis: 0, batch_axes: 0 },
            [[1f32, 2.0, 3.0].into(), [0, index].into()],
        );
        let error = case.on_gpu(&gpu, &[Fact::new(DType::F32, [2])]).unwrap_err();
        assert_eq!(error.to_string(), case.on_cpu().unwrap_err().to_string());
    }
}

#[test]
fn ranges_count() {
    let Some(gpu) = open(BASELINE) else { return };
    for dtype in [DType::I32, DType::I64, DType::F32] {
        Case::new(Range, [900, -77, -3].map(|it| Tensor::scalar(it).cast(dtype).unwrap()))
            .check(&gpu);
    }
    Case::new(Range, [-5, 1 << 40, 1i64 << 33].map(Tensor::scalar)).check(&gpu);
}
