//! The way to the API server.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::path::Path;
use std::time::Duration;

use kube::api::{ApiResource, DynamicObject};
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Api, Client, Resource};
use tokio::net::{UdpSocket, lookup_host};

use crate::Error;

/// A call that takes longer has failed.
const CALL_TIME_MAX: Duration = Duration::from_secs(15);
/// The pause before a call that failed is made again.
pub(crate) const RETRY_DELAY: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub(crate) struct Cluster {
    pub client: Client,
    /// The certificates, in DER, by which the API server is trusted.
    pub authorities: Vec<Vec<u8>>,
    host: String,
}

impl Cluster {
    pub async fn from_kubeconfig(path: &Path) -> Result<Self, Error> {
        let unusable = |reason: &dyn std::error::Error| {
            Error::setting(format!("the kubeconfig {}", path.display()), reason)
        };
        let file = Kubeconfig::read_from(path).map_err(|error| unusable(&error))?;
        let config =
            kube::Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await;
        let config = config.map_err(|error| unusable(&error))?;
        Ok(Self {
            authorities: config.root_cert.clone().unwrap_or_default(),
            host: config.cluster_url.host().unwrap_or_default().trim_matches(['[', ']']).to_owned(),
            client: config.try_into().map_err(|error| unusable(&error))?,
        })
    }

    /// The objects of kind `K` as plain JSON, in one namespace or in all.
    pub fn untyped<K: Resource<DynamicType = ()>>(
        &self,
        namespace: Option<&str>,
    ) -> Api<DynamicObject> {
        let (client, kind) = (self.client.clone(), ApiResource::erase::<K>(&()));
        match namespace {
            Some(namespace) => Api::namespaced_with(client, namespace, &kind),
            None => Api::all_with(client, &kind),
        }
    }

    /// This machine's address on its way to the API server.
    pub async fn own_address(&self) -> io::Result<IpAddr> {
        let server =
            lookup_host((&*self.host, 443)).await?.next().ok_or(io::ErrorKind::NotFound)?;
        let any: IpAddr = if server.is_ipv4() {
            Ipv4Addr::UNSPECIFIED.into()
        } else {
            Ipv6Addr::UNSPECIFIED.into()
        };
        // Connecting chooses a route, and sends nothing.
        let socket = UdpSocket::bind((any, 0)).await?;
        socket.connect(server).await?;
        Ok(socket.local_addr()?.ip())
    }
}

/// Why a call to the API server failed.
#[derive(Debug, thiserror::Error)]
pub(crate) enum CallError {
    #[error("{message}")]
    Answer { code: u16, message: String },
    #[error("cannot reach the API server: {0}")]
    Unreachable(String),
}

impl CallError {
    /// The HTTP status, if there was an answer.
    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Answer { code, .. } => Some(*code),
            Self::Unreachable(_) => None,
        }
    }
}

/// Makes one call, within a time limit.
pub(crate) async fn call<T>(
    request: impl Future<Output = kube::Result<T>>,
) -> Result<T, CallError> {
    match tokio::time::timeout(CALL_TIME_MAX, request).await {
        Ok(Ok(value)) => Ok(value),
        Ok(Err(kube::Error::Api(status))) => {
            Err(CallError::Answer { code: status.code, message: status.message })
        }
        Ok(Err(error)) => Err(CallError::Unreachable(root_cause(&error).to_string())),
        Err(_) => Err(CallError::Unreachable(format!("no answer in {CALL_TIME_MAX:?}"))),
    }
}

pub(crate) fn root_cause<'a>(
    error: &'a (dyn std::error::Error + 'static),
) -> &'a dyn std::error::Error {
    error.source().map_or(error, root_cause)
}

/// Logs a lasting failure once, and then its end.
#[derive(Default)]
pub(crate) struct Trouble(Option<String>);

impl Trouble {
    pub fn failed(&mut self, doing: &str, error: &dyn std::fmt::Display) {
        let error = error.to_string();
        if self.0.as_ref() != Some(&error) {
            tracing::warn!("{doing} failed, and will be tried again: {error}");
            self.0 = Some(error);
        }
    }

    pub fn passed(&mut self, doing: &str) {
        if self.0.take().is_some() {
            tracing::info!("{doing} works again");
        }
    }
}
