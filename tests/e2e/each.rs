//! One pod for each file, with stdin and an output folder.

use runner_test_support::*;

fn each(glob: &str, script: &str) -> JobManifest {
    let mut manifest = job("a").script(script).annotation("wasm.runner/each", glob);
    manifest.0["spec"].as_object_mut().unwrap().remove("backoffLimit");
    manifest.annotation("wasm.runner/output", "results")
}

/// Every file under the output folder, hidden ones included, on one line.
fn results(home: &Home) -> String {
    home.shell("cd results && find . -type f -o -name '.?*' | LC_ALL=C sort | tr '\\n' ' '")
        .success()
        .stdout()
}

#[test]
fn odd_and_equal_names_stay_intact() {
    let home = home!();
    let names = [
        "$(HOSTNAME) $$.txt",
        "-n.txt",
        "[x]*.txt",
        "a b.txt",
        "one/same.txt",
        "two/same.txt",
        "{}.txt",
        "é\n.txt",
    ];
    for name in names {
        home.write(&format!("in/{name}"), name);
    }
    home.write("in/skipped.md", "");
    let run = [
        "run",
        "a",
        "--image=tool.wasm",
        "--each",
        "in/**/*.txt",
        "--stdin",
        "--output",
        "results",
        "--",
    ];
    let printed = home
        .run(&[&run[..], &["cat", ";", "echo", "", "{}", ";", "cp", "{}", "/out/copy"]].concat())
        .success()
        .stdout();
    assert_eq!(printed, names.map(|name| format!("{name} /in/{name}\n")).concat());
    for name in names {
        assert_eq!(home.read(&format!("results/{name}/copy")), name);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_name_that_is_not_unicode_is_an_input_like_any_other() {
    use std::os::unix::ffi::OsStrExt;

    let home = home!();
    let name = std::ffi::OsStr::from_bytes(b"caf\xe9.txt");
    home.write("in/plain.txt", "2");
    std::fs::write(home.work().join("in").join(name), "1").unwrap();
    assert_eq!(
        home.apply(each("in/*.txt", "cat $(JOB_INPUT) ; cp $(JOB_INPUT) /out/copy"))
            .success()
            .stdout(),
        "12"
    );
    assert_eq!(std::fs::read(home.work().join("results").join(name).join("copy")).unwrap(), b"1");
}

#[test]
fn a_pod_sees_only_its_own_input_and_cannot_change_it() {
    let home = home!();
    home.write("in/a", "1");
    home.write("in/b", "2");
    assert_eq!(home.apply(each("in/*", "ls /in")).success().stdout(), "a\nb\n");
    assert_eq!(home.apply(each("in/*", "cat /in/a")).exits(1).stdout(), "1");
    home.apply(each("in/*", "write $(JOB_INPUT) x")).exits(1).says("Read-only");
    assert_eq!(home.read("in/a") + &home.read("in/b"), "12");
}

#[test]
fn a_glob_must_match_and_stay_in_the_manifests_folder() {
    let home = home!();
    std::fs::write(home.root().join("private.txt"), "private").unwrap();
    home.apply(each("in/*.txt", "cat $(JOB_INPUT)")).exits(2).says("in/*.txt");
    home.apply(each("../*.txt", "cat $(JOB_INPUT)")).exits(2);

    home.write("in/a.txt", "1");
    std::os::unix::fs::symlink("../../private.txt", home.work().join("in/b.txt")).unwrap();
    assert!(!home.apply(each("in/*.txt", "cat $(JOB_INPUT)")).stdout().contains("private"));
}

#[test]
fn a_failing_input_stops_no_other_leaves_no_output_and_alone_is_retried() {
    let home = home!();
    for name in ["a", "b", "c"] {
        home.write(&format!("in/{name}"), name);
    }
    home.write("gate/in/a", "");
    home.write("gate/in/c", "");
    let script = "append /gate/starts . ; cp $(JOB_INPUT) /out/copy ; cat /gate$(JOB_INPUT)";
    home.apply(each("in/*", script).host_path("gate", "/gate")).exits(1).says("in/b");
    assert_eq!((&*results(&home), &*home.read("gate/starts")), ("./a/copy ./c/copy ", "..."));
    let table = home.cli("get pods -o csv").success().stdout();
    assert!(table.lines().any(|row| row.contains(r#""in/b","Failed","Error""#)), "{table}");

    home.write("gate/in/b", "");
    home.cli("retry job a").success();
    home.cli("wait job a").success();
    assert_eq!(
        (&*results(&home), &*home.read("gate/starts")),
        ("./a/copy ./b/copy ./c/copy ", "....")
    );
}

#[test]
fn a_rerun_keeps_what_the_user_changed_and_says_so() {
    let home = home!();
    home.write("in/a", "1");
    home.write("in/b", "2");
    let manifest = each("in/*", "cp $(JOB_INPUT) /out/copy");
    home.apply(&manifest).success();
    home.apply(&manifest).success();
    home.write("results/b/copy", "edited");
    home.apply(&manifest).exits(1).says("OutputConflict").says("results/b/copy");
    assert_eq!((&*results(&home), &*home.read("results/b/copy")), ("./a/copy ./b/copy ", "edited"));
}

#[test]
fn without_each_output_goes_under_the_index() {
    let home = home!();
    home.apply(
        job("a")
            .script("write /out/f $(JOB_COMPLETION_INDEX)")
            .indexed(2)
            .annotation("wasm.runner/output", "results"),
    )
    .success();
    assert_eq!((&*results(&home), &*home.read("results/1/f")), ("./0/f ./1/f ", "1"));
}

#[test]
fn a_crash_leaves_no_half_output() {
    let home = home!();
    home.write("in/a", "1");
    home.detach(each("in/*", "write /out/half x ; sleep 999000"));
    wait_until("the pod has written", || {
        home.work().join("results").exists() && results(&home).contains("half")
    });
    home.kill_daemon();
    home.cli("delete job a").success();
    wait_until("the staging folder is gone", || {
        home.work().join("results").read_dir().unwrap().count() == 0
    });
}
