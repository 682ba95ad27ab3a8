//! The three importers behind one interface.

#![cfg_attr(not(any(feature = "onnx", feature = "tflite", feature = "tfjs")), allow(unused))]

use tenrun_graph::{Graph, Lowering, Result, Summary};
use tenrun_io::{Format, ModelFile};
use tenrun_opset::{Rule, Versions};

/// An operator or layer of a format that tenrun can run.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SupportedOperator {
    /// The format's name space for it; empty for the default one.
    pub domain: String,
    /// Its name in model files.
    pub name: String,
    /// The versions that have a rule.
    pub versions: Vec<Versions>,
}

/// The built-in operators of `format`, sorted by domain and name.
pub fn supported_operators(format: Format) -> crate::Result<Vec<SupportedOperator>> {
    let operators = importer(format, &[])?.operators().into_iter();
    let describe = |(domain, name, versions)| SupportedOperator { domain, name, versions };
    let mut operators: Vec<_> = operators.map(describe).collect();
    operators.sort_by(|a, b| (&a.domain, &a.name).cmp(&(&b.domain, &b.name)));
    Ok(operators)
}

pub(crate) type UserRule = (Format, Rule<Lowering>);

pub(crate) trait Importer {
    fn import(&self, file: &ModelFile) -> Result<Graph>;
    fn describe(&self, file: &ModelFile) -> Result<Summary>;
    fn operators(&self) -> Vec<(String, String, Vec<Versions>)>;
}

macro_rules! importers {
    ($($feature:literal: $format:ident => $importer:ty,)*) => {
        $(#[cfg(feature = $feature)]
        impl Importer for $importer {
            fn import(&self, file: &ModelFile) -> Result<Graph> {
                self.import(file)
            }

            fn describe(&self, file: &ModelFile) -> Result<Summary> {
                self.describe(file)
            }

            fn operators(&self) -> Vec<(String, String, Vec<Versions>)> {
                self.operators()
            }
        })*

        /// The importer of `format`, with the user's rules for it.
        pub(crate) fn importer(format: Format, rules: &[UserRule]) -> Result<Box<dyn Importer>> {
            match format {
                $(#[cfg(feature = $feature)]
                Format::$format => {
                    let mut importer = <$importer>::default();
                    rules_for(format, rules).for_each(|rule| importer.insert(rule));
                    Ok(Box::new(importer))
                }
                #[cfg(not(feature = $feature))]
                Format::$format => Err(tenrun_graph::unsupported!("{format} models need tenrun's {:?} feature", $feature)),)*
                _ => Err(tenrun_graph::unsupported!("{format} models need a later tenrun")),
            }
        }
    };
}

importers! {
    "onnx": Onnx => tenrun_onnx::Importer,
    "tflite": Tflite => tenrun_tflite::Importer,
    "tfjs": Tfjs => tenrun_tfjs::Importer,
}

pub(crate) fn rules_for(
    format: Format,
    rules: &[UserRule],
) -> impl Iterator<Item = Rule<Lowering>> {
    rules.iter().filter(move |(own, _)| *own == format).map(|(_, rule)| rule.clone())
}
