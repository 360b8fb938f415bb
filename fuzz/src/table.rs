//! Each kind of table gives finite figures or an error.

use pmlib_cli::study::comparison::{self, Costs};
use pmlib_cli::study::{meter_log, model};

pub fn check(input: &[u8]) {
    let options = Default::default();
    let costs = Costs { cost_ratio: 0.05, lifetime: 5.0 };
    if let Ok(comparison) = comparison::read(input, &Default::default(), &options, costs) {
        assert!(comparison.rows.iter().all(|row| row.edp.mean.is_normal()));
        assert!(!comparison.to_text().contains('\x1b'));
    }
    if let Ok(log) = meter_log::read(input, &Default::default(), &options) {
        assert!(log.domains.iter().any(|domain| domain.in_total));
        for points in log.domains.iter().map(|domain| domain.trace.points()) {
            assert!(points.iter().all(|it| it.seconds.is_finite() && it.joules.is_finite()));
            assert!(points.is_sorted_by_key(|point| point.seconds));
        }
    }
    drop(model::read_kernels(input, 2.0, &options));
}
