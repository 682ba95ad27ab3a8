use crate::{DType, Error, Result};

const CODES: [(DType, i32); 21] = [
    (DType::F32, 1),
    (DType::F64, 2),
    (DType::I32, 3),
    (DType::U8, 4),
    (DType::I16, 5),
    (DType::I8, 6),
    (DType::String, 7),
    (DType::Complex64, 8),
    (DType::I64, 9),
    (DType::Bool, 10),
    (DType::BF16, 14),
    (DType::U16, 17),
    (DType::Complex128, 18),
    (DType::F16, 19),
    (DType::Variant, 21),
    (DType::U32, 22),
    (DType::U64, 23),
    (DType::F8E5M2, 24),
    (DType::F8E4M3FN, 25),
    (DType::F8E4M3FNUZ, 26),
    (DType::F8E5M2FNUZ, 28),
];

impl DType {
    /// The number in TensorFlow's `DataType` enumeration.
    pub fn tensorflow_code(self) -> Result<i32> {
        let code = CODES.iter().find(|(dtype, _)| *dtype == self).map(|&(_, code)| code);
        code.ok_or_else(|| {
            Error::Unsupported(format!("cannot put {self} in a TensorProto; cast it"))
        })
    }

    /// The type with this number in TensorFlow's `DataType` enumeration.
    pub fn from_tensorflow_code(code: i32) -> Result<Self> {
        let dtype = CODES.iter().find(|(_, known)| *known == code).map(|&(dtype, _)| dtype);
        dtype.ok_or_else(|| {
            Error::Unsupported(format!("TensorFlow's DataType {code} is not supported"))
        })
    }
}
