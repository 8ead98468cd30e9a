//! The image store. An image's name may hold slashes, so it goes in the query.

use axum::Json;
use axum::extract::{Query, State};
use axum::response::Response;
use bytes::Bytes;
use runner_engine::{Error, Image, ImageError};

use crate::Server;
use crate::api::reply::{Format, streamed};
use crate::wire::{ImageDetail, ImageQuery, Progressing, PullRequest, Reason, Status};

pub(super) async fn list(State(server): State<Server>) -> Result<Json<Vec<Image>>, Status> {
    Ok(Json(server.runner().images().await?))
}

pub(super) async fn add(
    State(server): State<Server>,
    Query(query): Query<ImageQuery>,
    module: Bytes,
) -> Result<Json<Image>, Status> {
    let options = serde_json::from_str(query.options.as_deref().unwrap_or("{}"));
    let options = options.map_err(Status::bad_request)?;
    Ok(Json(server.runner().add_image(&query.name, module, options).await?))
}

pub(super) async fn inspect(
    State(server): State<Server>,
    Query(query): Query<ImageQuery>,
) -> Result<Json<ImageDetail>, Status> {
    let (image, module, file) =
        server.runner().inspect_image(&query.name).await.map_err(briefly)?;
    Ok(Json(ImageDetail { image, module, file }))
}

pub(super) async fn remove(
    State(server): State<Server>,
    Query(query): Query<ImageQuery>,
) -> Result<Json<()>, Status> {
    Ok(Json(server.runner().remove_image(&query.name).await.map_err(briefly)?))
}

/// Leaves out the advice on a missing image, which is for those who want to run one.
fn briefly(error: Error) -> Status {
    match error {
        Error::Image(ImageError::NotFound { name, .. }) => Status::new(
            Reason::NotFound,
            format!("image {name:?} is not in the image store; `runner image list` shows what is"),
        ),
        other => other.into(),
    }
}

pub(super) async fn pull(
    State(server): State<Server>,
    Json(request): Json<PullRequest>,
) -> Response {
    streamed(Format::Frames, async move |sink| {
        let PullRequest { reference, credentials } = request;
        let on_pull = |progress| {
            sink.offer_message(&Progressing::<()>::Pull { image: reference.clone(), progress });
        };
        let image = server.runner().pull_image(&reference, credentials.as_ref(), on_pull).await?;
        sink.send_message(&Progressing::Done(image)).await;
        Ok(())
    })
}
