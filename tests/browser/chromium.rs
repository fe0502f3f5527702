//! Headless Chromium, driven over its DevTools pipe: one JSON message after another, each ended by a zero byte.

use std::{
    env, fs,
    io::{BufRead, BufReader, Write},
    os::unix::fs::MetadataExt,
    process::{Child, ChildStdout, Command, Stdio},
};

use serde_json::{Value, json};
use tempfile::TempDir;

const FLAGS: &str = "--headless --remote-debugging-pipe --window-size=1400,900 --disable-gpu --disable-quic \
    --no-first-run --disable-background-networking --disable-component-update --disable-sync";

/// A browser with one tab. Any exception in the page, and any request for another file, fails the test.
pub struct Chromium {
    process: Child,
    replies: BufReader<ChildStdout>,
    session: Option<Value>,
    folder: TempDir,
}

impl Chromium {
    /// Starts `$CHROMIUM`, or else `chromium`, on a file that holds `html`.
    pub fn showing(html: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let is_root = fs::metadata(&folder).unwrap().uid() == 0;
        // The pipe is file descriptors 3 and 4.
        let mut process = Command::new("sh")
            .args(["-c", r#"exec "$@" 3<&0 4>&1 1>&2"#, "sh"])
            .arg(env::var_os("CHROMIUM").unwrap_or("chromium".into()))
            .args(FLAGS.split_whitespace())
            .args(is_root.then_some("--no-sandbox"))
            .arg(format!("--user-data-dir={}", folder.path().join("profile").display()))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let replies = BufReader::new(process.stdout.take().unwrap());
        let mut browser = Self { process, replies, session: None, folder };
        let tab = browser.call("Target.createTarget", json!({ "url": "about:blank" }));
        let attached = browser.call("Target.attachToTarget", json!({ "targetId": tab["targetId"], "flatten": true }));
        browser.session = Some(attached["sessionId"].clone());
        for domain in ["Page", "Runtime", "Network"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }
        browser.show(html);
        browser
    }

    fn show(&mut self, html: &str) {
        let path = self.folder.path().join("page.html");
        fs::write(&path, html).unwrap();
        self.send("Page.navigate", json!({ "url": format!("file://{}", path.display()) }));
        self.receive(|message| message["method"] == "Page.loadEventFired");
        self.settle();
    }

    pub fn evaluate(&mut self, script: &str) -> Value {
        let options = json!({ "expression": script, "returnByValue": true, "awaitPromise": true });
        let reply = self.call("Runtime.evaluate", options);
        assert!(reply.get("exceptionDetails").is_none(), "{script}: {reply}");
        reply["result"]["value"].clone()
    }

    /// The text of the first element that `selector` finds, as a reader sees it.
    pub fn text(&mut self, selector: &str) -> String {
        self.evaluate(&format!("document.querySelector({selector:?}).innerText")).as_str().unwrap().to_owned()
    }

    pub fn point(&mut self, [x, y]: [f64; 2]) {
        self.call("Input.dispatchMouseEvent", json!({ "type": "mouseMoved", "x": x, "y": y }));
        self.settle();
    }

    pub fn click(&mut self, [x, y]: [f64; 2]) {
        for kind in ["mousePressed", "mouseReleased"] {
            let event = json!({ "type": kind, "x": x, "y": y, "button": "left", "clickCount": 1 });
            self.call("Input.dispatchMouseEvent", event);
        }
    }

    pub fn press(&mut self, key: &str) {
        let text = if key.len() == 1 { key } else { "" };
        self.call("Input.dispatchKeyEvent", json!({ "type": "keyDown", "key": key, "text": text }));
        self.call("Input.dispatchKeyEvent", json!({ "type": "keyUp", "key": key }));
    }

    /// Waits until the page has handled all events so far and has been painted.
    pub fn settle(&mut self) {
        self.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))");
    }

    pub fn call(&mut self, method: &str, params: Value) -> Value {
        self.send(method, params);
        self.receive(|message| message.get("id").is_some())["result"].take()
    }

    fn send(&mut self, method: &str, params: Value) {
        let mut message = json!({ "id": 1, "method": method, "params": params });
        if let Some(session) = &self.session {
            message["sessionId"] = session.clone();
        }
        write!(self.process.stdin.as_ref().unwrap(), "{message}\0").expect("Chromium is not on PATH or in $CHROMIUM");
    }

    fn receive(&mut self, wanted: impl Fn(&Value) -> bool) -> Value {
        loop {
            let mut bytes = Vec::new();
            self.replies.read_until(0, &mut bytes).unwrap();
            assert_eq!(bytes.pop(), Some(0), "Chromium has stopped, or is not on PATH or in $CHROMIUM");
            let message: Value = serde_json::from_slice(&bytes).unwrap();
            assert!(message.get("error").is_none() && message["method"] != "Runtime.exceptionThrown", "{message}");
            if let Some(url) = message["params"]["request"]["url"].as_str() {
                assert!(url.ends_with("/page.html") || url.starts_with("data:"), "the page asks for {url}");
            }
            if wanted(&message) {
                return message;
            }
        }
    }
}

impl Drop for Chromium {
    /// Chromium exits when its pipe closes, which `wait` does first.
    fn drop(&mut self) {
        let _ = self.process.wait();
    }
}
