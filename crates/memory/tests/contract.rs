use toolgate_memory::MemoryStore;
use toolgate_ports::{Store, store_contract};

async fn with_store(case: impl AsyncFnOnce(&dyn Store)) {
    case(&MemoryStore::default()).await;
}

store_contract!(with_store);
