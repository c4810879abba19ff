//! Throwaway databases for tests, on the server that `TEST_DATABASE_URL` names.

use sqlx::{AssertSqlSafe, Connection, PgConnection};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// An empty schema of its own, so that tests can run side by side.
pub struct Scratch {
    /// Connects with that schema as the only one on the search path.
    pub url: String,
    schema: String,
}

impl Scratch {
    pub async fn create() -> Result<Self> {
        let server = std::env::var("TEST_DATABASE_URL")
            .map_err(|_| "TEST_DATABASE_URL is not set; run these tests with `cargo xtask test`")?;
        let schema = format!("test_{}", uuid::Uuid::now_v7().simple());
        let joiner = if server.contains('?') { '&' } else { '?' };
        let scratch =
            Self { url: format!("{server}{joiner}options=-c%20search_path%3D{schema}"), schema };
        scratch.execute(&format!("CREATE SCHEMA {}", scratch.schema)).await?;
        Ok(scratch)
    }

    pub async fn execute(&self, sql: &str) -> Result<()> {
        let mut connection = PgConnection::connect(&self.url).await?;
        sqlx::raw_sql(AssertSqlSafe(sql)).execute(&mut connection).await?;
        Ok(connection.close().await?)
    }

    pub async fn remove(&self) -> Result<()> {
        self.execute(&format!("DROP SCHEMA {} CASCADE", self.schema)).await
    }
}
