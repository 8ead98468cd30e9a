//! Applies several objects at once, with the folders of their manifests.

use axum::extract::State;
use axum::response::Response;
use bytes::Bytes;

use crate::Server;
use crate::api::reply::{Format, streamed};
use crate::wire::{Progressing, Status};

pub(super) async fn apply(State(server): State<Server>, body: Bytes) -> Result<Response, Status> {
    // A thousand jobs take long enough to read to hold up the pods that run meanwhile.
    let apply = tokio::task::spawn_blocking(move || serde_json::from_slice(&body));
    let apply = apply.await.map_err(Status::internal)?.map_err(Status::bad_request)?;
    Ok(streamed(Format::Frames, async move |sink| {
        let on_pull = |image: &str, progress| {
            sink.offer_message(&Progressing::<()>::Pull { image: image.into(), progress });
        };
        let applied = server.runner().apply_with_progress(apply, on_pull).await?;
        sink.send_message(&Progressing::Done(applied)).await;
        Ok(())
    }))
}
