//! Decides which requests reach the console, and sets what browsers may do with the answers.
//!
//! There is no cookie, because browsers send a host's cookies to all of its ports, and so to every
//! other local server. The page keeps the token in its origin's storage and sends it itself.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::extract::{Query, Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use serde::Deserialize;

use super::shell;
use crate::token::Token;

/// What a request must show.
pub(super) struct Guard {
    token: Token,
    hosts: [String; 2],
}

/// Marks the inline scripts of one response as the console's own.
#[derive(Clone)]
pub(super) struct Nonce(pub String);

#[derive(Deserialize)]
struct TokenQuery {
    token: String,
}

impl Guard {
    pub fn new(address: SocketAddr) -> Result<Self, getrandom::Error> {
        let hosts = [address.to_string(), format!("localhost:{}", address.port())];
        Ok(Guard { token: Token::generate()?, hosts })
    }

    pub fn token(&self) -> &str {
        self.token.as_str()
    }

    /// Another `Host` is a foreign name that was pointed at loopback. Browsers send an `Origin`
    /// with every request that changes something or whose answer another page could read.
    fn is_same_origin(&self, request: &Request) -> bool {
        let headers = request.headers();
        let named = |host: &&String| headers.get(header::HOST).is_some_and(|it| it == *host);
        self.hosts.iter().find(named).is_some_and(|host| {
            let own = format!("http://{host}");
            headers.get_all(header::ORIGIN).iter().all(|origin| *origin == own)
        })
    }

    fn has_token(&self, request: &Request) -> bool {
        let authorization = request.headers().get(header::AUTHORIZATION);
        let bearer = authorization.and_then(|value| value.to_str().ok()?.strip_prefix("Bearer "));
        let query = Query::<TokenQuery>::try_from_uri(request.uri()).ok();
        let given = bearer.or(query.as_ref().map(|query| query.token.as_str()));
        given.is_some_and(|given| self.token.matches(given))
    }
}

/// The middleware in front of every route, and of paths that have none.
pub(super) async fn check(
    State(guard): State<Arc<Guard>>,
    mut request: Request,
    next: Next,
) -> Response {
    let Ok(nonce) = Token::generate().map(|random| Nonce(random.as_str().to_owned())) else {
        return (StatusCode::INTERNAL_SERVER_ERROR, "the system has no randomness\n")
            .into_response();
    };
    let response = if !guard.is_same_origin(&request) {
        (StatusCode::FORBIDDEN, "the request is for another host, or from another origin\n")
            .into_response()
    } else if !guard.has_token(&request) {
        let challenge = [(header::WWW_AUTHENTICATE, "Bearer")];
        (StatusCode::UNAUTHORIZED, challenge, shell::locked(&nonce)).into_response()
    } else {
        request.extensions_mut().insert(nonce.clone());
        next.run(request).await
    };
    confine(response, &nonce)
}

fn confine(mut response: Response, Nonce(nonce): &Nonce) -> Response {
    let policy = format!(
        "default-src 'none'; script-src 'nonce-{nonce}'; style-src 'nonce-{nonce}'; \
         connect-src 'self'; img-src 'self'; base-uri 'none'; form-action 'none'; \
         frame-ancestors 'none'"
    );
    let headers = response.headers_mut();
    headers.insert(header::CONTENT_SECURITY_POLICY, policy.try_into().expect("a nonce is hex"));
    for (name, value) in [
        ("cache-control", "no-store"),
        ("cross-origin-opener-policy", "same-origin"),
        ("cross-origin-resource-policy", "same-origin"),
        // Not `no-referrer`, under which a browser may send `Origin: null` with our own posts.
        ("referrer-policy", "same-origin"),
        ("x-content-type-options", "nosniff"),
    ] {
        headers.insert(name, HeaderValue::from_static(value));
    }
    response
}
