use tenrun_tensor::{DType, Tensor};

use crate::support::{assert_refused, ramp};

#[cfg(feature = "ndarray")]
#[test]
fn ndarray_converts_both_ways() {
    use ndarray::{Array2, Ix1, Ix2, array};

    let mut tensor = Tensor::try_from(&array![[0, 3], [1, 4], [2, 5]].t()).unwrap();
    assert_eq!(tensor, ramp(DType::I32));
    tensor.as_array_mut::<i32, Ix2>().unwrap()[[1, 0]] = 9;
    assert_eq!(Array2::try_from(&tensor), Ok(array![[0, 1, 2], [9, 4, 5]]));
    assert_refused(tensor.as_array::<i32, Ix1>(), "expected 1 axes, but the tensor has 2");
}

#[cfg(feature = "ndarray")]
#[test]
fn an_ndarray_view_is_borrowed_if_it_is_row_major() {
    use tenrun_tensor::TensorView;

    let array = ndarray::array![[0, 3], [1, 4], [2, 5]];
    let view = TensorView::try_from(array.view()).unwrap();
    assert_eq!((view.as_slice().unwrap().as_ptr(), view.shape()[0]), (array.as_ptr(), 3));
    assert_eq!(*TensorView::try_from(array.t()).unwrap(), ramp(DType::I32));
}

#[cfg(feature = "serde")]
#[test]
fn serde_keeps_type_shape_values_and_quantization() {
    use serde_json::{from_value, json, to_value};
    use tenrun_tensor::{Error, Quantization};

    let numbers = DType::ALL.iter().filter(|dtype| dtype.size().is_some()).map(|&it| ramp(it));
    let strings = [Tensor::from_strings(["é"]), Tensor::from_strings([&b"\xff"[..]])];
    let quantized = ramp(DType::F32).quantize(DType::I8, &Quantization::per_tensor(0.5, 1));
    for tensor in numbers.chain(strings).chain(quantized) {
        let copy: Tensor = from_value(to_value(&tensor).unwrap()).unwrap();
        assert_eq!((copy.quantization(), &copy), (tensor.quantization(), &tensor));
    }
    let parse = |size: usize| {
        let value = json!({"dtype": "int32", "shape": [size], "values": {"signed": [1, 2]}});
        from_value::<Tensor>(value).map_err(|error| Error::Malformed(error.to_string()))
    };
    assert_eq!(parse(2), Ok(Tensor::from([1, 2])));
    assert_refused(parse(3), "does not hold 2 elements");
}
