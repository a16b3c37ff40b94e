//! Which files a vocabulary comes from, so that a build can tell when one has changed.

use std::path::{Path, PathBuf};

use super::Vocabulary;
use super::folder::CONFIG_FILES;
use super::hub::{Hub, Model};

impl Vocabulary {
    /// At least the files that [`load`](Self::load) would read now. It uses no network.
    pub(crate) fn files_of(tokenizer: &Path) -> Vec<PathBuf> {
        if tokenizer.is_file() {
            let beside = CONFIG_FILES.iter().map(|name| tokenizer.with_file_name(name));
            return beside.chain([tokenizer.to_owned()]).collect();
        }
        let folder = match tokenizer.to_str().and_then(Model::parse) {
            Some(model) if !tokenizer.is_dir() => Hub::from_environment().cached_folder(model),
            _ => Some(tokenizer.to_owned()),
        };
        let entries = folder.into_iter().flat_map(|folder| folder.read_dir()).flatten().flatten();
        let mut files: Vec<_> =
            entries.map(|entry| entry.path()).filter(|path| path.is_file()).collect();
        files.sort();
        files
    }
}
