use std::collections::HashMap;
use std::fs;
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};
use runner_images::{Credentials, Image, ImageError, ImageStore, MODULE_BYTES_MAX};
use runner_manifest::{Digest, ImagePullPolicy};
use serde_json::{Value, json};
use tempfile::TempDir;

const MODULE: &[u8] = b"\0asm\x01\0\0\0";
const OTHER_MODULE: &[u8] = b"\0asm\x01\0\0\0\0\x02\x01x";
const CNCF: (&str, &str) = ("application/vnd.wasm.config.v0+json", "application/wasm");
const WASM_TO_OCI: (&str, &str) =
    ("application/vnd.wasm.config.v1+json", "application/vnd.wasm.content.layer.v1+wasm");
const LINUX: (&str, &str) =
    ("application/vnd.oci.image.config.v1+json", "application/vnd.oci.image.layer.v1.tar+gzip");

#[derive(Default)]
struct Served {
    files: HashMap<String, Vec<u8>>,
    requests: Vec<String>,
    /// If set, all else needs the token that this URL gives to `user:secret`.
    token_url: Option<String>,
}

/// A mock registry with the one repository `app`, and an empty store to pull into.
struct Setup {
    host: String,
    served: Arc<Mutex<Served>>,
    store: ImageStore,
    _folder: TempDir,
}

async fn serve(State(served): State<Arc<Mutex<Served>>>, uri: Uri, headers: HeaderMap) -> Response {
    let mut served = served.lock().unwrap();
    served.requests.push(uri.path().to_owned());
    if let Some(url) = &served.token_url {
        let given = headers.get(header::AUTHORIZATION).map_or("", |value| value.to_str().unwrap());
        if uri.path() == "/token"
            && given == format!("Basic {}", BASE64_STANDARD.encode("user:secret"))
        {
            return json!({"token": "granted"}).to_string().into_response();
        }
        if given != "Bearer granted" {
            return (
                StatusCode::UNAUTHORIZED,
                [(header::WWW_AUTHENTICATE, format!("Bearer realm=\"{url}\""))],
            )
                .into_response();
        }
    }
    match served.files.get(uri.path()) {
        Some(file) => file.clone().into_response(),
        None => {
            (StatusCode::NOT_FOUND, json!({"errors": [{"code": "MANIFEST_UNKNOWN"}]}).to_string())
                .into_response()
        }
    }
}

fn manifest((config_type, layer_type): (&str, &str), module: &[u8]) -> Value {
    json!({
        "schemaVersion": 2,
        "mediaType": "application/vnd.oci.image.manifest.v1+json",
        "config": {"mediaType": config_type, "digest": Digest::of(b"{}"), "size": 2},
        "layers": [{"mediaType": layer_type, "digest": Digest::of(module), "size": module.len()}],
    })
}

fn index(entries: &[(&str, &str, Digest)]) -> Value {
    let entries = entries.iter().map(|(os, architecture, digest)| {
        json!({
            "mediaType": "application/vnd.oci.image.manifest.v1+json",
            "digest": digest,
            "size": 1,
            "platform": {"os": os, "architecture": architecture},
        })
    });
    json!({"schemaVersion": 2, "mediaType": "application/vnd.oci.image.index.v1+json", "manifests": entries.collect::<Vec<_>>()})
}

impl Setup {
    async fn new() -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let host = listener.local_addr().unwrap().to_string();
        let served = Arc::<Mutex<Served>>::default();
        tokio::spawn(
            axum::serve(listener, Router::new().fallback(serve).with_state(served.clone()))
                .into_future(),
        );
        let (_folder, store) = crate::store::new_store();
        Self { host, served, store, _folder }
    }

    fn put(&self, path: String, contents: &[u8]) {
        self.served.lock().unwrap().files.insert(path, contents.to_vec());
    }

    fn put_blob(&self, digest: Digest, contents: &[u8]) {
        self.put(format!("/v2/app/blobs/{digest}"), contents);
    }

    fn put_manifest(&self, tag: &str, manifest: &Value) -> Digest {
        let text = manifest.to_string();
        let digest = Digest::of(text.as_bytes());
        self.put(format!("/v2/app/manifests/{tag}"), text.as_bytes());
        self.put(format!("/v2/app/manifests/{digest}"), text.as_bytes());
        digest
    }

    fn push(&self, tag: &str, layout: (&str, &str), module: &[u8]) -> Digest {
        self.put_blob(Digest::of(module), module);
        self.put_manifest(tag, &manifest(layout, module))
    }

    fn requests_for(&self, part: &str) -> usize {
        self.served.lock().unwrap().requests.iter().filter(|path| path.contains(part)).count()
    }

    async fn resolve(
        &self,
        version: &str,
        policy: ImagePullPolicy,
        user: Option<&Credentials>,
    ) -> Result<Image, ImageError> {
        self.store
            .resolve(&format!("{}/app{version}", self.host).parse().unwrap(), policy, user, |_| {})
            .await
    }

    async fn pull(&self, version: &str) -> Result<Image, ImageError> {
        self.resolve(version, ImagePullPolicy::Always, None).await
    }

    async fn assert_refused(&self, version: &str, cause: &str) {
        let message = self.pull(version).await.unwrap_err().to_string();
        assert!(message.contains(cause), "{version}: {message}");
        assert_eq!(self.store.list().unwrap(), []);
    }
}

