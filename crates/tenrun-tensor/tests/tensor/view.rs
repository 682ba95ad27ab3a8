use tenrun_tensor::{DType, Tensor, TensorView};

use crate::support::{assert_refused, budget_of};

fn address(tensor: &Tensor) -> usize {
    tensor.as_bytes().unwrap().as_ptr().addr()
}

#[test]
fn all_that_is_kept_of_a_view_shares_one_counted_copy() {
    let (mut values, budget) = (vec![1i32, 2], budget_of(100));
    let view = budget.scope(|| TensorView::new([2], &values)).unwrap();
    assert_eq!((address(&view), budget.used()), (values.as_ptr().addr(), 0));
    assert_eq!(address(&TensorView::from(&view)), address(&view));
    let kept = budget.scope(|| {
        let (column, bytes) = (view.reshape([2, 1]), view.reinterpret(DType::U8, [8]));
        [view.to_tensor(), column.unwrap(), bytes.unwrap(), view.cast(DType::I32).unwrap()]
    });
    assert_eq!(budget.used(), 8);
    drop(view);
    values.fill(9);
    for tensor in &kept {
        assert_eq!(tensor.as_bytes().unwrap(), [1, 0, 0, 0, 2, 0, 0, 0]);
    }
}

#[test]
fn a_lent_tensor_is_read_in_place_and_copied_by_a_write() {
    let values = [1u8, 2];
    let written = TensorView::lend(&mut [TensorView::new([2], &values).unwrap()], |lent| {
        let mut tensor = lent.next().unwrap().into_shape([1, 2]).unwrap();
        assert_eq!((address(&tensor), tensor.reusable_bytes()), (values.as_ptr().addr(), 0));
        tensor.as_mut_slice::<u8>().unwrap()[0] = 9;
        tensor
    });
    assert_eq!((written.to_vec(), values), (Ok(vec![9u8, 2]), [1, 2]));
}

#[test]
fn bytes_are_borrowed_unless_they_are_misaligned_or_bools() {
    let file = Tensor::from_fn([16], |at| at as u8).unwrap();
    for start in 0..4 {
        let bytes = &file.as_bytes().unwrap()[start..][..4];
        let view = TensorView::from_bytes(DType::U16, [2], bytes).unwrap();
        assert_eq!(address(&view) == address(&file) + start, start % 2 == 0);
        assert_eq!(view.as_slice::<u16>().unwrap()[0], u16::from_le_bytes([bytes[0], bytes[1]]));
        assert_refused(TensorView::from_bytes(DType::U16, [3], bytes), "6 are required");
    }
    let bools = TensorView::from_bytes(DType::Bool, [2], &[0, 7]).unwrap();
    assert_eq!(*bools, Tensor::from([false, true]));
    assert_refused(TensorView::new([3], &[1u8]), "does not hold 1");
}
