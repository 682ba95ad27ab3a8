//! A cache of packed weights changes no result, whatever happens to the model or to the folder.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, SystemTime};

use tempfile::tempdir;
use tenrun::io::{MemorySource, ModelFile};
use tenrun::{DType, Loader, Tensor};
use tenrun_safety::{Sample, onnx_samples, tfjs_samples, tflite_samples};

use crate::onnx::nodes;
use crate::run;
use crate::weights::{SIDE, assert_close, file, matrix, row, times};

/// After this, a file's hashes are remembered.
const SETTLING: Duration = Duration::from_millis(150);

/// Writes a model in place, and gives its right answer.
fn write_model(path: &Path, seed: usize) -> Vec<f32> {
    let weights = [matrix(&[SIDE, 200], seed, DType::F32)];
    fs::write(path, file(&[SIDE as i64], nodes("y = MatMul x w0"), &weights)).unwrap();
    times(&row(), &weights[0])
}

#[track_caller]
fn assert_answers(model: &Path, cache: &Path, expected: &[f32]) {
    let model = Loader::new().cache(cache).open(model).unwrap();
    assert_close(run(&model, row()).unwrap().as_slice().unwrap(), expected, 1e-5);
}

fn files(cache: &Path, extension: &str) -> Vec<PathBuf> {
    let paths = fs::read_dir(cache).unwrap().map(|it| it.unwrap().path());
    paths.filter(|path| path.extension().unwrap() == extension).collect()
}

fn set_modified(path: &Path, time: SystemTime) {
    File::options().write(true).open(path).unwrap().set_modified(time).unwrap();
}

fn modified(path: &Path) -> SystemTime {
    fs::metadata(path).unwrap().modified().unwrap()
}

fn answers(loader: &Loader, sample: &Sample) -> Option<Vec<Tensor>> {
    let files = MemorySource::new().with("model", sample.model.clone());
    let file =
        ModelFile::from_source(files.with("weights", sample.weights.clone()), "model").ok()?;
    let model = loader.load(&file).ok()?;
    let ports = model.signatures().next()?.inputs.iter().filter(|it| it.default.is_none());
    let outputs = model.run(ports.map(|it| it.name.as_str()).zip(sample.inputs.clone())).ok()?;
    Some(outputs.into_vec())
}

#[test]
fn models_of_every_format_give_the_same_bits_from_a_cache() {
    let (cache, mut compared) = (tempdir().unwrap(), 0);
    let (plain, cached) = (Loader::new(), Loader::new().cache(cache.path()));
    let bits = |outputs: Vec<Tensor>| {
        Vec::from_iter(outputs.iter().map(|it| it.as_bytes().map(Vec::from).ok()))
    };
    for sample in [onnx_samples(), tflite_samples(), tfjs_samples()].concat() {
        let first = answers(&cached, &sample).map(bits);
        let Some(entry) = files(cache.path(), "weights").pop() else { continue };
        set_modified(&entry, SystemTime::UNIX_EPOCH);
        let [second, expected] = [&cached, &plain].map(|loader| answers(loader, &sample).map(bits));
        assert!(first == expected && second == expected, "{}", sample.name);
        assert_eq!(modified(&entry), SystemTime::UNIX_EPOCH, "{} was packed again", sample.name);
        fs::remove_file(entry).unwrap();
        compared += 1;
    }
    assert!(compared > 100, "{compared}");
}

#[test]
fn a_changed_model_never_gets_old_weights() {
    let folder = tempdir().unwrap();
    let (model, cache) = (folder.path().join("model.onnx"), folder.path().join("cache"));
    for (seed, pause) in
        [SETTLING, SETTLING, Duration::ZERO, Duration::ZERO, SETTLING].into_iter().enumerate()
    {
        // The same file, of the same size and age.
        let expected = write_model(&model, seed);
        set_modified(&model, SystemTime::UNIX_EPOCH);
        thread::sleep(pause);
        (0..2).for_each(|_| assert_answers(&model, &cache, &expected));
        assert_eq!(files(&cache, "weights").len(), 1);
    }
}

#[test]
fn a_damaged_entry_is_rebuilt() {
    let folder = tempdir().unwrap();
    let (model, cache) = (folder.path().join("model.onnx"), folder.path().join("cache"));
    let expected = write_model(&model, 0);
    thread::sleep(SETTLING);
    assert_answers(&model, &cache, &expected);
    for path in [files(&cache, "weights"), files(&cache, "hashes")].concat() {
        let whole = fs::read(&path).unwrap();
        let flipped = |at: usize| [&whole[..at], &[whole[at] ^ 0x40], &whole[at + 1..]].concat();
        let cut = |len: usize| whole[..len].to_vec();
        let places = [0, 15, whole.len() / 2, whole.len() - 30, whole.len() - 10, whole.len() - 1];
        for damaged in places.into_iter().flat_map(|at| [flipped(at), cut(at)]) {
            fs::write(&path, damaged).unwrap();
            assert_answers(&model, &cache, &expected);
            assert!(path.extension().unwrap() == "hashes" || fs::read(&path).unwrap() == whole);
        }
    }
}

#[test]
fn loads_race_for_an_entry_and_outlive_it() {
    let folder = tempdir().unwrap();
    let (model, cache) = (folder.path().join("model.onnx"), folder.path().join("cache"));
    let expected = write_model(&model, 0);
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| assert_answers(&model, &cache, &expected));
        }
    });
    assert_eq!(["weights", "partial"].map(|kind| files(&cache, kind).len()), [1, 0]);

    let mapped = Loader::new().cache(&cache).open(&model).unwrap();
    assert_answers(&model, &cache, &write_model(&model, 1));
    assert_close(run(&mapped, row()).unwrap().as_slice().unwrap(), &expected, 1e-5);
}
