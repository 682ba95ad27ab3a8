//! Finds out how a model wants its pictures. The range of the pixels is never guessed, because a
//! wrong one gives confident nonsense.

mod config;
mod config_sizes;
mod scaling;

use std::collections::HashSet;

use tenrun_graph::{Error, Extent, Graph, Metadata, Port};
use tenrun_image::{Fit, Image, Layout, PixelRange, Preprocessing, declared_size};
use tenrun_io::ModelFile;
use tenrun_tensor::{DType, ErrorKind, Setting, Tensor};

use self::config::Config;
use crate::{Model, Result};

/// What is learnt at load, from files and nodes that the model does not keep.
#[derive(Debug)]
pub(crate) struct Expectations {
    /// The inputs that the graph begins by scaling down from 0 to 255.
    scaled_inputs: HashSet<String>,
    /// A fault in the file waits until a picture needs the file.
    config: Result<Option<Config>, Error>,
}

impl Expectations {
    pub(crate) fn of(graph: &Graph, file: Option<&ModelFile>) -> Result<Self, Error> {
        let may_take_pictures = |port: &Port| {
            port.dtype.size().is_some()
                && port.shape.as_ref().is_none_or(|shape| matches!(shape.len(), 3 | 4))
        };
        let takes_pictures = graph.signatures().flat_map(|it| &it.inputs).any(may_take_pictures);
        let config = file.filter(|_| takes_pictures).map_or(Ok(None), Config::beside);
        tenrun_tensor::Interrupt::check()?;
        Ok(Self { scaled_inputs: scaling::scaled_inputs(graph), config })
    }

    /// The configuration, if there is one. `setting` is what would do in place of a faulty one.
    fn config_for(&self, setting: Setting) -> Result<Option<&Config>, Error> {
        self.config.as_ref().map(Option::as_ref).map_err(|fault| unstated(setting, fault))
    }
}

impl Model {
    /// Fits an image to one of the model's inputs.
    ///
    /// If `steps` has none of `pixels`, `mean` and `std`, the range of the pixels is taken from the
    /// model's metadata, a `preprocessor_config.json` beside it, an integer input, or a graph that
    /// begins by scaling its input down. If none of those shows it, the error's kind is
    /// [`ErrorKind::Unstated`]. That file also supplies the resizing that `steps` leaves open.
    pub fn fit_image(&self, input: &Port, image: &Image, steps: &Preprocessing) -> Result<Tensor> {
        let shape = input.shape.as_ref().map(|shape| shape.iter().map(Extent::fixed).collect());
        let shape: Vec<_> = shape.unwrap_or_else(|| vec![None; 4]);
        let mut steps = steps.clone();
        let config = self.pictures.config.as_ref().ok().and_then(Option::as_ref);
        if config.is_some() && declared_size(&shape, steps.layout).is_err() {
            steps.layout = steps.layout.or(Some(Layout::ChannelsFirst));
        }
        // An input that can take no picture must not be taken for one that lacks only a range.
        let declared = declared_size(&shape, steps.layout)?;
        steps.bgr |= config.is_some_and(Config::is_bgr) || declares_bgr(self.metadata());
        if !steps.states_range() {
            self.find_range(input, &mut steps)?;
        }
        if steps.fit == Fit::Auto {
            let config = self.pictures.config_for(Setting::Fit)?;
            config.map_or(Ok(()), |it| it.set_resizing(image, declared, &mut steps))?;
        }
        steps.interpolation = steps.interpolation.or(config.and_then(Config::interpolation));
        Ok(image.to_tensor(&shape, input.dtype, input.quantization.as_deref(), &steps)?)
    }

    /// Leaves `steps` as they are for an input that takes the pixels' own levels.
    fn find_range(&self, input: &Port, steps: &mut Preprocessing) -> Result<(), Error> {
        let metadata = self.metadata();
        if !input.dtype.is_float() && input.quantization.is_none() {
            return Ok(());
        }
        steps.mean.clone_from(&metadata.pixel_mean);
        steps.std.clone_from(&metadata.pixel_deviation);
        if !steps.states_range() {
            steps.pixels = nominal_range(metadata);
        }
        if steps.states_range() {
            return Ok(());
        }
        let is_scaled = self.pictures.scaled_inputs.contains(&input.name);
        let config = self.pictures.config_for(Setting::PixelRange)?;
        match config.map(Config::normalization).transpose()?.flatten() {
            Some((_, std)) if is_scaled && std.iter().any(|&it| it > 1.0) => Err(unstated(
                Setting::PixelRange,
                format_args!("both the graph and {} scale the pixels down", config::NAME),
            )),
            Some((mean, std)) => {
                (steps.mean, steps.std) = (mean, std);
                Ok(())
            }
            // Such an input has a level for each of the pixels', whatever its levels stand for.
            None if matches!(input.dtype, DType::U8 | DType::I8) => Ok(()),
            None if is_scaled => {
                steps.pixels = Some(PixelRange::ZeroTo255);
                Ok(())
            }
            None => Err(unstated(
                Setting::PixelRange,
                format_args!(
                    "neither the model nor a {} beside it shows which range of pixels it wants",
                    config::NAME
                ),
            )),
        }
    }
}

fn unstated(setting: Setting, reason: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Unstated(setting), reason)
}

/// The value of one of ONNX's standard properties, in which case does not count.
fn standard_property(metadata: &Metadata, name: &str) -> Option<String> {
    let found = metadata.properties.iter().find(|(key, _)| key.eq_ignore_ascii_case(name));
    found.map(|(_, value)| value.to_ascii_lowercase())
}

fn nominal_range(metadata: &Metadata) -> Option<PixelRange> {
    match standard_property(metadata, "Image.NominalPixelRange")?.as_str() {
        "nominalrange_0_255" => Some(PixelRange::ZeroTo255),
        "normalized_0_1" => Some(PixelRange::ZeroToOne),
        "normalized_1_1" => Some(PixelRange::MinusOneToOne),
        _ => None,
    }
}

fn declares_bgr(metadata: &Metadata) -> bool {
    standard_property(metadata, "Image.BitmapPixelFormat").is_some_and(|it| it == "bgr8")
}
