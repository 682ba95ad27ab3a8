//! Requests with the caller's settings.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use ureq::http::header::{CONTENT_LENGTH, CONTENT_TYPE, HeaderName, LOCATION};
use ureq::{Agent, RequestBuilder, SendBody};
use url::{Position, Url};

use super::exchange::{Exchange, Head};
use super::headers;
use super::redirect::Hop;
use crate::location::without_secrets;
use crate::{Blob, Error, HttpOptions, Result};

/// Keeps `Duration::MAX`, as a way to say "no timeout", from overflowing the clock.
const LONGEST_WAIT: Duration = Duration::from_secs(365 * 24 * 60 * 60);
const MOST_REDIRECTS: usize = 10;

pub(crate) struct Client {
    pub(super) options: HttpOptions,
    /// Holds the connection of the last request open for the next.
    idle: Mutex<Option<Agent>>,
}

impl Client {
    pub(crate) fn new(options: HttpOptions) -> Self {
        Self { options, idle: Mutex::default() }
    }

    /// The response at the end of any redirects, whatever its status. The `extra` headers go to
    /// every server on the way, and the caller's only to the one that they were meant for.
    pub(super) fn get(
        &self,
        url: &Url,
        extra: &[(HeaderName, String)],
    ) -> Result<(Head, Exchange)> {
        let mut hop = Hop::first(url);
        for _ in 0..=MOST_REDIRECTS {
            let callers = self.options.headers.iter().filter(|_| hop.is_trusted).cloned();
            let extra = extra.iter().map(|(name, value)| (name.to_string(), value.clone()));
            let (to, fields) = (hop.url.clone(), Vec::from_iter(callers.chain(extra)));
            let send = move |agent: &Agent| with_headers(agent.get(target(&to)), &fields).call();
            let (head, exchange) = Exchange::start(self.agent(&hop.url)?, send)
                .map_err(|cause| Error::reading(shown(&hop.url), cause))?;
            match (head.status().as_u16(), headers::text(&head, LOCATION)) {
                (301..=303 | 307 | 308, Some(location)) => hop = hop.follow(location)?,
                _ => return Ok((head, exchange)),
            }
            self.finish(exchange);
        }
        Err(Error::TooLarge { place: shown(url), maximum: MOST_REDIRECTS, unit: "redirects" })
    }

    /// A redirect is a failure: following it would turn the POST into a GET, which saves nothing.
    pub(super) fn post(&self, url: &Url, media_type: String, body: Blob) -> Result<()> {
        let (to, fields) = (url.clone(), self.options.headers.clone());
        let send = move |agent: &Agent| {
            with_headers(agent.post(target(&to)), &fields)
                .header(CONTENT_TYPE, media_type)
                .header(CONTENT_LENGTH, body.len())
                .send(SendBody::from_reader(&mut body.reader()))
        };
        let (head, _) = Exchange::start(self.agent(url)?, send)
            .map_err(|cause| Error::writing(shown(url), cause))?;
        match head.status() {
            status if status.is_success() => Ok(()),
            status => Err(Error::HttpStatus { url: shown(url), status: status.as_u16() }),
        }
    }

    pub(super) fn finish(&self, exchange: Exchange) {
        *self.idle() = exchange.into_idle_agent();
    }

    #[cfg_attr(not(feature = "https"), expect(unused_variables))]
    fn agent(&self, url: &Url) -> Result<Agent> {
        #[cfg(feature = "https")]
        super::tls::require_cryptography(url)?;
        Ok(self.idle().take().unwrap_or_else(|| self.new_agent()))
    }

    fn new_agent(&self) -> Agent {
        let wait = Some(self.options.response_timeout.min(LONGEST_WAIT));
        let config = Agent::config_builder()
            .http_status_as_error(false)
            .max_redirects(0)
            // A range counts the bytes as they are sent.
            .accept_encoding("identity")
            .timeout_global(Some(self.options.timeout.min(LONGEST_WAIT)))
            .timeout_resolve(wait)
            .timeout_connect(wait)
            .timeout_recv_response(wait)
            .timeout_per_read(wait)
            .timeout_per_write(wait);
        #[cfg(feature = "https")]
        let config = config.tls_config(super::tls::config());
        if self.options.use_proxy { config } else { config.proxy(None) }.build().into()
    }

    fn idle(&self) -> MutexGuard<'_, Option<Agent>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn with_headers<Kind>(
    request: RequestBuilder<Kind>,
    fields: &[(String, String)],
) -> RequestBuilder<Kind> {
    fields.iter().fold(request, |request, (name, value)| request.header(name, value))
}

pub(crate) fn parse_url(text: &str) -> Result<Url> {
    match Url::parse(text) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(url),
        Ok(_) => Err(Error::malformed(
            without_secrets(text),
            "the URL must begin with http:// or https://",
        )),
        Err(error) => {
            Err(Error::malformed(without_secrets(text), format_args!("invalid URL: {error}")))
        }
    }
}

/// The URL as requested: a fragment is never sent.
fn target(url: &Url) -> &str {
    &url[..Position::AfterQuery]
}

pub(crate) fn shown(url: &Url) -> String {
    without_secrets(url.as_str())
}
