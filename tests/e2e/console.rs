//! The web console, over HTTP. `tests/console` tries it in a browser.

use std::net::TcpStream;

use runner_test_support::loopback::{Reply, request};
use runner_test_support::*;

const FORM: (&str, &str) = ("Content-Type", "application/x-www-form-urlencoded");

struct Console {
    address: String,
    token: String,
}

impl Console {
    fn open(home: &Home) -> Self {
        let output = home.cli("console").success();
        let url = output.stdout();
        let (address, token) =
            url.trim().strip_prefix("http://").unwrap().split_once("/?token=").unwrap();
        Console { address: address.into(), token: token.into() }
    }

    fn send(&self, line: &str, headers: &[(&str, &str)], body: &str) -> Reply {
        let bearer = format!("Bearer {}", self.token);
        request(&self.address, line, &[headers, &[("Authorization", &bearer)]].concat(), body)
    }

    /// The HTML of each update of a view.
    fn updates(&self, view: &str) -> impl Iterator<Item = String> + use<> {
        let events = self.send(&format!("GET /views/{view}"), &[], "").events();
        events.map(|html| html.as_str().unwrap().to_owned())
    }

    fn view(&self, view: &str) -> String {
        self.updates(view).next().unwrap()
    }

    fn act(&self, name: &str, order: &str) -> Reply {
        self.send("POST /actions", &[FORM], &format!("namespace=default&name={name}&verb={order}"))
    }
}

const DELETE_SLEEPER: &str = "namespace=default&name=sleeper&verb=delete";

const REQUESTS: [&str; 8] = [
    "GET /",
    "GET /assets/main.js",
    "GET /views/graph",
    "GET /views/pool",
    "GET /views/jobs",
    "GET /logs",
    "GET /no-such-page",
    "POST /actions",
];

fn sleeper() -> JobManifest {
    job("sleeper").script("sleep 600000")
}

#[test]
fn every_request_needs_the_token() {
    let home = home!();
    home.detach(sleeper());
    let Console { address, token } = Console::open(&home);
    assert!(address.starts_with("127.0.0.1:"), "{address}");
    let (wrong, cookie) = (format!("Bearer {}", &token[1..]), format!("token={token}"));
    for line in REQUESTS {
        for (query, proof) in [
            ("", ("Accept", "*/*")),
            ("?token=", ("Accept", "*/*")),
            ("?token=wrong", ("Accept", "*/*")),
            ("", ("Authorization", "Bearer ")),
            ("", ("Authorization", &wrong)),
            ("", ("Cookie", &cookie)),
        ] {
            let reply =
                request(&address, &format!("{line}{query}"), &[FORM, proof], DELETE_SLEEPER);
            assert_eq!(reply.status, 401, "{line}{query} with {proof:?}");
            let text = reply.text();
            assert!(!text.contains(&token) && !text.contains("sleeper"), "{text}");
        }
    }
    home.get_job("sleeper");

    let page = request(&address, &format!("GET /?token={token}"), &[], "");
    assert_eq!(page.status, 200);
    assert!(page.headers["content-security-policy"].starts_with("default-src 'none';"));
    assert!(!page.headers.contains_key("set-cookie"));
}

#[test]
fn another_origin_or_host_is_refused_even_with_the_token() {
    let home = home!();
    home.detach(sleeper());
    let console = Console::open(&home);
    let port = console.address.rsplit_once(':').unwrap().1;
    let (rebound, other_scheme) =
        (format!("example.com:{port}"), format!("https://{}", console.address));
    for line in REQUESTS {
        for foreign in [
            ("Origin", "http://example.com"),
            ("Origin", "http://127.0.0.1:1"),
            ("Origin", &other_scheme),
            ("Origin", "null"),
            ("Host", &rebound),
            ("Host", "127.0.0.1:1"),
        ] {
            let reply = console.send(line, &[FORM, foreign], DELETE_SLEEPER);
            assert_eq!(reply.status, 403, "{line} with {foreign:?}");
        }
    }
    home.get_job("sleeper");

    let (local, origin) = (format!("localhost:{port}"), format!("http://localhost:{port}"));
    assert_eq!(console.send("GET /", &[("Host", &local), ("Origin", &origin)], "").status, 200);
}

#[test]
fn the_token_opens_the_console_and_not_the_api() {
    let home = home!();
    let console = Console::open(&home);
    assert_eq!(console.send("GET /api/v1/namespaces/default/secrets", &[], "").status, 404);

    home.detach(sleeper());
    assert_eq!(console.act("sleeper%3FdryRun%3DAll", "delete").status, 404);
    assert_eq!(console.act("..%2F..%2Fdefault%2Fjobs%2Fsleeper", "delete").status, 404);
    home.get_job("sleeper");
}

