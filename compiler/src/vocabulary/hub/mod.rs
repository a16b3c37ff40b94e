//! Models by their Hugging Face id, in the cache that Hugging Face's own clients keep.

#[cfg(feature = "hub")]
mod download;
#[cfg(all(test, feature = "hub"))]
mod tests;

use std::path::{Path, PathBuf};

use super::folder::usual_tokenizer;
use super::invalid;
use crate::error::Error;
use crate::limits::Limits;

/// `owner/name`, or `owner/name@revision`.
#[derive(Clone, Copy)]
pub(super) struct Model<'a> {
    pub id: &'a str,
    revision: &'a str,
}

impl<'a> Model<'a> {
    /// `None` for what is no id, or is more likely a mistyped path.
    pub fn parse(text: &'a str) -> Option<Self> {
        let (id, revision) = text.split_once('@').unwrap_or((text, "main"));
        let is_name = |part: &str| {
            part.starts_with(|first: char| first.is_ascii_alphanumeric() || first == '_')
                && part.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
        };
        let lower = id.to_ascii_lowercase();
        let is_file = [".json", ".model", ".gguf", ".tiktoken", ".txt"]
            .iter()
            .any(|end| lower.ends_with(end));
        let mut parts = id.split('/').chain(revision.split('/'));
        (!is_file && id.split('/').count() <= 2 && parts.all(is_name))
            .then_some(Self { id, revision })
    }
}

/// The settings that Hugging Face's clients share.
pub(super) struct Hub {
    cache: PathBuf,
    /// `None` when offline.
    #[cfg(feature = "hub")]
    server: Option<download::Server>,
}

impl Hub {
    pub fn from_environment() -> Self {
        Self::new(|name| std::env::var(name).ok())
    }

    pub fn new(environment: impl Fn(&str) -> Option<String>) -> Self {
        let variable = |name: &str| environment(name).filter(|value| !value.is_empty());
        let user = std::env::home_dir().unwrap_or_default();
        let path = |name: &str| {
            let path = PathBuf::from(variable(name)?);
            Some(path.strip_prefix("~").map_or(path.clone(), |rest| user.join(rest)))
        };
        let caches = path("XDG_CACHE_HOME").unwrap_or_else(|| user.join(".cache"));
        let home = path("HF_HOME").unwrap_or_else(|| caches.join("huggingface"));
        let cache = path("HF_HUB_CACHE").or_else(|| path("HUGGINGFACE_HUB_CACHE"));
        Self {
            cache: cache.unwrap_or_else(|| home.join("hub")),
            #[cfg(feature = "hub")]
            server: download::Server::new(
                &variable,
                path("HF_TOKEN_PATH").unwrap_or_else(|| home.join("token")),
            ),
        }
    }

    fn repository(&self, model: Model<'_>) -> PathBuf {
        self.cache.join(format!("models--{}", model.id.replace('/', "--")))
    }

    /// The snapshot of `model`, if the cache has its tokenizer.
    fn cached(&self, model: Model<'_>) -> Option<Snapshot> {
        let snapshot = Snapshot::cached(&self.repository(model), model.revision)?;
        usual_tokenizer(&snapshot.folder).map(|_| snapshot)
    }

    /// The folder with a model's tokenizer and config files. The network is used only for the
    /// files that the cache neither has nor knows to be absent.
    #[cfg_attr(not(feature = "hub"), expect(unused_variables))]
    pub fn snapshot(&self, model: Model<'_>, limits: &Limits) -> Result<PathBuf, Error> {
        #[cfg(feature = "hub")]
        if let Some(server) = &self.server {
            return server.complete(model, &self.repository(model), self.cached(model), limits);
        }
        self.cached_folder(model)
    }

    /// That folder as it is, without the network.
    pub fn cached_folder(&self, model: Model<'_>) -> Result<PathBuf, Error> {
        let absent = || {
            let cache = self.cache.display();
            invalid(format!("there is no such file, and no such model in the cache {cache}"))
                .with_help("downloads are off: see HF_HUB_OFFLINE, and the crate's `hub` feature")
        };
        self.cached(model).map(|snapshot| snapshot.folder).ok_or_else(absent)
    }
}

/// The files of one commit in the cache.
struct Snapshot {
    folder: PathBuf,
}

impl Snapshot {
    fn new(repository: &Path, commit: &str) -> Option<Self> {
        let is_commit = commit.len() == 40 && commit.bytes().all(|byte| byte.is_ascii_hexdigit());
        is_commit.then(|| Self { folder: repository.join("snapshots").join(commit) })
    }

    fn cached(repository: &Path, revision: &str) -> Option<Self> {
        let commit = std::fs::read_to_string(repository.join("refs").join(revision));
        Self::new(repository, commit.as_deref().unwrap_or(revision).trim())
    }

    #[cfg(feature = "hub")]
    fn has(&self, name: &str) -> bool {
        self.folder.join(name).is_file()
    }
}
