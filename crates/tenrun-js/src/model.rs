//! A loaded model, and its runners.

use std::cell::RefCell;
use std::rc::Rc;

use js_sys::Array;
use serde_json::Value;
use tenrun::custom::invalid;
use tenrun::tensor::image::{Fit, Image, Layout, PixelFormat, Preprocessing};
use tenrun::{RunOptions, Signature, Tensor};
use wasm_bindgen::prelude::*;

use crate::description::describe;
use crate::error::Result;
use crate::task::{Task, is_slice_over};
use crate::values::{from_js, to_js};

#[wasm_bindgen]
pub struct Model(tenrun::Model);

impl Model {
    pub fn new(model: tenrun::Model) -> Self {
        Self(model)
    }
}

#[wasm_bindgen]
impl Model {
    /// In JSON.
    pub fn describe(&self) -> String {
        describe(&self.0).to_string()
    }

    /// Gives an array of the `outputs`' values.
    pub fn run(
        &self,
        key: &str,
        names: Vec<String>,
        values: Vec<JsValue>,
        outputs: Vec<String>,
    ) -> Result<Task> {
        let (model, inputs) = (self.0.clone(), inputs(self.0.signature(key)?, names, values)?);
        let options = RunOptions::new().signature(key).outputs(outputs);
        Ok(Task::new(async move {
            let outputs = model.run_async(inputs, &options, is_slice_over).await?;
            outputs.into_vec().iter().map(to_js).collect::<Result<Array>>()
        }))
    }

    pub fn runner(&self, key: &str) -> Result<Runner> {
        let runner = self.0.runner(key)?;
        Ok(Runner { signature: runner.signature().clone(), runner: Rc::new(runner.into()) })
    }

    /// Fits RGBA pixels to an input. `steps` are the JSON of `PictureOptions`.
    pub fn fit(
        &self,
        key: &str,
        input: &str,
        pixels: &[u8],
        width: usize,
        height: usize,
        steps: &str,
    ) -> Result<JsValue> {
        let signature = self.0.signature(key)?;
        let unknown = || invalid!("there is no input {input:?}; {}", signature.describe_inputs());
        let port = signature.input(input).ok_or_else(unknown)?;
        let image =
            Image::from_pixels(pixels, width, height, PixelFormat::Rgba, width.saturating_mul(4))?;
        to_js(&self.0.fit_image(port, &image, &preprocessing(steps)?)?)
    }
}

fn preprocessing(json: &str) -> Result<Preprocessing> {
    let mut steps = Preprocessing::default();
    let options: serde_json::Map<_, _> = serde_json::from_str(json).unwrap_or_default();
    for (name, value) in &options {
        let refusal = || invalid!("a picture has no option {name} of {value}");
        let numbers = || serde_json::from_value::<Vec<f32>>(value.clone()).map_err(|_| refusal());
        match (&name[..], value.as_str()) {
            ("pixels", Some(range)) => steps.pixels = Some(range.parse()?),
            ("interpolation", Some(method)) => steps.interpolation = Some(method.parse()?),
            ("fit", Some("stretch")) => steps.fit = Fit::Stretch,
            ("fit", Some("crop")) => steps.fit = Fit::Crop,
            ("fit", Some("letterbox")) => steps.fit = Fit::Letterbox,
            ("layout", Some("nchw")) => steps.layout = Some(Layout::ChannelsFirst),
            ("layout", Some("nhwc")) => steps.layout = Some(Layout::ChannelsLast),
            ("mean", _) => steps.mean = numbers()?,
            ("std", _) => steps.std = numbers()?,
            ("size", _) => {
                steps.size = serde_json::from_value(value.clone()).map_err(|_| refusal())?
            }
            ("bgr", _) => steps.bgr = Value::as_bool(value).ok_or_else(refusal)?,
            _ => return Err(refusal().into()),
        }
    }
    Ok(steps)
}

fn inputs(
    signature: &Signature,
    names: Vec<String>,
    values: Vec<JsValue>,
) -> Result<Vec<(String, Tensor)>> {
    let convert = |(name, value): (String, _)| {
        let tensor = from_js(value, signature.input(&name).and_then(|it| it.content.as_deref()))?;
        Ok((name, tensor))
    };
    names.into_iter().zip(values).map(convert).collect()
}

/// JavaScript polls one task at a time, and meanwhile only makes others.
#[wasm_bindgen]
pub struct Runner {
    signature: Signature,
    runner: Rc<RefCell<tenrun::Runner>>,
}

fn set_all(runner: &mut tenrun::Runner, inputs: Vec<(String, Tensor)>) -> Result<()> {
    Ok(inputs.into_iter().try_for_each(|(name, tensor)| runner.set_input(&name, tensor))?)
}

#[wasm_bindgen]
impl Runner {
    pub fn set(&self, names: Vec<String>, values: Vec<JsValue>) -> Result<()> {
        set_all(&mut self.runner.borrow_mut(), inputs(&self.signature, names, values)?)
    }

    pub fn carry(&self, output: &str, input: &str) -> Result<()> {
        Ok(self.runner.borrow_mut().carry(output, input)?)
    }

    /// Gives an array of the `outputs`' values.
    #[expect(clippy::await_holding_refcell_ref, reason = "nothing else uses the runner meanwhile")]
    pub fn invoke(
        &self,
        names: Vec<String>,
        values: Vec<JsValue>,
        outputs: Vec<String>,
    ) -> Result<Task> {
        let (runner, inputs) = (self.runner.clone(), inputs(&self.signature, names, values)?);
        Ok(Task::new(async move {
            let runner = &mut *runner.borrow_mut();
            set_all(runner, inputs)?;
            runner.invoke_async(is_slice_over).await?;
            outputs.iter().map(|name| to_js(&*runner.output(name)?)).collect::<Result<Array>>()
        }))
    }

    pub fn reset(&self) {
        self.runner.borrow_mut().reset();
    }

    pub fn cut(&self, length: usize) -> Result<()> {
        Ok(self.runner.borrow_mut().cut(length)?)
    }
}
