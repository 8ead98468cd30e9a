use std::fs;
use std::os::unix::fs::symlink;
use std::os::unix::net::UnixListener;
use std::path::Path;
use std::time::Duration;

use runner_images::{ImageError, ImageOptions, ImageStore};
use runner_manifest::Digest;
use tempfile::{TempDir, tempdir};

pub fn new_store() -> (TempDir, ImageStore) {
    let folder = tempdir().unwrap();
    let store = ImageStore::open(folder.path()).unwrap();
    (folder, store)
}

fn with_data(host: &Path, guest: &str) -> ImageOptions {
    ImageOptions { data: vec![(host.to_owned(), guest.to_owned())], ..ImageOptions::default() }
}

#[test]
fn images_outlive_the_process_and_a_name_can_be_replaced_and_removed() {
    let (folder, store) = new_store();
    let env = [("MODE".to_owned(), "fast".to_owned())].into();
    store.add("b", b"old", ImageOptions::default()).unwrap();
    let b = store.add("b:latest", b"new", ImageOptions { env, ..ImageOptions::default() }).unwrap();
    let a = store.add("a:1", b"other", ImageOptions::default()).unwrap();
    fs::write(folder.path().join("staging/half-written"), "x").unwrap();

    let store = ImageStore::open(folder.path()).unwrap();
    assert_eq!(store.list().unwrap(), [a, b.clone()]);
    assert_eq!(fs::read(store.blob_path(&b.digest)).unwrap(), b"new");
    assert_eq!(fs::read_dir(folder.path().join("staging")).unwrap().count(), 0);

    store.remove("b").unwrap();
    assert!(matches!(store.get("b"), Err(ImageError::NotFound { .. })));
    assert!(matches!(store.remove("b"), Err(ImageError::NotFound { .. })));
}

#[test]
fn a_missing_name_is_told_what_to_do() {
    let (_folder, store) = new_store();
    store.add("perl", b"module", ImageOptions::default()).unwrap();
    let message = |name| store.get(name).unwrap_err().to_string();
    assert!(message("busybox").contains("WebAssembly module"));
    assert!(message("busybox").contains("runner image add busybox FILE.wasm"));
    assert!(message("perl:5.34.0").contains("did you mean \"perl\""));
}

#[test]
fn a_truncated_blob_is_written_again() {
    let (_folder, store) = new_store();
    let path = store.blob_path(&store.put_blob(b"module").unwrap());
    fs::write(&path, "mod").unwrap();
    assert_eq!(store.put_blob(b"module").unwrap(), Digest::of(b"module"));
    assert_eq!(fs::read(path).unwrap(), b"module");
}

#[test]
fn data_is_kept_as_it_was_under_a_digest_of_names_and_contents() {
    let (_folder, store) = new_store();
    let host = tempdir().unwrap();
    fs::create_dir(host.path().join("lib")).unwrap();
    fs::write(host.path().join("lib/a"), "one").unwrap();
    symlink("lib/a", host.path().join("link")).unwrap();
    let add =
        || store.add("x", b"module", with_data(host.path(), "/share")).unwrap().data.remove(0);

    let first = add();
    assert_eq!(add(), first);
    fs::write(host.path().join("lib/a"), "two").unwrap();
    let rewritten = add();
    fs::rename(host.path().join("link"), host.path().join("other")).unwrap();
    assert_ne!(rewritten.digest, first.digest);
    assert_ne!(add().digest, rewritten.digest);

    let kept = store.data_path(&first.digest);
    assert_eq!(first.size_bytes, 6);
    assert_eq!(fs::read(kept.join("lib/a")).unwrap(), b"one");
    assert_eq!(fs::read(kept.join("link")).unwrap(), b"one");
    assert!(!kept.join("link").is_symlink());
}

#[test]
fn data_that_escapes_loops_or_is_no_file_is_refused() {
    let (folder, store) = new_store();
    let plants: [fn(&Path); 3] = [
        |path| symlink("../secret", path).unwrap(),
        |path| symlink(".", path).unwrap(),
        |path| drop(UnixListener::bind(path).unwrap()),
    ];
    for plant in plants {
        let host = tempdir().unwrap();
        let data = host.path().join("data");
        fs::create_dir(&data).unwrap();
        fs::write(host.path().join("secret"), "x").unwrap();
        plant(&data.join("odd"));
        let error = store.add("x", b"module", with_data(&data, "/share")).unwrap_err();
        assert!(
            matches!(&error, ImageError::Data { path, .. } if path.ends_with("odd")),
            "{error}"
        );
    }
    let error = store.add("x", b"module", with_data(folder.path(), "/share")).unwrap_err();
    assert!(error.to_string().contains("contains the image store"), "{error}");
    assert_eq!(store.list().unwrap(), []);
}

#[test]
fn bad_names_variables_and_guest_paths_are_refused() {
    let (_folder, store) = new_store();
    let host = tempdir().unwrap();
    for guest in ["share", "/", "/a/../b", "/a//b"] {
        assert!(
            matches!(
                store.add("x", b"", with_data(host.path(), guest)),
                Err(ImageError::Data { .. })
            ),
            "{guest}"
        );
    }
    let env = [("A=B".to_owned(), String::new())].into();
    assert!(matches!(
        store.add("x", b"", ImageOptions { env, ..ImageOptions::default() }),
        Err(ImageError::InvalidEnv { .. })
    ));
    assert!(matches!(
        store.add("x.wasm", b"", ImageOptions::default()),
        Err(ImageError::InvalidName { .. })
    ));
}

#[test]
fn garbage_is_what_has_no_name_no_job_and_no_recent_use() {
    let (_folder, store) = new_store();
    let host = tempdir().unwrap();
    let named = store.add("named", b"named", with_data(host.path(), "/share")).unwrap();
    let pinned = store.put_blob(b"pinned").unwrap();
    let loose = store.put_blob(b"loose").unwrap();

    assert_eq!(store.collect_garbage([], Duration::from_secs(3600)).unwrap(), 0);
    assert_eq!(store.collect_garbage([pinned], Duration::ZERO).unwrap(), 1);
    assert!(!store.blob_path(&loose).exists());
    assert!(store.blob_path(&pinned).exists());

    store.remove("named").unwrap();
    assert_eq!(store.collect_garbage(named.digests(), Duration::ZERO).unwrap(), 1);
    assert!(store.data_path(&named.data[0].digest).is_dir());
    assert_eq!(store.collect_garbage([], Duration::ZERO).unwrap(), 2);
    assert!(!store.data_path(&named.data[0].digest).exists());
}