#[tokio::test]
async fn both_layouts_are_pulled_by_tag_and_by_digest() {
    let setup = Setup::new().await;
    for (layout, module) in [(CNCF, MODULE), (WASM_TO_OCI, OTHER_MODULE)] {
        let digest = setup.push("1", layout, module);
        for version in [":1".to_owned(), format!("@{digest}")] {
            let image = setup.pull(&version).await.unwrap();
            assert_eq!(fs::read(setup.store.blob_path(&image.digest)).unwrap(), module);
            assert_eq!(image.source, format!("{}/app@{digest}", setup.host));
        }
    }
    assert_eq!(setup.requests_for("/blobs/"), 2, "a stored module is not downloaded again");
}

#[tokio::test]
async fn progress_reaches_the_total_and_the_pull_can_be_spawned() {
    let setup = Setup::new().await;
    setup.push("latest", CNCF, MODULE);
    let (store, reference) = (setup.store.clone(), format!("{}/app", setup.host).parse().unwrap());
    let last = tokio::spawn(async move {
        let mut last = None;
        store.pull(&reference, None, |progress| last = Some(progress)).await.unwrap();
        last.unwrap()
    });
    let last = last.await.unwrap();
    assert_eq!((last.received_bytes, last.total_bytes), (8, 8));
}

#[tokio::test]
async fn the_policy_decides_whether_the_registry_is_asked() {
    use ImagePullPolicy::{Always, IfNotPresent, Never};
    let setup = Setup::new().await;
    setup.push("1", CNCF, MODULE);
    assert!(setup.resolve(":1", Never, None).await.unwrap_err().to_string().contains("Never"));
    assert_eq!(setup.requests_for("/"), 0);

    let digest = async |policy| setup.resolve(":1", policy, None).await.unwrap().digest;
    assert_eq!(digest(IfNotPresent).await, Digest::of(MODULE));
    setup.push("1", CNCF, OTHER_MODULE);
    assert_eq!(digest(IfNotPresent).await, Digest::of(MODULE));
    assert_eq!(digest(Never).await, Digest::of(MODULE));
    assert_eq!(digest(Always).await, Digest::of(OTHER_MODULE));

    let bare = setup.store.resolve(&"busybox".parse().unwrap(), Always, None, |_| {}).await;
    assert!(matches!(bare, Err(ImageError::NotFound { .. })));
}

#[tokio::test]
async fn an_index_gives_its_wasm_entry_and_a_linux_image_is_named_as_such() {
    let setup = Setup::new().await;
    let linux = ("linux", "amd64", setup.push("linux", LINUX, b"tar"));
    let wasm = ("wasip2", "wasm", setup.push("wasm", CNCF, MODULE));
    setup.put_manifest("linux-index", &index(&[linux]));
    setup.put_manifest("mixed", &index(&[linux, wasm]));

    setup.assert_refused(":linux", "is a Linux container image").await;
    setup.assert_refused(":linux-index", "is a Linux container image").await;
    assert_eq!(setup.requests_for("/blobs/"), 0);
    assert_eq!(setup.pull(":mixed").await.unwrap().digest, Digest::of(MODULE));
}

#[tokio::test]
async fn a_registry_that_lies_gets_nothing_stored() {
    let setup = Setup::new().await;
    setup.assert_refused(":absent", "no such image").await;

    setup.push("text", CNCF, b"not wasm");
    setup.assert_refused(":text", "not WebAssembly").await;

    let digest = setup.push("1", CNCF, MODULE);
    setup.put_blob(Digest::of(MODULE), b"\0asm\x02\0\0\0");
    setup.assert_refused(":1", "digest").await;
    setup.put_blob(Digest::of(MODULE), OTHER_MODULE);
    setup.assert_refused(":1", "longer than the 8 bytes").await;

    setup.push("other", CNCF, OTHER_MODULE);
    setup.put(
        format!("/v2/app/manifests/{digest}"),
        manifest(CNCF, OTHER_MODULE).to_string().as_bytes(),
    );
    setup.assert_refused(&format!("@{digest}"), "digest").await;

    let mut huge = manifest(CNCF, MODULE);
    huge["layers"][0]["size"] = json!(MODULE_BYTES_MAX + 1);
    setup.put_manifest("huge", &huge);
    setup.assert_refused(":huge", "the limit is 256 MiB").await;
}

#[tokio::test]
async fn a_layers_own_urls_are_not_followed() {
    let (setup, elsewhere) = (Setup::new().await, Setup::new().await);
    elsewhere.put("/module".to_owned(), MODULE);
    let mut foreign = manifest(CNCF, MODULE);
    foreign["layers"][0]["urls"] = json!([format!("http://{}/module", elsewhere.host)]);
    setup.put_manifest("1", &foreign);

    setup.assert_refused(":1", "cannot pull").await;
    assert_eq!(elsewhere.requests_for("/"), 0);
}

#[tokio::test]
async fn credentials_are_exchanged_for_a_token() {
    let setup = Setup::new().await;
    setup.push("1", CNCF, MODULE);
    setup.served.lock().unwrap().token_url = Some(format!("http://{}/token", setup.host));
    let as_user = async |password: &str| {
        let user = Credentials { username: "user".to_owned(), password: password.to_owned() };
        setup.resolve(":1", ImagePullPolicy::Always, Some(&user)).await
    };

    setup.assert_refused(":1", "docker login").await;
    assert!(matches!(as_user("wrong").await, Err(ImageError::Unauthorized { .. })));
    assert_eq!(as_user("secret").await.unwrap().digest, Digest::of(MODULE));
}
