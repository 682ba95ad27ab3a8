use std::borrow::BorrowMut;
use std::fmt;
use std::time::Duration;

use tenrun_graph::ErrorKind;

use super::generator::Generator;
use super::opening::Opening;
use super::options::GenerateOptions;
use super::prompt::Prompt;
use super::rules::penalize_repeats;
use super::sampler::Sampler;
use super::stream::Stream;
use crate::Result;

/// Enough of a prompt's end to hold a whole character, and to show whether a space follows.
const CONTEXT_TOKENS: usize = 8;

/// Changes the scores of the next token, before one is chosen. Any closure of that form is one.
pub trait Filter: Send {
    /// `scores` has a logit for each token of the vocabulary. Minus infinity forbids a token.
    fn apply(&mut self, prompt: &[u32], reply: &[u32], scores: &mut [f32]);
}

impl<F: FnMut(&[u32], &[u32], &mut [f32]) + Send> Filter for F {
    fn apply(&mut self, prompt: &[u32], reply: &[u32], scores: &mut [f32]) {
        self(prompt, reply, scores);
    }
}

/// Why a reply has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Ending {
    /// The model wrote one of its stop tokens.
    StopToken,
    /// It wrote one of [`GenerateOptions::stop`].
    StopText,
    /// It reached [`GenerateOptions::max_tokens`].
    MaxTokens,
    /// The last item was an error.
    Failed,
}

/// The pieces of a reply's text, each in whole characters. `G` is a [`Generator`], or a borrowed one.
///
/// The [`Interrupt`](crate::Interrupt) in force while it is read stops it within a token.
#[must_use = "nothing is computed until it is read"]
pub struct Reply<G> {
    generator: G,
    /// The prompt's, then the reply's.
    tokens: Vec<u32>,
    prompt_length: usize,
    reused: usize,
    options: GenerateOptions,
    filters: Vec<Box<dyn Filter>>,
    sampler: Sampler,
    stream: Stream,
    scores: Vec<f32>,
    ending: Option<Ending>,
}

impl<G: BorrowMut<Generator>> Reply<G> {
    /// [`Generator::generate`] for a reply that owns its generator, and can go to another thread.
    pub fn new(mut generator: G, prompt: Prompt, options: &GenerateOptions) -> Result<Self> {
        let own = generator.borrow_mut();
        own.decoder.model_time = Duration::ZERO;
        let setup = own.setup.clone();
        let options = setup.defaults.complete(options)?;
        let Opening { tokens, is_continued } =
            setup.budget.scope(|| Opening::new(&setup, &mut own.decoder, prompt))?;
        let context =
            if is_continued { &tokens[tokens.len().saturating_sub(CONTEXT_TOKENS)..] } else { &[] };
        Ok(Self {
            reused: own.decoder.reuse_for(&tokens)?,
            sampler: Sampler::new(&options, setup.defaults.min_p),
            stream: Stream::new(context, options.stop.clone()),
            prompt_length: tokens.len(),
            generator,
            tokens,
            options,
            filters: Vec::new(),
            scores: Vec::new(),
            ending: None,
        })
    }

    /// Adds a filter, which runs after the folder's rules and the repetition penalty.
    pub fn with_filter(mut self, filter: impl Filter + 'static) -> Self {
        self.filters.push(Box::new(filter));
        self
    }

    /// All the text that has not been read yet.
    pub fn text(&mut self) -> Result<String> {
        self.collect()
    }

    /// The tokens that the decoder was given.
    pub fn prompt_tokens(&self) -> &[u32] {
        &self.tokens[..self.prompt_length]
    }

    /// How many of those the cache already held.
    pub fn reused_tokens(&self) -> usize {
        self.reused
    }

    /// The tokens that were written so far, with the stop token.
    pub fn tokens(&self) -> &[u32] {
        &self.tokens[self.prompt_length..]
    }

    /// The time that the model itself has taken so far, for the prompt too.
    pub fn model_time(&self) -> Duration {
        self.generator().decoder.model_time
    }

    /// The generator, with the cache of what was read and written so far.
    pub fn generator(&self) -> &Generator {
        self.generator.borrow()
    }

    /// `None` while there is more to read.
    pub fn ending(&self) -> Option<Ending> {
        self.ending
    }

    /// Writes a token, and gives the text that it completes.
    fn advance(&mut self) -> Result<String> {
        let setup = self.generator().setup.clone();
        if self.options.max_tokens == Some(self.tokens().len()) {
            self.ending = Some(Ending::MaxTokens);
        } else {
            let token = self.choose()?;
            self.tokens.push(token);
            self.ending = setup.rules.stop_tokens.contains(&token).then_some(Ending::StopToken);
        }
        let text = match (self.ending, self.tokens.last()) {
            (None, Some(&token)) => self.stream.push(&setup.tokenizer, token)?,
            _ => self.stream.finish(&setup.tokenizer)?,
        };
        if self.stream.has_stopped {
            self.ending = Some(Ending::StopText);
        }
        Ok(text)
    }

    fn choose(&mut self) -> Result<u32> {
        let Self { generator, tokens, scores, .. } = self;
        let (Generator { setup, decoder }, (prompt, reply)) =
            (generator.borrow_mut(), tokens.split_at(self.prompt_length));
        if let Some(context) = setup.context.filter(|&context| tokens.len() > context) {
            let problem = format!(
                "the context is full: the model reads at most {context} tokens, and the prompt has {}; \
                 shorten it, or give `max_tokens`",
                prompt.len()
            );
            return Err(tenrun_graph::Error::new(ErrorKind::Limit, problem).into());
        }
        decoder.score(tokens, scores)?;
        if let Some(penalty) = self.options.repetition_penalty.filter(|&penalty| penalty != 1.0) {
            penalize_repeats(tokens, penalty, scores);
        }
        setup.rules.apply(tokens, reply.len(), scores);
        self.filters.iter_mut().for_each(|filter| filter.apply(prompt, reply, scores));
        Ok(self.sampler.choose(scores)?)
    }
}

impl<G: BorrowMut<Generator>> Iterator for Reply<G> {
    type Item = Result<String>;

    fn next(&mut self) -> Option<Result<String>> {
        while self.ending.is_none() {
            match self.advance() {
                Ok(text) if text.is_empty() => {}
                outcome => {
                    return Some(outcome.inspect_err(|_| self.ending = Some(Ending::Failed)));
                }
            }
        }
        None
    }
}

impl<G> fmt::Debug for Reply<G> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Reply").field("ending", &self.ending).finish_non_exhaustive()
    }
}
