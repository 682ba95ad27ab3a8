//! Every operator looks at the deadline while it works.
//!
//! Calls of each operator are collected from small models, and enlarged. A run is then watched for
//! a long stretch without a look. Stretches are counted in the thread's own processor time, so a
//! busy machine does not lengthen them.

mod calls;
mod enlarge;
mod rare;

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};
use tenrun::{CancelToken, ErrorKind, Interrupt};
use tenrun_graph::Context;
use tenrun_threads::{ThreadPool, Threads};

use self::calls::Call;

/// Longer than copying an enlarged tensor takes, and shorter than an unoptimized loop over one.
const HARMLESS: Duration = Duration::from_millis(20);
/// A run is cancelled after this time.
const LONG_ENOUGH: Duration = Duration::from_millis(120);

fn processor_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap()
}

/// The longest stretch without a look, and the whole time. `None` if the inputs are refused.
fn watch(call: &Call, pool: &Arc<ThreadPool>) -> Option<[Duration; 2]> {
    let (token, start) = (CancelToken::default(), processor_time());
    let looks = Arc::new(Mutex::new(vec![start]));
    let (record, cancel) = (looks.clone(), token.clone());
    let interrupt = Interrupt::on(token).polling(move || {
        let now = processor_time();
        record.lock().unwrap().push(now);
        (now - start > LONG_ENOUGH).then(|| cancel.cancel());
    });
    let inputs = Vec::from_iter(&call.inputs);
    let outcome = interrupt.scope(|| {
        tenrun_graph::evaluate(&*call.operator, &inputs, &mut Context::new(pool.clone()))
    });
    let looks = looks.lock().unwrap();
    let longest = looks.windows(2).map(|pair| pair[1] - pair[0]).max().unwrap_or_default();
    let has_run = outcome.err().is_none_or(|error| error.kind() == ErrorKind::Cancelled);
    has_run.then(|| [longest, looks[looks.len() - 1] - start])
}

/// The public types in `tenrun-ops` and `tenrun-cpu` that implement `Operator`.
fn operator_types() -> BTreeSet<String> {
    let sources = |name| format!("{}/../{name}/src", env!("CARGO_MANIFEST_DIR"));
    let folders = ["tenrun-ops", "tenrun-cpu"].map(sources).map(walkdir::WalkDir::new);
    let files =
        folders.into_iter().flatten().map(Result::unwrap).filter(|it| it.file_type().is_file());
    let source = String::from_iter(files.map(|it| std::fs::read_to_string(it.path()).unwrap()));
    let names = source
        .lines()
        .filter_map(|line| line.strip_prefix("impl Operator for ")?.strip_suffix(" {"));
    let is_public = |name: &&str| {
        ["struct", "enum"].iter().any(|kind| {
            [" ", ";", "("].iter().any(|end| source.contains(&format!("pub {kind} {name}{end}")))
        })
    };
    names
        .filter(is_public)
        .filter(|name| !rare::WITHOUT_LOOPS.contains(name))
        .map(String::from)
        .collect()
}

#[test]
fn every_operator_looks_at_the_deadline_while_it_works() {
    // For many threads a kernel cuts even a short job into many tasks, and looks between them. With
    // the pool kept busy, one thread takes them all.
    let pool = ThreadPool::oversubscribed(16);
    Threads::of(&pool).run(2, &|task, _| {
        if task == 0 {
            watch_all(&pool)
        }
    });
}

fn watch_all(pool: &Arc<ThreadPool>) {
    let (mut untried, mut blind) = (operator_types(), Vec::new());
    for call in calls::collect() {
        let enlarged = enlarge::enlarged(&call);
        // An operator on a few scalars or on whole lists has nothing to enlarge.
        let mut is_tried = enlarged.is_empty();
        for call in enlarged {
            // A stretch that the machine made long is not so each time.
            let mut runs = (0..4).map_while(|_| watch(&call, pool)).peekable();
            is_tried |= runs.peek().is_some();
            if runs.peek().is_some() && runs.all(|[longest, all]| longest > HARMLESS.max(all / 4)) {
                blind.push(call.to_string());
            }
        }
        if is_tried {
            untried.retain(|name| !call.is_of_type(name));
        }
    }
    assert!(
        blind.is_empty() && untried.is_empty(),
        "these need to call `pace` in their loops: {blind:#?}\nthese need a call in `rare.rs`: {untried:?}"
    );
}
