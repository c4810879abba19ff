#![allow(clippy::unwrap_used)]

use toolgate_ports::{Store, store_contract};

async fn with_store(case: impl AsyncFnOnce(&dyn Store)) {
    let folder = tempfile::tempdir().unwrap();
    let store = toolgate_sqlite::open(&folder.path().join("test.db"));
    store.prepare().await.unwrap();
    case(&store).await;
    store.close().await;
}

store_contract!(with_store);
