//! Who is calling, and whether they may. Both are decided as a kubelet with webhooks decides them.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::http::header::AUTHORIZATION;
use axum::middleware::Next;
use axum::response::Response;
use k8s_openapi::api::authentication::v1::{TokenReview, TokenReviewSpec, UserInfo};
use k8s_openapi::api::authorization::v1::{
    ResourceAttributes, SubjectAccessReview, SubjectAccessReviewSpec,
};
use kube::api::PostParams;
use kube::{Api, Client};
use runner_server::serving::ClientCertificate;
use rustls::RootCertStore;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::server::WebPkiClientVerifier;
use rustls::server::danger::ClientCertVerifier;
use tokio::sync::Semaphore;
use yasna::{ASN1Result, BERReader, Tag};

use super::Refusal;
use crate::cluster::{CallError, Cluster, call};
use crate::node::Node;
use crate::{Config, Error};

/// How many tokens are with the API server at once. Anyone can send one, so others wait.
const TOKEN_REVIEWS_MAX: usize = 4;
const COMMON_NAME: [u64; 4] = [2, 5, 4, 3];
const ORGANIZATION: [u64; 4] = [2, 5, 4, 10];

/// Accepts certificates from the client authorities, and callers who show none. Without any
/// authority, no certificate is asked for.
pub(super) fn certificate_verifier(
    config: &Config,
    cluster: &Cluster,
) -> Result<Option<Arc<dyn ClientCertVerifier>>, Error> {
    let unusable = |error: &dyn std::error::Error| {
        Error::setting("the authorities for client certificates", error)
    };
    let authorities: Vec<CertificateDer> = match &config.client_ca {
        Some(file) => CertificateDer::pem_file_iter(file)
            .and_then(Iterator::collect)
            .map_err(|error| Error::setting(file.display(), error))?,
        None if cluster.authorities.is_empty() => return Ok(None),
        None => cluster.authorities.iter().cloned().map(Into::into).collect(),
    };
    let mut roots = RootCertStore::empty();
    authorities.into_iter().try_for_each(|it| roots.add(it)).map_err(|error| unusable(&error))?;
    #[allow(
        deprecated,
        reason = "ring lacks post-quantum key exchange, but builds with a C compiler alone"
    )]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let verifier =
        WebPkiClientVerifier::builder_with_provider(roots.into(), provider).allow_unauthenticated();
    verifier.build().map(Some).map_err(|error| unusable(&error))
}

pub(super) struct Gate {
    client: Client,
    node_name: String,
    token_reviews: Semaphore,
}

/// Lets a request through if its caller may `get` this node's `proxy`.
pub(super) async fn admit(
    State(gate): State<Arc<Gate>>,
    request: Request,
    next: Next,
) -> Result<Response, Refusal> {
    let undecided = |error: CallError| {
        tracing::warn!(%error, "cannot check a caller");
        (StatusCode::SERVICE_UNAVAILABLE, "the node cannot check who is calling".to_owned())
    };
    let token = request
        .headers()
        .get(AUTHORIZATION)
        .and_then(|it| it.to_str().ok()?.strip_prefix("Bearer "));
    let user = match (request.extensions().get(), token.filter(|token| !token.is_empty())) {
        (Some(ClientCertificate(certificate)), _) => certificate_holder(certificate),
        (None, Some(token)) => gate.token_holder(token.to_owned()).await.map_err(undecided)?,
        (None, None) => None,
    };
    let user = user.ok_or((StatusCode::UNAUTHORIZED, "Unauthorized".to_owned()))?;
    let name = user.username.clone().unwrap_or_default();
    if !gate.allows(user).await.map_err(undecided)? {
        return Err((
            StatusCode::FORBIDDEN,
            format!("the user {name:?} may not get nodes/proxy of {}", gate.node_name),
        ));
    }
    Ok(next.run(request).await)
}

impl Gate {
    pub fn new(node: &Node) -> Self {
        let token_reviews = Semaphore::new(TOKEN_REVIEWS_MAX);
        Self {
            client: node.cluster.client.clone(),
            node_name: node.config.name.clone(),
            token_reviews,
        }
    }

    async fn token_holder(&self, token: String) -> Result<Option<UserInfo>, CallError> {
        let _turn = self.token_reviews.acquire().await;
        let review = TokenReview {
            spec: TokenReviewSpec { token: Some(token), audiences: None },
            ..Default::default()
        };
        let answer =
            call(Api::all(self.client.clone()).create(&PostParams::default(), &review)).await?;
        Ok(answer.status.filter(|it| it.authenticated == Some(true)).and_then(|it| it.user))
    }

    async fn allows(&self, user: UserInfo) -> Result<bool, CallError> {
        let spec = SubjectAccessReviewSpec {
            user: user.username,
            uid: user.uid,
            groups: user.groups,
            extra: user.extra,
            resource_attributes: Some(ResourceAttributes {
                verb: Some("get".into()),
                resource: Some("nodes".into()),
                subresource: Some("proxy".into()),
                name: Some(self.node_name.clone()),
                ..Default::default()
            }),
            non_resource_attributes: None,
        };
        let review = SubjectAccessReview { spec, ..Default::default() };
        let answer =
            call(Api::all(self.client.clone()).create(&PostParams::default(), &review)).await?;
        Ok(answer.status.is_some_and(|it| it.allowed))
    }
}

/// To Kubernetes, a verified certificate's common name is a user, and its organizations are groups.
fn certificate_holder(certificate: &[u8]) -> Option<UserInfo> {
    let subject = yasna::parse_der(certificate, read_subject).ok()?;
    let values = |kind: [u64; 4]| {
        subject.iter().filter(move |(it, _)| *it == kind).map(|(_, value)| value.clone())
    };
    Some(UserInfo {
        username: Some(values(COMMON_NAME).next_back().filter(|name| !name.is_empty())?),
        groups: Some(values(ORGANIZATION).chain(["system:authenticated".into()]).collect()),
        ..Default::default()
    })
}

/// The attributes of a certificate's subject that are text. The layout is that of RFC 5280, 4.1.
fn read_subject(certificate: BERReader<'_, '_>) -> ASN1Result<Vec<(Vec<u64>, String)>> {
    let mut attributes = Vec::new();
    let mut read_attribute = |attribute: BERReader<'_, '_>| {
        attribute.read_sequence(|parts| {
            let (kind, value) = (parts.next().read_oid()?, parts.next().read_tagged_der()?);
            attributes
                .extend(value.as_str().map(|text| (kind.components().clone(), text.to_owned())));
            Ok(())
        })
    };
    certificate.read_sequence(|parts| {
        parts.next().read_sequence(|fields| {
            let _version =
                fields.read_optional(|it| it.read_tagged(Tag::context(0), |it| it.read_der()))?;
            for _skipped in ["serial number", "signature algorithm", "issuer", "validity"] {
                fields.next().read_der()?;
            }
            fields.next().read_sequence_of(|set| set.read_set_of(&mut read_attribute))?;
            while fields.read_optional(|it| it.read_der())?.is_some() {}
            Ok(())
        })?;
        while parts.read_optional(|it| it.read_der())?.is_some() {}
        Ok(())
    })?;
    Ok(attributes)
}
