//! Keeps `spec/job.schema.json` in step with the types. Only tests derive their schemas.

use schemars::{Schema, SchemaGenerator, generate::SchemaSettings, transform::RecursiveTransform};
use serde_json::{Value, json};

use crate::{ConfigMap, CronJob, Job, Kind, PersistentVolumeClaim, Queue, Secret};

const PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../spec/job.schema.json");

/// Every field is optional to the types, so that validation can report all that are missing.
const REQUIRED: [(&str, &[&str]); 12] = [
    ("Container", &["name", "image"]),
    ("CronJob", &["spec"]),
    ("CronJobSpec", &["schedule", "jobTemplate"]),
    ("EnvVar", &["name"]),
    ("Job", &["spec"]),
    ("JobSpec", &["template"]),
    ("OnExitCodes", &["operator", "values"]),
    ("PodFailurePolicyRule", &["action"]),
    ("PodSpec", &["containers", "restartPolicy"]),
    ("PodTemplateSpec", &["spec"]),
    ("Volume", &["name"]),
    ("VolumeMount", &["name", "mountPath"]),
];

fn schema() -> Value {
    // The types' empty values are not the defaults that users get, which the descriptions state.
    let drop_defaults = RecursiveTransform(|schema: &mut Schema| _ = schema.remove("default"));
    let settings = SchemaSettings::draft07().with_transform(drop_defaults);
    let mut generator = SchemaGenerator::new(settings);
    let kinds = [
        (Kind::Job, generator.subschema_for::<Job>()),
        (Kind::CronJob, generator.subschema_for::<CronJob>()),
        (Kind::ConfigMap, generator.subschema_for::<ConfigMap>()),
        (Kind::Secret, generator.subschema_for::<Secret>()),
        (Kind::PersistentVolumeClaim, generator.subschema_for::<PersistentVolumeClaim>()),
        (Kind::Queue, generator.subschema_for::<Queue>()),
    ];
    let mut definitions = generator.take_definitions(true);
    definitions.retain(|name, _| !name.ends_with("Status") || name == "ConditionStatus");
    definitions.retain(|name, _| !name.starts_with("JobCondition") && name != "ObjectReference");
    for (name, fields) in REQUIRED {
        definitions[name]["required"] = json!(fields);
    }
    let unset = json!({"description": "Anything.", "const": ""});
    definitions["HostPathType"]["oneOf"].as_array_mut().unwrap().push(unset);
    for (kind, _) in &kinds {
        let properties = &mut definitions[kind.name()]["properties"];
        properties["apiVersion"] = json!({"const": kind.api_version()});
        properties["kind"] = json!({"const": kind});
        properties["status"] = json!({"description": "Set by the runner, and dropped on apply."});
    }
    let list = json!({"properties": {"items": {"type": "array", "items": {"$ref": "#"}}}});
    let by_kind = kinds.map(|(kind, schema)| (kind.name(), schema.to_value()));
    let by_kind: Vec<_> = by_kind.into_iter().chain([("List", list)]).collect();
    let branch = |(kind, schema): &(&str, Value)| json!({"if": {"properties": {"kind": {"const": kind}}, "required": ["kind"]}, "then": schema});
    json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "A manifest for runner",
        "type": "object",
        "required": ["apiVersion", "kind"],
        "properties": {"kind": {"enum": by_kind.iter().map(|(kind, _)| kind).collect::<Vec<_>>()}},
        "allOf": by_kind.iter().map(branch).collect::<Vec<_>>(),
        "definitions": definitions,
    })
}

#[test]
fn the_json_schema_is_current() {
    let current = format!("{:#}\n", schema());
    if std::env::var_os("UPDATE_SCHEMA").is_some() {
        std::fs::write(PATH, &current).unwrap();
    }
    let committed = std::fs::read_to_string(PATH).unwrap();
    assert!(committed == current, "the types changed: run this test with UPDATE_SCHEMA=1");
}
