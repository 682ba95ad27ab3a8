//! Work that JavaScript polls, so that the page lives on meanwhile.

use std::cell::{Cell, RefCell};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};

use js_sys::Function;
use tenrun::{CancelToken, Interrupt};
use wasm_bindgen::prelude::*;

use crate::error::Result;

/// How long a run may hold the thread, unless a single step takes longer.
const SLICE_MILLISECONDS: f64 = 25.0;

thread_local! {
    static SLICE_END: Cell<f64> = const { Cell::new(0.0) };
    /// A waker must suit any thread, so it cannot hold this. One task is under way at a time.
    static WAKE: RefCell<Option<Function>> = const { RefCell::new(None) };
}

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(js_namespace = performance)]
    fn now() -> f64;
}

pub fn is_slice_over() -> bool {
    now() >= SLICE_END.get()
}

struct CallBack;

impl Wake for CallBack {
    fn wake(self: Arc<Self>) {
        WAKE.take().iter().for_each(|wake| _ = wake.call0(&JsValue::NULL));
    }
}

#[wasm_bindgen]
pub struct Task(Pin<Box<dyn Future<Output = Result<JsValue>>>>);

impl Task {
    pub fn new<T: Into<JsValue>>(work: impl Future<Output = Result<T>> + 'static) -> Self {
        Self(Box::pin(async { work.await.map(Into::into) }))
    }
}

#[wasm_bindgen]
impl Task {
    /// Gives the result, or `undefined` if it is to be polled again once it has called `wake`. From
    /// the `deadline` on, it fails as cancelled.
    pub fn poll(&mut self, deadline: f64, wake: Function) -> Result<JsValue> {
        WAKE.set(Some(wake));
        SLICE_END.set(now() + SLICE_MILLISECONDS);
        let token = CancelToken::default();
        // This target has no `Instant`.
        let interrupt = Interrupt::on(token.clone()).polling(move || {
            if deadline < f64::INFINITY && now() >= deadline {
                token.cancel();
            }
        });
        let waker = Waker::from(Arc::new(CallBack));
        match interrupt.scope(|| self.0.as_mut().poll(&mut Context::from_waker(&waker))) {
            Poll::Ready(outcome) => outcome,
            Poll::Pending => Ok(JsValue::UNDEFINED),
        }
    }
}
