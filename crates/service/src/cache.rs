//! This replica's copy of the world.

use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwapOption;
use tokio::sync::Mutex;
use toolgate_domain::{World, limits};
use toolgate_ports::{Delta, Store, StoreError};

use crate::Error;
use crate::error::within;

/// Long enough to reload a very large instance.
const RELOAD_DEADLINE: Duration = Duration::from_secs(120);

pub(crate) struct WorldCache {
    store: Arc<dyn Store>,
    world: ArcSwapOption<World>,
    /// One catch-up at a time; those who wait find the work done.
    catching_up: Mutex<()>,
}

impl WorldCache {
    pub fn new(store: Arc<dyn Store>) -> Self {
        Self { store, world: ArcSwapOption::empty(), catching_up: Mutex::new(()) }
    }

    /// The last world that was read, which may be stale.
    pub fn last_known(&self) -> Result<Arc<World>, Error> {
        self.world.load_full().ok_or(Error::Starting)
    }

    /// A world that holds every change acknowledged before this call.
    pub async fn fresh(&self) -> Result<Arc<World>, Error> {
        Ok(self.refresh(limits::STORE_DEADLINE).await?)
    }

    pub async fn refresh_patiently(&self) -> Result<Arc<World>, StoreError> {
        self.refresh(RELOAD_DEADLINE).await
    }

    async fn refresh(&self, catch_up_deadline: Duration) -> Result<Arc<World>, StoreError> {
        let known = self.world.load_full();
        let revision = within(limits::STORE_DEADLINE, self.store.revision()).await?;
        if let Some(known) = known.filter(|known| known.revision == revision) {
            return Ok(known);
        }
        within(catch_up_deadline, async {
            let _turn = self.catching_up.lock().await;
            match self.world.load_full() {
                Some(known) if known.revision == revision => Ok(known),
                Some(known) => self.catch_up(&known).await,
                None => self.load().await,
            }
        })
        .await
    }

    async fn catch_up(&self, known: &World) -> Result<Arc<World>, StoreError> {
        let delta = self.store.changes_since(known.revision).await?;
        match delta.and_then(|delta| replay(known, &delta)) {
            Some(world) => Ok(self.advance(world)),
            None => self.load().await,
        }
    }

    /// Replaces the copy outright: a restored database can be at an earlier revision.
    pub async fn load(&self) -> Result<Arc<World>, StoreError> {
        let world = Arc::new(self.store.load().await?);
        self.world.store(Some(world.clone()));
        Ok(world)
    }

    /// Takes a committed world, unless a later one is already here.
    pub fn advance(&self, world: World) -> Arc<World> {
        let world = Arc::new(world);
        self.world.rcu(|known| {
            known.clone().filter(|known| known.revision > world.revision).or(Some(world.clone()))
        });
        world
    }
}

fn replay(known: &World, delta: &Delta) -> Option<World> {
    let mut world = known.clone();
    world.revision = delta.revision;
    delta.changes.iter().try_for_each(|change| world.apply(change)).ok()?;
    Some(world)
}
