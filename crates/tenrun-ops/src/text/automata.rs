//! Regular expressions in RE2's syntax, searched a byte at a time so that a deadline can end that.

use std::error::Error;
use std::ops::Range;

use regex_automata::hybrid::LazyStateID;
use regex_automata::hybrid::dfa::{Cache, DFA};
use regex_automata::hybrid::regex::{self, Regex};
use regex_automata::nfa::thompson;
use regex_automata::{Anchored, Input, MatchKind};

use super::*;

const MOST_PATTERN_BYTES: usize = 10 << 20;

/// One automaton that finds where a match ends, and one that goes back to its start.
#[derive(Debug)]
pub(super) struct Automata(Regex);

impl Automata {
    /// `wrap` may put the pattern's source inside another.
    pub fn new(pattern: &str, wrap: impl Fn(&str) -> String) -> Result<Self> {
        let mut builder = Regex::builder();
        builder.thompson(size_limit()).dfa(DFA::config().skip_cache_capacity_check(true));
        let source = with_ascii_classes(pattern);
        // Alone first, because brackets around it could pair with stray ones inside.
        regex_automata::util::syntax::parse(&source).map_err(|error| unusable(pattern, &error))?;
        builder.build(&wrap(&source)).map(Self).map_err(|error| unusable(pattern, &error))
    }

    pub fn searcher(&self) -> Searcher<'_> {
        Searcher { automata: &self.0, cache: self.0.create_cache() }
    }
}

/// Finds the longest of the matches that start first, where [`Automata`] find the first of them.
#[derive(Debug)]
pub(super) struct LongestMatch {
    start: Automata,
    end: DFA,
}

impl LongestMatch {
    pub fn new(pattern: &str) -> Result<Self> {
        let (start, mut builder) = (Automata::new(pattern, str::to_owned)?, DFA::builder());
        builder.configure(DFA::config().skip_cache_capacity_check(true).match_kind(MatchKind::All));
        let end = builder.build_from_nfa(start.0.forward().get_nfa().clone());
        Ok(Self { start, end: end.map_err(|error| unusable(pattern, &error))? })
    }

    /// A function from a text and a position to the match that starts there or later.
    pub fn finder(&self) -> impl FnMut(&str, usize) -> Result<Option<Range<usize>>> {
        let (mut searcher, mut cache) = (self.start.searcher(), self.end.create_cache());
        move |text, from| {
            let Some(Range { start, .. }) = searcher.find(text, from)? else { return Ok(None) };
            let input = Input::new(text).range(start..).anchored(Anchored::Yes);
            let state = self.end.start_state_forward(&mut cache, &input).map_err(gave_up)?;
            let len = longest(&self.end, &mut cache, state, text.as_bytes()[start..].iter(), None)?;
            Ok(len.map(|len| start..start + len))
        }
    }
}

pub(super) struct Searcher<'a> {
    automata: &'a Regex,
    cache: regex::Cache,
}

impl Searcher<'_> {
    /// The end of the first match that starts at `from` or later.
    pub fn find_end(&mut self, text: &str, from: usize) -> Result<Option<usize>> {
        let (dfa, cache) = (self.automata.forward(), self.cache.forward_mut());
        let start =
            dfa.start_state_forward(cache, &Input::new(text).range(from..)).map_err(gave_up)?;
        Ok(longest(dfa, cache, start, text.as_bytes()[from..].iter(), None)?.map(|len| from + len))
    }

    /// The first match that starts at `from` or later.
    pub fn find(&mut self, text: &str, from: usize) -> Result<Option<Range<usize>>> {
        let Some(end) = self.find_end(text, from)? else { return Ok(None) };
        let (dfa, cache, bytes) =
            (self.automata.reverse(), self.cache.reverse_mut(), text.as_bytes());
        let input = Input::new(text).range(from..end).anchored(Anchored::Yes);
        let start = dfa.start_state_reverse(cache, &input).map_err(gave_up)?;
        let len = longest(dfa, cache, start, bytes[from..end].iter().rev(), bytes[..from].last())?;
        Ok(len.map(|len| end - len..end))
    }
}

/// How many of `bytes` the last match takes. The byte `beyond` them decides `\b`, `^` and `$`.
fn longest<'a>(
    dfa: &DFA,
    cache: &mut Cache,
    mut state: LazyStateID,
    bytes: impl ExactSizeIterator<Item = &'a u8>,
    beyond: Option<&u8>,
) -> Result<Option<usize>> {
    // A state that is not in the cache takes time in proportion to the pattern.
    let (cost, count, mut found) = (1 + dfa.get_nfa().states().len() / 16, bytes.len(), None);
    for (taken, &byte) in bytes.enumerate() {
        pace(cost)?;
        // A match shows one byte late.
        state = dfa.next_state(cache, state, byte).map_err(gave_up)?;
        if state.is_match() {
            found = Some(taken);
        } else if state.is_dead() {
            return Ok(found);
        }
    }
    let last = match beyond {
        Some(&byte) => dfa.next_state(cache, state, byte),
        None => dfa.next_eoi_state(cache, state),
    };
    Ok(if last.map_err(gave_up)?.is_match() { Some(count) } else { found })
}

pub(super) fn size_limit() -> thompson::Config {
    thompson::Config::new().nfa_size_limit(Some(MOST_PATTERN_BYTES))
}

pub(super) fn unusable(pattern: &str, error: &dyn Error) -> tenrun_graph::Error {
    let cause = std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error);
    invalid!("cannot use the pattern {pattern:?}: {cause}")
}

fn gave_up(error: impl Error) -> tenrun_graph::Error {
    unsupported!("cannot search with this pattern: {error}")
}

/// In RE2, `\d`, `\s`, `\w` and `\b` know only ASCII.
pub(super) fn with_ascii_classes(pattern: &str) -> String {
    let (mut source, mut characters) = (String::new(), pattern.chars());
    while let Some(character) = characters.next() {
        match (character == '\\').then(|| characters.next()).flatten() {
            None => source.push(character),
            Some('d') => source.push_str("[0-9]"),
            Some('D') => source.push_str("[^0-9]"),
            Some('s') => source.push_str(r"[\t\n\f\r ]"),
            Some('S') => source.push_str(r"[^\t\n\f\r ]"),
            Some('w') => source.push_str("[[:word:]]"),
            Some('W') => source.push_str("[[:^word:]]"),
            Some('b') => source.push_str(r"(?-u:\b)"),
            Some('B') => source.push_str(r"(?-u:\B)"),
            Some(escaped) => source.extend([character, escaped]),
        }
    }
    source
}
