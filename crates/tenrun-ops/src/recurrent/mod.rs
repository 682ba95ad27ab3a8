//! The recurrence of LSTM, GRU and plain recurrent layers.

mod activation;
mod cell;
pub(crate) mod levels;
mod operator;
mod step;
#[cfg(test)]
mod tests;
pub(crate) mod weights;

pub use activation::GateActivation;
pub use cell::{Cell, Coupling, Grid, Gru, Lstm, LstmGrids};
pub use operator::{MaskedOutput, Recurrent};
