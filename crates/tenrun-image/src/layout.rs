use tenrun_tensor::{Error, Result, Shape};

/// Where the colour axis of a model's input lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// Channels, height, width: usual in ONNX.
    ChannelsFirst,
    /// Height, width, channels: usual in TFLite and TF.js.
    ChannelsLast,
}

/// A declared input shape, read as an image's.
pub(crate) struct Canvas {
    pub shape: Shape,
    pub layout: Layout,
    pub height: usize,
    pub width: usize,
    pub channels: usize,
}

/// The height and width that a declared input shape fixes. Fails if it is no image's shape.
pub fn declared_size(
    shape: &[Option<usize>],
    layout: Option<Layout>,
) -> Result<[Option<usize>; 2]> {
    let (_, [height, width, _]) = read_axes(shape, layout).map_err(|why| misfit(shape, why))?;
    Ok([height, width])
}

impl Canvas {
    /// `free_size` and `free_channels` fill in what is not declared.
    pub fn new(
        declared: &[Option<usize>],
        layout: Option<Layout>,
        free_size: [usize; 2],
        free_channels: usize,
    ) -> Result<Self> {
        let (layout, [height, width, channels]) =
            read_axes(declared, layout).map_err(|why| misfit(declared, why))?;
        let (height, width) = (height.unwrap_or(free_size[0]), width.unwrap_or(free_size[1]));
        let channels = channels.unwrap_or(free_channels);
        if height == 0 || width == 0 {
            return Err(misfit(declared, "a size of 0 has no pixels"));
        }
        let shape = match (declared.len(), layout) {
            (2, _) => [height, width].into(),
            (3, Layout::ChannelsFirst) => [channels, height, width].into(),
            (3, Layout::ChannelsLast) => [height, width, channels].into(),
            (_, Layout::ChannelsFirst) => [1, channels, height, width].into(),
            (_, Layout::ChannelsLast) => [1, height, width, channels].into(),
        };
        Ok(Self { shape, layout, height, width, channels })
    }
}

fn misfit(declared: &[Option<usize>], reason: &str) -> Error {
    let size = |size: &Option<usize>| size.map_or("?".into(), |size| size.to_string());
    let sizes = declared.iter().map(size).collect::<Vec<_>>().join(", ");
    Error::Unsupported(format!("cannot fit an image to shape [{sizes}]: {reason}"))
}

/// The layout, with the height, width and channels.
fn read_axes(
    declared: &[Option<usize>],
    layout: Option<Layout>,
) -> Result<(Layout, [Option<usize>; 3]), &'static str> {
    let axes = match *declared {
        _ if declared.contains(&Some(0)) => return Err("it has no elements"),
        [None | Some(1), first, middle, last] => [first, middle, last],
        [_, _, _, _] => return Err("its batch size is not 1"),
        // A batch of grey images, with no colour axis.
        [None, middle, last @ Some(4..)] if layout.is_none() => [Some(1), middle, last],
        [first, middle, last] => [first, middle, last],
        [height @ Some(2..), width] if layout == Some(Layout::ChannelsFirst) => {
            [Some(1), height, width]
        }
        [height @ Some(2..), width] => [height, width, Some(1)],
        _ => return Err("it has no height and width"),
    };
    let layout = layout.map_or_else(|| guess_layout(axes), Ok)?;
    let axes = match (layout, axes) {
        (Layout::ChannelsFirst, [channels, height, width]) => [height, width, channels],
        (Layout::ChannelsLast, axes) => axes,
    };
    if matches!(axes[2], None | Some(1 | 3)) { Ok((layout, axes)) } else { Err(NO_CHANNELS) }
}

const NO_CHANNELS: &str = "it has no axis of 1 or 3 channels";

fn guess_layout([first, _, last]: [Option<usize>; 3]) -> Result<Layout, &'static str> {
    match (first, last) {
        (_, Some(1 | 3)) => Ok(Layout::ChannelsLast),
        (Some(1 | 3), _) | (None, Some(_)) => Ok(Layout::ChannelsFirst),
        (Some(_), None) => Ok(Layout::ChannelsLast),
        (None, None) => Err("either end could be the colour axis, so name the layout"),
        (Some(_), Some(_)) => Err(NO_CHANNELS),
    }
}
