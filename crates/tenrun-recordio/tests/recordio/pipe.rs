use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::process::Command;
use std::sync::mpsc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use tempfile::TempDir;
use tenrun_recordio::{ErrorKind, Fifo, Framing, PipeChannel, ReadOptions, Reader};

use crate::support::*;

const BRIEFLY: Duration = Duration::from_millis(50);

struct Channel {
    folder: TempDir,
}

impl Channel {
    fn new() -> Self {
        Self { folder: tempfile::tempdir().unwrap() }
    }

    fn reader(&self) -> PipeChannel {
        PipeChannel::new(self.folder.path(), "train")
    }

    fn path(&self, epoch: u32) -> PathBuf {
        self.folder.path().join(format!("train_{epoch}"))
    }

    /// One epoch that carries `bytes`.
    fn stream(&self, bytes: Vec<u8>, options: &ReadOptions) -> Reader<Fifo> {
        serve(self.path(0), move |mut fifo| drop(fifo.write_all(&bytes)));
        self.reader().next_epoch(options).unwrap()
    }
}

fn make_fifo(path: &PathBuf) {
    assert!(Command::new("mkfifo").arg(path).status().unwrap().success());
}

/// Creates a FIFO and writes to it, on another thread.
fn serve(path: PathBuf, write: impl FnOnce(File) + Send + 'static) -> JoinHandle<()> {
    thread::spawn(move || {
        make_fifo(&path);
        write(File::create(path).unwrap());
    })
}

fn expect_repeated(payload: &[u8], count: usize) {
    let channel = Channel::new();
    let options = ReadOptions::new().read_size(65536);
    let mut reader = channel.stream(part(0, payload).repeat(count), &options);
    for _ in 0..count {
        assert!(reader.next_record().unwrap() == Some(payload));
    }
    assert_eq!(reader.next_record().unwrap(), None);
}

fn four_bytes_at_a_time(bytes: Vec<u8>) -> (Records, Option<tenrun_recordio::Error>) {
    let options = ReadOptions::new().framing(Framing::RecordIo).read_size(4);
    drain(Channel::new().stream(bytes, &options).records())
}

#[test]
fn an_invalid_magic_word_is_an_error() {
    let (_, error) = four_bytes_at_a_time(b"not a magic number".to_vec());
    assert!(matches!(error.unwrap().kind(), ErrorKind::BadMagic { found: 0x2074_6f6e }));
}

#[test]
fn one_record_is_read_four_bytes_at_a_time() {
    let payload = b"twenty-six bytes of record";
    let (records, error) = four_bytes_at_a_time(part(0, payload));
    assert_eq!((records, error.is_none()), (vec![payload.to_vec()], true));
}

#[test]
fn several_records_are_read_four_bytes_at_a_time() {
    let (records, error) = four_bytes_at_a_time([part(0, b"abcd0"), part(0, b"abcd1")].concat());
    assert_eq!(records, [b"abcd0", b"abcd1"]);
    assert!(error.is_none());
}

#[test]
fn records_of_two_million_bytes_outgrow_the_buffer() {
    expect_repeated(&vec![b'S'; 2_000_000], 2);
}

#[test]
fn two_million_records_of_two_bytes_all_arrive() {
    expect_repeated(b"SS", 2_000_000);
}

#[test]
fn epochs_come_late_in_short_writes_and_may_be_left_early() {
    let channel = Channel::new();
    let paths = [0, 1, 2].map(|epoch| channel.path(epoch));
    thread::spawn(move || {
        for (path, count) in paths.into_iter().zip([100_000, 0, 3]) {
            thread::sleep(BRIEFLY);
            let bytes = part(0, count.to_string().as_bytes()).repeat(count);
            let trickle = move |mut fifo: File| {
                let _ = bytes.chunks(3).try_for_each(|chunk| {
                    thread::sleep(Duration::from_millis(1));
                    fifo.write_all(chunk)
                });
            };
            serve(path, trickle).join().unwrap();
        }
    });
    let mut train = channel.reader();
    let mut next_epoch = || train.next_epoch(&ReadOptions::new()).unwrap();
    assert_eq!(next_epoch().next_record().unwrap().unwrap(), b"100000");
    assert_eq!(next_epoch().count_records().unwrap(), 0);
    assert_eq!(drain(next_epoch().records()).0, [b"3"; 3]);
}

#[test]
fn the_timeout_covers_a_missing_fifo_and_a_missing_writer() {
    let channel = Channel::new();
    let mut train = channel.reader().timeout(BRIEFLY);
    let missing = train.next_epoch(&ReadOptions::new()).err().unwrap();
    assert!(matches!(missing.kind(), ErrorKind::PipeMissing { waited: BRIEFLY }));

    make_fifo(&channel.path(0));
    let unwritten = train.next_epoch(&ReadOptions::new()).err().unwrap();
    assert!(matches!(unwritten.kind(), ErrorKind::PipeStalled { .. }));
    assert_eq!(unwritten.location().file, Some(channel.path(0)));
}

