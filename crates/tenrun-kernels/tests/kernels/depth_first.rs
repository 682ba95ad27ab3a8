use proptest::prelude::*;
use tenrun_kernels::{DepthFirst, LayerShape, Window, WindowAxis};

use crate::support::{cases, noise};

const WIDTH: usize = 3;

/// A convolution of bytes along the height, in which each tap and the padding leave their mark.
fn convolve(window: &Window, input: &[u8], output: &mut [u8]) {
    let height = window.axes[1];
    assert_eq!(input.len(), window.batch * height.input * WIDTH);
    assert_eq!(output.len(), window.batch * height.output * WIDTH);
    for (at, sum) in output.iter_mut().enumerate() {
        let (image, line) = (at / WIDTH / height.output, at / WIDTH % height.output);
        *sum = (0..height.kernel).fold(0, |sum: u8, tap| {
            let source = (line * height.stride + tap * height.dilation).checked_sub(height.padding);
            let source = source.filter(|&source| source < height.input);
            let value =
                source.map_or(7, |it| input[(image * height.input + it) * WIDTH + at % WIDTH]);
            sum.wrapping_mul(31).wrapping_add(value)
        });
    }
}

proptest! {
    #![proptest_config(cases(2000))]

    #[test]
    fn bands_give_what_whole_layers_do(
        (batch, mut lines, rounds) in (1..3_usize, 1..70_usize, 1..30_usize),
        layers in proptest::collection::vec((1..5_usize, 1..4_usize, 1..3_usize, [0..4_usize, 0..4], 0..3_usize), 1..5),
    ) {
        let input = Vec::from_iter(noise(batch * lines * WIDTH, 1).iter().map(|it| it.to_bits() as u8 ^ (it * 99.0) as u8));
        let layers = Vec::from_iter(layers.into_iter().map(|(kernel, stride, dilation, [padding, after], tile)| {
            let places = (lines + padding + after).saturating_sub((kernel - 1) * dilation);
            let height = WindowAxis { input: lines, output: places.div_ceil(stride), kernel, stride, dilation, padding };
            lines = height.output;
            let window = Window { batch, axes: [WindowAxis::UNIT, height, WindowAxis::UNIT] };
            LayerShape { window, pixel_bytes: [WIDTH; 2], tile_lines: 1_usize << tile }
        }));
        let wholes = Vec::from_iter(layers.iter().scan(input.clone(), |image, LayerShape { window, .. }| {
            let mut output = vec![0; batch * window.axes[1].output * WIDTH];
            convolve(window, image, &mut output);
            image.clone_from(&output);
            Some(output)
        }));

        let Some(order) = DepthFirst::in_rounds(&layers, rounds) else {
            let is_odd = |axis: WindowAxis| {
                let sees_padding_alone = |line: usize| {
                    let top = line * axis.stride;
                    top + (axis.kernel - 1) * axis.dilation < axis.padding || top >= axis.padding + axis.input
                };
                axis.input.min(axis.output) == 0 || (0..axis.output).any(sees_padding_alone)
            };
            prop_assert!(layers.iter().any(|layer| is_odd(layer.window.axes[1])));
            return Ok(());
        };
        let [mut scratch, mut output] = [order.scratch_bytes(), batch * lines * WIDTH].map(|len| vec![0; len]);
        let mut computed = vec![0; layers.len()];
        order.run(&input, &mut scratch, &mut output, &mut |band| {
            let LayerShape { window, tile_lines, .. } = layers[band.layer];
            convolve(&band.window, band.input, band.output);
            prop_assert_eq!(&*band.output, &wholes[band.layer][band.place.clone()]);
            prop_assert_eq!(band.place.start / WIDTH % window.axes[1].output % tile_lines, 0);
            prop_assert!(std::mem::replace(&mut computed[band.layer], band.place.end) <= band.place.start);
            Ok(())
        })?;
        prop_assert_eq!(Some(&output), wholes.last());
    }
}
