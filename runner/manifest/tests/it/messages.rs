//! What a user reads.

use insta::assert_snapshot;
use runner_manifest::{Problem, parse};

use crate::support::{manifest, report};

const SLIPS: &str = "\
apiVersion: batch/v1
kind: Job
metadata:
  name: My_Job
spec:
  paralelism: 2
  completions: \"4\"
  backoffLimit: 1
  backoffLimit: 2
  template:
    spec:
      restartPolicy: never
      ttlSecondsAfterFinished: 5
      containers:
      - name: main
        imag: pi.wasm
        args: [--digits, 2000]
        env:
        - {name: COUNTRY, value: no}
        resources:
          limits:
            fuel: 1G
            memory: 1gb
        volumeMounts:
        - {name: dta, mountPath: /data}
      volumes:
      - name: data
        nfs: {server: a, path: /}
";

const VALID: &str = "\
apiVersion: v1
kind: List
items:
- {apiVersion: v1, kind: ConfigMap, metadata: {name: a}}
- apiVersion: batch/v1
  kind: Job
  metadata: {name: pi}
  spec:
    template:
      spec:
        restartPolicy: Never
        nodeSelector: {disk: ssd}
        containers:
        - name: main
          image: busybox
          resources:
            limits: {memory: 128m}
";

#[test]
fn all_errors_come_at_once_with_line_path_and_hint() {
    assert_snapshot!(report(SLIPS));
}

#[test]
fn unreadable_documents_say_where_and_why() {
    let texts: [&[u8]; 6] = [
        b"kind: Job\nspec:\n  a: 1\n b: 2\n",
        b"kind: Job\nspec:\n\ta: 1\n",
        b"kind: Job\nspec: {a: \"1}\n",
        b"kind: Job\nname: caf\xe9\n",
        b"apiVersion: apps/v1\nkind: Deployment\n",
        b"just some text\n",
    ];
    assert_snapshot!(texts.map(report).join("\n\n"));
}

#[test]
fn a_non_breaking_space_is_pointed_out() {
    assert!(report("kind:\u{a0}Job\n").contains("non-breaking space"));
}

#[test]
fn warnings_take_one_line_each() {
    assert_snapshot!(parse("job.yaml", VALID.as_bytes()).unwrap().warnings().join("\n"));
}

#[test]
fn a_later_problem_shows_its_line_or_its_parents() {
    let manifest = parse("job.yaml", VALID.as_bytes()).unwrap();
    let render = |field| {
        let path = format!("spec.template.spec.containers[0].{field}");
        manifest.render(1, &Problem::new(path, "is no good").with_hint("change it"))
    };
    assert_snapshot!(["image", "resources.requests[cpu]"].map(render).join("\n\n"));
}

#[test]
fn control_characters_are_escaped_and_long_lines_cut() {
    let padding = "x".repeat(10_000);
    let sketch = format!("meta annotations: {{a: {padding}}}, \"\\e[2J\u{202e}{padding}\": 1")
        .replace("\"\\e", "? \"\\e");
    let report = report(manifest(&sketch));
    assert!(report.contains(r"metadata.\u{1b}[2J\u{202e}xxx"), "{report}");
    assert!(!report.contains(['\x1b', '\u{202e}']) && report.len() < 1000, "{report}");
}

#[test]
fn a_secrets_values_show_nowhere() {
    let secret = |fields| manifest(&format!("object kind: Secret, {fields}"));
    let bad_job = manifest("job parallelism: -1");
    for text in [
        secret("data: {a: hunter2!}"),
        secret("stringData: {a: 20252025}"),
        secret("stringData: hunter2"),
        secret("stringData: {password hunter2}"),
        secret("stringData: {a: hunter2, a: hunter2}"),
        secret("stringdata: {a: hunter2}"),
        secret("stringData: {a: 'hunter2}"),
        secret("stringData: {a: *hunter2}"),
        secret("stringData: {a: !!int hunter2}"),
        secret("stringData: {a: hunter2}").replace("Secret", "Secert"),
        format!("[{}]", secret("stringData: {a: hunter2}")),
        format!(
            "{{kind: List, items: [{{kind: Secret, stringData: {{a: hunter2}}}}, {{kind: Job}}, {bad_job}]}}"
        ),
        "apiVersion: v1\nkind: Secret\nmetadata: {name: a}\nstringData:\n  a: hunter2: b\n".into(),
    ] {
        let errors = parse("job.yaml", text.as_bytes()).unwrap_err();
        let shown = format!("{errors} {errors:?}");
        assert!(!shown.contains("hunter2") && !shown.contains("2025"), "{shown}");
    }
    let valid = parse("job.yaml", secret("stringData: {a: hunter2}").as_bytes()).unwrap();
    let shown =
        format!("{valid:?} {}", valid.render(0, &Problem::new("metadata.name", "is taken")));
    assert!(!shown.contains("hunter2") && !shown.contains("104, 117"), "{shown}");
}

#[test]
fn a_job_beside_a_secret_still_shows_its_lines() {
    let text = format!("{}\n---\n{SLIPS}", manifest("object kind: Secret, stringData: {a: b}"));
    assert!(report(text).contains("|   paralelism: 2"));
}
