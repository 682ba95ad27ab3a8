//! One request, made on a thread of its own.
//!
//! Looking up a name, connecting and reading all block. The caller waits on a channel instead, so
//! that it can obey its [`Interrupt`] at any moment.

use std::io::{self, BufRead, Cursor, Read};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::thread;
use std::time::{Duration, Instant};

use tenrun_tensor::Interrupt;
use ureq::http::Response;
use ureq::{Agent, Body};

use crate::Error;

/// How often a wait looks at the interrupt.
const POLL_INTERVAL: Duration = Duration::from_millis(20);
const LARGEST_PIECE: usize = 64 << 10;
const PIECES_AHEAD: usize = 4;

/// A response's status and headers, with the length of its body if that is stated.
pub(crate) type Head = Response<Option<u64>>;

/// Reads the body of a response. Dropping it before the end hangs up.
pub(super) struct Exchange {
    /// An empty piece is the end.
    pieces: Receiver<io::Result<Vec<u8>>>,
    piece: Cursor<Vec<u8>>,
    has_ended: bool,
    /// No other request uses it meanwhile, so shutting it down ends this one alone.
    agent: Option<Agent>,
}

impl Exchange {
    /// Runs `send`, and waits for the response to begin. Only a body of status 2xx is read.
    pub(super) fn start(
        agent: Agent,
        send: impl FnOnce(&Agent) -> Result<Response<Body>, ureq::Error> + Send + 'static,
    ) -> io::Result<(Head, Self)> {
        check_interrupt()?;
        let (send_head, head) = mpsc::sync_channel(1);
        let (send_piece, pieces) = mpsc::sync_channel(PIECES_AHEAD);
        let own = agent.clone();
        thread::Builder::new().name("tenrun-http".into()).spawn(move || match send(&own) {
            Err(error) => _ = send_head.send(Err(cause(error))),
            Ok(response) => {
                let (parts, body) = response.into_parts();
                let is_wanted = parts.status.is_success();
                _ = send_head.send(Ok(Head::from_parts(parts, body.content_length())));
                if is_wanted {
                    pass_on(body.into_reader(), &send_piece);
                }
            }
        })?;
        let mut exchange =
            Self { pieces, piece: Cursor::default(), has_ended: false, agent: Some(agent) };
        let head: Head = receive(&head)?;
        exchange.has_ended = !head.status().is_success();
        Ok((head, exchange))
    }

    /// The agent, with its open connection, if the exchange is over.
    pub(super) fn into_idle_agent(mut self) -> Option<Agent> {
        if self.has_ended { self.agent.take() } else { None }
    }
}

impl Read for Exchange {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if !self.has_ended && self.piece.fill_buf()?.is_empty() {
            self.piece = Cursor::new(receive(&self.pieces)?);
            self.has_ended = self.piece.get_ref().is_empty();
        }
        self.piece.read(buffer)
    }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        if let Some(agent) = self.agent.take() {
            agent.shutdown();
        }
    }
}

fn pass_on(mut body: impl Read, pieces: &SyncSender<io::Result<Vec<u8>>>) {
    let mut buffer = vec![0; LARGEST_PIECE];
    loop {
        let piece = body.read(&mut buffer).map(|count| buffer[..count].to_vec());
        let has_more = piece.as_ref().is_ok_and(|bytes| !bytes.is_empty());
        if pieces.send(piece.map_err(|error| cause(error.into()))).is_err() || !has_more {
            return;
        }
    }
}

fn receive<T>(channel: &Receiver<io::Result<T>>) -> io::Result<T> {
    loop {
        let outcome = channel.recv_timeout(POLL_INTERVAL);
        check_interrupt()?;
        match outcome {
            Ok(received) => return received,
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => {
                return Err(io::Error::other("the request ended without an answer"));
            }
        }
    }
}

/// Sleeps for as long as the interrupt in force allows.
pub(super) fn wait(delay: Duration) -> crate::Result<()> {
    let start = Instant::now();
    while let Some(left) = delay.checked_sub(start.elapsed()) {
        Interrupt::check()?;
        thread::sleep(left.min(POLL_INTERVAL));
    }
    Ok(())
}

/// [`Error::reading`] and [`Error::writing`] unwrap the error again.
fn check_interrupt() -> io::Result<()> {
    Interrupt::check().map_err(|error| io::Error::other(Error::from(error)))
}

fn cause(error: ureq::Error) -> io::Error {
    match error {
        ureq::Error::Timeout(_) => io::Error::new(io::ErrorKind::TimedOut, "the request timed out"),
        other => other.into_io(),
    }
}
