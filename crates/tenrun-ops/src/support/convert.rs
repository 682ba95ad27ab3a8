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
        (DType::F32, DType::I64) => {
            let input = input.as_slice()?;
            for_each_part(cpu, 1, output.as_mut_slice()?, &|first, part| {
                vectorized!(cpu, truncate_to_i64(&input[first..][..part.len()], part));
            });
        }
        (DType::Bool, _) => convert_numbers(cpu, input, input.as_bytes()?, output)?,
        (dtype, _) => match_types!(dtype, [f32, f64, i32, i64, i8, u8],
            X => convert_numbers::<X>(cpu, input, input.as_slice()?, output)?,
            _ => input.cast_into(output)?),
    }
    Ok(())
}

/// AVX2 converts only to 32 bits, which nearly all numbers fit.
#[inline(always)]
fn truncate_to_i64(input: &[f32], output: &mut [i64]) {
    let mut all_fit = true;
    for (y, &x) in output.iter_mut().zip(input) {
        (*y, all_fit) = (tenrun_kernels::truncate(x).into(), all_fit & (x.abs() < 2e9));
    }
    if !all_fit {
        output.iter_mut().zip(input).for_each(|(y, &x)| *y = x as i64);
    }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn floats_become_wide_integers_as_with_as() {
        for wild in [0.5f32, -3e9, 2_147_483_648.0, 1e30, f32::NAN, f32::NEG_INFINITY] {
            let mut output = [0; 3];
            truncate_to_i64(&[-1.9, wild, 7.9], &mut output);
            assert_eq!(output, [-1, wild as i64, 7]);
        }
    }
}
