//! Where things are.

use runner_manifest::Kind;

/// The root of the calls that Kubernetes does not have.
pub(crate) const EXTENSION: &str = "/apis/wasm.runner/v1";

/// The root of an API version, such as `/apis/batch/v1`.
pub(crate) fn root(api_version: &str) -> String {
    let prefix = if api_version.contains('/') { "apis" } else { "api" };
    format!("/{prefix}/{api_version}")
}

/// The objects of a kind in one namespace, or in all. `namespace` goes in as it is.
pub(crate) fn collection(kind: Kind, namespace: Option<&str>) -> String {
    let (root, plural) = (root(kind.api_version()), kind.plural());
    match namespace.filter(|_| kind.namespaced()) {
        Some(namespace) => format!("{root}/namespaces/{namespace}/{plural}"),
        None => format!("{root}/{plural}"),
    }
}
