use tenrun_tensor::MiniFloat;

use crate::support::*;

/// How a number becomes a power of two.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PowerRounding {
    /// Away from zero.
    Up,
    /// Towards zero.
    Down,
    /// To the nearer one, and halves away from zero.
    Nearest,
}

/// A [`Cast`](crate::Cast) to a float of 8 bits, with a say in what happens to misfits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CastToFloat8 {
    /// The type to convert to.
    pub dtype: DType,
    /// Whether too large a value becomes the largest, rather than infinity or NaN.
    pub saturate: bool,
    /// Used for `float8_e8m0fnu`, which holds only powers of two.
    pub rounding: PowerRounding,
}

impl CastToFloat8 {
    fn power_of_two(self, value: f64) -> u8 {
        let carry = match self.rounding {
            PowerRounding::Up => (1 << 52) - 1,
            PowerRounding::Down => 0,
            PowerRounding::Nearest => 1 << 51,
        };
        let code = ((value.abs().to_bits() + carry) >> 52).saturating_sub(1023 - 127);
        code.min(if self.saturate && value.is_finite() { 254 } else { 255 }) as u8
    }
}

impl Operator for CastToFloat8 {
    has_role!(Converts);

    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        crate::Cast(self.dtype).infer(inputs)
    }

    keeps_apart!(elements);

    fn evaluate(&self, inputs: &[&Tensor], outputs: &mut [Tensor], _: &mut Context) -> Result<()> {
        let layout =
            MiniFloat::of(self.dtype).ok_or_else(|| invalid!("{} is too wide", self.dtype))?;
        let values = inputs[0].cast_to_vec::<f64>()?;
        Ok(outputs[0].write_bytes(|codes| {
            in_pieces(codes, |first, codes| {
                for (code, &value) in codes.iter_mut().zip(&values[first..]) {
                    *code = match self.dtype {
                        DType::F8E8M0 => self.power_of_two(value),
                        _ => layout.encode(value, self.saturate),
                    };
                }
            })
        })??)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::testing::*;

    #[test]
    fn powers_of_two_round_as_asked() {
        use PowerRounding::{Down, Nearest, Up};
        for (rounding, expected) in
            [(Up, [2f32, 4.0, 4.0]), (Down, [2.0; 3]), (Nearest, [2.0, 2.0, 4.0])]
        {
            let cast = CastToFloat8 { dtype: DType::F8E8M0, saturate: true, rounding };
            let powers = run(cast, &[[2f32, 2.5, 3.0].into()]);
            assert_eq!(powers.cast_to_vec::<f32>().unwrap(), expected);
        }
    }
}
