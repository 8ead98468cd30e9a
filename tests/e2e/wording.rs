//! Snapshots of what users read, with times, generated names and amounts fixed.

use runner_test_support::*;

const FILTERS: [(&str, &str); 9] = [
    // A compile is mentioned only if it takes long.
    (r"(?m)^job/\S+: compiling.*\n", ""),
    (r"\d{4}-\d\d-\d\dT[\d:.]+Z", "[time]"),
    (r"\b(\d+m)?[\d.]+(ms|µs|s)\b", "[duration]"),
    (r"\b[\d.]+(k|M|G|Ki)\b|\b\d+\.\dMi\b", "[amount]"),
    (r"sha256:[0-9a-f]{64}", "[digest]"),
    (r"\b((grade|flaky)(-\d+)?)-[a-z0-9]{5}\b", "$1-[id]"),
    (r"/\S*runner-test-\w+", "[root]"),
    (r"(?m)^(Walls: +).*", "$1[walls]"),
    // The widths of columns follow what was just replaced.
    (r"(\S) {3,}", "$1   "),
];

/// The commands with what they print, stdout and stderr together, and their exit codes.
#[track_caller]
fn assert_session(name: &str, home: &Home, commands: &[&str]) {
    let run = |command: &&str| {
        let output = home.shell(&format!("runner {command} 2>&1"));
        format!("$ runner {command}\n{}[exit {}]\n", output.stdout(), output.code.unwrap())
    };
    let session = commands.iter().map(run).collect::<Vec<_>>().join("\n");
    insta::with_settings!({filters => FILTERS.to_vec(), omit_expression => true, prepend_module_to_snapshot => false}, {
        insta::assert_snapshot!(name, session);
    });
}

#[test]
fn help() {
    let home = home!().env("COLUMNS", "100");
    let commands =
        "apply run get describe logs wait scale suspend resume retry delete queue image serve stop";
    let pages = [""]
        .into_iter()
        .chain(commands.split(' '))
        .map(|it| home.cli(&format!("{it} -h")).success().stdout());
    insta::with_settings!({omit_expression => true, prepend_module_to_snapshot => false}, {
        insta::assert_snapshot!("help", pages.collect::<Vec<_>>().join("\n----\n\n"));
    });
}

#[test]
fn a_job_that_fails() {
    let home = home!();
    let flaky =
        job("flaky").script("echo first line ; err last line ; exit 3").spec("backoffLimit", 1);
    home.write("job.yaml", flaky.env("MODE", "fast").to_string());
    let commands = [
        "apply job.yaml",
        "get jobs",
        "get pods",
        "describe job flaky",
        "describe $(runner get pods -o name | head -n 1)",
    ];
    assert_session("failure", &home, &commands);
}

#[test]
fn a_job_with_inputs() {
    let home = home!();
    home.write("in/pass.txt", "0");
    home.write("in/two words.txt", "0");
    let run = "run grade --image=tool.wasm --each 'in/*.txt' --stdin --replicas=1 -- cat ';' echo";
    assert_session("inputs", &home, &[run, "get pods job/grade"]);
}

#[test]
fn a_job_that_waits() {
    let home = home!().pool("2", "1Gi");
    home.detach(job("holder").script("sleep 600000").limit("memory", "768Mi"));
    home.wait_for_active("holder", 1);
    home.detach(job("waiter").script("sleep 600000").limit("memory", "512Mi"));
    wait_until("the verdict", || home.cli("queue").stdout().contains("256Mi free"));
    assert_session(
        "waiting",
        &home,
        &["queue", "get jobs", "suspend job waiter", "delete jobs --all", "get jobs"],
    );
}

#[test]
fn refusals() {
    let home = home!();
    let manifest = "apiVersion: batch/v1
kind: Job
metadata:
  name: typo
spec:
  paralelism: 2
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: busybox
";
    home.write("typo.yaml", manifest);
    home.write("image.yaml", manifest.replace("paralelism", "parallelism"));
    let commands = [
        "apply typo.yaml",
        "apply image.yaml",
        "apply missing.yaml",
        "run big --image=tool.wasm --memory=1Ti",
        "run it --image=tool.wasm --each '*.none'",
        "get job nobody",
        "get widgets",
        "scale cronjob/nightly --replicas=2",
    ];
    assert_session("refusals", &home, &commands);
}
