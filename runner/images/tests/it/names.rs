use runner_images::{ImageName, Reference};

const DIGEST: &str = "sha256:e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855";

#[test]
fn names_are_told_apart_and_made_canonical() {
    let pinned = format!("ghcr.io/a/b:1@{DIGEST}");
    let pinned_canonical = format!("ghcr.io/a/b@{DIGEST}");
    for (text, kind, canonical, program) in [
        ("pi.wasm", "path", "pi.wasm", "pi.wasm"),
        ("my.dir/A b.wat", "path", "my.dir/A b.wat", "A b.wat"),
        ("../tool", "path", "../tool", "tool"),
        ("perl", "stored", "perl", "perl"),
        ("perl:latest", "stored", "perl", "perl"),
        ("perl:5.42", "stored", "perl:5.42", "perl"),
        ("team/tool", "stored", "team/tool", "tool"),
        ("GHCR.io/a/b", "registry", "ghcr.io/a/b:latest", "b"),
        ("localhost/b", "registry", "localhost/b:latest", "b"),
        ("host:5000/b.wasm:V1", "registry", "host:5000/b.wasm:V1", "b.wasm"),
        (&pinned, "registry", &pinned_canonical, "b"),
    ] {
        let name: ImageName = text.parse().unwrap();
        let found = match name {
            ImageName::Path(_) => "path",
            ImageName::Stored(_) => "stored",
            ImageName::Registry(_) => "registry",
        };
        assert_eq!((found, name.to_string().as_str(), name.program()), (kind, canonical, program));
    }
}

#[test]
fn bad_names_say_which_rule_they_break() {
    let unqualified = format!("perl@{DIGEST}");
    for (text, rule) in [
        ("", "1 to 4096"),
        ("Perl", "lowercase"),
        ("a b", "lowercase"),
        ("ghcr.io/a/../b", "lowercase"),
        ("ghcr.io/a?x=1", "lowercase"),
        ("https://ghcr.io/a", "no scheme"),
        ("localhost:port/a", "HOST:PORT"),
        ("perl:", "a tag"),
        ("ghcr.io/a@sha256:12", "64 hex"),
        ("localhost:1@ghcr.io/a", "needs a registry"),
        (&unqualified, "needs a registry"),
    ] {
        let error = text.parse::<ImageName>().unwrap_err().to_string();
        assert!(error.contains(rule), "{text}: {error}");
    }
}

#[test]
fn only_this_machine_counts_as_loopback() {
    for (host, loopback) in [
        ("localhost", true),
        ("localhost:5000", true),
        ("127.0.0.1:5000", true),
        ("localhost.example.com", false),
        ("127.0.0.1.example.com", false),
        ("192.0.2.1:5000", false),
    ] {
        assert_eq!(
            format!("{host}/a").parse::<Reference>().unwrap().is_loopback(),
            loopback,
            "{host}"
        );
    }
}
