//! Replaces a tuning file's text so that neither a failure nor another writer loses anything.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use same_file::Handle;

/// A file that no other `LockedFile`, in any process, holds at the same time. Readers need no lock, because the file is
/// only ever replaced whole.
pub(crate) struct LockedFile {
    handle: Handle,
    /// With symbolic links resolved, so that they stay links.
    path: PathBuf,
}

impl LockedFile {
    /// Waits for the lock. A missing file is created empty.
    pub(super) fn open(path: &Path) -> io::Result<Self> {
        if fs::metadata(path).is_ok_and(|found| !found.is_file()) {
            return Err(io::Error::other("a tuning file must be a regular file"));
        }
        loop {
            let file = File::options().read(true).write(true).create(true).truncate(false).open(path)?;
            fs4::FileExt::lock(&file)?;
            // While this process waited for the lock, its holder may have replaced the file.
            let handle = Handle::from_file(file)?;
            if handle == Handle::from_path(path)? {
                return Ok(Self { handle, path: fs::canonicalize(path)? });
            }
        }
    }

    pub(crate) fn read(&mut self) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.handle.as_file_mut().read_to_end(&mut bytes).map(|_| bytes)
    }

    /// Writes a temporary file and renames it, so that a failure leaves the file as it was.
    pub(super) fn replace(self, text: &str) -> io::Result<()> {
        let mut new = tempfile::NamedTempFile::new_in(self.path.parent().unwrap_or(&self.path))?;
        new.as_file().set_permissions(self.handle.as_file().metadata()?.permissions())?;
        new.write_all(text.as_bytes())?;
        new.as_file().sync_all()?;
        new.persist(&self.path).map(drop).map_err(|failure| failure.error)
    }
}
