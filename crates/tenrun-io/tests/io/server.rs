//! A web server on loopback that follows a script.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

pub enum Reply {
    /// Sends the bytes and hangs up.
    Raw(Vec<u8>),
    /// Sends the bytes and waits for the client to give up.
    Stall(&'static [u8]),
}

pub fn reply(status: u16, body: impl AsRef<[u8]>) -> Reply {
    reply_with(status, &[&format!("Content-Length: {}", body.as_ref().len())], body)
}

/// The body has the length that `headers` state, or else ends with the connection.
pub fn reply_with(status: u16, headers: &[&str], body: impl AsRef<[u8]>) -> Reply {
    let headers = String::from_iter(headers.iter().map(|line| format!("{line}\r\n")));
    let head = format!("HTTP/1.1 {status} X\r\nConnection: close\r\n{headers}\r\n");
    Reply::Raw([head.as_bytes(), body.as_ref()].concat())
}

#[derive(Clone)]
pub struct Request {
    pub head: String,
    pub body: Vec<u8>,
}

pub struct Server {
    origin: String,
    requests: Arc<Mutex<Vec<Request>>>,
    /// Keeps the port ours after the script has ended.
    _listener: TcpListener,
}

impl Server {
    /// Answers each connection with the next of `replies`.
    pub fn start(replies: Vec<Reply>) -> Self {
        Self::start_with(|_| replies)
    }

    /// For replies that name the server's own origin.
    pub fn start_with(replies: impl FnOnce(&str) -> Vec<Reply>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let origin = format!("http://{}", listener.local_addr().unwrap());
        let replies = replies(&origin);
        let server =
            Self { origin, requests: Arc::default(), _listener: listener.try_clone().unwrap() };
        let requests = server.requests.clone();
        std::thread::spawn(move || {
            for reply in replies {
                let (mut stream, _) = listener.accept().unwrap();
                let request = read_request(&stream);
                requests.lock().unwrap().push(request);
                // A client that hangs up early is part of some tests.
                let _ = match reply {
                    Reply::Raw(bytes) => stream.write_all(&bytes),
                    Reply::Stall(bytes) => {
                        stream.write_all(bytes).and_then(|()| stream.read_exact(&mut [0]))
                    }
                };
            }
        });
        server
    }

    pub fn url(&self, path: &str) -> String {
        format!("{}{path}", self.origin)
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }

    /// The value of one header in each request.
    pub fn headers(&self, name: &str) -> Vec<String> {
        let value = |request: &Request| request.header(name).unwrap_or("none").to_owned();
        self.requests().iter().map(value).collect()
    }

    pub fn targets(&self) -> Vec<String> {
        self.requests()
            .iter()
            .map(|request| request.head.split(' ').nth(1).unwrap().to_owned())
            .collect()
    }
}

impl Request {
    pub fn header(&self, name: &str) -> Option<&str> {
        let mut fields = self.head.lines().filter_map(|line| line.split_once(": "));
        fields.find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value)
    }
}

fn read_request(stream: &TcpStream) -> Request {
    let mut reader = BufReader::new(stream);
    let mut request = Request { head: String::new(), body: Vec::new() };
    while reader.read_line(&mut request.head).unwrap() > "\r\n".len() {}
    let length = request.header("content-length").map_or(0, |length| length.parse().unwrap());
    reader.take(length).read_to_end(&mut request.body).unwrap();
    request
}
