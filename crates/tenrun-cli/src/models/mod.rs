//! The commands that take a model.

pub mod bench;
pub mod compare;
pub mod devices;
mod files;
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
