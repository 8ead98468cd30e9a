//! Arguments and variables.

use runner_executor::{Entries, references};
use serde_json::json;

use crate::rig::*;

pub fn entries(pairs: &[(&str, &'static str)]) -> Entries {
    Entries(pairs.iter().map(|(key, value)| (key.to_string(), value.as_bytes().into())).collect())
}

#[tokio::test]
async fn variables_expand_as_in_kubernetes() {
    let mut rig = Rig::new(Mode::InProcess);
    let env = json!([
        {"name": "A", "value": "1"},
        {"name": "POD", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}},
        {"name": "B", "value": "$(A) $(LATER) $$(A) $(POD) $(JOB_COMPLETION_INDEX)"},
        {"name": "LATER", "value": "2"},
        {"name": "A", "value": "$(A)$(A)"},
    ]);
    let script = "echo $(A) $(LATER) $(JOB_COMPLETION_INDEX) $(HOSTNAME) $$ ; env B";
    let printed = rig.run_spec(pod_of(with(tool(script), json!({"env": env})))).await.output();
    assert_eq!(
        printed,
        "11 2 0 $(HOSTNAME) $\n1 $(LATER) $(A) job-0-abcde $(JOB_COMPLETION_INDEX)\n"
    );
}

#[tokio::test]
async fn a_guest_has_the_variables_of_its_manifest_and_image_and_no_others() {
    let mut rig = Rig::new(Mode::Workers);
    let container = json!({
        "resources": {"limits": {"memory": "64Mi"}},
        "envFrom": [{"configMapRef": {"name": "map"}}, {"prefix": "S_", "secretRef": {"name": "secret"}},
                    {"secretRef": {"name": "absent", "optional": true}}],
        "env": [
            {"name": "SHADOWED", "value": "mine"},
            {"name": "KEY", "valueFrom": {"secretKeyRef": {"name": "secret", "key": "token"}}},
            {"name": "UNSET", "valueFrom": {"configMapKeyRef": {"name": "map", "key": "absent", "optional": true}}},
            {"name": "APP", "valueFrom": {"fieldRef": {"fieldPath": "metadata.labels['app']"}}},
            {"name": "MIB", "valueFrom": {"resourceFieldRef": {"resource": "limits.memory", "divisor": "1Mi"}}},
        ],
    });
    let mut template = rig.template(pod_of(with(tool("env"), container)));
    template.metadata.labels.insert("app".into(), "demo".into());
    template
        .config_maps
        .insert("map".into(), entries(&[("SHADOWED", "theirs"), ("RAW", "$(KEY)")]));
    template.secrets.insert("secret".into(), entries(&[("token", "hunter2")]));
    template.images.get_mut("tool").unwrap().env =
        [("LANG", "C"), ("APP", "image")].map(|(k, v)| (k.into(), v.into())).into();
    assert!(!format!("{template:?}").contains("hunter2"));

    let printed = rig.run(template).await.output();
    let mut variables: Vec<_> = printed.lines().collect();
    variables.sort_unstable();
    let expected = "APP=demo HOSTNAME=job-0 JOB_COMPLETION_INDEX=0 KEY=hunter2 LANG=C MIB=64 RAW=$(KEY) SHADOWED=mine S_token=hunter2";
    assert_eq!(variables.join(" "), expected);
}

#[tokio::test]
async fn argv_starts_with_the_command_or_else_the_images_name() {
    let mut rig = Rig::new(Mode::InProcess);
    assert_eq!(rig.run_spec(pod_of(tool("args"))).await.output(), "tool\nargs\n");
    assert_eq!(
        rig.run_spec(pod_of(with(tool("args"), json!({"command": ["other"]})))).await.output(),
        "other\nargs\n"
    );
}

#[tokio::test]
async fn variables_that_double_each_other_are_refused() {
    let doubling = vec![json!({"name": "A", "value": "$(A)$(A)"}); 80];
    let ended = Rig::new(Mode::InProcess)
        .run_spec(pod_of(with(tool("env"), json!({"env": doubling}))))
        .await;
    assert_eq!(ended.start_error(), "variables and arguments come to more than 4 MiB");
}

#[tokio::test]
async fn references_are_listed_and_a_missing_one_is_named() {
    let mut rig = Rig::new(Mode::InProcess);
    let env =
        json!({"env": [{"name": "A", "valueFrom": {"secretKeyRef": {"name": "s", "key": "k"}}}]});
    let volumes = json!({"volumes": [
        {"name": "a", "configMap": {"name": "m", "optional": true, "items": [{"key": "x", "path": "x"}]}},
        {"name": "b", "persistentVolumeClaim": {"claimName": "c"}},
    ]});
    let mut template = rig.template(with(pod_of(with(tool("env"), env)), volumes));
    let listed = references(&template.spec)
        .into_iter()
        .map(|it| format!("{} {:?} {} {:?} {}", it.field, it.kind, it.name, it.key, it.optional));
    let expected = [
        "volumes[0].configMap ConfigMap m None true",
        r#"volumes[0].configMap.items[0] ConfigMap m Some("x") true"#,
        "volumes[1].persistentVolumeClaim PersistentVolumeClaim c None false",
        r#"containers[0].env[0].valueFrom.secretKeyRef Secret s Some("k") false"#,
    ];
    assert_eq!(listed.collect::<Vec<_>>(), expected);

    template.secrets.insert("s".into(), entries(&[]));
    assert_eq!(
        rig.run(template).await.start_error(),
        r#"containers[0].env[0].valueFrom.secretKeyRef: Secret "s" has no key "k""#
    );
}
