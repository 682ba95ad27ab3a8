//! Turns tokens into text as they come: in whole characters, and never any of a stop string.

use tenrun_graph::Result;

use crate::tokenizer::Tokenizer;

pub struct Stream {
    /// The tokens that were last turned into text. They decide whether the next gets a space.
    context: Vec<u32>,
    /// Those after them, which end inside a character.
    waiting: Vec<u32>,
    /// Text that may be the start of a stop string.
    held: String,
    stops: Vec<String>,
    pub has_stopped: bool,
}

impl Stream {
    /// `context` is the end of a text that the stream goes on from.
    pub fn new(context: &[u32], stops: Vec<String>) -> Self {
        let (waiting, held, has_stopped) = Default::default();
        Self { context: context.to_vec(), waiting, held, stops, has_stopped }
    }

    /// The text that is safe to show now.
    pub fn push(&mut self, tokenizer: &Tokenizer, token: u32) -> Result<String> {
        self.waiting.push(token);
        let text = self.waiting_text(tokenizer)?;
        if text.is_empty() || text.ends_with(char::REPLACEMENT_CHARACTER) {
            return Ok(String::new());
        }
        self.context = std::mem::take(&mut self.waiting);
        Ok(self.release(&text, false))
    }

    /// All that is left, once no token follows.
    pub fn finish(&mut self, tokenizer: &Tokenizer) -> Result<String> {
        let text = self.waiting_text(tokenizer)?;
        Ok(self.release(&text, true))
    }

    fn waiting_text(&self, tokenizer: &Tokenizer) -> Result<String> {
        let both = tokenizer.join(&[&self.context[..], &self.waiting].concat())?;
        match both.strip_prefix(&tokenizer.join(&self.context)?) {
            Some(text) => Ok(text.into()),
            // Stray bytes can spoil the characters before them, which are already shown.
            None => tokenizer.join(&self.waiting),
        }
    }

    fn release(&mut self, text: &str, is_last: bool) -> String {
        self.held += text;
        if let Some(stop) = self.stops.iter().filter_map(|stop| self.held.find(stop)).min() {
            self.held.truncate(stop);
            self.has_stopped = true;
        }
        let may_start_stop =
            |&at: &usize| self.stops.iter().any(|it| it.starts_with(&self.held[at..]));
        let doubtful = self.held.char_indices().map(|(at, _)| at).find(may_start_stop);
        let end = doubtful.filter(|_| !is_last && !self.has_stopped).unwrap_or(self.held.len());
        self.held.drain(..end).collect()
    }
}
