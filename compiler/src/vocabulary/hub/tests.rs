//! Downloads from a mock hub on the loopback interface.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::Path;
use std::sync::{Arc, Mutex};

use sha2::{Digest, Sha256};

use super::{Hub, Model};
use crate::{Error, Vocabulary, VocabularyOptions};

const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";
const TOKENIZER: &str = "YQ== 0\nYg== 1\n";
const CONFIG: &str = r#"{"vocab_size": 8, "eos_token_id": 5}"#;
const AT_ONCE: &str = "retry-after: 0\r\n";

struct Mock {
    url: String,
    /// The head of each request so far.
    requests: Arc<Mutex<Vec<String>>>,
}

impl Mock {
    /// Serves whatever `answer` gives for a path, until the test process ends.
    fn start(answer: impl Fn(&str) -> String + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let requests = Arc::<Mutex<Vec<String>>>::default();
        let log = requests.clone();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let head = lines.take_while(|line| !line.is_empty()).collect::<Vec<_>>().join("\n");
                let response = answer(head.split(' ').nth(1).unwrap());
                // Like some mirrors, it names the commit only when asked for the head alone.
                let response = match response.split_inclusive("\r\n\r\n").next() {
                    Some(headers) if head.starts_with("HEAD") => headers.to_owned(),
                    _ => response.replace("x-repo-commit", "x-other"),
                };
                log.lock().unwrap().push(head);
                stream.write_all(response.as_bytes()).unwrap();
            }
        });
        Self { url, requests }
    }

    /// A hub with one model, whose tokenizer.model is answered with `tokenizer`.
    fn hub(tokenizer: String) -> Self {
        Self::start(move |path| match path.strip_prefix("/owner/model/resolve/") {
            Some(file) if file.ends_with("/tokenizer.model") => tokenizer.clone(),
            Some(file) if file == format!("{COMMIT}/config.json") => {
                response(307, "location: /moved\r\n", "")
            }
            None if path == "/moved" => response(200, "", CONFIG),
            _ => response(404, "x-error-code: EntryNotFound\r\n", ""),
        })
    }

    fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }

    fn load(&self, id: &str, home: &Path, more: &[(&str, &str)]) -> Result<Vocabulary, Error> {
        let always = [("HF_ENDPOINT", self.url.as_str()), ("HF_HOME", home.to_str().unwrap())];
        let variable = |name: &str| {
            always.iter().chain(more).find(|pair| pair.0 == name).map(|pair| pair.1.to_owned())
        };
        Vocabulary::load_from(Path::new(id), &VocabularyOptions::default(), &Hub::new(variable))
    }
}

fn response(status: u16, headers: &str, body: &str) -> String {
    let length = body.len();
    format!(
        "HTTP/1.1 {status} X\r\nx-repo-commit: {COMMIT}\r\nconnection: close\r\n{headers}\
         content-length: {length}\r\n\r\n{body}"
    )
}

fn redirect(store: &Mock, content: &str) -> String {
    let digest = Sha256::digest(content);
    response(302, &format!("location: {}/blob\r\nx-linked-etag: \"{digest:x}\"\r\n", store.url), "")
}

#[test]
fn a_model_is_downloaded_once_into_the_standard_cache() {
    let (hub, home) = (Mock::hub(response(200, "", TOKENIZER)), tempfile::tempdir().unwrap());
    let offline = [("HF_HUB_OFFLINE", "1")];
    let error = hub.load("owner/model", home.path(), &offline).unwrap_err();
    assert!(error.to_string().contains("HF_HUB_OFFLINE") && hub.requests().is_empty());

    let vocabulary = hub.load("owner/model", home.path(), &[]).unwrap();
    assert_eq!((vocabulary.name(), vocabulary.size()), ("owner/model", 8));
    assert_eq!((vocabulary.text(1), vocabulary.stop_ids()), (Some(&b"b"[..]), &[5][..]));
    let repository = home.path().join("hub/models--owner--model");
    assert_eq!(std::fs::read_to_string(repository.join("refs/main")).unwrap(), COMMIT);

    let before = hub.requests();
    assert_eq!(hub.load("owner/model", home.path(), &[]).unwrap().size(), 8);
    assert_eq!(
        hub.load(&format!("owner/model@{COMMIT}"), home.path(), &offline).unwrap().size(),
        8
    );
    let cache = home.path().join("hub");
    let moved = [("HF_HUB_CACHE", cache.to_str().unwrap())];
    assert_eq!(hub.load("owner/model", &home.path().join("other"), &moved).unwrap().size(), 8);
    assert_eq!(hub.requests(), before);

    // Another client may have fetched the tokenizer alone.
    std::fs::remove_file(repository.join("snapshots").join(COMMIT).join("config.json")).unwrap();
    assert_eq!(hub.load("owner/model", home.path(), &offline).unwrap().size(), 2);
    assert_eq!(hub.load("owner/model", home.path(), &[]).unwrap().size(), 8);
}

