//! Connections for reuse.
//!
//! `sqlx`'s pool pings each connection that comes back, with no deadline. That adds a round trip
//! to each group of receipts, and a silent network takes its connections one by one for good.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use sqlx::{AssertSqlSafe, Connection, Database, Executor};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

use crate::Result;
use crate::driver::unavailable;

const CONNECT_TIME: Duration = Duration::from_secs(5);
/// Only a connection that has been idle is likely to be dead.
const TRUSTED_FOR: Duration = Duration::from_millis(100);
const PING_TIME: Duration = Duration::from_millis(500);

pub type Options<DB> = <<DB as Database>::Connection as Connection>::Options;

pub async fn connect<DB: Database>(options: &Options<DB>) -> Result<DB::Connection> {
    let late = |_| unavailable(format!("no connection within {CONNECT_TIME:?}"));
    timeout(CONNECT_TIME, DB::Connection::connect_with(options))
        .await
        .map_err(late)?
        .map_err(unavailable)
}

pub struct Pool<DB: Database> {
    places: Arc<Semaphore>,
    idle: Mutex<Vec<(DB::Connection, Instant)>>,
}

/// Dropping it closes the connection, unless that was left clean.
pub struct Lease<DB: Database> {
    pub connection: Option<DB::Connection>,
    pub is_clean: bool,
    pool: Arc<Pool<DB>>,
    _place: OwnedSemaphorePermit,
}

impl<DB: Database> Pool<DB> {
    pub fn new(size: usize) -> Arc<Self> {
        Arc::new(Self { places: Arc::new(Semaphore::new(size)), idle: Mutex::default() })
    }

    fn idle(&self) -> MutexGuard<'_, Vec<(DB::Connection, Instant)>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// `set_up` runs on each new connection.
    pub async fn lease(
        self: &Arc<Self>,
        options: &Options<DB>,
        set_up: &'static str,
    ) -> Result<Lease<DB>>
    where
        for<'c> &'c mut DB::Connection: Executor<'c, Database = DB>,
    {
        let place = self.places.clone().acquire_owned().await.map_err(unavailable)?;
        let mut idle = self.idle().pop();
        if let Some((connection, _)) =
            idle.as_mut().filter(|(_, since)| since.elapsed() > TRUSTED_FOR)
            && !matches!(timeout(PING_TIME, connection.ping()).await, Ok(Ok(())))
        {
            // The others have been idle for longer.
            self.idle().clear();
            idle = None;
        }
        let connection = match idle {
            Some((connection, _)) => connection,
            None => {
                let mut connection = connect::<DB>(options).await?;
                connection.execute(AssertSqlSafe(set_up)).await.map_err(unavailable)?;
                connection
            }
        };
        Ok(Lease {
            connection: Some(connection),
            is_clean: true,
            pool: self.clone(),
            _place: place,
        })
    }

    /// Waits for the connections that are in use, and closes all.
    pub async fn close(&self, size: usize) {
        let _all = self.places.acquire_many(size as u32).await;
        self.places.close();
        let idle = std::mem::take(&mut *self.idle());
        for (connection, _) in idle {
            let _ = connection.close().await;
        }
    }
}

impl<DB: Database> Drop for Lease<DB> {
    fn drop(&mut self) {
        if let Some(connection) = self.connection.take().filter(|_| self.is_clean) {
            self.pool.idle().push((connection, Instant::now()));
        }
    }
}
