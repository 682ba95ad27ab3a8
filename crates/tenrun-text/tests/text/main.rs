//! Tests on the tiny models of `fixtures/text`, whose answers come from the Python libraries.

mod caching;
mod classifying;
mod embedding;
mod faults;
mod generating;
mod templates;

use std::fmt::Debug;
use std::fs;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde_json::Value;
use tempfile::TempDir;

fn fixture(name: &str) -> PathBuf {
    Path::new("../../fixtures/text").join(name)
}

/// A part of `expected.json`, by its JSON pointer.
fn expected<T: DeserializeOwned>(pointer: &str) -> T {
    let all: Value = serde_json::from_slice(&fs::read(fixture("expected.json")).unwrap()).unwrap();
    serde_json::from_value(all.pointer(pointer).unwrap().clone()).unwrap()
}

/// A fixture's folder, to be changed.
struct Copy(TempDir);

impl Copy {
    fn of(name: &str) -> Self {
        fn copy(from: &Path, to: &Path) {
            if from.is_file() {
                return fs::copy(from, to).map(drop).unwrap();
            }
            fs::create_dir_all(to).unwrap();
            from.read_dir()
                .unwrap()
                .flatten()
                .for_each(|it| copy(&it.path(), &to.join(it.file_name())));
        }
        let folder = tempfile::tempdir().unwrap();
        copy(&fixture(name), folder.path());
        Self(folder)
    }

    fn with(self, name: &str, content: impl ToString) -> Self {
        fs::write(self.0.path().join(name), content.to_string()).unwrap();
        self
    }

    /// Sets some members of a JSON file.
    fn setting(self, name: &str, members: Value) -> Self {
        let mut file: Value =
            serde_json::from_slice(&fs::read(self.0.path().join(name)).unwrap()).unwrap();
        members.as_object().unwrap().iter().for_each(|(key, value)| file[key] = value.clone());
        self.with(name, file)
    }

    fn without(self, name: &str) -> Self {
        fs::remove_file(self.0.path().join(name)).unwrap();
        self
    }
}

impl AsRef<Path> for Copy {
    fn as_ref(&self) -> &Path {
        self.0.path()
    }
}

#[track_caller]
fn assert_near(found: &[Vec<f32>], expected: &[Vec<f32>], case: &str) {
    let lengths = |rows: &[Vec<f32>]| Vec::from_iter(rows.iter().map(Vec::len));
    assert_eq!(lengths(found), lengths(expected), "{case}");
    let is_near = found.concat().iter().zip(expected.concat()).all(|(a, b)| (a - b).abs() < 1e-4);
    assert!(is_near, "{case}: {found:?}\nand not {expected:?}");
}

#[track_caller]
fn assert_refused(outcome: tenrun_text::Result<impl Debug>, words: &str) {
    let message = outcome.unwrap_err().to_string();
    assert!(message.contains(words), "{message:?} lacks {words:?}");
}
