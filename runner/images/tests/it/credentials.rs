use std::fs;

use runner_images::{Credentials, ImageError, Reference};

fn reference(text: &str) -> Reference {
    text.parse().unwrap()
}

#[test]
fn dockers_config_gives_each_registry_its_own_entry() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("config.json");
    let look_up = |name| Credentials::from_docker_config(&path, &reference(name));
    assert_eq!(look_up("ghcr.io/a").unwrap(), None);

    // "hub:a:b" and "user:secret".
    let config = r#"{"auths": {"https://index.docker.io/v1/": {"auth": "aHViOmE6Yg=="}, "ghcr.io": {"auth": "dXNlcjpzZWNyZXQ="}}}"#;
    fs::write(&path, config).unwrap();
    assert_eq!(look_up("docker.io/a/b").unwrap().unwrap().password, "a:b");
    assert_eq!(look_up("quay.io/a").unwrap(), None);
    let found = look_up("ghcr.io/a").unwrap().unwrap();
    assert_eq!((found.username.as_str(), found.password.as_str()), ("user", "secret"));
    assert!(!format!("{found:?}").contains("secret"));

    fs::write(&path, "{").unwrap();
    assert!(matches!(look_up("ghcr.io/a"), Err(ImageError::Credentials { .. })));
}

#[test]
fn a_pull_secret_cannot_name_a_program_to_run() {
    let secret = br#"{"credHelpers": {"ghcr.io": "absent"}, "auths": {"ghcr.io": {"username": "user", "password": "secret"}}}"#;
    let found = Credentials::from_pull_secret(secret, &reference("ghcr.io/a")).unwrap();
    assert_eq!(found.unwrap().username, "user");
}
