//! The calls that Kubernetes has too.

use http::Method;
use runner_manifest::{Kind, Object};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::transport::{Call, segment};
use super::{Client, Error, ListMeta, Table, Watch};
use crate::wire::{ACCEPT_TABLE, MERGE_PATCH, paths};

/// How many objects a page holds.
const PAGE_ITEMS: u32 = 2000;

/// Which objects of a kind. The default is all, in all namespaces.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Selection {
    /// Only those in this namespace.
    #[serde(skip)]
    pub namespace: Option<String>,
    /// Only those with these labels, such as `job-name=pi`.
    pub label_selector: Option<String>,
    /// Only those with these fields, such as `metadata.name=pi` or `status.phase=Failed`.
    pub field_selector: Option<String>,
    /// Also the earlier runs of jobs, or their pods. A table of jobs then has the column `Run`.
    pub history: bool,
}

/// A page of whole objects.
#[derive(Clone, Debug, Deserialize)]
pub struct List<T> {
    /// The version that they are from.
    pub metadata: ListMeta,
    /// The objects, each with its `apiVersion` and `kind`.
    pub items: Vec<T>,
}

/// A list, fetched a page at a time.
#[derive(Debug)]
pub struct Pages<P> {
    client: Client,
    call: Call,
    /// `None` after the last page.
    next: Option<String>,
    metadata: fn(&P) -> &ListMeta,
}

impl<P: DeserializeOwned> Pages<P> {
    /// The next page. There is always a first, and any page may be empty.
    pub async fn next(&mut self) -> Result<Option<P>, Error> {
        let Some(next) = &self.next else { return Ok(None) };
        let page = self.client.fetch(self.call.clone().query(&[("continue", next)])).await?;
        self.next = Some((self.metadata)(&page).next.clone()).filter(|next| !next.is_empty());
        Ok(Some(page))
    }
}

impl Client {
    /// One object: as a `Value`, an [`Object`], a `Pod` or the like.
    pub async fn get<T: DeserializeOwned>(
        &self,
        kind: Kind,
        namespace: &str,
        name: &str,
    ) -> Result<T, Error> {
        self.fetch(Call::new(Method::GET, object_path(kind, namespace, name))).await
    }

    /// One object as a table of one row.
    pub async fn get_table(&self, kind: Kind, namespace: &str, name: &str) -> Result<Table, Error> {
        let call = Call::new(Method::GET, object_path(kind, namespace, name));
        self.fetch(call.accept(ACCEPT_TABLE)).await
    }

    /// Whole objects, by namespace and name; pods by job and index.
    pub fn list<T>(&self, kind: Kind, selection: &Selection) -> Pages<List<T>> {
        self.pages(list_call(kind, selection), |list| &list.metadata)
    }

    /// The same objects as tables.
    pub fn table(&self, kind: Kind, selection: &Selection) -> Pages<Table> {
        self.pages(table_call(kind, selection), |table| &table.metadata)
    }

    /// What changes after the `resource_version` of a list or table.
    pub async fn watch<T: DeserializeOwned>(
        &self,
        kind: Kind,
        selection: &Selection,
        version: &str,
    ) -> Result<Watch<T>, Error> {
        self.start_watch(list_call(kind, selection), version).await
    }

    /// The same changes, each as a table of one row.
    pub async fn watch_table(
        &self,
        kind: Kind,
        selection: &Selection,
        version: &str,
    ) -> Result<Watch<Table>, Error> {
        self.start_watch(table_call(kind, selection), version).await
    }

    /// Changes an object by a JSON merge patch.
    pub async fn patch(
        &self,
        kind: Kind,
        namespace: &str,
        name: &str,
        patch: &Value,
    ) -> Result<Object, Error> {
        let call = Call::new(Method::PATCH, object_path(kind, namespace, name));
        self.fetch(call.body(MERGE_PATCH, patch.to_string())).await
    }

    /// Suspends or resumes a Job or CronJob.
    pub async fn set_suspended(
        &self,
        kind: Kind,
        namespace: &str,
        name: &str,
        suspended: bool,
    ) -> Result<Object, Error> {
        self.patch(kind, namespace, name, &json!({"spec": {"suspend": suspended}})).await
    }

    /// Sets a job's parallelism.
    pub async fn scale(&self, namespace: &str, name: &str, replicas: u32) -> Result<(), Error> {
        let call = Call::new(Method::PATCH, object_path(Kind::Job, namespace, name) + "/scale");
        let patch = json!({"spec": {"replicas": replicas}}).to_string();
        self.fetch(call.body(MERGE_PATCH, patch)).await.map(|IgnoredAny| ())
    }

    /// Deletes an object, and returns once it is gone.
    pub async fn delete(&self, kind: Kind, namespace: &str, name: &str) -> Result<(), Error> {
        let call = Call::new(Method::DELETE, object_path(kind, namespace, name));
        self.fetch(call).await.map(|IgnoredAny| ())
    }

    fn pages<P>(&self, call: Call, metadata: fn(&P) -> &ListMeta) -> Pages<P> {
        let call = call.query(&[("limit", PAGE_ITEMS)]);
        Pages { client: self.clone(), call, next: Some(String::new()), metadata }
    }

    async fn start_watch<T: DeserializeOwned>(
        &self,
        call: Call,
        version: &str,
    ) -> Result<Watch<T>, Error> {
        let call = call.query(&[("watch", "true"), ("resourceVersion", version)]);
        self.send(call).await.map(Watch::new)
    }
}

fn object_path(kind: Kind, namespace: &str, name: &str) -> String {
    format!("{}/{}", paths::collection(kind, Some(&segment(namespace))), segment(name))
}

fn list_call(kind: Kind, selection: &Selection) -> Call {
    let namespace = selection.namespace.as_deref().map(segment);
    Call::new(Method::GET, paths::collection(kind, namespace.as_deref())).query(selection)
}

fn table_call(kind: Kind, selection: &Selection) -> Call {
    let include = if selection.namespace.is_some() { "None" } else { "Metadata" };
    list_call(kind, selection).accept(ACCEPT_TABLE).query(&[("includeObject", include)])
}
