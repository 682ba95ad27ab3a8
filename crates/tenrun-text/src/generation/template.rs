//! A folder's chat template, rendered as Transformers does it.

use std::collections::BTreeMap;
use std::fmt::Write;

use minijinja::syntax::SyntaxConfig;
use minijinja::value::Kwargs;
use minijinja::{Environment, Value};
use serde::Deserialize;
use tenrun_graph::{Result, ensure, invalid};

use super::prompt::Message;
use super::sandbox;
use crate::folder::Folder;
use crate::tokenizer::Tokenizer;

const LARGEST: usize = 256 << 10;
/// The steps that a template may take grow with the chat.
const BASE_FUEL: usize = 50_000;
const FUEL_PER_MESSAGE: usize = 2_000;
/// Some look through the other messages for each one.
const FUEL_PER_PAIR: usize = 25;
const MOST_FUEL: usize = 4_000_000;

/// Parts a message's text where it spells a special token. Unicode keeps it for such inner use.
const PARTING: char = '\u{fdd0}';
const TOKEN_NAMES: [&str; 7] =
    ["bos_token", "eos_token", "unk_token", "sep_token", "pad_token", "cls_token", "mask_token"];

pub struct Template {
    source: String,
    tokens: BTreeMap<&'static str, String>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Stored {
    One(String),
    Named(Vec<BTreeMap<String, String>>),
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Token {
    Plain(String),
    Described { content: String },
}

/// The special tokens that the folder gives a role, such as `eos_token`.
pub fn named_tokens(folder: &Folder) -> Result<BTreeMap<&'static str, String>> {
    let (older, mut tokens) = (folder.settings("special_tokens_map.json")?, BTreeMap::new());
    for name in TOKEN_NAMES {
        if let Some(Token::Plain(content) | Token::Described { content }) =
            folder.tokenizing.get(name)?.or(older.get(name)?)
        {
            tokens.insert(name, content);
        }
    }
    Ok(tokens)
}

impl Template {
    pub fn read(folder: &Folder) -> Result<Option<Self>> {
        let stored = match folder.text("chat_template.jinja")? {
            Some(source) => Some(Stored::One(source)),
            None => folder
                .tokenizing
                .get("chat_template")?
                .or(folder.settings("chat_template.json")?.get("chat_template")?),
        };
        let source = match stored {
            None => return Ok(None),
            Some(Stored::One(source)) => source,
            Some(Stored::Named(all)) => {
                let default =
                    all.into_iter().find(|it| it.get("name").is_some_and(|name| name == "default"));
                default
                    .and_then(|mut it| it.remove("template"))
                    .ok_or_else(|| invalid!("no chat template is named \"default\""))?
            }
        };
        Ok(Some(Self { source, tokens: named_tokens(folder)? }))
    }

    /// The tokens of a chat, up to where the model's reply starts.
    pub fn apply(&self, messages: &[Message], tokenizer: &Tokenizer) -> Result<Vec<u32>> {
        let defused = |it: &Message| {
            Message::new(defuse(&it.role, tokenizer), defuse(&it.content, tokenizer))
        };
        let text = self.render(&Vec::from_iter(messages.iter().map(defused)))?;
        let parts = text.split(PARTING).map(|part| tokenizer.split(part));
        Ok(parts.collect::<Result<Vec<_>>>()?.concat())
    }

    fn render(&self, messages: &[Message]) -> Result<String> {
        ensure!(self.source.len() <= LARGEST, "the chat template has more than {LARGEST} bytes");
        let needs = |message: &Message| {
            FUEL_PER_MESSAGE + FUEL_PER_PAIR * messages.len() + message.content.len()
        };
        let fuel = messages.iter().map(needs).fold(BASE_FUEL, usize::saturating_add).min(MOST_FUEL);
        let message =
            |it: &Message| Value::from_pairs([("role", &*it.role), ("content", &*it.content)]);
        let tokens = self.tokens.iter().map(|(&name, token)| (name, Value::from(&**token)));
        let variables = Value::from_pairs(tokens.chain([
            ("messages", Vec::from_iter(messages.iter().map(message)).into()),
            ("add_generation_prompt", true.into()),
            ("tools", ().into()),
            ("documents", ().into()),
        ]));
        let source = without_generation_tags(&self.source.replace("\r\n", "\n"));
        let environment = environment().map_err(|cause| invalid!("{cause}"))?;
        sandbox::render(environment, &source, variables, fuel)
    }
}

fn environment() -> Result<Environment<'static>, minijinja::Error> {
    let refusal =
        |reason: String| minijinja::Error::new(minijinja::ErrorKind::InvalidOperation, reason);
    let mut environment = Environment::new();
    environment.set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?);
    environment.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
    environment
        .add_function("raise_exception", move |reason: String| Err::<(), _>(refusal(reason)));
    environment.add_function("strftime_now", move |format: &str| {
        let mut text = String::new();
        write!(text, "{}", chrono::Local::now().format(format))
            .map(|()| text)
            .map_err(|_| refusal("invalid time format".into()))
    });
    // MiniJinja would count `none`, and templates ask this before they take its length.
    environment.add_test("iterable", |value: &Value| !value.is_none() && value.try_iter().is_ok());
    // Lists and objects are only written for tools, which a chat here does not have.
    environment.add_filter("tojson", move |value: &Value, _: Kwargs| match value.as_str() {
        Some(text) => Ok(serde_json::Value::from(text).to_string()),
        None => Err(refusal("tenrun has tojson only for strings".into())),
    });
    Ok(environment)
}

/// `{% generation %}` only marks the replies for training, so it becomes a block that does nothing.
fn without_generation_tags(source: &str) -> String {
    let replace = |piece: &str| {
        let tag = piece.split_once("%}").map(|(tag, _)| tag.trim_matches(['-', '+']).trim());
        match tag {
            Some(tag @ "generation") => piece.replacen(tag, "if true", 1),
            Some(tag @ "endgeneration") => piece.replacen(tag, "endif", 1),
            _ => piece.to_owned(),
        }
    };
    Vec::from_iter(source.split("{%").map(replace)).join("{%")
}

/// Otherwise a user could end their own turn, and write the system's.
fn defuse(text: &str, tokenizer: &Tokenizer) -> String {
    tokenizer.special_tokens().fold(text.to_owned(), |text, token| {
        match token.char_indices().nth(1) {
            Some((at, _)) if text.contains(token) => {
                text.replace(token, &format!("{}{PARTING}{}", &token[..at], &token[at..]))
            }
            _ => text,
        }
    })
}
