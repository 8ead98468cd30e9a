//! What a job that runs again leaves in its output folder, and says of its earlier tries.

use runner_test_support::*;

const RUN: &str = "run a --image=tool.wasm --output out --";

#[test]
fn a_lone_pods_result_is_replaced_by_a_rerun() {
    let home = home!();
    for text in ["first", "second"] {
        home.cli(&format!("{RUN} write /out/a {text}")).success();
        assert_eq!(home.read("out/0/a"), text);
    }
    assert_eq!(home.shell("ls -A out").stdout(), "0\n");
}

#[test]
fn a_success_without_output_removes_only_the_jobs_own_old_result() {
    let home = home!();
    let left_by = |script: &str| {
        home.cli(&format!("{RUN} {script}"));
        home.shell("cd out && find . -mindepth 1 | LC_ALL=C sort | tr '\\n' ' '").stdout()
    };
    for without_output in ["echo", "ls /out"] {
        assert_eq!(left_by("write /out/a old"), "./0 ./0/a ");
        assert_eq!(left_by("exit 1"), "./0 ./0/a ");
        assert_eq!(left_by(without_output), "");
    }
    left_by("write /out/a old");
    home.write("out/0/notes", "mine");
    home.cli(&format!("{RUN} echo")).success();
    assert_eq!(home.read("out/0/a") + &home.read("out/0/notes"), "oldmine");
}

#[test]
fn failures_before_a_retry_are_told_as_earlier_tries() {
    let home = home!();
    home.write("in/a.jpg", "");
    home.write("in/b.png", "");
    home.write("in/c.txt", "");
    home.write("gate/in/a.jpg", "");
    let run = "run a --image=tool.wasm -q --each in/*.{jpg,png} --mount gate:/gate -- cat /gate{}";
    let quiet = home.cli(run).exits(1).says("in/b.png");
    assert!(!quiet.stderr.contains("in/a.jpg"), "{}", quiet.stderr);
    home.cli("retry a").exits(1).says("keeps the job's old module");
    home.write("gate/in/b.png", "");
    home.cli("retry a").success().says("2 pods succeeded, after 2 earlier tries that failed");
    let marks = home.shell("runner get pods -o csv | awk -F, '{print $4, $NF}' | tr -d '\"'");
    assert_eq!(
        marks.stdout(),
        "input last_try\nin/a.jpg true\nin/b.png false\nin/b.png false\nin/b.png true\n"
    );
}

#[test]
fn a_change_to_an_unfinished_job_names_its_flag() {
    let home = home!();
    let run = |flag: &str| home.cli(&format!("run a --image=tool.wasm -d {flag} -- sleep 600000"));
    run("").success();
    for (flag, value) in [("--memory", "64Mi"), ("--restart", "OnFailure"), ("--fuel", "1T")] {
        run(&format!("{flag}={value}")).exits(2).says(&format!(
            "{flag}: job \"a\" has not finished, so this cannot change; `--replace`"
        ));
    }
}
