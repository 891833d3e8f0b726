//! The way from F_calc to F_model, the target and the R factors.

use super::columns::Columns;
use super::kernels::Kernels;
use super::likelihood::Likelihood;
use super::mask::Mask;
use super::scales::Scales;
use super::settings::{Settings, Target};
use super::shells::{MASK_RESOLUTION, ShellData, Shells};
use super::statistics::{Shell, Statistics};
use crate::driver::Kernel;
use crate::xray::data::observations::Observations;
use crate::xray::direct::upload::AtomRecord;
use crate::{Device, DeviceArray, Real, Result};

/// Everything between F_calc and the target.
pub(super) struct Model<T: Real> {
    pub(super) shells: Shells<T>,
    pub(super) mask: Option<Mask<T>>,
    pub(super) columns: Columns<T>,
    radii: DeviceArray<T>,
    scales: Scales<T>,
    likelihood: Likelihood<T>,
    evaluate: Kernel,
    is_likelihood: bool,
    sums: DeviceArray<T>,
}

impl<T: Real> Model<T> {
    /// Each atom has one of the `radii`.
    pub(super) fn new(
        device: &Device,
        Settings { crystal, solvent, target, has_neutrons }: &Settings,
        observations: &Observations,
        radii: &[f64],
    ) -> Result<Self> {
        let (kernels, shells) = (Kernels::new::<T>(device)?, Shells::new(device, crystal, observations, *target)?);
        Ok(Self {
            mask: solvent.as_ref().map(|solvent| Mask::new(&kernels, crystal, solvent)).transpose()?,
            columns: Columns::new(device, shells.reflections.len())?,
            radii: DeviceArray::from_host(device, &Vec::from_iter(radii.iter().map(|&radius| T::from_f64(radius))))?,
            scales: Scales::new(&kernels, crystal, &shells, *has_neutrons)?,
            likelihood: Likelihood::new(&kernels, &shells)?,
            evaluate: kernels.get("evaluate_model")?,
            is_likelihood: *target == Target::Likelihood,
            sums: DeviceArray::uninit(device, 4 * shells.chunks.len())?,
            shells,
        })
    }

    /// Renews the mask, the scales, D and beta, for the atoms whose F_calc is in the columns.
    pub(super) fn rescale(&mut self, atoms: &DeviceArray<AtomRecord<T>>) -> Result<()> {
        if let Some(mask) = &mut self.mask {
            mask.run((atoms, &self.radii), &self.shells, &mut self.columns.f_mask)?;
        }
        self.scales.fit(&self.shells, &mut self.columns)?;
        self.likelihood.run(&self.shells, &mut self.columns)
    }

    /// Fills the columns that follow from F_calc and the results of `rescale`.
    pub(super) fn evaluate(&mut self) -> Result<()> {
        let Columns { f_calc, f_mask, k_mask, k_total, f_model, d, beta, fom, fwt, delfwt, by_f_calc } =
            &mut self.columns;
        let Shells { chunks, reflections, .. } = &self.shells;
        let results: &[_] = args![&mut self.sums, f_model, by_f_calc, fom, fwt, delfwt, chunks, reflections];
        let model = args![&*f_calc, &*f_mask, &*k_total, &*k_mask, &*d, &*beta, u32::from(self.is_likelihood)];
        // SAFETY: each chunk has room for its sums, and each reflection's number is one in the columns.
        unsafe { self.evaluate.launch(chunks.len(), &[results, model].concat()) }
    }

    /// Of the last `evaluate`.
    pub(super) fn statistics(&self) -> Result<Statistics> {
        let (sums, data) = (self.shells.totals::<4>(&self.sums)?, &self.shells.shells);
        let r = |gaps: f64, amplitudes: f64| (amplitudes > 0.0).then_some(gaps / amplitudes);
        let shell = |(number, (sums, data)): (usize, (&[f64; 4], &ShellData))| {
            let (
                &ShellData { limits: [d_max, d_min], counts: [n_work, n_free], amplitudes, .. },
                [k_isotropic, k_mask],
            ) = (data, self.scales.of_shell(number));
            let (r_work, r_free, fom) =
                (sums[2] / amplitudes[0], r(sums[3], amplitudes[1]), sums[1] / (n_work + n_free) as f64);
            let k_mask = if d_max < MASK_RESOLUTION { 0.0 } else { k_mask };
            Shell { d_max, d_min, n_work, n_free, r_work, r_free, fom, k_isotropic, k_mask }
        };
        let total = |k: usize| sums.iter().map(|sums| sums[k]).sum::<f64>();
        let [work, free] = [0, 1].map(|set| data.iter().map(|shell| shell.amplitudes[set]).sum::<f64>());
        let [n_work, n_free] = [0, 1].map(|set| data.iter().map(|shell| shell.counts[set]).sum());
        Ok(Statistics {
            target: total(0),
            r_work: total(2) / work,
            r_free: r(total(3), free),
            n_work,
            n_free,
            b_anisotropic: self.scales.b_anisotropic(),
            shells: sums.iter().zip(data).enumerate().map(shell).collect(),
        })
    }
}