#[test]
fn a_stalled_writer_times_out_and_reading_can_resume() {
    let channel = Channel::new();
    make_fifo(&channel.path(0));
    // Opened for reading too, so that the first bytes are there before any timeout starts.
    let mut fifo = File::options().read(true).write(true).open(channel.path(0)).unwrap();
    let bytes = [part(0, b"first"), part(0, b"second")].concat();
    fifo.write_all(&bytes[..26]).unwrap();
    let (resume, resumed) = mpsc::channel();
    let writer = thread::spawn(move || resumed.recv().map(|()| fifo.write_all(&bytes[26..])));

    let mut reader = channel.reader().timeout(BRIEFLY).next_epoch(&ReadOptions::new()).unwrap();
    assert_eq!(reader.next_record().unwrap().unwrap(), b"first");
    let stalled = reader.next_record().unwrap_err();
    assert!(matches!(stalled.kind(), ErrorKind::PipeStalled { .. }));
    assert_eq!(stalled.location().record, Some(1));

    resume.send(()).unwrap();
    writer.join().unwrap().unwrap().unwrap();
    assert_eq!(reader.next_record().unwrap().unwrap(), b"second");
}

#[test]
fn a_writer_that_dies_inside_a_record_is_not_a_clean_end() {
    let (records, error) = four_bytes_at_a_time(part(0, b"whole").repeat(2)[..27].to_vec());
    assert_eq!(records, [b"whole"]);
    assert!(matches!(error.unwrap().kind(), ErrorKind::Truncated { missing: 5 }));
}

#[test]
fn a_job_checks_the_mode_and_shares_the_epoch_number() {
    let job = tempfile::tempdir().unwrap();
    let root = job.path();
    for folder in ["input/config", "input/data"] {
        fs::create_dir_all(root.join(folder)).unwrap();
    }
    let config =
        r#"{"train": {"TrainingInputMode": "PIPE"}, "test": {"TrainingInputMode": "File"}}"#;
    fs::write(root.join("input/config/inputdataconfig.json"), config).unwrap();
    let refusal = |name| PipeChannel::of_job(root, name).unwrap_err().to_string();
    assert!(refusal("test").contains("in File mode"));
    assert!(refusal("other").ends_with("the job has: test, train"));

    for epoch in 0..2 {
        let path = root.join(format!("input/data/train_{epoch}"));
        serve(path, move |mut fifo| fifo.write_all(&part(0, &[epoch])).unwrap());
        let reader = PipeChannel::of_job(root, "train").unwrap().next_epoch(&ReadOptions::new());
        assert_eq!(drain(reader.unwrap().records()).0, [[epoch]]);
    }
    assert_eq!(fs::read_to_string(root.join("pipe_state/.train-pipe_mode-state")).unwrap(), "2");
}

#[test]
fn an_epoch_in_another_framing_is_left_for_the_next_call() {
    let channel = Channel::new();
    // More than a FIFO holds, from a writer that comes only once.
    let text = "a line of text\n".repeat(10_000);
    serve(channel.path(0), move |mut fifo| fifo.write_all(text.as_bytes()).unwrap());
    let mut train = channel.reader();
    for _ in 0..2 {
        let refusal = train.next_epoch(&ReadOptions::new()).err().unwrap();
        assert!(matches!(refusal.kind(), ErrorKind::UnknownFraming { .. }));
    }
    let lines = ReadOptions::new().framing(Framing::Lines);
    assert_eq!(drain(train.next_epoch(&lines).unwrap().records()).0, [b"a line of text"; 10_000]);
    assert_eq!(fs::read_dir(channel.folder.path()).unwrap().count(), 1);

    serve(channel.path(1), move |mut fifo| fifo.write_all(b"second").unwrap());
    assert_eq!(drain(train.next_epoch(&lines).unwrap().records()).0, [b"second"]);
}

#[test]
fn an_endless_epoch_cannot_be_given_back() {
    let channel = Channel::new();
    let block = part(0, &[0; 1 << 16]);
    serve(channel.path(0), move |mut fifo| while fifo.write_all(&block).is_ok() {});
    let mut train = channel.reader();
    let receipt = train.receipt();
    drop(train.next_epoch(&ReadOptions::new()).unwrap());
    assert!(!receipt.give_back());

    serve(channel.path(1), move |mut fifo| fifo.write_all(&part(0, b"second")).unwrap());
    assert_eq!(drain(train.next_epoch(&ReadOptions::new()).unwrap().records()).0, [b"second"]);
}
