use std::error::Error;
use std::io;

use tenrun::{DType, Limits, Loader, Model, Tensor};

use crate::DIGITS;

fn cause<'a, E: Error + 'static>(error: &'a (dyn Error + 'static)) -> Option<&'a E> {
    std::iter::successors(error.source(), |&it| it.source()).find_map(|it| it.downcast_ref())
}

#[test]
fn a_file_that_cannot_be_read_has_the_systems_error_as_its_source() {
    let error = Model::open("absent.onnx").unwrap_err();
    let cause = cause::<io::Error>(&error).unwrap();
    assert_eq!(cause.kind(), io::ErrorKind::NotFound);
    assert_eq!(error.to_string(), format!("cannot read absent.onnx: {cause}"));
}

#[test]
fn a_limit_that_a_node_reaches_is_the_source_of_its_error() {
    let mut limits = Limits::default();
    limits.memory = 4 << 20;
    let model = Loader::new().limits(limits).open(format!("{DIGITS}/digits.onnx")).unwrap();
    let pixels = Tensor::zeros(DType::F32, [100_000, 8, 8, 1]).unwrap();
    let error = model.run([("pixels", pixels)]).unwrap_err();
    assert!(error.to_string().starts_with("node"), "{error}");
    let Some(tenrun::tensor::Error::Limit(limit)) = cause(&error) else { panic!("{error:?}") };
    assert_eq!(limit.maximum, 4 << 20);
}
