//! A headless Chromium, driven over WebDriver.

use std::process::Command;

use http::{Method, Request};

use crate::author::Following;
use crate::support::*;

pub const TAB: &str = "\u{E004}";
pub const ENTER: &str = "\u{E007}";
pub const ESCAPE: &str = "\u{E00C}";

pub struct Browser {
    session: String,
    _driver: Following,
}

/// Sends a WebDriver command. The answer's `value` is the result, or describes the error.
fn call(method: Method, url: &str, body: Value) -> Result<Value, Value> {
    let body = if body.is_null() { String::new() } else { body.to_string() };
    let answer = fetch(Request::builder().method(method).uri(url).body(body).unwrap());
    let value = serde_json::from_str::<Value>(answer.body()).unwrap()["value"].take();
    if answer.status().is_success() { Ok(value) } else { Err(value) }
}

impl Browser {
    pub fn new() -> Self {
        let driver = Following::start(Command::new("chromedriver").arg("--port=0"));
        let port = until("chromedriver's port", || {
            let output = driver.text();
            let (_, rest) = output.split_once("successfully on port ")?;
            let (port, _) = rest.split_once('.')?;
            Some(port.to_owned())
        });
        let mut flags = vec![
            "--headless",
            "--disable-gpu",
            "--disable-quic",
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-dev-shm-usage",
            "--window-size=1400,1000",
        ];
        if rustix::process::geteuid().is_root() {
            // Chromium does not start as root otherwise.
            flags.push("--no-sandbox");
        }
        let wanted = json!({"goog:chromeOptions": {"args": flags}, "goog:loggingPrefs": {"browser": "SEVERE"}});
        let sessions = format!("http://127.0.0.1:{port}/session");
        let made = call(Method::POST, &sessions, json!({"capabilities": {"alwaysMatch": wanted}})).unwrap();
        Self { session: format!("{sessions}/{}", made["sessionId"].as_str().unwrap()), _driver: driver }
    }

    fn post(&self, path: &str, body: Value) -> Result<Value, Value> {
        call(Method::POST, &format!("{}/{path}", self.session), body)
    }

    pub fn open(&self, url: &str) -> &Self {
        self.post("url", json!({"url": url})).unwrap();
        self
    }

    /// The value of an expression; null while a screen is being loaded.
    pub fn eval(&self, expression: &str) -> Value {
        self.post("execute/sync", json!({"script": format!("return {expression}"), "args": []})).unwrap_or_default()
    }

    /// The visible text of each element that a selector matches, in single spaces.
    pub fn texts(&self, selector: &str) -> Vec<String> {
        let visible = format!("[...document.querySelectorAll({})].filter(e => e.checkVisibility())", json!(selector));
        let texts = self.eval(&format!(r"{visible}.map(e => e.innerText.trim().replace(/\s+/g, ' '))"));
        serde_json::from_value(texts).unwrap_or_default()
    }

    /// Waits until an element has this part in its text.
    #[track_caller]
    pub fn shows(&self, selector: &str, part: &str) -> &Self {
        wait(&format!("{part:?} in {selector}"), || self.texts(selector).iter().any(|text| text.contains(part)));
        self
    }

    /// Waits until a selector matches so many visible elements.
    #[track_caller]
    pub fn has(&self, count: usize, selector: &str) -> &Self {
        wait(&format!("{count} of {selector}"), || self.texts(selector).len() == count);
        self
    }

    /// Clicks the first element that has this part in its text, once there is one.
    #[track_caller]
    pub fn click(&self, selector: &str, part: &str) -> &Self {
        let find = format!(
            "[...document.querySelectorAll({})].find(e => e.innerText.includes({}))",
            json!(selector),
            json!(part)
        );
        until(&format!("{part:?} in {selector} to be clicked"), || {
            let element = self.eval(&find);
            let id = element.as_object()?.values().next()?.as_str()?;
            self.post(&format!("element/{id}/click"), json!({})).ok()
        });
        self
    }

    /// Presses keys, wherever the focus is.
    pub fn press(&self, keys: &str) -> &Self {
        let strokes = keys.chars().flat_map(|key| ["keyDown", "keyUp"].map(|kind| json!({"type": kind, "value": key})));
        self.post("actions", json!({"actions": [{"type": "key", "id": "keys", "actions": Vec::from_iter(strokes)}]}))
            .unwrap();
        self
    }

    /// Takes an action: clicks its button, reads the question, and says yes.
    #[track_caller]
    pub fn act(&self, label: &str, says: &str, done: &str) -> &Self {
        self.click(".actions a", label).shows(".question", says).click(".question button", label).shows("#done", done)
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let text = self.texts("body");
        let log = self.post("se/log", json!({"type": "browser"})).unwrap_or_default();
        let _ = call(Method::DELETE, &self.session, Value::Null);
        if std::thread::panicking() {
            return eprintln!("the screen: {text:?}");
        }
        // Faults of the script, and whatever the content security policy has had to block.
        let faults = Vec::from_iter(log.as_array().unwrap().iter().filter(|entry| entry["source"] != "network"));
        assert!(faults.is_empty(), "{faults:?}");
    }
}
