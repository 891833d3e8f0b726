//! Where `-o` writes. It is checked before any work, and a file there is replaced whole or not at all.

use std::fs::{self, File, OpenOptions};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use flate2::Compression;
use flate2::write::GzEncoder;
use same_file::Handle;
use tempfile::NamedTempFile;

use super::format::Format;
use super::interrupt::Interrupt;

/// Linux follows no more links in one path.
const MOST_LINKS: usize = 40;

enum Target {
    StandardOutput,
    /// A pipe, a device or an open descriptor, none of which can be replaced.
    Stream,
    /// A file, by the path that its links lead to.
    File(PathBuf, Interrupt),
}

pub struct Destination {
    path: PathBuf,
    target: Target,
    pub format: Format,
    is_gzipped: bool,
}

impl Destination {
    /// `formats` lists the formats that the result can take, and `inputs` the files that the command reads.
    pub fn new(path: &Path, formats: &[Format], inputs: &[&PathBuf]) -> Result<Self> {
        let check = || {
            // Comparing opens both files, and opening a pipe would wait for its other end.
            let is_output = |input: &Path| input.is_file() && same_file::is_same_file(input, path).unwrap_or(false);
            if let Some(input) = inputs.iter().find(|input| path.is_file() && is_output(input)) {
                bail!("it is the input {}, which would be lost; give the output another name", input.display());
            }
            let (format, is_gzipped) = Format::of(path, formats)?;
            Ok(Self { path: path.into(), target: Target::of(path)?, format, is_gzipped })
        };
        check().with_context(|| format!("cannot write {}", path.display()))
    }

    pub fn is_standard_output(&self) -> bool {
        matches!(self.target, Target::StandardOutput)
    }

    pub fn is_same(&self, other: &Self) -> bool {
        match (&self.target, &other.target) {
            (Target::File(own, _), Target::File(other, _)) => own == other,
            _ => self.is_standard_output() && other.is_standard_output(),
        }
    }

    pub fn write(&self, content: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        let fill = |sink: &mut dyn Write| {
            if !self.is_gzipped {
                return write_buffered(sink, content);
            }
            let mut encoder = GzEncoder::new(sink, Compression::default());
            write_buffered(&mut encoder, content)?;
            encoder.finish()?.flush()
        };
        let written = match &self.target {
            Target::StandardOutput => ignore_closed_pipe(fill(&mut io::stdout().lock())),
            Target::Stream => OpenOptions::new().append(true).open(&self.path).and_then(|mut file| fill(&mut file)),
            Target::File(path, interrupt) => interrupt.defer(|| {
                let temporary = temporary_beside(path)?;
                fill(&mut interrupt.watch(temporary.as_file()))?;
                // Otherwise a power cut can leave the new name with no content.
                temporary.as_file().sync_data()?;
                temporary.persist(path).map(drop).map_err(|failure| failure.error)
            }),
        };
        written.with_context(|| format!("cannot write {}", self.path.display()))
    }
}

impl Target {
    fn of(path: &Path) -> Result<Self> {
        if path == Path::new("-") || path.is_file() && Handle::from_path(path).ok() == Handle::stdout().ok() {
            return Ok(Self::StandardOutput);
        }
        ensure!(!path.is_dir() && !path.to_string_lossy().ends_with(std::path::is_separator), "it names a folder");
        let mut path = std::path::absolute(path)?;
        for _ in 0..MOST_LINKS {
            let folder = path.parent().unwrap_or(&path);
            let folder = folder.canonicalize().with_context(|| format!("the folder {}", folder.display()))?;
            if folder == Path::new("/dev/fd") || folder.starts_with("/proc") && folder.ends_with("fd") {
                return Ok(if path.ends_with("1") { Self::StandardOutput } else { Self::Stream });
            }
            match fs::read_link(&path) {
                Ok(link) => path = folder.join(link),
                Err(_) if path.exists() && !path.is_file() => return Ok(Self::Stream),
                Err(_) => return Self::file(folder.join(path.file_name().unwrap_or_default())),
            }
        }
        bail!("its links form a loop")
    }

    fn file(path: PathBuf) -> Result<Self> {
        // Renaming would replace a file that is protected from writing.
        match OpenOptions::new().write(true).open(&path) {
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(error.into()),
            _ => {}
        }
        let interrupt = Interrupt::new()?;
        interrupt.defer(|| temporary_beside(&path).map(drop)).context("its folder takes no new file")?;
        Ok(Self::File(path, interrupt))
    }
}

/// A temporary file in the folder of `path`, with the permissions of the file that it will replace, if there is one.
fn temporary_beside(path: &Path) -> io::Result<NamedTempFile> {
    let temporary = tempfile::Builder::new().make_in(path.parent().unwrap_or(path), |path| File::create_new(path))?;
    if let Ok(existing) = fs::metadata(path) {
        temporary.as_file().set_permissions(existing.permissions())?;
    }
    Ok(temporary)
}

pub fn write_buffered(sink: impl Write, content: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let mut writer = BufWriter::with_capacity(1 << 16, sink);
    content(&mut writer).and_then(|()| writer.flush())
}

/// A reader that has seen enough, such as `head`, is no error.
pub fn ignore_closed_pipe(result: io::Result<()>) -> io::Result<()> {
    result.or_else(|error| if error.kind() == ErrorKind::BrokenPipe { Ok(()) } else { Err(error) })
}
