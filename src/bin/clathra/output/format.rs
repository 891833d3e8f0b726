//! The file format that an output's name asks for.

use std::path::Path;

use anyhow::{Result, bail};

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Tsv,
    Csv,
    Npy,
    Npz,
    MatrixMarket,
    Mtz,
    Ccp4,
}

/// The formats of a table, the default first.
pub const TABLE: &[Format] = &[Format::Tsv, Format::Csv];
/// The formats of an array with one or two axes.
pub const MATRIX: &[Format] = &[Format::Npy, Format::MatrixMarket, Format::Tsv, Format::Csv];

/// Endings of formats that no subcommand writes. Any other, such as `.out`, asks for no format.
const OTHER_ENDINGS: &str = "7z arrow bmp brix bz2 cif cns db dcm dsn6 ent exr fcf feather fits gif gwf h5 hb hdf \
    hdf5 hkl html jpeg jpg json jsonl lz4 mat mmcif nc nii ods onnx parquet pdb pdf pgm phs pickle pkl png \
    ppm pt pth rb res rsa rua safetensors sca sqlite svg tar tgz tif tiff toml vtk vtu wav webp xls xlsx xml xplor xyz \
    xz yaml yml zarr zip zst";

impl Format {
    fn endings(self) -> &'static [&'static str] {
        match self {
            Self::Tsv => &["tsv", "txt", "tab"],
            Self::Csv => &["csv"],
            Self::Npy => &["npy"],
            Self::Npz => &["npz"],
            Self::MatrixMarket => &["mtx", "mm"],
            Self::Mtz => &["mtz"],
            Self::Ccp4 => &["ccp4", "map", "mrc"],
        }
    }

    /// The format that the file's ending names, or else the first of `formats`; and whether it ends in `.gz`.
    pub fn of(path: &Path, formats: &[Self]) -> Result<(Self, bool)> {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        let unzipped = name.strip_suffix(".gz");
        let ending = unzipped.unwrap_or(&name).rsplit_once('.').map_or("", |(_, ending)| ending);
        let all = [Self::Tsv, Self::Csv, Self::Npy, Self::Npz, Self::MatrixMarket, Self::Mtz, Self::Ccp4];
        let format = match all.into_iter().find(|format| format.endings().contains(&ending)) {
            Some(format) if formats.contains(&format) => format,
            None if !OTHER_ENDINGS.split(' ').any(|other| other == ending) => formats[0],
            _ => {
                let endings: Vec<_> = formats.iter().map(|format| format!(".{}", format.endings()[0])).collect();
                bail!("this result cannot be written in the format .{ending}; end the name in {}", endings.join(" or "))
            }
        };
        Ok((format, unzipped.is_some()))
    }
}
