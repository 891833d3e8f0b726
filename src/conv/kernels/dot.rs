//! `cl/conv/dot.h`: dot products of packed integers on a CPU, and the packing of filters for them.

use super::plan::Instruction;
use super::recipe::{KernelCall, layer_source};
use crate::Properties;
use crate::conv::layer::geometry::Problem;
use crate::driver::{Source, SourceFile};

pub(super) const HEADER: SourceFile = cl_file!("conv/dot.h");

/// How a kernel multiplies the 32-bit words in the lanes of its vectors.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Dot {
    pub(crate) instruction: Instruction,
    /// The values in a word.
    pub(crate) per_word: usize,
}

impl Dot {
    /// An ordinary product of one value.
    pub(crate) const PLAIN: Self = Self { instruction: Instruction::Portable, per_word: 1 };

    /// Those that the layer and the device allow, fastest first. The portable ones are slower than plain products.
    pub(super) fn all(device: &Properties, problem: &Problem, width: usize) -> Vec<Self> {
        use Instruction::{Pmaddwd, Portable, Vnni};
        let all = [(Vnni, 4), (Vnni, 2), (Pmaddwd, 2), (Portable, 4), (Portable, 2)];
        let all = all.into_iter().map(|(instruction, per_word)| Self { instruction, per_word });
        all.filter(|dot| dot.code(device, problem, width).is_some()).collect()
    }

    /// The fastest for inputs that each fill a lane, which cannot be bytes.
    pub(super) fn for_whole_lanes(device: &Properties, problem: &Problem, width: usize) -> Self {
        let is_fast = |dot: &Self| dot.per_word == 2 && dot.instruction != Instruction::Portable;
        Self::all(device, problem, width).into_iter().find(is_fast).unwrap_or(Self::PLAIN)
    }

    /// `DOT` of the header, or `None` if the layer's values do not fit the words or the device lacks the instruction.
    fn code(self, device: &Properties, problem: &Problem, width: usize) -> Option<u32> {
        let (formula, has) = (&problem.formula, |name| device.x86_extensions.iter().any(|own| own == name));
        let fits = match self.per_word {
            1 => self == Self::PLAIN,
            2 => formula.fits_shorts(),
            4 => !formula.is_float() && formula.input_holds_zero_point() && !formula.has_weight_zero_points(),
            _ => false,
        };
        let has_vectors = width <= device.vector_width::<f32>()
            && match width {
                4 | 8 => has("avx2"),
                _ => width == 16 && has("avx512bw"),
            };
        match self.instruction {
            _ if !fits => None,
            Instruction::Portable => Some(0),
            Instruction::Pmaddwd if has_vectors && self.per_word == 2 => Some(1),
            Instruction::Vnni if has_vectors && has("avx512_vnni") => Some(2),
            Instruction::Vnni if has_vectors && has("avx_vnni") && width < 16 => Some(3),
            _ => None,
        }
    }

    /// The layer's source with these files after the header. `None` if this product cannot be used.
    pub(super) fn source(
        self,
        device: &Properties,
        problem: &Problem,
        width: usize,
        files: &[SourceFile],
    ) -> Option<Source> {
        let source = layer_source(&[&[HEADER], files].concat(), &problem.settings, &problem.formula);
        let code = self.code(device, problem, width)?;
        Some(source.define("WIDTH", width).define("PER_WORD", self.per_word).define("DOT", code))
    }

    /// The words of a filter whose taps begin `tap_pitch` values apart.
    pub(super) fn words(self, problem: &Problem, tap_pitch: usize) -> usize {
        (problem.taps() * tap_pitch).div_ceil(self.per_word)
    }

    /// Packs the filters in panels of `panel`, as `cl/conv/pack_words.cl` draws them.
    pub(super) fn pack(self, problem: &Problem, panel: usize, tap_pitch: usize) -> KernelCall {
        let source = layer_source(&[HEADER, cl_file!("conv/pack_words.cl")], &problem.settings, &problem.formula);
        let (source, words) =
            (source.define("PER_WORD", self.per_word).define("DOT", 0), self.words(problem, tap_pitch));
        let items =
            (problem.group_filters().next_multiple_of(panel) * problem.settings.groups).saturating_mul(1 + words);
        KernelCall { source, name: "pack_words", items, sizes: vec![panel, words, problem.taps(), tap_pitch] }
    }
}
