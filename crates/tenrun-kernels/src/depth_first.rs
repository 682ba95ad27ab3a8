//! Takes an image through several convolutions a band of lines at a time, so that the images between
//! them stay in the cache, and never exist whole.
//!
//! In each *round*, every layer makes the lines that the next one needs for its band. They go to the
//! layer's buffer, after those of the last round that are still under the next layer's window. So
//! nothing is computed twice, and the threads share each band as they would a whole image.

use std::ops::Range;

use crate::caches::l2_len;
use crate::walk::volume;
use crate::{Cpu, Window, WindowAxis};

/// A band shares a thread's L2 cache with the one that it is made from, and with the weights.
const BANDS_IN_CACHE: usize = 3;
/// The fewest pixels for each thread that repay fetching a layer's weights.
const LEAST_BAND_PIXELS: usize = 512;
const LEAST_ROUNDS: usize = 3;
const CACHE_LINE: usize = 64;

/// What the order of work depends on, for one convolution.
#[derive(Clone, Copy, Debug)]
pub struct LayerShape {
    /// Its course over the whole of its input.
    pub window: Window,
    /// The size of an input pixel and of an output pixel.
    pub pixel_bytes: [usize; 2],
    /// Bands start at multiples of this many lines, so that tiles lie as in the whole image.
    pub tile_lines: usize,
}

impl LayerShape {
    fn height(&self) -> WindowAxis {
        self.window.axes[1]
    }

    fn input_line_bytes(&self) -> usize {
        self.window.axes[2].input.saturating_mul(self.pixel_bytes[0])
    }

    fn output_line_bytes(&self) -> usize {
        self.window.axes[2].output.saturating_mul(self.pixel_bytes[1])
    }

    /// Whether each line of the output has some of a flat input under it.
    fn has_bands(&self) -> bool {
        let (lines, is_flat) = (self.height().output, self.window.axes[0] == WindowAxis::UNIT);
        let is_covered = |line: usize| !self.window.band(line..line + 1).1.is_empty();
        let sizes = [self.window.batch, lines, self.input_line_bytes(), self.output_line_bytes()];
        is_flat && !sizes.contains(&0) && is_covered(0) && is_covered(lines - 1)
    }
}

/// Some lines of one layer's output, to be computed.
#[derive(Debug)]
pub struct Band<'a> {
    /// Which layer's they are.
    pub layer: usize,
    /// The course over `input`.
    pub window: Window,
    /// The lines under the band.
    pub input: &'a [u8],
    /// Where the band goes.
    pub output: &'a mut [u8],
    /// Where it would lie among the bytes of the layer's whole output.
    pub place: Range<usize>,
}

/// The order in which a chain of convolutions computes its bands.
#[derive(Debug)]
pub struct DepthFirst<'a> {
    layers: &'a [LayerShape],
    /// For each round and then each layer, the line up to which it computes.
    ends: Vec<usize>,
    /// The size of the buffer after each layer but the last.
    rooms: Vec<usize>,
}

impl<'a> DepthFirst<'a> {
    /// Smaller inner images stay in the L3 cache, from which the kernels fetch them in good time.
    pub const LEAST_BYTES: usize = 4 << 20;

    /// The order for `layers`, each of which takes the result of the one before. `None` if they are
    /// better run whole.
    pub fn new(cpu: &Cpu, layers: &'a [LayerShape]) -> Option<Self> {
        let inner = &layers[..layers.len().checked_sub(1)?];
        let image_bytes =
            |it: &LayerShape| it.output_line_bytes().saturating_mul(it.height().output);
        let largest = inner.iter().map(image_bytes).max()?;
        let pixels = |it: &LayerShape| volume(&[it.height().output, it.window.axes[2].output]);
        let fewest_pixels = layers.iter().map(pixels).min()?;
        let band_bytes = l2_len() * size_of::<f32>() / BANDS_IN_CACHE;
        let rounds = (largest / band_bytes).min(fewest_pixels / LEAST_BAND_PIXELS) / cpu.threads();
        let batch = layers[0].window.batch;
        let pays = largest.saturating_mul(batch) >= Self::LEAST_BYTES
            && rounds.saturating_mul(batch) >= LEAST_ROUNDS;
        if pays { Self::in_rounds(layers, rounds) } else { None }
    }

