//! Kubernetes' `Status`: the body of every error.

use axum::Json;
use axum::response::{IntoResponse, Response};
use http::StatusCode;
use runner_engine::{Error, ImageError, Refusal};
use runner_manifest::{Kind, Problem};
use serde::{Deserialize, Serialize};

/// Why a request failed. All but the last two are Kubernetes'.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Reason {
    BadRequest,
    Unauthorized,
    Forbidden,
    NotFound,
    MethodNotAllowed,
    AlreadyExists,
    Conflict,
    Expired,
    RequestEntityTooLarge,
    UnsupportedMediaType,
    Invalid,
    TooManyRequests,
    InternalError,
    /// The daemon is busy, and the client has another version.
    OtherVersion,
    /// The daemon is stopping, and has done nothing for this request.
    Stopping,
}

impl Reason {
    fn code(self) -> StatusCode {
        match self {
            Self::BadRequest => StatusCode::BAD_REQUEST,
            Self::Unauthorized => StatusCode::UNAUTHORIZED,
            Self::Forbidden => StatusCode::FORBIDDEN,
            Self::NotFound => StatusCode::NOT_FOUND,
            Self::MethodNotAllowed => StatusCode::METHOD_NOT_ALLOWED,
            Self::AlreadyExists | Self::Conflict => StatusCode::CONFLICT,
            Self::Expired => StatusCode::GONE,
            Self::RequestEntityTooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Self::UnsupportedMediaType => StatusCode::UNSUPPORTED_MEDIA_TYPE,
            Self::Invalid => StatusCode::UNPROCESSABLE_ENTITY,
            Self::TooManyRequests => StatusCode::TOO_MANY_REQUESTS,
            Self::InternalError => StatusCode::INTERNAL_SERVER_ERROR,
            Self::OtherVersion => StatusCode::PRECONDITION_FAILED,
            Self::Stopping => StatusCode::SERVICE_UNAVAILABLE,
        }
    }
}

/// A failure.
#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "camelCase")]
pub(crate) struct Status {
    #[serde(skip_deserializing)]
    api_version: &'static str,
    #[serde(skip_deserializing)]
    status: &'static str,
    pub message: String,
    pub reason: Reason,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    details: Option<Box<Details>>,
    code: u16,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
struct Details {
    name: String,
    group: String,
    kind: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    causes: Vec<Cause>,
    /// Ours: the causes with their objects and hints, for a client that has the source lines.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    refusals: Vec<Refusal>,
}

#[derive(Debug, Serialize, Deserialize)]
struct Cause {
    reason: String,
    message: String,
    field: String,
}

impl Status {
    pub fn new(reason: Reason, message: impl ToString) -> Self {
        let (message, code) = (message.to_string(), reason.code().as_u16());
        Status { api_version: "v1", status: "Failure", message, reason, details: None, code }
    }

    pub fn bad_request(message: impl ToString) -> Self {
        Self::new(Reason::BadRequest, message)
    }

    pub fn internal(message: impl ToString) -> Self {
        let status = Self::new(Reason::InternalError, message);
        tracing::error!(error = status.message, "a request failed");
        status
    }

    pub fn stopping() -> Self {
        Self::new(Reason::Stopping, "the runner is stopping")
    }

    /// The problems of a request's only object.
    pub fn invalid(problems: Vec<Problem>) -> Self {
        let refusals = problems.into_iter().map(|problem| Refusal { object: 0, problem });
        Self::refused(refusals.collect())
    }

    fn refused(refusals: Vec<Refusal>) -> Self {
        let problems = refusals.iter().map(|refusal| &refusal.problem);
        let message = problems.clone().map(Problem::to_string).collect::<Vec<_>>().join("\n");
        let causes = problems.map(|problem| Cause {
            reason: "FieldValueInvalid".into(),
            message: match &problem.hint {
                Some(hint) => format!("{} ({hint})", problem.message),
                None => problem.message.clone(),
            },
            field: problem.path.clone(),
        });
        let details = Details { causes: causes.collect(), refusals, ..Details::default() };
        Status { details: Some(Box::new(details)), ..Self::new(Reason::Invalid, message) }
    }

    /// Names the object at fault, unless one is named already.
    pub fn about(mut self, kind: Kind, name: &str) -> Self {
        let details = self.details.get_or_insert_default();
        if details.kind.is_empty() {
            let word = if self.reason == Reason::Invalid { kind.name() } else { kind.plural() };
            (details.kind, details.group) = (word.into(), kind.group().into());
            details.name = name.into();
        }
        self
    }

    pub fn into_refusals(self) -> Result<Vec<Refusal>, String> {
        let refusals = self.details.map(|details| details.refusals);
        refusals.filter(|refusals| !refusals.is_empty()).ok_or(self.message)
    }
}

impl From<Error> for Status {
    fn from(error: Error) -> Self {
        let reason = match error {
            Error::Refused(refusals) => return Self::refused(refusals),
            Error::NotFound { kind, ref name } => {
                return Self::new(Reason::NotFound, &error).about(kind, name);
            }
            Error::AlreadyExists { kind, ref name } => {
                return Self::new(Reason::AlreadyExists, &error).about(kind, name);
            }
            Error::Later(_) => Reason::TooManyRequests,
            Error::Conflict(_) => Reason::Conflict,
            Error::Expired => Reason::Expired,
            Error::Image(ImageError::NotFound { .. }) => Reason::NotFound,
            Error::Image(ImageError::Store { .. }) => return Self::internal(error),
            Error::Manifest(_) | Error::Module(_) | Error::Image(_) => Reason::BadRequest,
            _ => return Self::internal(error),
        };
        Self::new(reason, error)
    }
}

impl IntoResponse for Status {
    fn into_response(self) -> Response {
        (self.reason.code(), Json(self)).into_response()
    }
}
