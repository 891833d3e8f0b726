//! Weights in files beside the model.

use std::io::{Read, Seek, SeekFrom};
use std::path::{Component, Path, PathBuf};

use super::messages::TensorProto;
use crate::driver::host_zeros;
use crate::{Error, Result};

/// The `bytes` bytes of a tensor of the model in the file `model`.
pub(super) fn read(tensor: &TensorProto, bytes: usize, model: Option<&Path>) -> Result<Vec<u8>> {
    let entry = |key| tensor.external_data.iter().find(|entry| entry.key == key).map(|entry| &entry.value);
    let number = |key, default: u64| {
        let parse = |text: &String| text.parse().map_err(|_| invalid!("its {key} must be a number, but is {text:?}"));
        entry(key).map_or(Ok(default), parse)
    };
    let location = entry("location").ok_or_else(|| invalid!("it is stored in another file, but names none"))?;
    let model =
        model.ok_or_else(|| invalid!("it is stored in {location:?}, so the model must be read from its file"))?;
    let (path, offset, length) = (resolve(model, location)?, number("offset", 0)?, number("length", bytes as u64)?);
    ensure_input!(length == bytes as u64, "its shape needs {bytes} bytes, but it has {length}");

    let unreadable = |cause| Error::Io { file: path.clone(), cause };
    let metadata = path.metadata().map_err(unreadable)?;
    ensure_input!(metadata.is_file(), "it is stored in {location:?}, which is not a plain file");
    ensure_input!(
        offset.saturating_add(length) <= metadata.len(),
        "it needs {length} bytes from byte {offset} of {location:?}, which has only {}; that file may be truncated",
        metadata.len()
    );
    let (mut file, mut values) = (std::fs::File::open(&path).map_err(unreadable)?, host_zeros(bytes, "the weights")?);
    file.seek(SeekFrom::Start(offset)).and_then(|_| file.read_exact(&mut values)).map_err(unreadable)?;
    Ok(values)
}

/// A model from a stranger must not read other files into its outputs. If the model's file is a link, as in a model
/// hub's cache, the folder that it leads to counts as its own too.
fn resolve(model: &Path, location: &str) -> Result<PathBuf> {
    let outside = || invalid!("it is stored in {location:?}, but weights are read only from the model's own folder");
    if !Path::new(location).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
        return Err(outside());
    }
    let real = |path: PathBuf| path.canonicalize().map_err(|cause| Error::Io { file: path, cause });
    let (path, folder) = (real(model.with_file_name(location))?, real(model.with_file_name("."))?);
    let is_inside = path.starts_with(folder) || path.parent() == real(model.into())?.parent();
    if is_inside { Ok(path) } else { Err(outside()) }
}
