//! Reading files within a limit, and writing them so that nobody ever sees half of one.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::error::Error;

/// The file's bytes, but no more than one past `limit`.
pub(crate) fn read_at_most(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let file = File::open(path)?;
    let mut bytes = Vec::with_capacity(file.metadata()?.len().min(limit) as usize + 1);
    file.take(limit.saturating_add(1)).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Replaces `path` with `bytes`, or leaves it as it was.
pub(crate) fn write_atomically(path: &Path, bytes: &[u8]) -> Result<(), Error> {
    let mut file = AtomicFile::create(path)?;
    file.write(bytes)?;
    file.commit()
}

/// A file's next content. Dropped without a [`commit`](Self::commit), it leaves no trace.
pub(crate) struct AtomicFile<'a> {
    path: &'a Path,
    sink: Sink,
}

enum Sink {
    /// A device or a pipe, such as /dev/null, is written to and never replaced.
    Device(File),
    Temporary {
        file: NamedTempFile,
        target: PathBuf,
    },
}

impl<'a> AtomicFile<'a> {
    pub fn create(path: &'a Path) -> Result<Self, Error> {
        let sink = Sink::open(path).map_err(|cause| Error::io("write", path, &cause))?;
        Ok(Self { path, sink })
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<(), Error> {
        let file = match &mut self.sink {
            Sink::Device(file) => file,
            Sink::Temporary { file, .. } => file.as_file_mut(),
        };
        file.write_all(bytes).map_err(|cause| Error::io("write", self.path, &cause))
    }

    pub fn commit(self) -> Result<(), Error> {
        let Sink::Temporary { file, target } = self.sink else { return Ok(()) };
        let synced = file.as_file().sync_all();
        let replaced = synced.and_then(|()| file.persist(target).map_err(|failure| failure.error));
        replaced.map(drop).map_err(|cause| Error::io("write", self.path, &cause))
    }
}

impl Sink {
    fn open(path: &Path) -> io::Result<Self> {
        if path.metadata().is_ok_and(|found| !found.is_file() && !found.is_dir()) {
            return File::create(path).map(Self::Device);
        }
        let target = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let folder = target.parent().filter(|parent| !parent.as_os_str().is_empty());
        let folder = folder.unwrap_or(Path::new("."));
        folder.metadata()?;
        let mut builder = tempfile::Builder::new();
        builder.prefix(".cfgzip-").suffix(".tmp");
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
        // The error's own text would name the temporary file.
        let file = builder.tempfile_in(folder).map_err(|cause| cause.kind())?;
        Ok(Self::Temporary { file, target })
    }
}
