//! An OPA server on loopback, set up for speed.

use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use aws_lc_rs::encoding::AsBigEndian;
use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, KeyPair};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use serde_json::{Value, json};

use crate::client::{Connection, get};
use crate::server::{Running, folder_on_disk};

pub struct Opa {
    pub address: String,
    _process: Running,
}

impl Opa {
    pub async fn start(policy: &str, data: &Value) -> Result<Self> {
        let folder = folder_on_disk()?;
        std::fs::write(folder.path().join("bench.rego"), policy)?;
        std::fs::write(folder.path().join("data.json"), data.to_string())?;
        let address = std::net::TcpListener::bind("127.0.0.1:0")?.local_addr()?.to_string();
        let process = Command::new(std::env::var_os("OPA").unwrap_or("opa".into()))
            .env_clear()
            // Memory for speed: it collects garbage a tenth as often.
            .env("GOGC", "1000")
            .args([
                "run",
                "--server",
                "--skip-version-check",
                "--log-level=error",
                "--optimize-store-for-read-speed",
                "--addr",
                &address,
            ])
            .args(["bench.rego", "data.json"])
            .current_dir(&folder)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .map(Running)
            .context("cannot run OPA; set OPA to its executable")?;
        for _ in 0..600 {
            if let Ok(mut connection) = Connection::open(&address).await
                && connection.send(&get("/health", "{}")).await.is_ok()
            {
                return Ok(Self { address, _process: process });
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        bail!("OPA did not start")
    }
}

/// A new P-256 private key, as a JWK.
pub fn signing_key() -> Result<Value> {
    let pair = EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING)?;
    let (x, y) = pair
        .public_key()
        .as_ref()
        .get(1..)
        .and_then(|point| point.split_at_checked(32))
        .context("not a point")?;
    let d = BASE64.encode(pair.private_key().as_be_bytes()?.as_ref());
    Ok(json!({ "kty": "EC", "crv": "P-256", "x": BASE64.encode(x), "y": BASE64.encode(y), "d": d }))
}
