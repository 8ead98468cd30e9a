//! kubectl's port: TLS and a token, both kept on disk so that a kubeconfig outlives the daemon.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use axum::extract::{Request, State};
use axum::middleware::{self, Next};
use axum::response::Response;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::header::AUTHORIZATION;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Listening, Port};
use crate::serving::Identity;
use crate::token::Token;
use crate::wire::{Reason, Status};
use crate::{Server, api};

const GRANT_FILE: &str = "kubectl.json";

/// All that a kubeconfig depends on.
#[derive(Clone, Serialize, Deserialize)]
struct Grant {
    port: u16,
    token: Token,
    identity: Identity,
}

impl Server {
    /// A kubeconfig for the listener, which is opened or moved to `port` as needed.
    pub(crate) async fn issue_kubeconfig(&self, port: Option<u16>) -> Result<String, Status> {
        let mut open = self.listeners().kubectl.lock().await;
        let mut grant = match self.on_grant_file(Grant::read).await? {
            Some(grant) => grant,
            None => {
                // Its file was removed by hand, which voids the token that it has.
                Listening::close(open.take()).await;
                Grant::generate()?
            }
        };
        let wanted = port.unwrap_or(grant.port);
        if open.as_ref().is_none_or(|listening| listening.port != wanted) {
            let port = Port::bind(wanted).await?;
            grant.port = port.address.port();
            let saved = grant.clone();
            self.on_grant_file(move |path| saved.write(path)).await?;
            Listening::close(open.replace(grant.listen(self, port)?)).await;
        }
        Ok(grant.kubeconfig())
    }

    /// Says whether there was a kubeconfig.
    pub(crate) async fn revoke_kubeconfig(&self) -> Result<bool, Status> {
        let mut open = self.listeners().kubectl.lock().await;
        let was_open = open.is_some();
        Listening::close(open.take()).await;
        let removed = self.on_grant_file(|path| unless_missing(std::fs::remove_file(path))).await?;
        Ok(was_open || removed.is_some())
    }

    /// A failure must not keep jobs from running. Asking for a kubeconfig reports it.
    pub(crate) async fn reopen_kubectl_listener(&self) {
        if self.grant_file().exists()
            && let Err(status) = self.issue_kubeconfig(None).await
        {
            tracing::warn!(error = status.message, "kubectl will not reach this runner");
        }
    }

    fn grant_file(&self) -> PathBuf {
        self.options().state_dir.join(GRANT_FILE)
    }

    async fn on_grant_file<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Path) -> io::Result<T> + Send + 'static,
    ) -> Result<T, Status> {
        let path = self.grant_file();
        let work = move || work(&path).map_err(|error| format!("{}: {error}", path.display()));
        tokio::task::spawn_blocking(work).await.map_err(Status::internal)?.map_err(Status::internal)
    }
}

impl Grant {
    fn generate() -> Result<Self, Status> {
        let identity = Identity::self_signed(vec!["127.0.0.1".into(), "localhost".into()]);
        let token = Token::generate().map_err(Status::internal)?;
        Ok(Grant { port: 0, token, identity: identity.map_err(Status::internal)? })
    }

    fn read(path: &Path) -> io::Result<Option<Self>> {
        let bytes = unless_missing(std::fs::read(path))?;
        Ok(bytes.map(|bytes| serde_json::from_slice(&bytes)).transpose()?)
    }

    /// The file appears whole, and only its owner can read it.
    fn write(&self, path: &Path) -> io::Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
        file.write_all(&serde_json::to_vec_pretty(self)?)?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        Ok(())
    }

    fn listen(&self, server: &Server, port: Port) -> Result<Listening, Status> {
        let tls = self.identity.acceptor(None).map_err(Status::internal)?;
        let guard = middleware::from_fn_with_state(self.token.clone(), require_token);
        Listening::start(server, port, Some(tls), api::for_token_holder(server).layer(guard))
    }

    fn kubeconfig(&self) -> String {
        let cluster = json!({
            "server": format!("https://127.0.0.1:{}", self.port),
            "certificate-authority-data": BASE64_STANDARD.encode(&self.identity.certificate),
        });
        runner_manifest::to_yaml(&json!({
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "runner", "cluster": cluster}],
            "users": [{"name": "runner", "user": {"token": self.token.as_str()}}],
            "contexts": [{"name": "runner", "context": {"cluster": "runner", "user": "runner"}}],
            "current-context": "runner",
        }))
    }
}

async fn require_token(
    State(token): State<Token>,
    request: Request,
    next: Next,
) -> Result<Response, Status> {
    let authorization = request.headers().get(AUTHORIZATION).and_then(|value| value.to_str().ok());
    let offered = authorization.and_then(|value| value.strip_prefix("Bearer "));
    if !offered.is_some_and(|offered| token.matches(offered)) {
        let status = Status::new(Reason::Unauthorized, "Unauthorized");
        return Err(crate::api::gate::refuse(request, status).await);
    }
    Ok(next.run(request).await)
}

fn unless_missing<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}
