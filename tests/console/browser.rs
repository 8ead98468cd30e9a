//! Headless Chromium, driven over WebDriver.

use std::io::{BufRead, BufReader};
use std::os::unix::fs::MetadataExt;
use std::process::{Child, Command, Stdio};

use runner_test_support::loopback::request;
use runner_test_support::{Home, Value, json, wait_for, wait_until};

/// The Enter key, in text to type.
pub const ENTER: &str = "\u{E007}";

/// Control-A, in text to type.
pub const SELECT_ALL: &str = "\u{E009}a\u{E000}";

/// A browser with an empty profile. Dropping it closes it.
pub struct Browser {
    driver: Child,
    address: String,
    session: String,
}

impl Browser {
    /// Starts a browser at the address that `runner console` prints.
    pub fn open(home: &Home) -> Self {
        let mut driver = Command::new("chromedriver");
        driver.arg("--port=0").stdout(Stdio::piped()).stderr(Stdio::null());
        let mut driver = driver.spawn().expect("chromedriver on the PATH");
        let mut lines = BufReader::new(driver.stdout.as_mut().unwrap()).lines().map(Result::unwrap);
        let port = lines
            .find_map(|line| Some(line.split_once("successfully on port ")?.1.replace('.', "")));
        let address = format!("127.0.0.1:{}", port.expect("chromedriver's port"));
        let mut browser = Browser { driver, address, session: "/session".into() };

        let path = std::env::var_os("PATH").unwrap();
        let chromium =
            std::env::split_paths(&path).map(|it| it.join("chromium")).find(|it| it.is_file());
        let mut args = Vec::from(
            [
                "--headless",
                "--window-size=1280,900",
                "--disable-gpu",
                "--disable-quic",
                "--no-first-run",
                "--disable-background-networking",
                "--disable-component-update",
                "--disable-sync",
            ]
            .map(String::from),
        );
        args.push(format!("--user-data-dir={}", home.root().join("chromium").display()));
        // Chromium's sandbox does not start for root, who then owns the folder that this test made.
        if home.root().metadata().unwrap().uid() == 0 {
            args.push("--no-sandbox".into());
        }
        let options = json!({"binary": chromium.expect("chromium on the PATH"), "args": args});
        let wanted =
            json!({"goog:chromeOptions": options, "goog:loggingPrefs": {"browser": "SEVERE"}});
        let created = browser.call("", json!({"capabilities": {"alwaysMatch": wanted}})).unwrap();
        browser.session = format!("/session/{}", created["sessionId"].as_str().unwrap());
        browser.go(home.cli("console").success().stdout().trim());
        browser
    }

    pub fn go(&self, url: &str) {
        self.call("/url", json!({ "url": url })).unwrap();
    }

    pub fn reload(&self) {
        self.call("/refresh", json!({})).unwrap();
    }

    /// The value of a JavaScript expression.
    #[track_caller]
    pub fn eval(&self, expression: &str) -> Value {
        self.try_eval(expression).unwrap()
    }

    /// Waits until the text of the first element that matches `selector` has `text` in it.
    #[track_caller]
    pub fn wait_for_text(&self, selector: &str, text: &str) {
        let has = format!("document.querySelector({selector:?})?.textContent.includes({text:?})");
        wait_until(&has, || self.try_eval(&has) == Ok(true.into()));
    }

    #[track_caller]
    pub fn click(&self, selector: &str) {
        self.call(&format!("{}/click", self.find(selector)), json!({})).unwrap();
    }

    #[track_caller]
    pub fn type_in(&self, selector: &str, text: &str) {
        self.call(&format!("{}/value", self.find(selector)), json!({ "text": text })).unwrap();
    }

    /// The errors that the page has logged, such as exceptions and breaches of its policy.
    pub fn errors(&self) -> Value {
        self.call("/se/log", json!({"type": "browser"})).unwrap()
    }

    fn try_eval(&self, expression: &str) -> Result<Value, Value> {
        self.call("/execute/sync", json!({"script": format!("return ({expression})"), "args": []}))
    }

    #[track_caller]
    fn find(&self, selector: &str) -> String {
        let query = json!({"using": "css selector", "value": selector});
        let found = wait_for(selector, || self.call("/element", query.clone()).ok());
        format!("/element/{}", found["element-6066-11e4-a52e-4f735466cecf"].as_str().unwrap())
    }

    fn call(&self, path: &str, body: Value) -> Result<Value, Value> {
        let reply =
            request(&self.address, &format!("POST {}{path}", self.session), &[], &body.to_string());
        let succeeded = reply.status == 200;
        let value = reply.text().parse::<Value>().unwrap()["value"].take();
        if succeeded { Ok(value) } else { Err(value) }
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // This closes the browser, and then the driver exits.
        request(&self.address, "GET /shutdown", &[], "");
        self.driver.wait().unwrap();
    }
}
