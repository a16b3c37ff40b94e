//! Reading files within a limit, and writing them so that nobody ever sees half of one.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};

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
    /// The file gets a name only when it is whole, so even a killed process leaves no half of one.
    Unnamed { file: File, target: PathBuf },
}

impl<'a> AtomicFile<'a> {
    pub fn create(path: &'a Path) -> Result<Self, Error> {
        let sink = Sink::open(path).map_err(|cause| Error::io("write", path, &cause))?;
        Ok(Self { path, sink })
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<(), Error> {
        let (Sink::Device(file) | Sink::Unnamed { file, .. }) = &mut self.sink;
        file.write_all(bytes).map_err(|cause| Error::io("write", self.path, &cause))
    }

    pub fn commit(self) -> Result<(), Error> {
        let Sink::Unnamed { file, target } = self.sink else { return Ok(()) };
        let mut builder = tempfile::Builder::new();
        builder.prefix(".cfgzip-").suffix(".tmp");
        let named = builder.make_in(folder_of(&target), |path| give_name(&file, path));
        let replaced =
            named.and_then(|named| named.persist(target).map_err(|failure| failure.error));
        replaced.map_err(|cause| Error::io("write", self.path, &cause))
    }
}

impl Sink {
    fn open(path: &Path) -> io::Result<Self> {
        if path.metadata().is_ok_and(|found| !found.is_file() && !found.is_dir()) {
            return File::create(path).map(Self::Device);
        }
        let target = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        folder_of(&target).metadata()?;
        // The error's own text would name the temporary file.
        let file = tempfile::tempfile_in(folder_of(&target)).map_err(|cause| cause.kind())?;
        Ok(Self::Unnamed { file, target })
    }
}

fn folder_of(file: &Path) -> &Path {
    file.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Makes the content of `file` lasting, at the new `path`. Only Linux can do so without a copy.
fn give_name(mut file: &File, path: &Path) -> io::Result<()> {
    #[cfg(target_os = "linux")]
    {
        use rustix::fs::{AtFlags, CWD, linkat};
        let own = format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(file));
        file.sync_all()?;
        if linkat(CWD, own, CWD, path, AtFlags::SYMLINK_FOLLOW).is_ok() {
            return Ok(());
        }
    }
    file.rewind()?;
    let mut copy = File::create_new(path)?;
    let copied = io::copy(&mut file, &mut copy).and_then(|_| copy.sync_all());
    copied.inspect_err(|_| _ = std::fs::remove_file(path))
}
