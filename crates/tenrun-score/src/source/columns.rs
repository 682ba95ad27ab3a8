//! Lines up the columns of a table's parts by name.

use std::collections::{HashMap, VecDeque};

use tenrun_graph::{Result, ensure, invalid};

use super::request::Request;
use crate::names::{is_index_column, plain_name, shorten};

/// The columns of the first part, which the others are put in the order of.
pub struct Columns {
    pub names: Vec<String>,
    /// Whether the job may read each.
    pub needed: Vec<bool>,
    /// Whether they all go to one input.
    by_position: bool,
}

impl Columns {
    pub fn new(names: Vec<String>, request: &Request) -> Self {
        let is_absent = |input: &String| {
            let input = plain_name(input);
            names.iter().all(|name| plain_name(name) != input)
        };
        let by_position = request.only_input.as_ref().is_some_and(is_absent);
        let is_needed =
            |name: &String| request.wants(name) || by_position && !is_index_column(name);
        Self { needed: names.iter().map(is_needed).collect(), names, by_position }
    }

    /// Where each column is among those of a part. One that is not needed may be absent.
    pub fn places_in(&self, own: &[String]) -> Result<Vec<Option<usize>>> {
        let (mut places, mut is_taken) = (vec![None; self.names.len()], vec![false; own.len()]);
        // The exact names come first, since `a` and `A` may both be columns.
        for spelling in [str::to_owned, plain_name] {
            let mut free = HashMap::<_, VecDeque<_>>::new();
            for (at, name) in own.iter().enumerate().filter(|&(at, _)| !is_taken[at]) {
                free.entry(spelling(name)).or_default().push_back(at);
            }
            for (place, name) in places.iter_mut().zip(&self.names).filter(|(it, _)| it.is_none()) {
                *place = free.get_mut(&spelling(name)).and_then(VecDeque::pop_front);
                place.iter().for_each(|&at| is_taken[at] = true);
            }
        }
        const DIFFER: &str = "its columns differ from the first file's";
        for ((name, place), &is_needed) in self.names.iter().zip(&places).zip(&self.needed) {
            ensure!(place.is_some() || !is_needed, "{DIFFER}: it lacks {:?}", shorten(name));
        }
        match own.iter().zip(is_taken).find(|(name, is_taken)| !is_taken && !is_index_column(name))
        {
            Some((extra, _)) if self.by_position => {
                Err(invalid!("{DIFFER}: it also has {:?}", shorten(extra)))
            }
            _ => Ok(places),
        }
    }
}
