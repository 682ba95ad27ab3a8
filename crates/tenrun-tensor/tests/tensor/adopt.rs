use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tenrun_tensor::{ByteString, Complex64, DType, DeviceMemory, Element, Error, Tensor};

use crate::support::{assert_refused, budget_of};

fn address(tensor: &Tensor) -> usize {
    tensor.as_bytes().unwrap().as_ptr().addr()
}

#[test]
fn a_vector_goes_in_and_comes_out_without_a_copy() {
    fn check<T: Element + PartialEq>(first: T, second: T) {
        let values = vec![first.clone(), first.clone()];
        let start = values.as_ptr();
        let mut tensor = Tensor::new([2, 1], values).unwrap();
        tensor.as_mut_slice().unwrap()[1] = second.clone();
        let values = tensor.into_vec::<T>().unwrap();
        assert_eq!((values.as_ptr(), values), (start, vec![first, second]));
    }
    check(1.5f32, 2.0);
    check(false, true);
    check(Complex64::new(1.0, 2.0), Complex64::new(3.0, 4.0));
    check(ByteString::from("a"), ByteString::from("b"));
}

#[test]
fn into_vec_copies_what_it_cannot_take() {
    let tensor = Tensor::from(vec![1u16, 2]);
    assert_eq!(tensor.clone().into_vec(), Ok(vec![1u16, 2]));
    assert_refused(tensor.clone().into_vec::<i16>(), "expected int16");
    let bytes = tensor.reinterpret(DType::U8, [4]).unwrap();
    drop(tensor);
    assert_eq!(bytes.into_vec(), Ok(vec![1u8, 0, 2, 0]));
    assert_eq!(Tensor::zeros(DType::I8, [2]).unwrap().into_vec(), Ok(vec![0i8, 0]));
}

#[test]
fn a_vector_counts_with_its_capacity_and_an_owner_not_at_all() {
    let budget = budget_of(1000);
    let tensor = budget.scope(|| Tensor::from(Vec::<f32>::with_capacity(100)));
    let _foreign = budget.scope(|| Tensor::from_owner([9], [0u8; 9])).unwrap();
    assert_eq!(budget.used(), 400);
    assert_eq!((tensor.into_vec::<f32>().unwrap().capacity(), budget.used()), (100, 0));
}

#[test]
fn an_owner_is_read_in_place_never_written_and_dropped_last() {
    let owner: Arc<[i32]> = Arc::new([1, 2]);
    let tensor = Tensor::from_owner([2], owner.clone()).unwrap();
    let mut column = tensor.reshape([2, 1]).unwrap();
    drop(tensor);
    assert_eq!((address(&column), Arc::strong_count(&owner)), (owner.as_ptr().addr(), 2));
    assert!(!column.is_writable_in_place());
    column.as_mut_slice::<i32>().unwrap()[0] = 9;
    assert_eq!((column.to_vec(), &owner[..]), (Ok(vec![9, 2]), &[1, 2][..]));
    assert_eq!(Arc::strong_count(&owner), 1);
    assert_refused(Tensor::from_owner([3], owner), "does not hold 2");
}

#[test]
fn bytes_are_copied_only_if_they_are_misaligned_or_bools() {
    struct Window(Tensor, usize);

    impl AsRef<[u8]> for Window {
        fn as_ref(&self) -> &[u8] {
            &self.0.as_bytes().unwrap()[self.1..][..8]
        }
    }

    let file = Tensor::from_fn([16], |at| at as u8).unwrap();
    for start in 0..8 {
        let window = || Window(file.clone(), start);
        let words = Tensor::from_byte_owner(DType::U32, [2], window()).unwrap();
        assert_eq!(address(&words) == address(&file) + start, start % 4 == 0);
        let first = u32::from_le_bytes([0, 1, 2, 3].map(|at| at + start as u8));
        assert_eq!(words.as_slice::<u32>().unwrap()[0], first);
        assert_refused(Tensor::from_byte_owner(DType::U32, [3], window()), "12 are required");
    }
    let bools = Tensor::from_byte_owner(DType::Bool, [2], [0, 7]);
    assert_eq!(bools, Ok(Tensor::from([false, true])));
    let none = Tensor::from(Vec::<u8>::new()).reinterpret(DType::F64, [0]).unwrap();
    assert_eq!(none.as_slice::<f64>(), Ok(&[][..]));
}

#[test]
fn adopted_memory_is_not_reused_so_new_tensors_stay_aligned() {
    for mut tensor in [vec![0u8; 64].into(), Tensor::from_owner([64], [0u8; 64]).unwrap()] {
        assert_eq!(tensor.reusable_bytes(), 0);
        tensor.reallocate(DType::F64, &[2].into()).unwrap();
        assert_eq!((address(&tensor) % 64, tensor.reusable_bytes()), (0, 16));
    }
}

/// Is lost after its first read.
struct Sevens(AtomicBool);

impl DeviceMemory for Sevens {
    fn read(&self, bytes: &mut [u8]) -> Result<(), Error> {
        bytes.fill(7);
        if self.0.swap(true, Ordering::Relaxed) {
            Err(Error::Device("lost".into()))
        } else {
            Ok(())
        }
    }
}

#[test]
fn a_tensor_on_a_device_is_copied_when_it_is_first_read() {
    let memory = Arc::new(Sevens(AtomicBool::new(false)));
    let on_device = || Tensor::on_device(DType::U8, [2, 1], memory.clone()).unwrap();
    let flat = on_device().into_shape([2]).unwrap();
    assert_eq!((flat.reusable_bytes(), format!("{flat:?}")), (0, "uint8[2] on a device".into()));
    assert_eq!(flat.as_slice::<u8>().unwrap(), [7, 7]);
    let mut changed = flat.clone();
    changed.as_mut_slice::<u8>().unwrap()[0] = 1;
    assert_eq!((flat.to_string(), changed.to_string()), ("[7 7]".into(), "[1 7]".into()));
    assert!(flat.is_on_device() && !changed.is_on_device());

    assert_refused(on_device().cast(DType::I32), "lost");
    assert_refused(Tensor::on_device(DType::String, [1], memory), "no plain byte form");
}
