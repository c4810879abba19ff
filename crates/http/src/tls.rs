use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::{ServerConfig, crypto};

/// So that a renewed certificate needs no restart.
const READ_EVERY: Duration = Duration::from_secs(60);

#[derive(Debug, thiserror::Error)]
#[error("cannot use {} for TLS: {cause}", file.display())]
pub struct TlsError {
    file: PathBuf,
    cause: String,
}

fn fault(file: &Path, cause: impl ToString) -> TlsError {
    TlsError { file: file.into(), cause: cause.to_string() }
}

fn read_pem(file: &Path) -> Result<String, TlsError> {
    Ok(std::fs::read_to_string(file).map_err(|error| fault(file, error))?.replace('\u{feff}', ""))
}

pub struct Tls {
    certificates: PathBuf,
    key: PathBuf,
    acceptor: TlsAcceptor,
    read_at: Instant,
}

impl Tls {
    /// From PEM files: the server's certificate and then its chain, and its private key.
    pub fn read(certificates: &Path, key: &Path) -> Result<Self, TlsError> {
        let chain: Result<Vec<_>, _> =
            CertificateDer::pem_slice_iter(read_pem(certificates)?.as_bytes()).collect();
        let chain = chain
            .ok()
            .filter(|chain| !chain.is_empty())
            .ok_or_else(|| fault(certificates, "it holds no PEM certificate"))?;
        let private = PrivateKeyDer::from_pem_slice(read_pem(key)?.as_bytes())
            .map_err(|_| fault(key, "it holds no unencrypted PEM private key"))?;
        let config =
            ServerConfig::builder_with_provider(Arc::new(crypto::aws_lc_rs::default_provider()))
                .with_safe_default_protocol_versions()
                .and_then(|config| config.with_no_client_auth().with_single_cert(chain, private))
                .map_err(|error| {
                    fault(key, format!("it must be the key of the first certificate ({error})"))
                })?;
        Ok(Self {
            certificates: certificates.into(),
            key: key.into(),
            acceptor: Arc::new(config).into(),
            read_at: Instant::now(),
        })
    }

    pub(crate) fn acceptor(&mut self) -> TlsAcceptor {
        if self.read_at.elapsed() > READ_EVERY {
            self.read_at = Instant::now();
            match Self::read(&self.certificates, &self.key) {
                Ok(renewed) => *self = renewed,
                Err(error) => tracing::error!(%error, "keeping the earlier certificate"),
            }
        }
        self.acceptor.clone()
    }
}
