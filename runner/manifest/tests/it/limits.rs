//! Manifests that are too much, and those that are merely large.

use runner_manifest::{
    MANIFEST_BYTES_MAX, MANIFEST_DEPTH_MAX, MANIFEST_NODES_MAX, OBJECT_PARTS_MAX, PROBLEMS_MAX,
    parse,
};

use crate::support::{manifest, objects, report};

#[track_caller]
fn assert_refused(text: impl AsRef<[u8]>, why: &str) {
    let report = report(text);
    assert!(report.contains(why) && report.len() < 1000, "{report}");
}

#[test]
fn an_alias_bomb_is_refused() {
    let level = |n: usize| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9));
    let levels: String = (1..12).map(level).collect();
    assert_refused(format!("a0: &a0 [x]\n{levels}"), "aliases that expand to more than");
    let wide = format!("a: &a {}\nb: [{}]", "x".repeat(1 << 20), "*a,".repeat(1000));
    assert_refused(wide, "aliases that expand to more than");
}

#[test]
fn deep_nesting_is_refused() {
    for opener in ["[", "- ", "{a: "] {
        assert_refused(opener.repeat(100_000), "nested more than 32 levels");
    }
    let deepest = "{a: ".repeat(MANIFEST_DEPTH_MAX) + &"}".repeat(MANIFEST_DEPTH_MAX);
    assert_refused(deepest, "kind: is required");
}

#[test]
fn an_oversized_manifest_is_refused() {
    assert_refused(vec![b'#'; MANIFEST_BYTES_MAX + 1], "larger than 16Mi");
    assert_refused(
        format!("[{}]", "~,".repeat(MANIFEST_NODES_MAX)),
        "more than 1000000 keys and values",
    );
}

#[test]
fn an_object_with_too_many_parts_is_refused() {
    let sketch = format!("pod containers: [{}]", "{},".repeat(OBJECT_PARTS_MAX));
    assert_refused(manifest(&sketch), "more than 10000 parts");
}

#[test]
fn a_config_map_holds_one_mebibyte() {
    let config_map =
        |len| manifest(&format!("object kind: ConfigMap, data: {{a: {}}}", "x".repeat(len)));
    assert_eq!(objects(config_map(1 << 20)).len(), 1);
    assert_refused(config_map((1 << 20) + 1), "at most 1Mi");
}

#[test]
fn very_many_errors_are_cut_short() {
    let in_one_object = manifest(&format!("container args: [{}]", "1,".repeat(5000)));
    for text in [in_one_object, "a\n---\n".repeat(5000)] {
        let errors = parse("job.yaml", text.as_bytes()).unwrap_err();
        assert_eq!(errors.problems().len(), PROBLEMS_MAX);
        let report = errors.to_string();
        assert!(report.ends_with("stopped after 100 errors") && report.len() < 100_000);
    }
}

#[test]
fn thousands_of_jobs_fit_in_one_file() {
    let jobs: Vec<_> = (0..2000).map(|n| manifest(&format!("meta name: job-{n}"))).collect();
    assert_eq!(objects(jobs.join("\n---\n")).len(), 2000);
}
