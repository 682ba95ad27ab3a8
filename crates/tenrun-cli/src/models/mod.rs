//! The commands that take a model.

pub mod bench;
pub mod compare;
mod dataset;
pub mod devices;
#[cfg(feature = "http")]
mod downloads;
#[cfg(feature = "text")]
pub mod embed;
mod files;
#[cfg(feature = "text")]
pub mod generate;
pub mod images;
mod inputs;
pub mod inspect;
pub mod ops;
mod report;
pub mod run;
pub mod score;
mod score_report;
mod setup;
mod table;
