#![allow(clippy::unwrap_used)]

use toolgate_ports::{Store, store_contract};
use toolgate_postgres::scratch::Scratch;

async fn with_store(case: impl AsyncFnOnce(&dyn Store)) {
    let scratch = Scratch::create().await.unwrap();
    let store = toolgate_postgres::open(&scratch.url).unwrap();
    store.prepare().await.unwrap();
    case(&store).await;
    store.close().await;
    scratch.remove().await.unwrap();
}

store_contract!(with_store, #[ignore = "needs PostgreSQL"]);