    /// The order with about so many rounds for each image, if the layers can be cut into bands.
    pub fn in_rounds(layers: &'a [LayerShape], rounds: usize) -> Option<Self> {
        let last = layers.last().filter(|_| layers.iter().all(LayerShape::has_bands))?;
        let height = last.height().output;
        let lines = height.div_ceil(rounds.max(1)).next_multiple_of(last.tile_lines);
        let mut ends = vec![0; height.div_ceil(lines) * layers.len()];
        for (round, ends) in ends.chunks_exact_mut(layers.len()).enumerate() {
            let mut wanted = (round + 1) * lines;
            for (layer, end) in layers.iter().zip(ends).rev() {
                *end = wanted.next_multiple_of(layer.tile_lines).min(layer.height().output);
                wanted = layer.window.band(0..*end).1.end;
            }
        }
        let room = |at: usize| {
            let (mut before, mut lines) = ([0; 2], 0);
            for ends in ends.chunks_exact(layers.len()) {
                lines = lines.max(ends[at] - first_kept(&layers[at + 1], before));
                before = [ends[at], ends[at + 1]];
            }
            let bytes = layers[at].output_line_bytes().saturating_mul(lines);
            bytes.div_ceil(CACHE_LINE).saturating_mul(CACHE_LINE)
        };
        Some(Self { layers, rooms: (0..layers.len() - 1).map(room).collect(), ends })
    }

    /// How many bytes of scratch [`DepthFirst::run`] needs. Saturates on overflow.
    pub fn scratch_bytes(&self) -> usize {
        self.rooms.iter().fold(0, |all, &room| all.saturating_add(room))
    }

    /// Has `convolve` compute each band in turn, until it fails.
    ///
    /// # Panics
    /// If a slice is too short.
    pub fn run<E>(
        &self,
        input: &[u8],
        mut scratch: &mut [u8],
        output: &mut [u8],
        convolve: &mut dyn FnMut(Band<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut buffers = Vec::from_iter(self.rooms.iter().map(|&room| Buffer {
            bytes: scratch.split_off_mut(..room).unwrap_or_default(),
            lines: 0..0,
        }));
        let mut made = vec![0; self.layers.len()];
        for image in 0..self.layers[0].window.batch {
            made.fill(0);
            buffers.iter_mut().for_each(|buffer| buffer.lines = 0..0);
            for (at, &end) in (0..self.layers.len()).cycle().zip(&self.ends) {
                let (layer, lines) = (&self.layers[at], made[at]..end);
                if lines.is_empty() {
                    continue;
                }
                let (window, covered) = layer.window.band(lines.clone());
                let (height, [read, written]) =
                    (layer.height(), [layer.input_line_bytes(), layer.output_line_bytes()]);
                let bytes = |first: usize, lines: &Range<usize>, len: usize| {
                    (first + lines.start) * len..(first + lines.end) * len
                };
                let place = bytes(image * height.output, &lines, written);
                let (before, after) = buffers.split_at_mut(at);
                let input = match before.last() {
                    Some(buffer) => buffer.get(covered, read),
                    None => &input[bytes(image * height.input, &covered, read)],
                };
                let output = match after.first_mut() {
                    Some(buffer) => {
                        let kept = first_kept(&self.layers[at + 1], [made[at], made[at + 1]]);
                        buffer.advance(kept..end, written)
                    }
                    None => &mut output[place.clone()],
                };
                convolve(Band { layer: at, window, input, output, place })?;
                made[at] = end;
            }
        }
        Ok(())
    }
}

/// The first line to keep of a layer's input, once so many lines of its input and output are made.
fn first_kept(layer: &LayerShape, [input, output]: [usize; 2]) -> usize {
    layer.window.band(output..output + 1).1.start.min(input)
}

/// Some consecutive lines of an inner image.
struct Buffer<'a> {
    bytes: &'a mut [u8],
    lines: Range<usize>,
}

impl Buffer<'_> {
    fn span(&self, lines: Range<usize>, line_bytes: usize) -> Range<usize> {
        (lines.start - self.lines.start) * line_bytes..(lines.end - self.lines.start) * line_bytes
    }

    fn get(&self, lines: Range<usize>, line_bytes: usize) -> &[u8] {
        &self.bytes[self.span(lines, line_bytes)]
    }

    /// Moves on to hold `lines`, and gives the room for those that are new.
    fn advance(&mut self, lines: Range<usize>, line_bytes: usize) -> &mut [u8] {
        let kept = self.span(lines.start..self.lines.end, line_bytes);
        self.bytes.copy_within(kept.clone(), 0);
        self.lines = lines;
        &mut self.bytes[kept.len()..self.lines.len() * line_bytes]
    }
}
