use half::slice::HalfFloatSliceExt;
use tenrun_kernels::Cpu;
use tenrun_tensor::f16;

use super::*;

/// [`Tensor::cast_into`] for an output of the same length, with threads and vectors for the usual types.
pub fn convert(cpu: &Cpu, input: &Tensor, output: &mut Tensor) -> Result<()> {
    match (input.dtype(), output.dtype()) {
        (DType::F16, DType::F32) => {
            let input = input.as_slice::<f16>()?;
            for_each_part(cpu, 1, output.as_mut_slice()?, &|first, part| {
                let input = &input[first..][..part.len()];
                let done = tenrun_kernels::widen_halves(cpu, input.reinterpret_cast(), part);
                input[done..].convert_to_f32_slice(&mut part[done..]);
            });
        }
        (DType::F32, DType::F16) => {
            let input = input.as_slice()?;
            for_each_part::<f16>(cpu, 1, output.as_mut_slice()?, &|first, part| {
                let input = &input[first..][..part.len()];
                let done =
                    tenrun_kernels::narrow_to_halves(cpu, input, part.reinterpret_cast_mut());
                part[done..].convert_from_f32_slice(&input[done..]);
            });
        }
        (DType::F32, DType::I32) => {
            let (input, output) = (input.as_slice()?, output.as_mut_slice()?);
            map_elements(cpu, 1, input, output, tenrun_kernels::truncate);
        }
        (DType::Bool, _) => convert_numbers(cpu, input, input.as_bytes()?, output)?,
        (dtype, _) => match_types!(dtype, [f32, f64, i32, i64, i8, u8],
            X => convert_numbers::<X>(cpu, input, input.as_slice()?, output)?,
            _ => input.cast_into(output)?),
    }
    Ok(())
}

fn convert_numbers<X: Real>(
    cpu: &Cpu,
    input: &Tensor,
    values: &[X],
    output: &mut Tensor,
) -> Result<()> {
    match_types!(output.dtype(), [f32, f64, i32, i64, i8, u8, bool], Y => {
        map_elements(cpu, 1, values, output.as_mut_slice()?, |x| match X::DTYPE.is_float() {
            true => Y::from_f64(x.to_f64()),
            false => Y::from_i128(x.to_i128()),
        });
    }, _ => input.cast_into(output)?);
    Ok(())
}
