//! Manifests as people have them.

use proptest::prelude::*;
use runner_manifest::{ConfigMap, Object, ObjectMeta, parse, to_yaml};
use serde_json::json;

use crate::{
    conformance::valid_manifests,
    support::{error_paths, job, manifest, object, objects, report, seeded},
};

fn utf16(text: &str, to_bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(to_bytes).collect()
}

fn encodings(text: &str) -> [Vec<u8>; 4] {
    let crlf = text.replace('\n', "\r\n");
    let with_mark = format!("\u{feff}{text}");
    [utf16(&crlf, u16::to_le_bytes), utf16(text, u16::to_be_bytes), crlf.into(), with_mark.into()]
}

#[test]
fn line_endings_encodings_and_indentation_change_nothing() {
    let script =
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata:\n  a: |\n    é\n    😀\n";
    for text in valid_manifests().chain([script.into()]) {
        let indented: String = text.lines().flat_map(|line| ["    ", line, "\n"]).collect();
        for copy in encodings(&text).into_iter().chain([indented.into()]) {
            assert_eq!(objects(copy), objects(&text), "{text}");
        }
    }
}

#[test]
fn errors_show_the_same_line_in_every_encoding() {
    let text = "apiVersion: v1\nkind: ConfigMap\nmetadata: {annotations: {a: é}, nmae: a}\n";
    assert!(report(text).contains("3 | metadata: {annotations: {a: é}, nmae: a}"));
    encodings(text).into_iter().for_each(|copy| assert_eq!(report(copy), report(text)));
}

#[test]
fn documents_and_lists_give_their_objects_in_order() {
    let [a, b, c] = ["a", "b", "c"].map(|name| manifest(&format!("meta name: {name}")));
    let text = format!(
        "---\n# nothing\n---\n{a}\n---\n---\nkind: List\napiVersion: v1\nitems: [{b}, {c}]\n...\n---\n\
         kind: ConfigMapList\napiVersion: v1\nitems: [{{metadata: {{name: d}}}}]\n---\n\
         {{kind: Namespace, apiVersion: v1, metadata: {{name: e}}}}\n---\n"
    );
    assert_eq!(objects(text).iter().map(Object::name).collect::<Vec<_>>(), ["a", "b", "c", "d"]);
    assert_eq!(objects("# nothing\n"), []);
}

#[test]
fn one_bad_document_refuses_the_file_with_the_errors_of_all() {
    let documents = ["job parallelism: -1", "", "container name: A"].map(manifest);
    assert_eq!(error_paths(&documents.join("\n---\n")), ["spec.parallelism", "container.name"]);
}

#[test]
fn json_may_have_tabs_and_escapes() {
    let text = "{\n\t\"apiVersion\":\"v1\",\n\t\"kind\": \"ConfigMap\",\n\t\"metadata\": {\"name\": \"a\"},\n\
        \t\"data\": {\n\t\t\"a\": \"\\ud83d\\ude00\\/\\u00e9\"\n\t}\n}";
    let Object::ConfigMap(config_map) = &objects(text)[0] else { panic!() };
    assert_eq!(config_map.data["a"], "😀/é");
}

#[test]
fn anchors_and_merge_keys_expand() {
    let job = job("pod containers: [&a {name: a, image: a.wasm, args: [x]}, {<<: *a, name: b}]");
    let second = &job.spec.template.spec.containers[1];
    assert_eq!((second.name.as_str(), second.image.as_str()), ("b", "a.wasm"));
}

#[test]
fn the_output_of_kubectl_get_applies_quietly() {
    let manifest = parse("job.yaml", include_bytes!("exported-job.yaml")).unwrap();
    assert_eq!(manifest.warnings(), [""; 0]);
    let mut job = manifest.objects()[0].as_job().unwrap().clone();
    assert_eq!(job.status, Default::default());
    assert!(job.metadata.uid.is_empty() && job.metadata.managed_fields.is_empty());
    job.assign_identity("new-uid");
    let template_labels = &job.spec.template.metadata.labels;
    assert!(job.spec.selector.as_ref().unwrap().matches(template_labels));
    assert_eq!(job.metadata.label("controller-uid"), Some("new-uid"));
}

#[test]
fn a_stored_object_keeps_its_status() {
    let mut stored = serde_json::to_value(object("")).unwrap();
    stored["status"] = json!({
        "conditions": [{"type": "Complete", "status": "True", "lastTransitionTime": "2030-01-01T00:00:00Z"}],
        "succeeded": 4,
        "completedIndexes": "0,2-4",
    });
    let object: Object = serde_json::from_value(stored.clone()).unwrap();
    assert!(object.as_job().unwrap().status.is_complete());
    assert_eq!(serde_json::to_value(object).unwrap(), stored);
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_text_survives_printing_as_yaml(
        text in "(?s).{0,12}|[ \n\ta#:-]{0,8}|[-+0-9_.exob:]{1,5}|(?i:yes|no|on|off|y|n|null|true|~|<<)"
    ) {
        let data = [("a".into(), text)].into();
        let object = Object::from(ConfigMap { metadata: ObjectMeta::named("a"), data, ..Default::default() });
        prop_assert_eq!(objects(to_yaml(&object)), [object]);
    }

    #[test]
    fn a_damaged_manifest_never_panics(at in 0..1500_usize, cut in 0..9_usize, junk: [u8; 2], mark in "[\\[\\]{}:&*'\"\n\t é-]") {
        for insert in [&junk[..], mark.as_bytes()] {
            let mut bytes = include_bytes!("exported-job.yaml").to_vec();
            bytes.splice(at..at + cut, insert.iter().copied());
            if let Err(errors) = parse("job.yaml", &bytes) {
                prop_assert!(errors.to_string().starts_with("error: "));
            }
        }
    }
}
