//! Shows the libraries' warnings and spans on standard error.

use std::{fmt, io};

use tracing::{Event, Level, Subscriber};
use tracing_subscriber::fmt::format::{FmtSpan, Writer};
use tracing_subscriber::fmt::time::uptime;
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::registry::LookupSpan;

/// From now on, prints each `tracing::warn!` as one `warning: ...` line, or everything if `verbose`.
pub fn show(verbose: bool) {
    let subscriber = tracing_subscriber::fmt().log_internal_errors(false).with_writer(io::stderr);
    if verbose {
        let spans = subscriber.with_max_level(Level::TRACE).with_span_events(FmtSpan::CLOSE);
        spans.with_timer(uptime()).with_level(false).with_target(false).init();
    } else {
        subscriber.with_max_level(Level::WARN).event_format(WarningLine).init();
    }
}

struct WarningLine;

impl<S, N> FormatEvent<S, N> for WarningLine
where
    S: Subscriber + for<'a> LookupSpan<'a>,
    N: for<'a> FormatFields<'a> + 'static,
{
    fn format_event(
        &self,
        context: &FmtContext<'_, S, N>,
        mut line: Writer<'_>,
        event: &Event<'_>,
    ) -> fmt::Result {
        let mut message = String::new();
        context.format_fields(Writer::new(&mut message), event)?;
        writeln!(line, "warning: {}", crate::flags::name_in(message))
    }
}
