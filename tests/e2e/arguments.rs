//! What `apply` and `run` take: files, folders, stdin and flags, good and bad.

use runner_test_support::*;

#[test]
fn apply_reads_files_and_folders_in_order() {
    let home = home!();
    let says = |word: &str| job(word).image("../tool.wasm").args(["echo", word]).to_string();
    home.write("jobs/2.yml", says("two"));
    home.write("jobs/1.json", says("one"));
    home.write("jobs/notes.txt", "not a manifest");
    home.write("more/3.yaml", says("three"));
    let output = home.cli("apply --allow-path . -f jobs -f more/3.yaml").success();
    assert_eq!(output.stdout(), "one\ntwo\nthree\n");
}

#[test]
fn a_manifest_from_stdin_has_no_folder() {
    let home = home!();
    home.cli("image add tool tool.wasm").success();
    let plain = job("piped").image("tool").script("echo hi");
    assert_eq!(
        home.run_with_stdin(&["apply", "-f", "-"], plain.to_string()).success().stdout(),
        "hi\n"
    );
    let data = home.write("data/file", "").parent().unwrap().to_str().unwrap().to_owned();
    let nosy = plain.host_path(&data, "/data").to_string();
    home.run_with_stdin(&["apply", "-"], &nosy).exits(2).says("stdin").says("--allow-path");
    home.run_with_stdin(&["apply", "-", "--allow-path", "data"], &nosy).success();
}

#[test]
fn output_formats_put_only_the_final_objects_on_stdout() {
    let home = home!();
    let (one, two) = (
        home.manifest([job("a").script("echo noise")]),
        home.manifest([job("b").script("exit 1")]),
    );
    let object = home.run(&["apply", &one, "-o", "json"]).success().json();
    assert_eq!((object.text("kind"), object.int("status.succeeded")), ("Job", 1));
    let list = home.run(&["apply", &one, &two, "-o", "json"]).exits(1).json();
    assert_eq!((list.text("kind"), list.int("items.1.status.failed")), ("List", 1));
    home.run(&["apply", &one, "-o", "yaml"]).success().prints("succeeded: 1");
    assert_eq!(
        home.run(&["apply", &one, &two, "-d", "-o", "name"]).success().stdout(),
        "job/a\njob/b\n"
    );
}

#[test]
fn quiet_says_nothing_of_a_job_that_completes() {
    let home = home!();
    let output = home.cli("run calm --quiet --image=tool.wasm -- echo hi").success();
    assert_eq!((output.stdout().as_str(), output.stderr.as_str()), ("hi\n", ""));
    home.cli("run calm --quiet --image=tool.wasm -- exit 1").exits(1).says("job/calm failed");
}

#[test]
fn a_dry_run_checks_and_stores_nothing() {
    let home = home!();
    let (good, lost) =
        (home.manifest([job("good")]), home.manifest([job("lost").image("lost.wasm")]));
    let defaulted = home.run(&["apply", "--dry-run=client", "-o", "json", &lost]).success().json();
    assert_eq!(defaulted.int("spec.completions"), 1);
    assert_eq!(home.daemon_pid(), None);
    home.run(&["apply", "--dry-run", &lost]).exits(2).says("lost.wasm");
    assert_eq!(
        home.run(&["apply", "--dry-run", &good, "-o", "name"]).success().stdout(),
        "job/good\n"
    );
    assert_eq!(home.cli("get jobs -o name").success().stdout(), "");
}

#[test]
fn bad_manifests_are_refused_with_their_cause() {
    let home = home!();
    home.write("broken.yaml", "kind: [Job");
    home.write("empty.yaml", "# nothing\n");
    std::fs::create_dir(home.work().join("bare")).unwrap();
    let cases = [
        ("missing.yaml", "missing.yaml: there is no such file"),
        ("broken.yaml", "broken.yaml"),
        ("empty.yaml", "no objects"),
        ("bare", "holds no .yaml"),
        ("tool.wasm", "runner run NAME --image=tool.wasm"),
        ("/dev/zero", "larger than"),
    ];
    for (file, cause) in cases {
        assert_eq!(home.run(&["apply", file]).exits(2).says(cause).stdout(), "");
    }
    home.cli("apply missing.yaml broken.yaml").exits(2).says("missing.yaml").says("broken.yaml");
    home.write(
        "theirs.yaml",
        job("a").to_string().replace("\"name\": \"a\"", "\"name\": \"a\", \"namespace\": \"x\""),
    );
    home.cli("apply theirs.yaml -n y").exits(2).says("--namespace");
}

