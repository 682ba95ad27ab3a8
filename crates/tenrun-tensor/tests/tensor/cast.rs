use tenrun_tensor::{Complex32, Complex64, DType, Error, Tensor};

use crate::support::assert_refused;

#[test]
fn casts_behave_like_as() {
    let floats = Tensor::from([-1.9f32, 300.0, f32::NAN]);
    assert_eq!(floats.cast_to_vec(), Ok(vec![-1i8, 127, 0]));
    assert_eq!(floats.cast_to_vec(), Ok(vec![true; 3]));
    assert_eq!(Tensor::from([-1i64, 257]).cast_to_vec(), Ok(vec![255u8, 1]));
    assert_eq!(Tensor::from([i64::MAX]).cast_to_vec(), Ok(vec![i64::MAX as u64]));
    assert_eq!(Tensor::from([7, 8, -9]).cast(DType::I4).unwrap().cast_to_vec(), Ok(vec![7, -8, 7]));
}

#[test]
fn a_number_beside_a_tie_goes_to_the_nearer_16_bit_float() {
    // The distance from 1 to the next number of the type.
    for (dtype, step) in [(DType::BF16, 1.0 / 128.0), (DType::F16, 1.0 / 1024.0)] {
        let rounded = |x: Tensor| x.cast(dtype).unwrap().cast_to_vec::<f64>().unwrap();
        let [down, up] = [1.0 + step / 2.0, 1.0 + 3.0 * step / 2.0];
        let expected = [1.0, 1.0 + step, -1.0 - step, 1.0 + step, 1.0 + 2.0 * step];
        let doubles = [down, f64::next_up(down), -down.next_up(), f64::next_down(up), up];
        assert_eq!(rounded(doubles.into()), expected);
        let [down, up] = [down as f32, up as f32];
        assert_eq!(
            rounded([down, down.next_up(), -down.next_up(), up.next_down(), up].into()),
            expected
        );
        assert_eq!(rounded([1e300, -1e-300].into()), [f64::INFINITY, 0.0]);
    }
    let tie = (1i64 << 60) + (1 << 52);
    let rounded = Tensor::from([tie, tie + 1, -tie - 1, 0]).cast(DType::BF16).unwrap();
    assert_eq!(rounded.cast_to_vec(), Ok(vec![1i64 << 60, 129 << 53, -129 << 53, 0]));
}

#[test]
fn complex_numbers_keep_their_real_part() {
    let complex = Tensor::from([Complex32::new(1.5, 2.0)]);
    assert_eq!(complex.cast(DType::F32), Ok(Tensor::from([1.5f32])));
    assert_eq!(complex.cast(DType::Complex128), Ok(Tensor::from([Complex64::new(1.5, 2.0)])));
    assert_refused(complex.convert_to(DType::F32), "cannot cast complex64 to float32");
}

#[test]
fn one_passes_between_every_two_number_types() {
    let numbers = || DType::ALL.iter().copied().filter(|dtype| dtype.size().is_some());
    for (from, to) in numbers().flat_map(|from| numbers().map(move |to| (from, to))) {
        let one = Tensor::from([1]).convert_to(from).unwrap().cast(to).unwrap();
        assert_eq!((one.dtype(), one.cast_to_vec()), (to, Ok(vec![1.0])), "{from} to {to}");
    }
    assert_refused(Tensor::from_strings(["1"]).cast(DType::I32), "cannot cast string to int32");
}

#[test]
fn conversion_lets_floats_round() {
    let wide = Tensor::from([0.1, f64::NEG_INFINITY]);
    assert_eq!(wide.convert_to(DType::F32), Ok(Tensor::from([0.1, f32::NEG_INFINITY])));
    assert_eq!(Tensor::from([2.0, -0.0]).convert_to(DType::I32), Ok(Tensor::from([2, 0])));
    assert_eq!(Tensor::from([0, 1]).convert_to(DType::Bool), Ok(Tensor::from([false, true])));
}

#[test]
fn conversion_refuses_to_change_a_value() {
    let lossy = Error::Lossy { index: 1, value: "-1".into(), to: DType::U8 };
    assert_eq!(Tensor::from([0, -1]).convert_to(DType::U8), Err(lossy));
    let cases = [
        (Tensor::from([1i64 << 31]), DType::I32),
        (Tensor::from([u64::MAX]), DType::I64),
        (Tensor::from([(1i64 << 24) + 1]), DType::F32),
        (Tensor::from([i64::MAX]), DType::F64),
        (Tensor::from([2f64.powi(63)]), DType::I64),
        (Tensor::from([2]), DType::Bool),
        (Tensor::from([8]), DType::I4),
        (Tensor::from([0.5]), DType::I32),
        (Tensor::from([f32::NAN]), DType::I32),
        (Tensor::from([1e39]), DType::F32),
        (Tensor::from([7e4f32]), DType::F16),
        (Tensor::from([500.0]), DType::F8E4M3FN),
    ];
    for (tensor, dtype) in cases {
        assert_refused(tensor.convert_to(dtype), &format!("which {dtype} cannot hold"));
    }
}