#[test]
fn a_config_file_is_given_up_only_when_the_hub_says_that_there_is_none() {
    let answer = Arc::new(Mutex::new(response(404, "", "")));
    let (served, home) = (answer.clone(), tempfile::tempdir().unwrap());
    let hub = Mock::start(move |path| match path.rsplit('/').next() {
        Some("tokenizer.model") => response(200, "", TOKENIZER),
        Some("config.json") => response(200, "", CONFIG),
        Some("generation_config.json") => served.lock().unwrap().clone(),
        _ => response(404, "x-error-code: EntryNotFound\r\n", ""),
    });
    let stop_ids = |more| hub.load("owner/model", home.path(), more).map(|found| found.stop_ids);
    assert_eq!(stop_ids(&[]).unwrap(), [5]);
    let marks = home.path().join("hub/models--owner--model/.no_exist").join(COMMIT);
    let marks: Vec<_> = marks.read_dir().unwrap().map(|mark| mark.unwrap().file_name()).collect();
    assert_eq!(marks, ["tokenizer_config.json"]);

    *answer.lock().unwrap() = response(500, AT_ONCE, "");
    let error = stop_ids(&[]).unwrap_err().to_string();
    assert!(error.contains("generation_config.json") && error.contains("HF_HUB_OFFLINE=1"));
    assert_eq!(stop_ids(&[("HF_HUB_OFFLINE", "1")]).unwrap(), [5]);

    *answer.lock().unwrap() = response(200, "", r#"{"eos_token_id": 6}"#);
    assert_eq!(stop_ids(&[]).unwrap(), [6]);
}

#[test]
fn the_token_goes_to_the_hub_alone() {
    let store = Mock::start(|_| response(200, "", TOKENIZER));
    let (hub, home) = (Mock::hub(redirect(&store, TOKENIZER)), tempfile::tempdir().unwrap());
    std::fs::write(home.path().join("token"), "made-up\n").unwrap();
    assert_eq!(hub.load("owner/model", home.path(), &[]).unwrap().size(), 8);
    assert!(hub.requests().iter().all(|head| head.contains("Bearer made-up")));
    assert!(!store.requests().is_empty() && !store.requests().concat().contains("made-up"));
}

#[test]
fn a_failed_download_leaves_nothing_in_the_cache() {
    let whole = response(200, "", TOKENIZER);
    let store = Mock::start(|_| response(200, "", &TOKENIZER[..7]));
    let refused = |status, code| {
        response(status, &format!("x-error-code: {code}\r\nx-error-message: its reason\r\n"), "")
    };
    let failures = [
        (whole[..whole.len() - 7].to_owned(), "cannot download tokenizer.model"),
        (redirect(&store, TOKENIZER), "checksum"),
        (whole.replace(COMMIT, "../../outside"), "without a commit"),
        (response(500, AT_ONCE, ""), "500"),
        (response(401, "", ""), "HF_TOKEN"),
        (refused(403, "GatedRepo"), "is gated on"),
        (refused(404, "RevisionNotFound"), "no revision `main`"),
        (refused(404, "RepoNotFound"), "refuses that model: its reason"),
        (response(429, "retry-after: 9000\r\n", ""), "try again in 9000 s"),
        (response(503, "retry-after: Fri, 01 Jan 2100 00:00:00 GMT\r\n", ""), "try again in"),
        (response(404, "", ""), "no such model"),
        (response(307, "location: /owner/model/resolve/main/tokenizer.model\r\n", ""), "redirects"),
    ];
    for (answer, cause) in failures {
        let home = tempfile::tempdir().unwrap();
        let error = Mock::hub(answer).load("owner/model", home.path(), &[]).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
        assert_eq!(home.path().read_dir().unwrap().count(), 0, "{error}");
    }
}

#[test]
fn a_busy_hub_is_asked_again_when_it_says() {
    let busy = [response(502, "", ""), response(429, "retry-after: 1\r\n", "")];
    let (busy, home) = (Mutex::new(busy.into_iter()), tempfile::tempdir().unwrap());
    let hub = Mock::start(move |path| match path.ends_with("/tokenizer.model") {
        true => busy.lock().unwrap().next().unwrap_or(response(200, "", TOKENIZER)),
        false => response(404, "", ""),
    });
    let started = std::time::Instant::now();
    assert_eq!(hub.load("owner/model", home.path(), &[]).unwrap().size(), 2);
    assert!(started.elapsed().as_millis() >= 1250);
}

#[test]
fn a_model_with_only_pieces_and_merges_is_downloaded() {
    let hub = Mock::start(|path| match path.rsplit('/').next() {
        Some("vocab.json") => response(200, "", r#"{"\u0120": 0, "a": 1, "\u0120a": 2}"#),
        Some("merges.txt") => response(200, "", "\u{120} a\n"),
        _ => response(404, "", ""),
    });
    let home = tempfile::tempdir().unwrap();
    for offline in ["0", "1"] {
        let vocabulary = hub.load("owner/model", home.path(), &[("HF_HUB_OFFLINE", offline)]);
        assert_eq!(vocabulary.unwrap().text(2), Some(&b" a"[..]));
    }
}

#[test]
fn a_mistyped_path_is_no_model_id() {
    for id in ["gpt2", "Qwen/Qwen2.5-0.5B", "owner/model@refs/pr/1"] {
        assert!(Model::parse(id).is_some(), "{id}");
    }
    for path in ["", "./model", "/a/b", "a/b/c", "a/", "a/tokenizer.JSON", "a/b@../c", "my model"] {
        assert!(Model::parse(path).is_none(), "{path}");
    }
}
