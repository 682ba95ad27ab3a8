//! Answers `POST /embed`, whose body is a sentence, with that sentence's vector.
//!
//! Each core computes one request at a time. A few more may wait, and the rest are turned away.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::post;
use axum::{Json, Router};
use clap::Parser;
use tenrun::Loader;
use tenrun::text::Embedder;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;

const MOST_WAITING: usize = 64;

#[derive(Parser)]
struct Arguments {
    /// A folder with a model of embeddings, or a name such as hf:Xenova/all-MiniLM-L6-v2
    model: PathBuf,
    /// Where to listen
    #[arg(long, default_value = "127.0.0.1:8080")]
    address: SocketAddr,
}

struct Service {
    embedder: Embedder,
    admitted: Semaphore,
    cores: Arc<Semaphore>,
}

impl Service {
    async fn embed_in_turn(self: Arc<Self>, sentence: String) -> Result<Vec<f32>> {
        let core = self.cores.clone().acquire_owned().await?;
        // The core stays taken until the work ends, even if the client leaves.
        tokio::task::spawn_blocking(move || {
            let _core = core;
            Ok(self.embedder.embed([sentence])?.concat())
        })
        .await?
    }
}

async fn answer(
    State(service): State<Arc<Service>>,
    sentence: String,
) -> Result<Json<Vec<f32>>, (StatusCode, String)> {
    let busy = |_| (StatusCode::SERVICE_UNAVAILABLE, "too many requests are waiting".into());
    let _place = service.admitted.try_acquire().map_err(busy)?;
    let vector = service.clone().embed_in_turn(sentence).await;
    vector.map(Json).map_err(|error| (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))
}

#[tokio::main]
async fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let cores = std::thread::available_parallelism()?.get();
    let service = Service {
        embedder: Embedder::open_with(arguments.model, &Loader::new().threads(1))?,
        admitted: Semaphore::new(cores + MOST_WAITING),
        cores: Semaphore::new(cores).into(),
    };
    let listener = TcpListener::bind(arguments.address).await?;
    println!("http://{}/embed", listener.local_addr()?);
    let routes = Router::new().route("/embed", post(answer)).with_state(Arc::new(service));
    Ok(axum::serve(listener, routes).await?)
}