#[test]
fn the_address_lasts_as_long_as_the_daemon() {
    let home = home!();
    let first = Console::open(&home);
    let again = Console::open(&home);
    assert_eq!((&first.address, &first.token), (&again.address, &again.token));

    let _open_page = first.updates("pool");
    home.cli("stop").success();
    wait_until("the port to close", || TcpStream::connect(&first.address).is_err());
    assert_ne!(Console::open(&home).token, first.token);
}

#[test]
fn buttons_change_the_job_and_refusals_say_why() {
    let home = home!();
    home.detach(sleeper().spec("completions", 5).spec("parallelism", 1));
    let console = Console::open(&home);

    assert_eq!(console.act("sleeper", "scale&parallelism=3").status, 200);
    home.wait_for_active("sleeper", 3);
    assert_eq!(console.act("sleeper", "suspend").status, 200);
    home.wait_for_active("sleeper", 0);
    assert_eq!(console.act("sleeper", "resume").status, 200);
    home.wait_for_active("sleeper", 3);

    assert_eq!(console.act("sleeper", "retry").status, 409);
    assert_eq!(console.act("sleeper", "scale").status, 422);
    assert_eq!(console.act("sleeper", "scale&parallelism=-1").status, 422);

    let mut page = console.updates("job?namespace=default&name=sleeper");
    assert!(page.next().unwrap().contains("Suspend"));
    assert_eq!(console.act("sleeper", "delete").status, 200);
    assert!(page.take(200).any(|html| html.contains("not found")));
}

#[test]
fn names_of_files_and_searches_stay_text() {
    let home = home!();
    home.write("in/<img src=x>.txt", "");
    home.apply(job("each").script("exit 3").annotation("wasm.runner/each", "in/*.txt")).exits(1);
    let console = Console::open(&home);
    for view in [
        "job?namespace=default&name=each&pod=0",
        "job?namespace=default&name=each&pod=%22%3E%3Cimg+src%3Dx%3E",
        "job?namespace=default&name=%3Cimg+src%3Dx%3E",
        "jobs?search=%22%3E%3Cimg+src%3Dx%3E",
    ] {
        let html = console.view(view);
        assert!(html.contains("&#60;img src=x&#62;") && !html.contains("<img"), "{view}: {html}");
    }
}

#[test]
fn failures_are_grouped_by_reason() {
    let home = home!();
    let probe = job("probe").image("probe.wasm").script("1:0:3 2:0:4").indexed(4);
    home.apply(probe.spec("backoffLimit", 9).spec("backoffLimitPerIndex", 0)).exits(1);
    let html = Console::open(&home).view("job?namespace=default&name=probe");
    assert_eq!(html.matches("<li id=\"failure-").count(), 1, "{html}");
    assert!(html.contains(">Error</span><b>2</b>"), "{html}");
}

#[test]
fn a_pod_that_waits_to_restart_is_among_the_failures() {
    let home = home!();
    let looping = job("looping").script("exit 3").pod("restartPolicy", "OnFailure");
    home.detach(looping.spec("backoffLimit", 6).annotation("wasm.runner/backoff", "5m"));
    let page = Console::open(&home).updates("job?namespace=default&name=looping");
    assert!(page.take(200).any(|html| html.contains("<li id=\"failure-CrashLoopBackOff\"")));
}

#[test]
fn a_page_shows_a_bounded_part_of_many_pods_or_jobs() {
    let home = home!();
    home.apply(job("many").image("hello.wasm").indexed(1000)).success();
    let idle = (0..119).map(|number| job(&format!("idle-{number}")).spec("suspend", true));
    home.run(&["apply", "--detach", &home.manifest(idle)]).success();
    let console = Console::open(&home);

    let rows =
        |view: &str, kind: &str| console.view(view).matches(&format!("<tr id=\"{kind}-")).count();
    for from in ["", "&from=0", "&from=18446744073709551615"] {
        assert_eq!(rows(&format!("job?namespace=default&name=many{from}"), "pod"), 100);
    }
    let pages =
        ["jobs", "jobs?page=2", "jobs?page=99", "jobs?state=complete", "jobs?search=idle-11"];
    assert_eq!(pages.map(|view| rows(view, "job")), [50, 20, 20, 1, 10]);
}

#[test]
fn the_graph_has_the_jobs_with_dependencies_in_the_colours_of_their_states() {
    let home = home!();
    let after =
        |name, others| job(name).script("sleep 600000").annotation("wasm.runner/after", others);
    let jobs =
        [job("a").script("echo"), after("b", "a"), after("c", "a,b"), job("alone").script("echo")];
    home.run(&["apply", "--detach", &home.manifest(jobs)]).success();
    home.wait_for_active("b", 1);

    let html = Console::open(&home).view("graph");
    let nodes = html.split("class=\"node\" data-state=\"").skip(1);
    let states: Vec<_> = nodes.map(|rest| rest.split('"').next().unwrap()).collect();
    assert_eq!(states, ["complete", "running", "waiting"]);
    assert_eq!(html.matches("<path ").count(), 3);
}