#[test]
fn bad_modules_are_refused_with_their_cause() {
    let home = home!();
    home.write("text.wasm", "plain text");
    home.write("library.wat", r#"(module (func (export "add")))"#);
    home.write("needy.wat", r#"(module (import "env" "launch" (func)) (func (export "_start")))"#);
    let cases = [
        ("missing.wasm", "missing.wasm"),
        ("text.wasm", "WebAssembly"),
        ("library.wat", "_start"),
        ("needy.wat", "launch"),
        ("busybox", "runner image add"),
    ];
    for (image, cause) in cases {
        home.apply(job("bad").image(image))
            .exits(2)
            .says(cause)
            .says(&format!("\"image\": \"{image}\""));
        home.run(&["run", "bad", "--image", image]).exits(2).says(cause).says("--image: ");
    }
    assert_eq!(home.cli("get jobs -o name").success().stdout(), "");
}

#[test]
fn run_turns_its_flags_into_a_job() {
    let home = home!();
    let job = |flags: &str| {
        home.cli(&format!("run it --image=tool.wasm --dry-run=client -o json {flags}"))
            .success()
            .json()
    };
    let counts = |flags| {
        ["parallelism", "completions", "backoffLimit"].map(|it| job(flags).at("spec").int(it))
    };
    assert_eq!(counts(""), [1, 1, 0]);
    assert_eq!(counts("--replicas=3 --retries=2"), [3, 3, 2]);
    assert_eq!(counts("--replicas=3 --completions=9 --restart=OnFailure"), [3, 9, 6]);
    let job = job("--cpu=500m --memory=64Mi --fuel=1G --storage=1Mi --timeout=2m");
    assert_eq!(job.int("spec.template.spec.activeDeadlineSeconds"), 120);
    let limits = json!({"cpu": "500m", "memory": "64Mi", "wasm.runner/fuel": "1G", "ephemeral-storage": "1Mi"});
    assert_eq!(job.at("spec.template.spec.containers.0.resources.limits"), &limits);
}

#[test]
fn run_passes_arguments_and_variables() {
    let home = home!();
    let stdout =
        |line: &str| home.cli(&format!("run it --image=tool.wasm {line}")).success().stdout();
    assert_eq!(stdout("-- args"), "tool.wasm\nargs\n");
    assert_eq!(stdout("--command -- other args"), "other\nargs\n");
    assert_eq!(
        stdout("-e A=b=c -- echo $(A) $$(A) $(UNSET) {} --flag"),
        "b=c $(A) $(UNSET) {} --flag\n"
    );
    assert_eq!(stdout("--replicas=3 -- env JOB_COMPLETION_INDEX"), "0\n1\n2\n");
}

#[test]
fn paths_typed_after_run_are_granted() {
    let home = home!();
    home.write("../outside/in/a.txt", "text");
    std::fs::copy(guest("tool"), home.root().join("outside/far.wasm")).unwrap();
    home.cli("run it --image=../outside/far.wasm --mount ../outside/in:/in:ro --mount .:/here -- cp /in/a.txt /here/b.txt").success();
    assert_eq!(home.read("b.txt"), "text");
    home.cli("run it --image=tool.wasm --mount ../outside/in:/in:ro -- rm /in/a.txt").exits(1);
    home.cli("run it --image=tool.wasm --each ../outside/*/*.txt --output ../made/here -- cp {} /out/copy").success();
    assert_eq!(home.read("../made/here/in/a.txt/copy"), "text");
    home.cli("run it --image=tool.wasm --mount ..:/all")
        .exits(2)
        .says("--mount: ")
        .says("state directory");
}

#[test]
fn errors_of_run_name_the_flag() {
    let home = home!();
    let cases = [
        ("Bad_Name", "NAME: "),
        ("it --memory=1gb", "1Gi"),
        ("it --memory=8Gi", "needs 8Gi memory"),
        ("it --cpu=0", "LIMIT_ERROR"),
        ("it --fuel=0", "--fuel: "),
        ("it --replicas=many", "--replicas"),
        ("it --timeout=500ms", "whole seconds"),
        ("it --mount=data", "HOST:GUEST"),
        ("it --mount=missing:/data:ro", "--mount: "),
        ("it --each=*.none", "--each: "),
        ("it --env=NOVALUE", "NAME=VALUE"),
        ("it echo hi", "after `--`"),
        ("it --from=cronjob/x", "cannot be used with"),
    ];
    for (flags, text) in cases {
        let output = home.cli(&format!("run --image=tool.wasm {flags}")).exits(2).says(text);
        assert!(!output.stderr.contains("spec."), "{output}");
    }
}

#[test]
fn csv_has_one_row_for_each_input_and_no_formula() {
    let home = home!();
    for name in ["=1+1.txt", "a \"b\",c.txt", "$(HOME).txt"] {
        home.write(name, "");
    }
    let output =
        home.cli("run it --image=tool.wasm --each=*.txt --retries=0 -o csv -- cat {}").success();
    let mut reader = csv::Reader::from_reader(&output.stdout_bytes[..]);
    let rows: Vec<_> = reader
        .records()
        .map(|row| row.map(|it| format!("{} {}", &it[3], &it[5])).unwrap())
        .collect();
    assert_eq!(rows, ["$(HOME).txt Completed", "'=1+1.txt Completed", "a \"b\",c.txt Completed"]);
}
