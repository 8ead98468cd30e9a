//! HTTP/1.1 over a listener, with or without TLS, within limits.

use std::sync::Arc;
use std::time::Duration;

use axum::serve::Listener;
use axum::{Extension, Router};
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::task::JoinSet;
use tokio::time::timeout;
pub use tokio_rustls::TlsAcceptor;
pub use tokio_util::sync::CancellationToken;

/// Further connections wait in the listener's backlog.
const CONNECTIONS_MAX: usize = 512;

/// How long a peer may take over a TLS handshake, or over the head of a request.
const GREETING_TIME_MAX: Duration = Duration::from_secs(30);

/// How long the answers that are under way at a stop may take.
const DRAIN_TIME_MAX: Duration = Duration::from_secs(2);

/// The certificate that a client showed and the verifier accepted, as an extension of its requests.
#[derive(Clone, Debug)]
pub struct ClientCertificate(pub CertificateDer<'static>);

/// Serves `router` until `stop`, then closes the listener and lets answers under way finish.
pub async fn serve(
    mut listener: impl Listener,
    tls: Option<TlsAcceptor>,
    router: Router,
    stop: &CancellationToken,
) {
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            biased;
            () = stop.cancelled() => break,
            Some(_) = connections.join_next() => {}
            (stream, _) = listener.accept(), if connections.len() < CONNECTIONS_MAX => {
                connections.spawn(greet(stream, tls.clone(), router.clone(), stop.clone()));
            }
        }
    }
    drop(listener);
    let _cut_off = timeout(DRAIN_TIME_MAX, connections.join_all()).await;
}

async fn greet(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    tls: Option<TlsAcceptor>,
    router: Router,
    stop: CancellationToken,
) {
    let Some(tls) = tls else { return converse(stream, router, stop).await };
    if let Ok(Ok(stream)) = timeout(GREETING_TIME_MAX, tls.accept(stream)).await {
        let shown = stream.get_ref().1.peer_certificates().and_then(<[_]>::first);
        let router = match shown {
            Some(shown) => router.layer(Extension(ClientCertificate(shown.clone()))),
            None => router,
        };
        converse(stream, router, stop).await;
    }
}

async fn converse(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    router: Router,
    stop: CancellationToken,
) {
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(GREETING_TIME_MAX)
        .serve_connection(TokioIo::new(stream), TowerToHyperService::new(router));
    let mut connection = std::pin::pin!(connection);
    // A connection's errors are its peer's: it went away, or spoke no HTTP.
    if stop.run_until_cancelled(connection.as_mut()).await.is_none() {
        connection.as_mut().graceful_shutdown();
        let _ = connection.await;
    }
}

/// A server's certificate chain and private key, both in PEM.
#[derive(Clone, Serialize, Deserialize)]
pub struct Identity {
    /// The certificate, and then any that vouch for it.
    pub certificate: String,
    /// The key.
    pub key: String,
}

/// Why an [`Identity`] cannot be made or used.
#[derive(Debug, thiserror::Error)]
pub enum TlsError {
    /// A name is not valid, or there is no randomness.
    #[error("cannot make a certificate: {0}")]
    Generate(#[from] rcgen::Error),
    /// The text is not PEM.
    #[error("cannot read the certificate or its key: {0}")]
    Pem(#[from] pem::Error),
    /// The key does not suit the certificate.
    #[error("cannot use the certificate: {0}")]
    Config(#[from] rustls::Error),
}

impl Identity {
    /// A new key, and a certificate for these host names and IP addresses that signs itself.
    pub fn self_signed(names: Vec<String>) -> Result<Self, TlsError> {
        let made = rcgen::generate_simple_self_signed(names)?;
        Ok(Identity { certificate: made.cert.pem(), key: made.signing_key.serialize_pem() })
    }

    /// Accepts TLS under this identity. With a `verifier`, clients show certificates too.
    pub fn acceptor(
        &self,
        verifier: Option<Arc<dyn rustls::server::danger::ClientCertVerifier>>,
    ) -> Result<TlsAcceptor, TlsError> {
        let chain = CertificateDer::pem_slice_iter(self.certificate.as_bytes());
        let key = PrivateKeyDer::from_pem_slice(self.key.as_bytes())?;
        #[expect(
            deprecated,
            reason = "ring lacks post-quantum key exchange, but needs only a C compiler"
        )]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let config = rustls::ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_client_cert_verifier(
                verifier.unwrap_or_else(rustls::server::WebPkiClientVerifier::no_client_auth),
            )
            .with_single_cert(chain.collect::<Result<_, _>>()?, key)?;
        Ok(Arc::new(config).into())
    }
}

impl std::fmt::Debug for Identity {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Identity").finish_non_exhaustive()
    }
}
