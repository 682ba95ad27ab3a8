//! Settings for the Hub, and the standard variables that stand behind them.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use std::{env, fmt, fs};

use crate::{Error, Result};

type Observer = dyn Fn(&str) + Send + Sync;

/// Where models by name come from. What is not set here follows the variables of `huggingface_hub`.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct HubOptions {
    /// The server. Default: `HF_ENDPOINT`, or the Hugging Face Hub.
    pub endpoint: Option<String>,
    /// The folder of downloads. Default: `HF_HUB_CACHE`, or `hub` in `HF_HOME`.
    pub cache: Option<PathBuf>,
    /// Goes to the endpoint, and to no other host. An empty one is none. Default: `HF_TOKEN`, or
    /// what `hf auth login` has saved.
    pub token: Option<String>,
    /// Whether to use the cache alone. Default: `HF_HUB_OFFLINE`.
    pub offline: Option<bool>,
    /// Is told which variant was taken, and when the cache stands in for the server.
    pub on_notice: Option<Arc<Observer>>,
}

impl HubOptions {
    /// Whether `HF_HUB_DISABLE_PROGRESS_BARS` leaves a program free to show its downloads.
    pub fn shows_progress() -> bool {
        !is_on("HF_HUB_DISABLE_PROGRESS_BARS")
    }

    pub(super) fn endpoint(&self) -> String {
        let endpoint = self.endpoint.clone().or_else(|| variable("HF_ENDPOINT"));
        endpoint.unwrap_or_else(|| "https://huggingface.co".into())
    }

    pub(super) fn cache(&self) -> Result<PathBuf> {
        let cache = self.cache.clone().or_else(|| path("HF_HUB_CACHE"));
        let cache =
            cache.or_else(|| path("HUGGINGFACE_HUB_CACHE")).or_else(|| Some(home()?.join("hub")));
        cache.ok_or_else(|| Error::malformed("the cache", "there is no home folder; set HF_HOME"))
    }

    pub(super) fn token(&self) -> Option<String> {
        let saved = || {
            fs::read_to_string(path("HF_TOKEN_PATH").or_else(|| Some(home()?.join("token")))?).ok()
        };
        let implicit = || {
            variable("HF_TOKEN").or_else(saved).filter(|_| !is_on("HF_HUB_DISABLE_IMPLICIT_TOKEN"))
        };
        Some(self.token.clone().or_else(implicit)?.trim().to_owned()).filter(|it| !it.is_empty())
    }

    pub(super) fn is_offline(&self) -> bool {
        self.offline.unwrap_or_else(|| is_on("HF_HUB_OFFLINE") || is_on("TRANSFORMERS_OFFLINE"))
    }

    pub(super) fn notify(&self, notice: &str) {
        match &self.on_notice {
            Some(observe) => observe(notice),
            None => tracing::info!("{notice}"),
        }
    }
}

/// Leaves out the token, and the endpoint, which may hold a password.
impl fmt::Debug for HubOptions {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = formatter.debug_struct("HubOptions");
        fields.field("cache", &self.cache).field("offline", &self.offline).finish_non_exhaustive()
    }
}

pub(super) fn seconds(name: &str) -> Option<Duration> {
    Duration::try_from_secs_f64(variable(name)?.parse().ok()?).ok()
}

fn home() -> Option<PathBuf> {
    let caches = || path("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")));
    path("HF_HOME").or_else(|| Some(caches()?.join("huggingface")))
}

fn path(name: &str) -> Option<PathBuf> {
    let path = PathBuf::from(env::var_os(name).filter(|it| !it.is_empty())?);
    match path.strip_prefix("~") {
        Ok(rest) => Some(env::home_dir()?.join(rest)),
        Err(_) => Some(path),
    }
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|it| !it.is_empty())
}

fn is_on(name: &str) -> bool {
    variable(name)
        .is_some_and(|it| matches!(&*it.to_ascii_uppercase(), "1" | "ON" | "YES" | "TRUE"))
}
