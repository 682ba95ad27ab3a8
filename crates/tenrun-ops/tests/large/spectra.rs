use std::f64::consts::TAU;

use tenrun_ops::Dft;
use tenrun_tensor::{DType, Tensor};

use crate::{noise, numbers, run};

#[test]
fn real_signals_of_any_length_are_cut_or_padded_and_transformed() {
    for (given, len) in [(1, 2), (4, 4), (9, 6), (30, 30), (15, 15), (100, 128), (400, 400)] {
        let x = noise(&[40, given, 1], 100, 0).cast(DType::F64).unwrap();
        let [axis, length] = [1, len as i64].map(Tensor::scalar);
        let spectra = numbers(&run(Dft { inverse: false, one_sided: true }, &[&x, &axis, &length]));
        assert_eq!(spectra.len(), 40 * (len / 2 + 1) * 2);
        for (signal, spectrum) in numbers(&x).chunks(given).zip(spectra.chunks((len / 2 + 1) * 2)) {
            for (at, actual) in spectrum.iter().enumerate() {
                let wave = [f64::cos, f64::sin][at % 2];
                let term = |(time, sample)| {
                    sample * wave(-TAU * (at / 2 * time % len) as f64 / len as f64)
                };
                let expected: f64 = signal.iter().take(len).enumerate().map(term).sum();
                assert!(
                    (actual - expected).abs() < 1e-9,
                    "{at} of {len}: {actual} is not {expected}"
                );
            }
        }
    }
}
