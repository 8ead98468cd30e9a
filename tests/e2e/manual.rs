//! Runs the commands of the README and the manual.
//!
//! Each page has a state directory of its own, and a folder with a copy of `guest-examples`. In a
//! `console` block, a line that starts with `$ ` is run, and must exit with 0 or with what its
//! comment `# exits N` says. A block right after `<!-- file: NAME -->` is written to that file.

use std::fs;
use std::path::Path;

use runner_test_support::*;

#[derive(Debug, PartialEq)]
enum Step {
    Write { name: String, text: String },
    Run { script: String, exit_code: i32 },
}

fn steps(page: &str) -> Vec<Step> {
    let (mut steps, mut lines, mut file) = (Vec::new(), page.lines(), None);
    while let Some(line) = lines.next() {
        if let Some(language) = line.strip_prefix("```") {
            let block: String = lines
                .by_ref()
                .take_while(|&line| line != "```")
                .flat_map(|line| [line, "\n"])
                .collect();
            match file.take() {
                Some(name) => steps.push(Step::Write { name, text: block }),
                None if language == "console" => steps.extend(commands(&block)),
                None => {}
            }
        } else if let Some(rest) = line.strip_prefix("<!-- file: ") {
            file = rest.strip_suffix(" -->").map(str::to_owned);
        }
    }
    steps
}

fn commands(block: &str) -> Vec<Step> {
    let command = |script: &str| {
        let exit_code = script.rsplit_once("# exits ").map_or(0, |(_, code)| code.parse().unwrap());
        Step::Run { script: script.to_owned(), exit_code }
    };
    block
        .replace("\\\n", "")
        .lines()
        .filter_map(|line| line.strip_prefix("$ "))
        .map(command)
        .collect()
}

fn follow(page: &Path) {
    let home = home!();
    home.shell(&format!("cp -R {:?} .", checkout("guest-examples"))).success();
    for step in steps(&fs::read_to_string(page).unwrap()) {
        match step {
            Step::Write { name, text } => drop(home.write(&name, text)),
            Step::Run { script, exit_code } => drop(home.shell(&script).exits(exit_code)),
        }
    }
}

#[test]
fn every_command_of_the_manual_works() {
    let mut pages = vec![checkout("README.md")];
    pages.extend(checkout("docs").read_dir().unwrap().map(|entry| entry.unwrap().path()));
    pages.retain(|page| page.extension().is_some_and(|extension| extension == "md"));
    pages.retain(|page| std::panic::catch_unwind(|| follow(page)).is_err());
    assert!(pages.is_empty(), "commands fail on these pages: {pages:?}");
}

#[test]
fn a_page_is_read_as_files_and_commands() {
    let page = "<!-- file: a.yaml -->\n```yaml\nx: 1\n```\n```sh\n$ no\n```\n```console\n$ a \\\n b # exits 2\nout\n```\n";
    let expected = [
        Step::Write { name: "a.yaml".into(), text: "x: 1\n".into() },
        Step::Run { script: "a  b # exits 2".into(), exit_code: 2 },
    ];
    assert_eq!(steps(page), expected);
}
