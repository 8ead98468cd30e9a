//! Gets and lists.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Query, State};
use axum::response::{IntoResponse, Response};
use http::HeaderMap;
use serde::Deserialize;

use super::item::{Include, Item, META_V1, Tabulator, View, wants_table};
use super::scan::{Bookmark, Scan};
use super::select::Selector;
use super::{Target, flag, watch};
use crate::Server;
use crate::api::reply::{Format, Sink, streamed_until_stop, write_json};
use crate::wire::{ListMeta, Status};

/// A list's bytes are sent once there are this many.
const SEND_BYTES_MIN: usize = 64 << 10;

/// Kubernetes' `ListOptions` and `TableOptions`, and our `history`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct ListQuery {
    pub label_selector: String,
    pub field_selector: String,
    /// 0 for all.
    limit: usize,
    r#continue: String,
    include_object: Include,
    #[serde(deserialize_with = "flag")]
    pub watch: bool,
    pub resource_version: String,
    pub timeout_seconds: Option<u32>,
    #[serde(deserialize_with = "flag")]
    pub send_initial_events: bool,
    #[serde(deserialize_with = "flag")]
    history: bool,
}

impl ListQuery {
    pub fn selector(&self, target: Target) -> Result<Arc<Selector>, Status> {
        Selector::new(target, &self.label_selector, &self.field_selector, self.history)
            .map(Arc::new)
    }

    fn view(&self, target: &Target, headers: &HeaderMap) -> View {
        let table = wants_table(headers).then_some(self.include_object);
        View { kind: target.kind, history: self.history, table }
    }
}

pub(super) async fn get(
    State(server): State<Server>,
    target: Target,
    Query(query): Query<ListQuery>,
    headers: HeaderMap,
) -> Result<Response, Status> {
    let item = Item::find(server.runner(), &target).await?;
    Ok(match query.view(&target, &headers).tabulator(server.runner()).await? {
        Some(tabulator) => Json(tabulator.table_of(&item)).into_response(),
        None => Json(item).into_response(),
    })
}

pub(super) async fn list(
    State(server): State<Server>,
    target: Target,
    Query(query): Query<ListQuery>,
    headers: HeaderMap,
) -> Result<Response, Status> {
    let view = query.view(&target, &headers);
    let selector = query.selector(target)?;
    if query.watch {
        return watch::watch(&server, selector, view, &query);
    }
    let scan = Scan::new(server.runner(), selector, Bookmark::parse(&query.r#continue)?).await?;
    let tabulator = view.tabulator(server.runner()).await?;
    let limit = if query.limit == 0 { usize::MAX } else { query.limit };
    Ok(streamed_until_stop(&server, Format::Json, |sink| {
        write_list(scan, limit, view, tabulator, sink)
    }))
}

/// The list is written as it is read, since one without a limit may hold a million pods.
async fn write_list(
    mut scan: Scan,
    limit: usize,
    view: View,
    tabulator: Option<Tabulator>,
    sink: Sink,
) -> Result<(), Status> {
    let mut json = opening(view, tabulator.as_ref());
    let mut written = 0;
    while written < limit
        && let Some(items) = scan.next(limit - written).await?
    {
        for item in &items {
            json.extend((written > 0).then_some(b','));
            match &tabulator {
                Some(tabulator) => write_json(&mut json, &tabulator.row(item)),
                None => write_json(&mut json, item),
            }
            written += 1;
        }
        if json.len() >= SEND_BYTES_MIN {
            sink.send_bytes(std::mem::take(&mut json)).await;
        }
    }
    json.extend(br#"],"metadata":"#);
    write_json(
        &mut json,
        &ListMeta { resource_version: scan.version.to_string(), next: scan.token() },
    );
    json.extend(b"}\n");
    sink.send_bytes(json).await;
    Ok(())
}

/// All that comes before the first item.
fn opening(View { kind, .. }: View, tabulator: Option<&Tabulator>) -> Vec<u8> {
    let Some(tabulator) = tabulator else {
        let api_version = kind.api_version();
        return format!(r#"{{"kind":"{kind}List","apiVersion":"{api_version}","items":["#).into();
    };
    let mut json =
        Vec::from(format!(r#"{{"kind":"Table","apiVersion":"{META_V1}","columnDefinitions":"#));
    write_json(&mut json, &tabulator.rows.columns());
    json.extend(br#","rows":["#);
    json
}
