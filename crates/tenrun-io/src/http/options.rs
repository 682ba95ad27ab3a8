//! Settings for HTTP requests.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

type Observer = dyn Fn(Progress<'_>) + Send + Sync;

/// Timeouts, limits and headers for HTTP requests.
#[derive(Clone)]
#[non_exhaustive]
pub struct HttpOptions {
    /// The longest wait for a connection, for a response to begin, and for more of its body.
    /// Default: 30 seconds.
    pub response_timeout: Duration,
    /// The longest that one request may take in all. Default: 30 minutes.
    pub timeout: Duration,
    /// The most bytes in one file. Downloads count against the budget too. Default: 4 GiB.
    pub size_limit: usize,
    /// Further attempts at a download after a network failure or a status of 408, 429, 500, 502,
    /// 503 or 504. A download goes on where it broke off if the server allows, and the count then
    /// starts again. A save is never repeated. Default: 2.
    pub retries: u32,
    /// The wait before the first retry, which doubles for each one after. Default: half a second.
    pub retry_delay: Duration,
    /// The longest wait that a server may ask for with `Retry-After`. If it asks for more, the
    /// download fails at once. Default: a minute.
    pub longest_retry_after: Duration,
    /// Names and values to send with each request, such as `Authorization`. They do not follow a
    /// redirect to another host or port.
    pub headers: Vec<(String, String)>,
    /// The URL of the folder that holds the weights, if they are not beside the model.
    pub weight_path_prefix: Option<String>,
    /// Whether to obey `HTTPS_PROXY` and related variables. Default: true.
    pub use_proxy: bool,
    /// Called as the bytes of each file arrive.
    pub on_progress: Option<Arc<Observer>>,
}

impl Default for HttpOptions {
    fn default() -> Self {
        Self {
            response_timeout: Duration::from_secs(30),
            timeout: Duration::from_secs(30 * 60),
            size_limit: usize::try_from(4u64 << 30).unwrap_or(usize::MAX),
            retries: 2,
            retry_delay: Duration::from_millis(500),
            longest_retry_after: Duration::from_secs(60),
            headers: Vec::new(),
            weight_path_prefix: None,
            use_proxy: true,
            on_progress: None,
        }
    }
}

/// Leaves out the headers and the prefix, which may hold credentials.
impl fmt::Debug for HttpOptions {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = formatter.debug_struct("HttpOptions");
        fields.field("timeout", &self.timeout).field("size_limit", &self.size_limit);
        fields.field("retries", &self.retries).finish_non_exhaustive()
    }
}

/// How far the download of one file has come. A retry that cannot resume counts from zero again.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress<'a> {
    /// The file's URL, without its query or credentials.
    pub url: &'a str,
    /// The bytes that have arrived.
    pub received: u64,
    /// The file's length, if the server stated it.
    pub total: Option<u64>,
}
