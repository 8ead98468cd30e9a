//! Pulls from the Distribution project's registry (Debian's `docker-registry`) on loopback.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::{fs, thread};

use oci_client::client::{ClientConfig, ClientProtocol, Config, ImageLayer};
use oci_client::secrets::RegistryAuth;
use runner_images::{Credentials, ImageError, ImageStore, Reference};

const CNCF: (&str, &str) = ("application/vnd.wasm.config.v0+json", "application/wasm");
const WASM_TO_OCI: (&str, &str) =
    ("application/vnd.wasm.config.v1+json", "application/vnd.wasm.content.layer.v1+wasm");
const LINUX: (&str, &str) =
    ("application/vnd.oci.image.config.v1+json", "application/vnd.oci.image.layer.v1.tar+gzip");

struct Registry {
    process: Child,
    host: String,
}

impl Registry {
    fn start(folder: &Path, more_config: &str) -> Self {
        let config = folder.join("registry.yaml");
        let storage =
            format!("storage: {{filesystem: {{rootdirectory: {:?}}}}}", folder.join("registry"));
        fs::write(
            &config,
            format!("version: 0.1\nhttp: {{addr: '127.0.0.1:0'}}\n{storage}\n{more_config}"),
        )
        .unwrap();
        let mut process = Command::new("docker-registry")
            .arg("serve")
            .arg(config)
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()
            .expect("docker-registry is installed");
        let mut log = BufReader::new(process.stderr.take().unwrap()).lines().map_while(Result::ok);
        let host = log.find_map(|line| {
            Some(line.split_once("listening on ")?.1.split('"').next()?.to_owned())
        });
        thread::spawn(move || log.for_each(drop));
        Self { process, host: host.expect("the registry says where it listens") }
    }

    async fn push(
        &self,
        name: &str,
        (config_type, layer_type): (&str, &str),
        layer: &[u8],
    ) -> Reference {
        #[allow(
            deprecated,
            reason = "ring lacks post-quantum key exchange, but builds with a C compiler alone"
        )]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let client = oci_client::Client::new(ClientConfig {
            protocol: ClientProtocol::Http,
            ..ClientConfig::default()
        });
        let reference = format!("{}/{name}", self.host);
        let layers = [ImageLayer::new(layer.to_vec(), layer_type.to_owned(), None)];
        let config = Config::new(&b"{}"[..], config_type.to_owned(), None);
        let auth = RegistryAuth::Basic("user".to_owned(), "secret".to_owned());
        client.push(&reference.parse().unwrap(), &layers, config, &auth, None).await.unwrap();
        reference.parse().unwrap()
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

fn example(name: &str) -> Vec<u8> {
    fs::read(format!("{}/../../guest-examples/{name}/{name}.wasm", env!("CARGO_MANIFEST_DIR")))
        .unwrap()
}

#[tokio::test]
async fn an_open_registry_serves_both_layouts_and_a_linux_image_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let registry = Registry::start(folder.path(), "");
    let store = ImageStore::open(folder.path().join("store")).unwrap();

    for (name, layout) in [("hello", CNCF), ("pi", WASM_TO_OCI)] {
        let reference = registry.push(&format!("team/{name}:1"), layout, &example(name)).await;
        let by_tag = store.pull(&reference, None, |_| {}).await.unwrap();
        assert_eq!(fs::read(store.blob_path(&by_tag.digest)).unwrap(), example(name));
        let by_digest = store.pull(&by_tag.source.parse().unwrap(), None, |_| {}).await.unwrap();
        assert_eq!(by_digest.digest, by_tag.digest);
    }

    let linux = registry.push("busybox", LINUX, b"a tar file").await;
    assert!(matches!(
        store.pull(&linux, None, |_| {}).await,
        Err(ImageError::ContainerImage { .. })
    ));

    let absent = format!("{}/team/pi:2", registry.host).parse().unwrap();
    assert!(
        store.pull(&absent, None, |_| {}).await.unwrap_err().to_string().contains("no such image")
    );
}

#[tokio::test]
async fn a_private_registry_takes_the_credentials_in_dockers_config() {
    let folder = tempfile::tempdir().unwrap();
    let users = folder.path().join("htpasswd");
    let made = Command::new("htpasswd").arg("-Bbc").arg(&users).args(["user", "secret"]).output();
    assert!(made.expect("htpasswd is installed").status.success());
    let registry = Registry::start(
        folder.path(),
        &format!("auth: {{htpasswd: {{realm: test, path: {users:?}}}}}"),
    );
    let store = ImageStore::open(folder.path().join("store")).unwrap();
    let reference = registry.push("hello", CNCF, &example("hello")).await;

    let pull_with = async |password: &str| {
        let config = folder.path().join("config.json");
        let entry = serde_json::json!({"auths": {&registry.host: {"username": "user", "password": password}}});
        fs::write(&config, entry.to_string()).unwrap();
        store
            .pull(
                &reference,
                Credentials::from_docker_config(&config, &reference)?.as_ref(),
                |_| {},
            )
            .await
    };
    assert!(matches!(
        store.pull(&reference, None, |_| {}).await,
        Err(ImageError::Unauthorized { .. })
    ));
    assert!(matches!(pull_with("wrong").await, Err(ImageError::Unauthorized { .. })));
    let image = pull_with("secret").await.unwrap();
    assert_eq!(fs::read(store.blob_path(&image.digest)).unwrap(), example("hello"));
}
