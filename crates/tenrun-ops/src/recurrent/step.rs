//! One step in time, for the whole batch.

use tenrun_kernels::Cpu;

use super::weights::RecurrentWeights;
use super::{Cell, Coupling, GateActivation, Gru, Lstm, Recurrent};
use crate::support::*;

/// What all steps share. A vector that the layer does not have is empty.
pub(super) struct Step<'a> {
    pub layer: &'a Recurrent,
    pub cpu: &'a Cpu<'a>,
    pub weights: &'a RecurrentWeights,
    pub units: usize,
    pub bias: &'a [f32],
    pub peepholes: &'a [f32],
    pub normalization: &'a [f32],
    pub projection_bias: &'a [f32],
}

/// A row for each sequence of the batch.
pub(super) struct State<'a> {
    pub output: &'a mut [f32],
    pub memory: &'a mut [f32],
}

fn add(sums: &mut [f32], terms: &[f32]) {
    sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
}

fn multiply(products: &mut [f32], factors: &[f32]) {
    products.iter_mut().zip(factors).for_each(|(product, factor)| *product *= factor);
}

fn clip(values: &mut [f32], bound: Option<f32>) {
    if let Some(bound) = bound {
        values.iter_mut().for_each(|x| *x = x.greater(-bound).lesser(bound));
    }
}

impl Step<'_> {
    /// Computes `next` from `last`. `scratch` has one gate more than the cell for each
    /// sequence, and then the weights' own.
    pub fn run(
        &self,
        x: &[f32],
        last: &State,
        next: &mut State,
        scratch: &mut [f32],
    ) -> Result<()> {
        let (gates, spare) = scratch.split_at_mut(x.len());
        match &self.layer.cell {
            Cell::Plain(activation) => {
                self.weights.multiply(self.cpu, [last.output, self.bias], spare, next.output)?;
                add(next.output, x);
                self.activate(*activation, next.output);
                Ok(())
            }
            Cell::Gru(gru) => self.gru(gru, x, last.output, next.output, gates, spare),
            Cell::Lstm(lstm) => {
                self.weights.multiply(self.cpu, [last.output, self.bias], spare, gates)?;
                add(gates, x);
                next.memory.copy_from_slice(last.memory);
                self.lstm(lstm, next, gates, spare)
            }
        }
    }

    fn activate(&self, activation: GateActivation, values: &mut [f32]) {
        clip(values, self.layer.clip);
        activation.apply(self.cpu, values);
    }

    fn gru(
        &self,
        gru: &Gru,
        x: &[f32],
        last: &[f32],
        next: &mut [f32],
        gates: &mut [f32],
        spare: &mut [f32],
    ) -> Result<()> {
        let units = self.units;
        let width = if gru.resets_after { 3 * units } else { 2 * units };
        let (bias, late_bias) = self.bias.split_at(self.bias.len().min(width));
        self.weights.multiply(self.cpu, [last, bias], spare, gates)?;
        let inputs = x.chunks_exact(3 * units);
        let reset = if gru.resets_after { &mut *next } else { &mut *spare };
        for (row, (gates, x)) in gates.chunks_exact_mut(width).zip(inputs.clone()).enumerate() {
            let (opened, product) = gates.split_at_mut(2 * units);
            add(opened, x);
            self.activate(gru.gate, opened);
            let reset = &mut reset[row * units..][..units];
            reset.copy_from_slice(&opened[units..]);
            multiply(reset, if gru.resets_after { product } else { &last[row * units..] });
        }
        if let Some(candidate) = self.weights.second() {
            candidate.multiply(self.cpu, spare, late_bias, next)?;
        }
        for (row, (candidates, x)) in next.chunks_exact_mut(units).zip(inputs).enumerate() {
            add(candidates, &x[2 * units..]);
            self.activate(gru.candidate, candidates);
            for ((y, update), last) in
                candidates.iter_mut().zip(&gates[row * width..]).zip(&last[row * units..])
            {
                *y = (1.0 - update) * *y + update * last;
            }
        }
        Ok(())
    }

    fn lstm(
        &self,
        lstm: &Lstm,
        next: &mut State,
        gates: &mut [f32],
        spare: &mut [f32],
    ) -> Result<()> {
        let unprojected =
            if self.weights.second().is_some() { &mut *spare } else { &mut *next.output };
        let rows =
            next.memory.chunks_exact_mut(self.units).zip(unprojected.chunks_exact_mut(self.units));
        for (gates, (memory, output)) in gates.chunks_exact_mut(4 * self.units).zip(rows) {
            self.lstm_row(lstm, gates, memory, output);
        }
        if let Some(projection) = self.weights.second() {
            projection.multiply(self.cpu, spare, self.projection_bias, next.output)?;
            clip(next.output, lstm.projection_clip);
            lstm.grids.inspect(|grids| grids.projected.snap(next.output));
        }
        Ok(())
    }

    fn lstm_row(&self, lstm: &Lstm, gates: &mut [f32], memory: &mut [f32], output: &mut [f32]) {
        let (kept, rest) = gates.split_at_mut(2 * self.units);
        let ((input, forget), (candidate, shown)) =
            (kept.split_at_mut(self.units), rest.split_at_mut(self.units));
        self.open(lstm.gate, input, 0, Some((0, memory)));
        self.open(lstm.gate, forget, 1, Some((1, memory)));
        self.open(lstm.candidate, candidate, 2, None);
        let complement =
            |to: &mut [f32], from: &[f32]| to.iter_mut().zip(from).for_each(|(y, x)| *y = 1.0 - x);
        match lstm.coupling {
            Some(Coupling::InputFromForget) => complement(input, forget),
            Some(Coupling::ForgetFromInput) => complement(forget, input),
            None => {}
        }
        for (((memory, forget), input), candidate) in
            memory.iter_mut().zip(forget).zip(input).zip(candidate)
        {
            *memory = *memory * *forget + *input * *candidate;
        }
        clip(memory, lstm.memory_clip);
        lstm.grids.inspect(|grids| grids.memory.snap(memory));
        self.open(lstm.gate, shown, 3, Some((2, memory)));
        output.copy_from_slice(memory);
        lstm.output.apply(self.cpu, output);
        multiply(output, shown);
        lstm.grids.inspect(|grids| grids.hidden.snap(output));
    }

    /// Finishes an LSTM's gate number `gate`, which may see the memory through a numbered peephole.
    fn open(
        &self,
        activation: GateActivation,
        sums: &mut [f32],
        gate: usize,
        peephole: Option<(usize, &[f32])>,
    ) {
        if let Some((number, memory)) = peephole.filter(|_| !self.peepholes.is_empty()) {
            let terms = memory.iter().zip(&self.peepholes[number * self.units..]);
            sums.iter_mut().zip(terms).for_each(|(sum, (memory, weight))| *sum += memory * weight);
        }
        if !self.normalization.is_empty() {
            const EPSILON: f32 = 1e-8;
            let count = self.units as f32;
            let mean = sums.iter().sum::<f32>() / count;
            let variance = sums.iter().map(|x| (x - mean) * (x - mean)).sum::<f32>() / count;
            let factor = (variance + EPSILON).sqrt().recip();
            sums.iter_mut().for_each(|x| *x = (*x - mean) * factor);
            multiply(sums, &self.normalization[gate * self.units..]);
            add(sums, &self.normalization[(4 + gate) * self.units..]);
        }
        self.activate(activation, sums);
    }
}
