//! `tenrun generate`.

use std::io::{self, IsTerminal, Write};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use anyhow::{Context, Result};
use tenrun::text::{GenerateOptions, Generator, Message, Prompt};
use tenrun::{CancelToken, ErrorKind, Interrupt};

use super::setup::TextSource;

/// What a shell reports for a program that Ctrl-C has ended.
const INTERRUPTED: i32 = 130;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    folder: TextSource,
    /// What to reply to, or `-` for all of standard input [default: a chat, with a turn on each line]
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    prompt: Option<String>,
    /// The instructions that the chat opens with
    #[arg(long, value_name = "TEXT")]
    system: Option<String>,
    /// Go on with the prompt as it is, without the chat template
    #[arg(long, conflicts_with = "system")]
    raw: bool,
    /// The most tokens of a reply [default: until the model ends it]
    #[arg(long, value_name = "N")]
    max_tokens: Option<usize>,
    /// 0 takes the likeliest token, and more gives others a chance [default: as the folder says]
    #[arg(long, value_name = "T")]
    temperature: Option<f32>,
    /// Draw among the K likeliest tokens, or all for 0
    #[arg(long, value_name = "K")]
    top_k: Option<usize>,
    /// Draw among the likeliest tokens whose chances add up to P
    #[arg(long, value_name = "P")]
    top_p: Option<f32>,
    /// Above 1, makes tokens that have occurred less likely
    #[arg(long, value_name = "FACTOR")]
    repetition_penalty: Option<f32>,
    /// Make the draws the same each time
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// End a reply before this text
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    stop: Vec<String>,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    arguments.folder.limited(|loader| {
        let mut generator = Generator::open_with(&arguments.folder.source.model, &loader)?;
        generator.notices().iter().for_each(|notice| _ = writeln!(io::stderr(), "note: {notice}"));
        let mut messages = Vec::from_iter(arguments.system.iter().map(Message::system));
        let text = match arguments.prompt.as_deref() {
            None => return arguments.chat(&mut generator, messages),
            Some("-") => io::read_to_string(io::stdin()).context("cannot read the prompt")?,
            Some(text) => text.into(),
        };
        arguments.take_turn(&mut generator, &mut messages, text)
    })
}

impl Arguments {
    fn chat(&self, generator: &mut Generator, mut messages: Vec<Message>) -> Result<()> {
        let (is_typed, replying) =
            (io::stdin().is_terminal(), Arc::new(Mutex::new(None::<CancelToken>)));
        let set = |token| *replying.lock().unwrap_or_else(PoisonError::into_inner) = token;
        if is_typed {
            let replying = replying.clone();
            ctrlc::set_handler(move || {
                match &*replying.lock().unwrap_or_else(PoisonError::into_inner) {
                    Some(token) => token.cancel(),
                    None => std::process::exit(INTERRUPTED),
                }
            })?;
        }
        let invite = || is_typed.then(|| write!(io::stderr(), "> ")).transpose();
        invite()?;
        for line in io::stdin().lines() {
            let (line, token) =
                (line.context("cannot read the next turn")?, CancelToken::default());
            if !line.trim().is_empty() {
                set(Some(token.clone()));
                Interrupt::on(token).scope(|| self.take_turn(generator, &mut messages, line))?;
                set(None);
            }
            invite()?;
        }
        Ok(())
    }

    /// Prints the reply to `text`, and adds both to `messages` if the model can take a chat.
    fn take_turn(
        &self,
        generator: &mut Generator,
        messages: &mut Vec<Message>,
        text: String,
    ) -> Result<()> {
        let (earlier, mut reply) = (messages.len(), String::new());
        messages.push(Message::user(&text));
        let prompt = if self.raw { Prompt::Text(text) } else { Prompt::Chat(messages.clone()) };
        let outcome = self.print_reply(generator, prompt, &mut reply);
        if outcome.is_ok() || !reply.is_empty() {
            writeln!(io::stdout())?;
        }
        messages.push(Message::assistant(reply));
        if !generator.has_chat_template() {
            messages.truncate(earlier);
        }
        let is_cancelled = |error: &anyhow::Error| {
            error.downcast_ref().map(tenrun::Error::kind) == Some(ErrorKind::Cancelled)
        };
        outcome.or_else(|error| if is_cancelled(&error) { Ok(()) } else { Err(error) })
    }

    fn print_reply(
        &self,
        generator: &mut Generator,
        prompt: Prompt,
        text: &mut String,
    ) -> Result<()> {
        let (start, mut stdout) = (Instant::now(), io::stdout().lock());
        // A model's control characters must not steer the terminal.
        let is_shown = |it: &char| !it.is_control() || matches!(it, '\n' | '\t');
        let is_terminal = stdout.is_terminal();
        let mut reply = generator.generate(prompt, &self.options())?;
        for piece in &mut reply {
            let piece = piece?;
            write!(
                stdout,
                "{}",
                String::from_iter(piece.chars().filter(|it| !is_terminal || is_shown(it)))
            )?;
            stdout.flush()?;
            *text += &piece;
        }
        let (prompt, reused, new) =
            (reply.prompt_tokens().len(), reply.reused_tokens(), reply.tokens().len());
        tracing::info!(
            "{new} tokens in {:.2?}, after {prompt} of which {reused} were cached",
            start.elapsed()
        );
        Ok(())
    }

    fn options(&self) -> GenerateOptions {
        let mut options = GenerateOptions::default();
        (options.max_tokens, options.temperature, options.seed) =
            (self.max_tokens, self.temperature, self.seed);
        (options.top_k, options.top_p) = (self.top_k, self.top_p);
        (options.repetition_penalty, options.stop) = (self.repetition_penalty, self.stop.clone());
        options
    }
}
