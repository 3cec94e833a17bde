//! The dividers of the clock generator.

/// The limits of UltraScale+ in every speed grade.
const PHASE_DETECTOR_MHZ: std::ops::RangeInclusive<f64> = 10.0..=450.0;
const VCO_MHZ: std::ops::RangeInclusive<f64> = 800.0..=1600.0;
/// The transceivers' reset logic must be slower than any lane's clock.
const MOST_FREE_MHZ: f64 = 125.0;

/// Makes the core's clock and a free-running one from the oscillator.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Mmcm {
    /// The oscillator's frequency.
    pub input_mhz: f64,
    /// From the oscillator to the phase detector.
    pub input_divider: u32,
    /// In steps of an eighth, like `core_divider`.
    pub multiplier: f64,
    /// From the VCO to the core's clock.
    pub core_divider: f64,
    /// From the VCO to the free-running clock.
    pub free_divider: u32,
}

impl Mmcm {
    /// The nearest to `core_mhz`. Among equals, whole numbers and then a fast phase detector and a fast VCO
    /// give the least jitter.
    pub fn new(input_mhz: f64, core_mhz: f64) -> Self {
        let dividers =
            (1..=106).filter(|&divider| PHASE_DETECTOR_MHZ.contains(&(input_mhz / f64::from(divider))));
        let candidates = dividers.flat_map(|input_divider| {
            (16..=1024).rev().map(move |eighths| {
                let multiplier = f64::from(eighths) / 8.0;
                let vco_mhz = input_mhz * multiplier / f64::from(input_divider);
                let core_divider = (8.0 * vco_mhz / core_mhz).round() / 8.0;
                let free_divider = (vco_mhz / MOST_FREE_MHZ).ceil() as u32;
                Self { input_mhz, input_divider, multiplier, core_divider, free_divider }
            })
        });
        let cost = |mmcm: &Self| {
            let error_hz = (1e6 * (mmcm.core_mhz() - core_mhz)).abs().round() as u64;
            (error_hz, mmcm.core_divider.fract() != 0.0, mmcm.multiplier.fract() != 0.0)
        };
        candidates
            .filter(|mmcm| VCO_MHZ.contains(&mmcm.vco_mhz()))
            .min_by_key(cost)
            .expect("some setting is legal")
    }

    fn vco_mhz(&self) -> f64 {
        self.input_mhz * self.multiplier / f64::from(self.input_divider)
    }

    /// The frequency that the core really gets.
    pub fn core_mhz(&self) -> f64 {
        self.vco_mhz() / self.core_divider
    }

    pub fn free_mhz(&self) -> f64 {
        self.vco_mhz() / f64::from(self.free_divider)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_usual_clocks_are_exact_with_whole_dividers() {
        let found = [(100.0, 250.0), (100.0, 200.0), (48.0, 250.0), (48.0, 200.0)].map(|(input, core)| {
            let mmcm = Mmcm::new(input, core);
            (mmcm.input_divider, mmcm.multiplier, mmcm.core_divider, mmcm.free_divider)
        });
        assert_eq!(found, [(1, 15.0, 6.0, 12), (1, 16.0, 8.0, 13), (4, 125.0, 6.0, 12), (1, 25.0, 6.0, 10)]);
    }

    #[test]
    fn any_allowed_clock_is_met_within_a_thousandth() {
        for input_mhz in [10.0, 48.0, 100.0, 156.25, 322.265625, 800.0] {
            for core_mhz in (0..=20).map(|step| 100.0 + 7.49 * f64::from(step)) {
                let mmcm = Mmcm::new(input_mhz, core_mhz);
                assert!((mmcm.core_mhz() / core_mhz - 1.0).abs() < 1e-3, "{core_mhz}: {mmcm:?}");
                assert!((100.0..=125.0).contains(&mmcm.free_mhz()), "{mmcm:?}");
            }
        }
    }
}
