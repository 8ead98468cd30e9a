//! The web console in a browser. Needs `chromium` and `chromedriver` on the `PATH`.

mod browser;

use browser::{Browser, ENTER, SELECT_ALL};
use runner_test_support::*;

const MARKUP: &str = "<script>window.broken=true</script><img/src=x/onerror=window.broken=true>";

#[test]
fn a_waiting_job_starts_is_scaled_and_shows_its_log_as_text() {
    let home = home!();
    home.detach(job("hog").script("sleep 600000").limit("memory", "2Gi"));
    home.wait_for_active("hog", 1);
    let browser = Browser::open(&home);
    browser.wait_for_text("#running", "hog");
    browser.eval("window.sameDocument = true");

    let patient = job("patient").script(&format!("echo {MARKUP} ; sleep 600000"));
    home.detach(patient.indexed(5).spec("parallelism", 1));
    browser.wait_for_text("#waiting", "NOT_OK");
    browser.wait_for_text("#waiting", "needs 256Mi");
    home.cli("delete job hog").success();
    browser.wait_for_text("#running", "patient");
    browser.wait_for_text("#waiting", "Every job has all the pods");

    browser.click("#running td a");
    browser.wait_for_text("#job-state", "running");
    browser.type_in("#parallelism", &format!("{SELECT_ALL}3{ENTER}"));
    browser.wait_for_text("#live-pods", "3");
    assert_eq!(home.get_job("patient").int("spec.parallelism"), 3);

    browser.wait_for_text("#log > :nth-child(3)", MARKUP);
    assert_eq!(browser.eval("document.querySelectorAll('main :is(script, img)').length"), 0);
    assert_eq!(browser.eval("[window.sameDocument, window.broken]"), json!([true, null]));
    assert_eq!(browser.errors(), json!([]));
}

#[test]
fn the_token_leaves_the_address_bar_and_only_its_holder_gets_in() {
    let home = home!();
    let browser = Browser::open(&home);
    browser.click("[data-views~=jobs]");
    browser.wait_for_text("h1", "Jobs");
    let place = "[location.search, location.hash, document.cookie]";
    assert_eq!(browser.eval(place), json!(["", "#/jobs", ""]));

    browser.eval("document.querySelector('h1').remove()");
    browser.reload();
    browser.wait_for_text("h1", "Jobs");
    assert_eq!(browser.eval(place), json!(["", "#/jobs", ""]));

    // The same server under its other name is another origin, and so has no stored token.
    let origin = browser.eval("location.origin");
    browser.go(&origin.as_str().unwrap().replace("127.0.0.1", "localhost"));
    browser.wait_for_text("h1", "needs its token");
}

#[test]
fn updates_keep_focus_typed_text_and_selection() {
    let home = home!();
    home.detach(job("busy").script("sleep 600000").indexed(8).spec("parallelism", 1));
    let browser = Browser::open(&home);
    browser.click("#running td a");
    browser.type_in("#parallelism", &format!("{SELECT_ALL}77"));
    home.cli("scale job busy --replicas=2").success();
    browser.wait_for_text("#live-pods", "2");
    assert_eq!(
        browser.eval("[document.activeElement.id, document.activeElement.value]"),
        json!(["parallelism", "77"])
    );

    browser
        .eval("getSelection().selectAllChildren(document.querySelector('#pods tr:last-child a'))");
    let selected = browser.eval("getSelection().toString()");
    assert!(selected.as_str().unwrap().starts_with("busy-0"), "{selected}");
    home.cli("scale job busy --replicas=4").success();
    browser.wait_for_text("#live-pods", "4");
    assert_eq!(browser.eval("getSelection().toString()"), selected);
}

#[test]
fn a_job_is_suspended_resumed_retried_and_deleted() {
    let home = home!();
    home.detach(job("sleeper").script("sleep 600000"));
    let failing = job("flaky").script("cat /data/needed").host_path("data", "/data");
    home.apply(failing).exits(1);
    let browser = Browser::open(&home);

    browser.click("#running td a");
    for state in ["suspended", "running"] {
        browser.click("#toggle button");
        browser.wait_for_text("#job-state", state);
    }
    browser.click("#delete button");
    browser.click("#confirm [value=no]");
    home.get_job("sleeper");
    browser.click("#delete button");
    browser.click("#confirm [value=yes]");
    browser.wait_for_text("h1", "Jobs");
    assert_ne!(home.cli("get job sleeper").code, Some(0));

    browser.click("#jobs a[title=flaky]");
    browser.wait_for_text("#failures", "Error");
    home.write("data/needed", "now it is there");
    browser.click("#toggle button");
    browser.wait_for_text("#job-state", "complete");
    browser.wait_for_text("#log", "now it is there");
    assert_eq!(browser.errors(), json!([]));
}

#[test]
fn a_flood_of_output_leaves_its_end_in_a_bounded_page() {
    let home = home!();
    let gate = job("gate").spec("suspend", true).script("echo");
    let flood = job("flood").script("sleep 1000 ; flood 20000000 ; echo the end");
    let jobs = [gate, flood.annotation("wasm.runner/after", "gate")];
    home.run(&["apply", "--detach", &home.manifest(jobs)]).success();
    let browser = Browser::open(&home);
    browser.click("#waiting td a");
    browser.wait_for_text("#verdict", "gate");
    home.cli("resume job gate").success();
    browser.wait_for_text("#log", "the end");
    let chars = browser.eval("document.getElementById('log').textContent.length");
    assert!(chars.as_u64().unwrap() <= 200_000, "{chars}");

    home.cli("stop").success();
    browser.wait_for_text("#live", "Offline");
}
