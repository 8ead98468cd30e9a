//! What a command does when a person is watching: on a pseudo-terminal.

use std::fs::File;
use std::io::Read;
use std::os::fd::FromRawFd;
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

use runner_test_support::*;

const ATTACK: &str = "\u{1b}]0;title\u{7}\u{9b}2J";
const ATTACK_ESCAPED: &str = r"\u{1b}]0;title\u{7}\u{9b}2J";

/// A command whose stdout and stderr are one terminal, 120 columns wide.
struct OnTerminal {
    process: Process,
    seen: Arc<Mutex<Vec<u8>>>,
    reader: JoinHandle<()>,
}

impl OnTerminal {
    fn spawn(home: &Home, args: &[&str]) -> Self {
        let (mut ours, theirs) = open_terminal();
        let mut command = home.command(args);
        command.env("TERM", "xterm").env_remove("NO_COLOR");
        let process = Process::spawn_with(&mut command, |command| {
            command.stdout(theirs.try_clone().unwrap()).stderr(theirs);
        });
        let seen = Arc::new(Mutex::new(Vec::new()));
        let sink = Arc::clone(&seen);
        let reader = std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(count @ 1..) = ours.read(&mut buffer) {
                sink.lock().unwrap().extend(&buffer[..count]);
            }
        });
        Self { process, seen, reader }
    }

    fn wait_for(&self, text: &str) {
        let screen = || String::from_utf8_lossy(&self.seen.lock().unwrap()).into_owned();
        wait_until(text, || console::strip_ansi_codes(&screen()).contains(text));
    }

    /// All that was sent to the terminal, control sequences included.
    fn finish(self, exit_code: i32) -> String {
        self.process.finish().exits(exit_code);
        self.reader.join().unwrap();
        String::from_utf8(self.seen.lock().unwrap().clone()).unwrap()
    }
}

fn open_terminal() -> (File, File) {
    let (mut ours, mut theirs) = (0, 0);
    let mut size = libc::winsize { ws_row: 40, ws_col: 120, ws_xpixel: 0, ws_ypixel: 0 };
    let (no_name, no_modes) = (std::ptr::null_mut(), std::ptr::null_mut());
    // SAFETY: the pointers are valid or null, and on success both descriptors are new and ours.
    let ends = unsafe {
        assert_eq!(libc::openpty(&mut ours, &mut theirs, no_name, no_modes, &raw mut size), 0);
        [File::from_raw_fd(ours), File::from_raw_fd(theirs)]
    };
    // Copies are closed on exec, so the commands of other tests do not inherit them.
    (ends[0].try_clone().unwrap(), ends[1].try_clone().unwrap())
}

#[track_caller]
fn assert_harmless(screen: &str) {
    assert!(screen.contains(ATTACK_ESCAPED), "{screen:?}");
    assert!(!screen.contains("\u{1b}]") && !screen.contains(['\u{7}', '\u{9b}']), "{screen:?}");
}

#[test]
fn a_guests_control_characters_are_escaped_on_a_terminal_and_kept_in_a_pipe() {
    let home = home!();
    let run = ["run", "loud", "--image=tool.wasm", "--", "echo", ATTACK, "é🦀", ";", "err", ATTACK];
    for args in [&run[..], &["logs", "job/loud"], &["describe", "job/loud"]] {
        let screen = OnTerminal::spawn(&home, args).finish(0);
        assert_harmless(&screen);
        assert!(screen.contains("é🦀"), "{screen:?}");
    }
    assert_eq!(home.run(&run).success().stdout(), format!("{ATTACK} é🦀\n"));
}

#[test]
fn failure_tails_and_the_names_of_inputs_are_escaped() {
    let home = home!();
    home.write(&format!("in/{ATTACK}.txt"), ATTACK);
    home.write("in/plain.txt", "");
    let run =
        ["run", "each", "--image=tool.wasm", "--each=in/*", "--", "cat", "{}", ";", "exit", "1"];
    assert_harmless(&OnTerminal::spawn(&home, &run).finish(1));
    assert_harmless(&home.run(&run).exits(1).stderr);
    for args in [&["get", "pods"][..], &["get", "pods", "-o", "csv"]] {
        assert_harmless(&OnTerminal::spawn(&home, args).finish(0));
    }
}

#[test]
fn a_lone_pod_streams_live() {
    let home = home!();
    let manifest = home.manifest([job("slow").script("echo early ; sleep 600000")]);
    let terminal = OnTerminal::spawn(&home, &["apply", &manifest]);
    terminal.wait_for("early");
    terminal.process.signal(Signal::INT);
    assert!(terminal.finish(130).contains("Suspended job/slow"));
}

#[test]
fn progress_shows_counts_and_verdicts_in_a_few_rows() {
    let home = home!();
    let first = job("first").image("probe.wasm").script("0:0:0 *:600000:0").indexed(9);
    let others =
        (0..50).map(|n| job(&format!("later-{n:02}")).annotation("wasm.runner/after", "first"));
    let manifest = home.manifest([first].into_iter().chain(others));
    let terminal = OnTerminal::spawn(&home, &["apply", &manifest]);
    for text in ["1/9 done, 8 running", "waiting, NOT_OK", "0/51 jobs complete", "━"] {
        terminal.wait_for(text);
    }
    terminal.process.signal(Signal::INT);
    let screen = terminal.finish(130);
    assert!(screen.contains("job/later-00") && !screen.contains("job/later-20"), "{screen:?}");
}

#[test]
fn a_pipe_gets_plain_lines() {
    let home = home!();
    let output = home.apply(job("nap").script("sleep 500 ; exit 1").indexed(2)).exits(1);
    assert!(!output.stderr.contains(['\u{1b}', '\r']), "{output}");
}
