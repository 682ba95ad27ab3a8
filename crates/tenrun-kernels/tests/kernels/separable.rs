use proptest::prelude::*;
use proptest::sample;
use tenrun_kernels::{
    ConvMethod, Convolution, Cpu, Epilogue, Filter, FloatFormat, FloatSlice, Separable, Stage,
    Unary, Window, WindowAxis,
};

use crate::support::{at_every_level, cases, noise};

struct OwnedStage {
    convolution: Convolution,
    window: Window,
    packed: Vec<f32>,
    bias: Vec<f32>,
}

impl OwnedStage {
    /// A square kernel with the padding that keeps the size at stride 1.
    fn new(cpu: &Cpu, input: [usize; 3], filter: Filter, [stride, dilation]: [usize; 2]) -> Self {
        let (kernel, [batch, height, width]) = (filter.kernel[1], input);
        let [height, width] = [height, width].map(|input| WindowAxis {
            input,
            output: input.div_ceil(stride),
            kernel,
            stride,
            dilation,
            padding: kernel / 2 * dilation,
        });
        let method = if filter.groups > 1 { ConvMethod::Depthwise } else { ConvMethod::Direct };
        let (convolution, channels) =
            (Convolution { filter, method }, filter.groups * filter.outputs);
        let mut packed = vec![f32::NAN; convolution.packed_len(cpu)];
        convolution.pack(cpu, &noise(channels * kernel * kernel * filter.inputs, 2), &mut packed);
        let window = Window { batch, axes: [WindowAxis::UNIT, height, width] };
        Self { convolution, window, packed, bias: noise(channels, 3) }
    }

    fn output(&self) -> [usize; 3] {
        [self.window.batch, self.window.axes[1].output, self.window.axes[2].output]
    }

    fn output_len(&self) -> usize {
        self.output().iter().product::<usize>() * self.bias.len()
    }

    fn stage<'a>(&'a self, residual: Option<&'a [f32]>) -> Stage<'a> {
        let epilogue = Epilogue { bias: Some(&self.bias), residual, activation: Unary::Relu };
        Stage { convolution: self.convolution, window: self.window, packed: &self.packed, epilogue }
    }

    fn run(&self, cpu: &Cpu, input: &[f32], residual: Option<&[f32]>) -> Vec<f32> {
        let Stage { convolution, window, packed, epilogue } = self.stage(residual);
        let lens = [convolution.scratch_len(cpu, &window, FloatFormat::F32), self.output_len()];
        let [mut scratch, mut output] = lens.map(|len| vec![f32::NAN; len]);
        convolution.run(
            cpu,
            &window,
            input,
            FloatSlice::F32(packed),
            &epilogue,
            &mut scratch,
            &mut output,
        );
        output
    }
}

fn filter(groups: usize, inputs: usize, outputs: usize, side: usize) -> Filter {
    Filter { groups, inputs, outputs, kernel: [1, side, side] }
}

proptest! {
    #![proptest_config(cases(120))]

    /// The layers alone are tested against naive sums. The sizes reach bands, slices and neither.
    #[test]
    fn a_block_gives_the_bits_of_its_layers_one_by_one(
        image in (1..3_usize, 1..40_usize, 1..24_usize),
        (inputs, channels) in sample::select(&[(3, 8), (5, 45), (16, 96), (100, 400)][..]),
        expansion in proptest::option::of(sample::select(&[(1, [1, 1]), (1, [1, 1]), (3, [1, 1]), (3, [2, 1]), (3, [1, 9])][..])),
        (side, stride) in (sample::select(&[3_usize, 5][..]), 1..3_usize),
        outputs in proptest::option::of(1..40_usize),
        has_residual: bool,
    ) {
        let image = <[usize; 3]>::from(image);
        let expansion = expansion.filter(|&(side, _)| side == 1 || inputs < 8);
        let input = noise(image.iter().product::<usize>() * expansion.map_or(channels, |_| inputs), 1);
        at_every_level(|cpu| {
            let expand = expansion.map(|(side, steps)| OwnedStage::new(cpu, image, filter(1, inputs, channels, side), steps));
            let expanded = expand.as_ref().map_or(image, OwnedStage::output);
            let depthwise = OwnedStage::new(cpu, expanded, filter(channels, 1, 1, side), [stride, 1]);
            let project = outputs.map(|outputs| OwnedStage::new(cpu, depthwise.output(), filter(1, channels, outputs, 1), [1, 1]));
            let last = project.as_ref().unwrap_or(&depthwise);
            let residual = noise(last.output_len(), 4);
            let residual_of = |layer: &OwnedStage| (has_residual && std::ptr::eq(layer, last)).then_some(&residual[..]);

            let layers = expand.iter().chain([&depthwise]).chain(&project);
            let expected = layers.fold(input.clone(), |x, layer| layer.run(cpu, &x, residual_of(layer)));

            let block = Separable {
                expand: expand.as_ref().map(|layer| layer.stage(None)),
                depthwise: depthwise.stage(residual_of(&depthwise)),
                project: project.as_ref().map(|layer| layer.stage(residual_of(layer))),
            };
            let [mut scratch, mut output] = [block.scratch_len(cpu), expected.len()].map(|len| vec![f32::NAN; len]);
            block.run(cpu, &input, &mut scratch, &mut output);
            assert!(output == expected, "{} differs", cpu.isa());
            output
        });
    }
}
