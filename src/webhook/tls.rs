//! The serving certificate, which follows its files.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde_json::json;
use tokio::sync::watch;
use tokio_rustls::TlsAcceptor;

use super::log;
use super::metrics::Metrics;

/// The kubelet swaps a mounted Secret through a symlink, which only a comparison of contents sees everywhere.
const POLL: Duration = Duration::from_millis(500);

pub struct Certificate {
    chain: PathBuf,
    key: PathBuf,
    /// The contents that were last tried, whether or not they were good.
    seen: Option<[Vec<u8>; 2]>,
    current: watch::Sender<TlsAcceptor>,
}

impl Certificate {
    pub fn load(chain: &Path, key: &Path) -> Result<Self> {
        let contents = read(chain, key)?;
        let current = watch::Sender::new(acceptor(chain, key, &contents)?);
        Ok(Self {
            chain: chain.into(),
            key: key.into(),
            seen: Some(contents),
            current,
        })
    }

    pub fn acceptors(&self) -> watch::Receiver<TlsAcceptor> {
        self.current.subscribe()
    }

    /// A pair that is half written or does not match leaves the last good one in use.
    pub async fn follow(mut self, metrics: Arc<Metrics>) {
        loop {
            tokio::time::sleep(POLL).await;
            let contents = read(&self.chain, &self.key);
            if contents.as_ref().ok() == self.seen.as_ref() {
                continue;
            }
            self.seen = contents.as_ref().ok().cloned();
            match contents.and_then(|contents| acceptor(&self.chain, &self.key, &contents)) {
                Ok(acceptor) => {
                    self.current.send_replace(acceptor);
                    metrics
                        .certificate_reloads
                        .with_label_values(&["loaded"])
                        .inc();
                    log::info("certificate reloaded", json!({}));
                }
                Err(error) => {
                    metrics
                        .certificate_reloads
                        .with_label_values(&["failed"])
                        .inc();
                    log::warn(
                        "keeping the previous certificate",
                        json!({"error": format!("{error:#}")}),
                    );
                }
            }
        }
    }
}

fn read(chain: &Path, key: &Path) -> Result<[Vec<u8>; 2]> {
    let read = |what, path: &Path| {
        fs::read(path).with_context(|| format!("cannot read the {what} {}", path.display()))
    };
    Ok([read("certificate", chain)?, read("key", key)?])
}

fn acceptor(
    chain_path: &Path,
    key_path: &Path,
    [chain, key]: &[Vec<u8>; 2],
) -> Result<TlsAcceptor> {
    let chain_path = chain_path.display();
    let key_path = key_path.display();
    let chain: Vec<_> = CertificateDer::pem_slice_iter(chain)
        .collect::<Result<_, _>>()
        .with_context(|| format!("{chain_path} is not valid PEM"))?;
    ensure!(!chain.is_empty(), "{chain_path} holds no PEM certificate");
    let key = PrivateKeyDer::from_pem_slice(key)
        .map_err(|_| anyhow!("{key_path} holds no unencrypted PEM key"))?;
    #[expect(
        deprecated,
        reason = "ring lacks post-quantum key exchange, but it is what kube's client is built with"
    )]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let mut config = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(chain, key)
        .with_context(|| {
            format!("cannot serve the certificate {chain_path} with the key {key_path}")
        })?;
    config.alpn_protocols = vec![b"http/1.1".to_vec()];
    Ok(Arc::new(config).into())
}
